//! Ratios of gamma functions.

use crate::arithmetic::elementary::{is_pole, is_whole, ln_gap, parity};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::gamma::{
    IN_RANGE_BELOW, STIRLING_FROM, gamma_wide, scaled_gamma, sin_pi_wide, stirling_remainder,
};

/// Pochhammer's symbol (x)ₐ = Γ(x + a)/Γ(x), for real x and a.
///
/// Where both gamma functions have a pole it is the limit in x, so a whole a ≥ 0 always gives
/// x (x + 1) ⋯ (x + a - 1). It is 0 where only Γ(x) has a pole and NaN where only Γ(x + a) has.
///
/// ```
/// assert_eq!(specfun::pochhammer(3.0, 4.0), 3.0 * 4.0 * 5.0 * 6.0);
/// assert!((specfun::pochhammer(1e20, 0.5) / 1e10 - 1.0).abs() < 1e-15);
/// ```
pub fn pochhammer(x: f64, a: f64) -> f64 {
    let end = Wide::sum(x, a);
    if (0.0..=16.0).contains(&a) && is_whole(a) && !x.is_nan() {
        return (0..a as u32).map(|k| x + f64::from(k)).product();
    }
    if !end.hi.is_finite() {
        return at_infinity(x, a);
    }
    match (is_pole(x), end.is_pole()) {
        (true, true) => parity(a) * gamma_ratio(-end + 1.0, a.into()).value(), // DLMF 5.2.6
        (true, false) => 0.0,
        (false, true) => f64::NAN,
        (false, false) if in_range(x) && in_range(end.hi) && (a.abs() > 1.0 || x < 11.0) => {
            gamma_wide(end) / gamma_wide(x.into())
        }
        (false, false) => gamma_ratio(x.into(), a.into()).value(),
    }
}

/// Whether Γ(x) is a normal double however close x is to a pole.
fn in_range(x: f64) -> bool {
    x > -100.0 && x < IN_RANGE_BELOW && x.abs() > 1e-100
}

fn at_infinity(x: f64, a: f64) -> f64 {
    if x == f64::INFINITY && a > f64::NEG_INFINITY {
        x.powf(a)
    } else if a > 0.0 && x.is_finite() {
        if is_pole(x) {
            0.0
        } else {
            f64::INFINITY * crate::gamma_sign(x)
        }
    } else {
        f64::NAN
    }
}

/// Γ(x + a)/Γ(x) away from the poles.
#[inline]
pub(crate) fn gamma_ratio(x: Wide, a: Wide) -> Scaled {
    let end = x + a;
    if x.hi.min(end.hi) >= STIRLING_FROM {
        stirling_ratio(x.hi, end.hi, a.hi)
    } else if x.hi.max(end.hi) <= -STIRLING_FROM {
        // DLMF 5.5.3, twice.
        let sines = Scaled::from(sin_pi_wide(x) * (x.hi / end.hi)) / sin_pi_wide(end);
        sines / stirling_ratio(-x.hi, -end.hi, -a.hi)
    } else {
        scaled_gamma(end) / scaled_gamma(x)
    }
}

/// DLMF 5.11.1 at x and at `end` = x + a, with the large parts cancelled by hand.
#[inline]
fn stirling_ratio(x: f64, end: f64, a: f64) -> Scaled {
    let (ratio, excess) = (end / x, a / x);
    let gap = ln_gap(ratio, excess);
    let spread = if (0.5..=2.0).contains(&ratio) {
        (a - 0.5) * (excess - gap) - x * gap
    } else {
        (end - 0.5) * ratio.ln() - a
    };
    Scaled::power(x, a).times_exp(spread + (stirling_remainder(end) - stirling_remainder(x)))
}
