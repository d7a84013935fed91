//! The gamma function, its logarithm and its logarithmic derivative.

use std::f64::consts::PI;

use crate::arithmetic::elementary::{
    ALL_WHOLE, cos_pi, is_pole, nearest, parity, polynomial, polynomial_by_lane, sin_pi,
};
use crate::arithmetic::kernel::{Kernel, by_rows, ln};
use crate::arithmetic::lanes::{Lanes, branch};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::tables::gamma::{
    DIGAMMA_CORE, DIGAMMA_ROOT, DIGAMMA_TAIL, FACTORIAL, LN_GAMMA, RECIPROCAL_GAMMA, STIRLING,
    TRIGAMMA,
};

pub(crate) const LN_SQRT_TAU: f64 = 0.918938533204672741780;

/// The fitted forms of Stirling's series hold from here on.
pub(crate) const STIRLING_FROM: f64 = 9.5;

/// Γ(x) and Γ(1 - x) are both within range for |x| below this, away from the poles.
pub(crate) const IN_RANGE_BELOW: f64 = 169.0;

/// The table of ln Γ covers the five doublings from 1/2.
const LN_GAMMA_FITTED_BELOW: f64 = 16.0;

/// Closer than this to 0, all of ψ′(x) but 1/x² is below rounding.
const POLE_ALONE: f64 = 1e-9;

/// The gamma function Γ(x), correctly rounded at the positive integers.
///
/// It is ±∞ at ±0, NaN at the negative integers, and overflows above 171.62.
///
/// ```
/// assert_eq!(specfun::gamma(6.0), 120.0);
/// assert!((specfun::gamma(0.5).powi(2) - std::f64::consts::PI).abs() < 1e-14);
/// ```
#[inline]
pub fn gamma(x: f64) -> f64 {
    if x > 0.5 && x < 171.5 {
        let n = (x + ALL_WHOLE) - ALL_WHOLE;
        gamma_from_one(n, x - n)
    } else if x.abs() < 1e-17 {
        1.0 / x
    } else {
        gamma_elsewhere(x)
    }
}

fn gamma_elsewhere(x: f64) -> f64 {
    let n = nearest(x);
    if x.abs() < IN_RANGE_BELOW && x != n {
        gamma_split(n, x - n)
    } else if is_pole(x) || x.is_nan() {
        f64::NAN
    } else if x > 172.0 {
        f64::INFINITY
    } else if x > 0.0 {
        (x - 1.0) * gamma(x - 1.0)
    } else {
        scaled_gamma(x.into()).value()
    }
}

/// ln |Γ(x)|, which is +∞ at 0 and the negative integers. [`gamma_sign`] gives the sign.
///
/// ```
/// assert!((specfun::ln_gamma(1000.0) - 5905.220423209181).abs() < 1e-11);
/// ```
#[inline]
pub fn ln_gamma(x: f64) -> f64 {
    if LnGamma::covers(x) {
        LnGamma::at(x)
    } else {
        ln_gamma_elsewhere(x)
    }
}

/// ln Γ of a positive number that is neither minute nor vast.
pub(crate) struct LnGamma;

impl Kernel for LnGamma {
    const LOW: f64 = 1e-300;
    const HIGH: f64 = 1e300;
    #[inline(always)]
    fn at<L: Lanes>(x: L) -> L {
        branch!(
            L,
            x.below(LN_GAMMA_FITTED_BELOW),
            fitted_ln_gamma(x),
            stirling(x, ln(x))
        )
    }
}

/// ln Γ for 0 < x < 16, with its zeros factored out, and by DLMF 5.5.1 below 1/2.
#[inline(always)]
fn fitted_ln_gamma<L: Lanes>(x: L) -> L {
    /// Four bits of the fraction and three of the exponent pick the row.
    const PLACE_BITS: u32 = 48;
    let is_small = x.below(0.5);
    let z = L::select(is_small, x + 1.0, x);
    // Times 4, the exponent of 1/2 ends in three zeros.
    let row = (z * 4.0)
        .bits_right(PLACE_BITS)
        .and_bits(127)
        .row(&LN_GAMMA);
    let fit = polynomial_by_lane(z - z.and_bits(u64::MAX << PLACE_BITS), &row) * (x - 1.0);
    // Adding 0 turns the -0 at x = 1 or 2 into 0.
    branch!(L, is_small, fit * x - ln(x), fit * (x - 2.0) + 0.0)
}

