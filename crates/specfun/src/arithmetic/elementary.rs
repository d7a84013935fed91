//! Elementary pieces that `std` lacks, or reaches only through a library call.

use super::lanes::Lanes;
use crate::tables::elementary::{ATANH_TAIL, SIN_PI};

/// The relative size below which a term no longer changes a sum.
pub const NEGLIGIBLE: f64 = f64::EPSILON / 4.0;

/// From here on every double is a whole number.
pub const ALL_WHOLE: f64 = 1.0 / f64::EPSILON;

/// Σ cₖ xᵏ.
#[inline(always)]
pub fn polynomial<L: Lanes, const N: usize>(x: L, coefficients: &[f64; N]) -> L {
    let mut spread = [x; N];
    for (lanes, &coefficient) in spread.iter_mut().zip(coefficients) {
        *lanes = x.constant(coefficient);
    }
    polynomial_by_lane(x, &spread)
}

/// The same where each lane has its own coefficients. Two chains in x² halve the latency; c₀ goes
/// in last, for the least rounding.
#[inline(always)]
pub fn polynomial_by_lane<L: Lanes, const N: usize>(x: L, coefficients: &[L; N]) -> L {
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

/// Marks a branch as rare, so that it stays a branch and off the chain of dependent operations.
#[cold]
#[inline]
pub fn cold_path() {}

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

/// The polynomial in each column of a table whose rows are powers of x.
#[inline(always)]
pub fn polynomials<const N: usize, const M: usize>(x: f64, rows: &[[f64; M]; N]) -> [f64; M] {
    let mut values = rows[N - 1];
    for row in rows[..N - 1].iter().rev() {
        for (value, coefficient) in values.iter_mut().zip(row) {
            *value = *value * x + coefficient;
        }
    }
    values
}

/// r(1) + r(1) r(2) + ⋯, a series less its leading 1, up to its first negligible term.
#[inline(always)]
pub fn series_tail(ratio: impl Fn(f64) -> f64) -> f64 {
    let (mut term, mut k) = (ratio(1.0), 1.0);
    let mut sum = term;
    while term.abs() > NEGLIGIBLE * sum.abs() {
        k += 1.0;
        term *= ratio(k);
        sum += term;
    }
    sum
}

/// 1/(b₀ + a₁/(b₁ + a₂/(b₂ + ⋯))), where `level(k)` is (aₖ, bₖ).
///
/// It sums the differences between convergents (DLMF 1.12.7), which keeps the division out of
/// the chain of dependent operations.
#[inline(always)]
pub fn continued_fraction(b0: f64, level: impl Fn(f64) -> (f64, f64)) -> f64 {
    const SHRINK: f64 = f64::from_bits((1023 - 300) << 52);
    let first = 1.0 / b0;
    let (mut previous, mut current, mut determinant) = (1.0, b0, 1.0);
    let (mut term, mut rest, mut k) = (first, 0.0, 0.0);
    while term.abs() > NEGLIGIBLE * (first + rest).abs() {
        k += 1.0;
        let (a, b) = level(k);
        (previous, current) = (current, b * current + a * previous);
        determinant *= -a;
        term = determinant / (previous * current);
        rest += term;
        if current > 1e100 {
            (previous, current) = (previous * SHRINK, current * SHRINK);
            determinant *= SHRINK * SHRINK;
            cold_path();
        }
    }
    first + rest
}

/// √(x² + y²). The library's `hypot` is slow, and needed only where the squares leave the range.
#[inline]
pub fn hypot(x: f64, y: f64) -> f64 {
    let square = x * x + y * y;
    if (1e-290..1e300).contains(&square) {
        square.sqrt()
    } else {
        x.hypot(y)
    }
}
