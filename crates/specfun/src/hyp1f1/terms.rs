//! The terms (a)ₖ xᵏ/((b)ₖ k!) of Kummer's series as a function of k: their peaks and sizes.

use crate::arithmetic::elementary::{hypot, nearest};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::gamma::{
    LN_SQRT_TAU, STIRLING_FROM, ln_gamma, scaled_gamma, sin_pi_wide, stirling_remainder,
};
use crate::pochhammer::gamma_ratio;

/// The roots of (a + k) x = (b + k)(k + 1), where neighbouring terms are equal; the larger first.
/// They are NaN if complex.
pub fn level_points(a: f64, b: f64, x: f64) -> [f64; 2] {
    let centre = 0.5 * x - 0.5 * b - 0.5;
    let scale = hypot(centre, a.abs().sqrt() * x.abs().sqrt()) + b.abs().sqrt();
    let product = b / scale - a * (x / scale);
    let spread = ((centre / scale).powi(2) - product / scale).sqrt();
    let outer = centre / scale + spread.copysign(centre);
    let (far, near) = (outer * scale, product / outer);
    [far.max(near), far.min(near)]
}

/// The log size of the k-th term, for whole k.
fn ln_term(a: Wide, b: f64, x: f64, k: f64) -> f64 {
    let ln_rising = |z: Wide| {
        let start = if z.hi + k < 0.5 { -z + (1.0 - k) } else { z };
        gamma_ratio(start, k.into()).abs().ln()
    };
    ln_rising(a) - ln_rising(b.into()) + k * x.abs().ln() - ln_gamma(k + 1.0)
}

/// For b < x < 0, the log size of what the terms after the k-th add, if they are falling there.
///
/// They fall until about the (x - b)-th, then rise to a hump that cancels down to the part of M
/// in x¹⁻ᵇ (DLMF 13.2.42). That part is exp(x) M(1 - a, 2 - b, -x) times the term at k = 1 - b.
pub fn ln_rest_past_valley(a: Wide, b: f64, x: f64, k: f64) -> Option<f64> {
    let valley = (x - b).floor();
    (x < 0.0 && k < valley && !a.is_pole()).then(|| {
        let ln_kummer_bound = -(1.0 + a.hi.abs()) * (-x / b).ln_1p();
        let singular = term(a, b, -x, Wide::sum(1.0, -b), x).abs().ln() + ln_kummer_bound;
        let before = highest_peak(a, b, x, k, valley).1;
        before.max(singular).max(ln_term(a, b, x, valley))
    })
}

/// The place and log size of the largest term at a peak between `from` and `to`, both excluded.
pub fn highest_peak(a: Wide, b: f64, x: f64, from: f64, to: f64) -> (f64, f64) {
    let to = if a.is_pole() { to.min(1.0 - a.hi) } else { to };
    let ([p, q], [r, s]) = (level_points(a.hi, b, x), level_points(a.hi, b, -x));
    [p, q, r, s, nearest(-b), -a.hi - 1.0]
        .map(|k| k.floor() + 1.0)
        .into_iter()
        .filter(|&k| k > from && k < to)
        .map(|k| (k, ln_term(a, b, x, k)))
        .fold((from, f64::NEG_INFINITY), |best, peak| {
            if peak.1 <= best.1 { best } else { peak }
        })
}

/// The term at real k for x > 0, times exp(offset), with its exponent formed in double-double.
pub fn term(a: Wide, b: f64, x: f64, k: Wide, offset: f64) -> Scaled {
    let (b, one) = (Wide::from(b), Wide::from(1.0));
    let ln_power = k * Wide::from(x).ln() + offset;
    let ln_size = ln_power + ln_rising(a, k) - ln_rising(b, k) - ln_rising(one, k);
    let sign = |z: Wide| {
        if z.hi > 0.0 {
            1.0
        } else {
            sin_pi_wide(z).signum()
        }
    };
    Scaled::exp(ln_size) * (sign(a) * sign(a + k) * sign(b) * sign(b + k))
}

/// ln |Γ(z + k)/Γ(z)|.
fn ln_rising(z: Wide, k: Wide) -> Wide {
    let end = z + k;
    if z.hi.min(end.hi) < STIRLING_FROM {
        return ln_gamma_wide(end) - ln_gamma_wide(z);
    }
    let remainders = stirling_remainder(end.hi) - stirling_remainder(z.hi);
    k * end.ln() + ((z - 0.5) * (k / z).ln_1p() - k) + remainders // DLMF 5.11.1
}

/// ln |Γ(z)|.
pub fn ln_gamma_wide(z: Wide) -> Wide {
    if z.hi >= STIRLING_FROM {
        (z - 0.5) * z.ln() - z + (LN_SQRT_TAU + stirling_remainder(z.hi))
    } else if z.hi > -100.0 {
        let gamma = scaled_gamma(z);
        Wide::from(gamma.factor.abs()).ln() + gamma.exponent
    } else {
        let sine = Wide::from(sin_pi_wide(z).abs() / std::f64::consts::PI);
        -sine.ln() - ln_gamma_wide(-z + 1.0) // DLMF 5.5.3
    }
}
