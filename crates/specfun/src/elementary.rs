//! Elementary pieces that `std` lacks, or reaches only through a library call.

use crate::tables::elementary::{ATANH_TAIL, SIN_PI};

/// The relative size below which a term no longer changes a sum.
#[allow(dead_code)]
pub const NEGLIGIBLE: f64 = f64::EPSILON / 4.0;

/// From here on every double is a whole number.
const ALL_WHOLE: f64 = 1.0 / f64::EPSILON;

/// Σ cₖ xᵏ. Two chains in x² halve the latency; c₀ goes in last, for the least rounding.
#[inline(always)]
pub fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let square = x * x;
    let mut chains = [coefficients[N - 2], coefficients[N - 1]];
    let mut next = N - 2;
    while next > 2 {
        next -= 2;
        chains[0] = chains[0] * square + coefficients[next];
        chains[1] = chains[1] * square + coefficients[next + 1];
    }
    if next == 2 {
        coefficients[0] + (x * (chains[1] * square + coefficients[1]) + chains[0] * square)
    } else {
        coefficients[0] + (x * chains[0] + chains[1] * square)
    }
}

/// The nearest whole number, ties to even.
#[inline]
pub fn nearest(x: f64) -> f64 {
    if x.abs() < ALL_WHOLE {
        let shift = ALL_WHOLE.copysign(x);
        (x + shift) - shift
    } else {
        x
    }
}

#[inline]
pub fn is_whole(x: f64) -> bool {
    nearest(x) == x
}

/// Whether x is 0, -1, -2, ..., a pole of Γ.
#[inline]
pub fn is_pole(x: f64) -> bool {
    x <= 0.0 && is_whole(x)
}

/// (-1)ⁿ for a whole number n.
#[inline]
pub fn parity(n: f64) -> f64 {
    1.0 - 2.0 * (n - 2.0 * nearest(0.5 * n)).abs()
}

/// sin(πx), exactly zero at whole numbers.
#[inline]
pub fn sin_pi(x: f64) -> f64 {
    let n = nearest(x);
    let z = x - n;
    parity(n) * z * polynomial(z * z, &SIN_PI)
}

/// cos(πx), exactly zero halfway between whole numbers.
#[inline]
pub fn cos_pi(x: f64) -> f64 {
    let n = nearest(x);
    let z = 0.5 - (x - n).abs();
    parity(n) * z * polynomial(z * z, &SIN_PI)
}

/// (atanh w - w)/w³ for |w²| ≤ 1/9. At -w² it is (w - atan w)/w³.
#[inline]
pub fn atanh_tail(w_squared: f64) -> f64 {
    polynomial(w_squared, &ATANH_TAIL)
}

/// r - 1 - ln r ≥ 0, given both r and its `excess` r - 1 to full relative accuracy.
#[inline]
pub fn ln_gap(ratio: f64, excess: f64) -> f64 {
    if (0.5..=2.0).contains(&ratio) {
        let w = excess / (2.0 + excess);
        w * (excess - 2.0 * w * w * atanh_tail(w * w))
    } else {
        excess - ratio.ln()
    }
}
