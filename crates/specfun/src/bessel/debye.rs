//! Debye's expansions (DLMF 10.19.3, 10.19.6, 10.41.3, 10.41.4).
//!
//! They are written in powers of 1/s, where s = √|ν² ± x²|, so they hold down to ν = 0.

use std::f64::consts::{FRAC_2_PI, PI, TAU};

use crate::arithmetic::elementary::hypot;
use crate::arithmetic::phasor::Phasor;
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::tables::bessel::DEBYE;

/// The expansions of I and K reach full accuracy from this s on.
pub const VALID_FROM: f64 = 50.0;

/// An exponent or phase whose parts exceed this is worth computing in double-double.
const LARGE_ANGLE: f64 = 4096.0;

/// The even terms of Σ Uₖ(p)/νᵏ, and the odd terms times s, given p² = ν²/s² and 1/s².
#[inline(always)]
fn sums<const PAIRS: usize>(p_squared: f64, inverse_square: f64) -> (f64, f64) {
    let debye = |k: usize| {
        let row = &DEBYE[k * (k + 1) / 2 - 1..][..=k];
        row[..k]
            .iter()
            .rev()
            .fold(row[k], |sum, c| sum * p_squared + c)
    };
    let (mut even, mut odd) = (0.0, 0.0);
    for pair in (1..=PAIRS).rev() {
        even = (even + debye(2 * pair)) * inverse_square;
        odd = odd * inverse_square + debye(2 * pair - 1);
    }
    (1.0 + even, odd)
}

/// The even and odd terms of Σ Uₖ(ν/s)/νᵏ.
#[inline]
pub fn modified_sums(nu: f64, s: f64) -> (f64, f64) {
    let inverse = 1.0 / s;
    let (p_squared, inverse_square) = ((nu * inverse).powi(2), inverse * inverse);
    let (even, odd) = if s > 400.0 && p_squared <= 1.0 {
        sums::<3>(p_squared, inverse_square)
    } else {
        sums::<6>(p_squared, inverse_square)
    };
    (even, odd * inverse)
}

/// ln(numerator/denominator), also where the quotient overflows.
#[inline]
fn ln_quotient(numerator: f64, denominator: f64) -> f64 {
    let quotient = numerator / denominator;
    if quotient < f64::MAX {
        quotient.ln()
    } else {
        numerator.ln() - denominator.ln()
    }
}

/// exp(-removed) I and exp(removed) K, where `removed` is 0 or x.
#[inline]
pub fn modified(nu: f64, x: f64, removed: f64) -> (Scaled, Scaled) {
    // Quarters keep s + x in range.
    let quarter_s = hypot(0.25 * nu, 0.25 * x);
    let lead = 0.25 * nu / (quarter_s + 0.25 * x);
    let asinh = if nu < x {
        (nu / x * (1.0 + lead)).ln_1p()
    } else {
        ln_quotient(nu, x) + (1.0 + quarter_s / (0.25 * nu)).ln()
    };
    let mut exponent = Wide::sum(x - removed, nu * (lead - asinh));
    if removed == 0.0 && nu > LARGE_ANGLE && exponent.hi.abs() < 800.0 + 1e-3 * nu {
        let z = Wide::from(x) / nu;
        let root = (z * z + 1.0).sqrt();
        let eta = root - ((root + 1.0) / z).ln();
        exponent = eta * (0.5 * nu) * 2.0;
    }
    let (even, odd) = modified_sums(nu, (4.0 * quarter_s).min(f64::MAX));
    let height = 0.5 / (TAU.sqrt() * quarter_s.sqrt());
    let growth = Scaled::exp(exponent);
    (
        Scaled::new(height * (even + odd) * growth.factor, exponent.hi),
        Scaled::new(PI * height * (even - odd) / growth.factor, -exponent.hi),
    )
}

/// ξ = ν (α - tanh α) with sech α = x/ν, for x well below ν.
pub fn decay_far_below(nu: f64, x: f64) -> f64 {
    let tanh = (1.0 - (x / nu).powi(2)).sqrt();
    nu * (ln_quotient(nu, x) + (1.0 + tanh).ln() - tanh)
}

/// √|x² - ν²|, free of overflow and cancellation.
pub fn separation(nu: f64, x: f64) -> f64 {
    let larger = nu.max(x);
    larger * ((x - nu).abs() / larger * (1.0 + nu.min(x) / larger)).sqrt()
}

/// J and Y for x below ν, where J falls as exp(-ξ).
pub fn monotonic(nu: f64, x: f64, xi: f64) -> (Scaled, Scaled) {
    let s = separation(nu, x);
    let (even, odd) = modified_sums(nu, s);
    let height = 1.0 / (TAU.sqrt() * s.sqrt());
    (
        Scaled::new(height * (even + odd), -xi),
        Scaled::new(-2.0 * height * (even - odd), xi),
    )
}

/// J + iY for x above ν, whose phase is ξ - π/4.
pub fn oscillating(nu: f64, x: f64, xi: f64) -> Phasor {
    let s = separation(nu, x);
    let (even, odd) = sums::<6>(-(nu / s).powi(2), -(1.0 / s).powi(2));
    let height = FRAC_2_PI.sqrt() / s.sqrt();
    let is_near = xi < LARGE_ANGLE.min(0.3 * nu);
    let phase = if is_near {
        Phasor::lagging(xi)
    } else {
        Phasor::hankel(nu, x) * drift(nu, x, s)
    };
    Phasor {
        re: height * even,
        im: -height * odd / s,
    } * phase
}

/// exp(i (ξ - x + νπ/2)), or NaN where even double-double cannot place that angle.
fn drift(nu: f64, x: f64, s: f64) -> Phasor {
    let tangent = nu / x / (1.0 + s / x);
    let angle = nu * (2.0 * tangent.atan() - tangent);
    if angle < LARGE_ANGLE {
        return Phasor::unit(angle);
    }
    if nu * tangent > 1e20 {
        return Phasor::unit(f64::NAN);
    }
    let sine = Wide::from(nu) / x;
    let tangent = sine / ((Wide::sum(x, -nu) / x * (sine + 1.0)).sqrt() + 1.0);
    let angle = (tangent.atan() * 2.0 - tangent) * nu;
    Phasor::unit(angle.hi) * Phasor::unit(angle.lo)
}
