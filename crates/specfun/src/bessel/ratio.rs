//! Ratios of Bessel functions of neighbouring orders, by continued fractions.

use super::low_order::Equation;
use super::modified::{bessel_k_scaled, first_kind, reflected_part};
use super::order_01::IRatio;
use super::{out_of_line, sign_at, small_order};
use crate::arithmetic::elementary::continued_fraction;
use crate::arithmetic::kernel::Kernel;

/// The ratio I_(ν+1)(x)/I_ν(x), also where both overflow or underflow.
///
/// Its domain is that of [`bessel_i`](crate::bessel_i); at x = 0 it is the limit from above.
///
/// ```
/// assert!((specfun::bessel_i_ratio(-0.5, 2.0) - 2f64.tanh()).abs() < 1e-15);
/// ```
pub fn bessel_i_ratio(nu: f64, x: f64) -> f64 {
    if nu == 0.0 && IRatio::covers(x) {
        IRatio::at(x)
    } else {
        out_of_line(any_ratio, nu, x)
    }
}

fn any_ratio(nu: f64, x: f64) -> f64 {
    if sign_at(nu, x).is_nan() || nu.is_nan() || nu == f64::NEG_INFINITY {
        f64::NAN
    } else if x < 0.0 {
        -bessel_i_ratio(nu, -x)
    } else if x == f64::INFINITY {
        if nu == x { f64::NAN } else { 1.0 }
    } else if nu > -1.0 {
        regular_ratio(nu, x)
    } else {
        negative_order_ratio(nu, x)
    }
}

/// The ratio for ν > -1 and finite x ≥ 0.
#[inline]
pub(super) fn regular_ratio(nu: f64, x: f64) -> f64 {
    if let Some((at, above)) = small_order::i_scaled_pair(nu + 1.0, x) {
        above / at
    } else if (1.0..36.0).contains(&x) && nu < 100.0 {
        backward_recurrence(nu, x)
    } else if x <= nu + 1.0 || x < 1.0 {
        gauss_fraction(Equation::Modified, nu, x)
    } else {
        perron_fraction(nu, x)
    }
}

/// Gauss's fraction from its far end, which needs no division or test at each level. The depth
/// makes I/K fall by 1/eps, from I ∝ exp(-ν²/(2x)) with a margin for small x.
#[inline]
fn backward_recurrence(nu: f64, x: f64) -> f64 {
    let depth = ((nu * nu + 38.0 * x).sqrt() - nu + 6.0) as u32;
    let (scale, mut above, mut current) = (2.0 / x, 0.0, 1.0);
    for k in (1..=depth).rev() {
        (above, current) = (current, (nu + f64::from(k)) * scale * current + above);
    }
    above / current
}

/// For ν ≤ -1, I is a sum of I and K of order -ν. Taking their ratios apart keeps the rounding
/// of their exponents out of the result, unless the two are of one size.
fn negative_order_ratio(nu: f64, x: f64) -> f64 {
    let regular = 1.0 / regular_ratio(-nu - 1.0, x);
    let Some(singular) = reflected_part(nu, x, 0.0) else {
        return regular;
    };
    // Where K dominates, or at a high order, the fraction settles on the ratio of the K parts.
    let share = (singular / first_kind(-nu, x, 0.0)).value();
    if share.abs() > 1e40 {
        return gauss_fraction(Equation::Modified, nu, x);
    }
    let singular = if nu < -40.0 {
        gauss_fraction(Equation::Modified, nu, x)
    } else {
        -bessel_k_scaled(nu + 1.0, x) / bessel_k_scaled(nu, x)
    };
    (regular + share * singular) / (1.0 + share)
}

/// The ratio of J or of I at orders ν + 1 and ν (DLMF 10.10.1, 10.33.1). It is short for x ≤ |ν|.
#[inline]
pub(super) fn gauss_fraction(equation: Equation, nu: f64, x: f64) -> f64 {
    let lead = 0.5 * (x / (nu + 1.0));
    if lead.abs() < 1e-9 && nu > -1.0 || x == 0.0 {
        return lead;
    }
    let scale = 1.0 / (nu + 1.0).abs().max(1.0);
    let numerator = equation.signed((0.5 * x * scale).powi(2));
    let level = |k: f64| (numerator, (nu + (k + 1.0)) * scale);
    0.5 * x * scale * continued_fraction((nu + 1.0) * scale, level)
}

/// Perron's fraction, x/(2n + x - (2n + 1) x/(2n + 1 + 2x - (2n + 3) x/(2n + 2 + 2x - ⋯))) with
/// n = ν + 1, divided through by x. It is short for x ≥ ν.
#[inline]
fn perron_fraction(nu: f64, x: f64) -> f64 {
    let inverse = 1.0 / x;
    let base = 2.0 * ((nu + 1.0) / x);
    let level = |k: f64| {
        (
            -(base + (2.0 * k - 1.0) * inverse),
            base + 2.0 + k * inverse,
        )
    };
    continued_fraction(base + 1.0, level)
}