/// DLMF 5.11.1, for x from [`STIRLING_FROM`].
#[inline(always)]
fn stirling<L: Lanes>(x: L, ln_x: L) -> L {
    (x - 0.5) * (ln_x - 1.0) + (stirling_remainder(x) + (LN_SQRT_TAU - 0.5))
}

fn ln_gamma_elsewhere(x: f64) -> f64 {
    if x >= STIRLING_FROM {
        stirling(x, x.ln())
    } else if x.abs() < 1e-17 {
        -x.abs().ln()
    } else if x.abs() < 0.5 {
        -(x * (1.0 + reciprocal_gamma_excess(x))).abs().ln()
    } else if x.is_nan() {
        x
    } else if is_pole(x) {
        f64::INFINITY
    } else if x < -1.0 && x > -4.0 {
        ln_gamma_near_negative_zeros(x)
    } else if x > -STIRLING_FROM {
        gamma(x).abs().ln()
    } else {
        (PI / (x * sin_pi(x)).abs()).ln() - ln_gamma(-x) // DLMF 5.5.3
    }
}

/// |Γ| comes close to 1 here, so the product in DLMF 5.5.1 is formed in double-double.
fn ln_gamma_near_negative_zeros(x: f64) -> f64 {
    let n = nearest(x);
    let start = Wide::sum(1.0, reciprocal_gamma_excess(x - n));
    let reciprocal = (0..=-n as u32).fold(start, |product, k| product * (x + f64::from(k)));
    -(reciprocal.hi.abs().ln() + reciprocal.lo / reciprocal.hi)
}

/// The sign of Γ(x), 1 or -1. It is NaN where [`gamma`] is.
///
/// ```
/// assert_eq!(specfun::gamma_sign(-200.5), -1.0);
/// ```
pub fn gamma_sign(x: f64) -> f64 {
    if x >= 0.0 {
        x.signum()
    } else if is_pole(x) {
        f64::NAN
    } else {
        sin_pi(x).signum()
    }
}

/// The digamma function ψ(x) = Γ′(x)/Γ(x).
///
/// It is ∓∞ at ±0 and NaN at the negative integers.
///
/// ```
/// assert!((specfun::digamma(1.0) + 0.5772156649015329).abs() < 1e-15);
/// ```
pub fn digamma(x: f64) -> f64 {
    if x >= STIRLING_FROM {
        let r = 1.0 / x;
        x.ln() - r * (0.5 + r * polynomial(r * r, &DIGAMMA_TAIL)) // DLMF 5.11.2
    } else if x >= 1.0 {
        // DLMF 5.5.2, summed as one fraction.
        let (mut x, mut numerator, mut denominator) = (x, 0.0, 1.0);
        while x > 2.0 {
            x -= 1.0;
            numerator = numerator * x + denominator;
            denominator *= x;
        }
        digamma_core(x - 1.0) + numerator / denominator
    } else if x.abs() < 1e-18 {
        -1.0 / x
    } else if x > 0.0 {
        digamma_core(x) - 1.0 / x
    } else if is_pole(x) || x.is_nan() {
        f64::NAN
    } else {
        digamma(1.0 - x) - PI * cos_pi(x) / sin_pi(x) // DLMF 5.5.4
    }
}

/// The trigamma function ψ′(x), the variance of the logarithm of a gamma variable of shape x.
///
/// It is +∞ at 0 and the negative integers.
///
/// ```
/// assert!((specfun::trigamma(1.0) - std::f64::consts::PI.powi(2) / 6.0).abs() < 1e-15);
/// ```
#[inline]
pub fn trigamma(x: f64) -> f64 {
    let from_one = |x: f64| {
        let inverse = 1.0 / x;
        inverse * by_rows(32.0 * inverse, &TRIGAMMA)
    };
    if x >= 1.0 {
        from_one(x)
    } else if x.abs() < POLE_ALONE {
        x.recip().powi(2)
    } else if x > 0.0 {
        from_one(1.0 + x) + x.recip().powi(2) // DLMF 5.15.5
    } else {
        (PI / sin_pi(x)).powi(2) - from_one(1.0 - x) // DLMF 5.15.6
    }
}

/// ψ(1 + z) for 0 ≤ z ≤ 1, with its zero factored out.
#[inline]
fn digamma_core(z: f64) -> f64 {
    let from_root = z - (DIGAMMA_ROOT[0] - 1.0) - DIGAMMA_ROOT[1];
    from_root / (1.0 + z) * polynomial(z - 0.5, &DIGAMMA_CORE)
}

/// 1/Γ(1 + z) - 1 for |z| ≤ 1/2.
#[inline]
pub(crate) fn reciprocal_gamma_excess(z: f64) -> f64 {
    // The nudge keeps the square of a tiny z from being subnormal, which is slow.
    z * polynomial(z + 1e-100, &RECIPROCAL_GAMMA)
}

/// ln Γ(1 + z) for z ≥ -1/2, which keeps its relative accuracy as z nears 0.
pub(crate) fn ln_gamma_1p(z: f64) -> f64 {
    if z <= 0.5 {
        -reciprocal_gamma_excess(z).ln_1p()
    } else {
        ln_gamma(1.0 + z)
    }
}

/// ln Γ(x) less Stirling's formula (DLMF 5.11.1), for x from [`STIRLING_FROM`].
#[inline(always)]
pub(crate) fn stirling_remainder<L: Lanes>(x: L) -> L {
    let r = x.recip();
    r * polynomial(r * r, &STIRLING)
}

/// Γ(n + z) for a whole n within ±171 and |z| ≤ 1/2. The sum need not be a double.
#[inline(always)]
fn gamma_split(n: f64, z: f64) -> f64 {
    if n >= 1.0 {
        gamma_from_one(n, z)
    } else if n == 0.0 {
        1.0 / (z + z * reciprocal_gamma_excess(z))
    } else {
        parity(n) * PI / (sin_pi(z) * gamma_from_one(1.0 - n, -z)) // DLMF 5.5.3
    }
}

#[inline(always)]
fn gamma_from_one(n: f64, z: f64) -> f64 {
    if n >= 32.0 || z == 0.0 {
        return gamma_from_factorial(n, z);
    }
    // The factors z + k and z + n - k of (1 + z) ⋯ (n - 1 + z) multiply to z (z + n) + k (n - k).
    let (count, shared) = ((n + ALL_WHOLE).to_bits() as usize % 32, z * (z + n));
    let mut product = if count % 2 == 0 { z + 0.5 * n } else { 1.0 };
    let (mut whole, mut rise) = (0, count as i32 - 1);
    while rise > 1 {
        (whole, rise) = (whole + rise, rise - 2);
        product *= shared + f64::from(whole);
    }
    product / (1.0 + reciprocal_gamma_excess(z))
}

/// The ratio to Γ(n) by Stirling's series: its exponent is small, so little is lost in exp.
fn gamma_from_factorial(n: f64, z: f64) -> f64 {
    if z == 0.0 {
        return FACTORIAL[n as usize - 1];
    }
    let x = n + z;
    let w = z / (n + x);
    let tail = polynomial(w * w, &[1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0]);
    let small = w * (z - 1.0 + (2.0 * x - 1.0) * w * w * tail);
    let remainders = stirling_remainder(x) - stirling_remainder(n);
    FACTORIAL[n as usize - 1] * (z * n.ln() + (small + remainders)).exp()
}

/// x as the nearest whole number and the rest.
#[inline]
fn whole_and_fraction(x: Wide) -> (f64, f64) {
    let n = nearest(x.hi);
    (n, x.hi - n + x.lo)
}

/// sin(πx), which keeps its relative accuracy when x is a sum close to a whole number.
pub(crate) fn sin_pi_wide(x: Wide) -> f64 {
    let (n, z) = whole_and_fraction(x);
    parity(n) * sin_pi(z)
}

/// Γ(x) for |x| below [`IN_RANGE_BELOW`].
#[inline]
pub(crate) fn gamma_wide(x: Wide) -> f64 {
    let (n, z) = whole_and_fraction(x);
    gamma_split(n, z)
}

/// Γ(x) for any finite x but a pole.
pub(crate) fn scaled_gamma(x: Wide) -> Scaled {
    if x.hi.abs() < 1e-100 {
        Scaled::from(1.0) / x.hi
    } else if x.hi > -100.0 && x.hi < IN_RANGE_BELOW {
        gamma_wide(x).into()
    } else if x.hi < 0.0 {
        Scaled::from(PI) / sin_pi_wide(x) / scaled_gamma(-x + 1.0) // DLMF 5.5.3
    } else {
        // DLMF 5.11.1, with the power in four parts to keep it in range for longer.
        let root = Scaled::power(x.hi, 0.25 * (x.hi - 0.5));
        let small = LN_SQRT_TAU + stirling_remainder(x.hi) + x.lo * x.hi.ln();
        ((root * root) * (root * root))
            .times_exp(-x.hi)
            .times_exp(small)
    }
}
