//! Fitted formulas that serve single values and vectors alike, and the pieces they share.

use std::f64::consts::{LN_2, SQRT_2};

use super::elementary::{ALL_WHOLE, polynomial, polynomial_by_lane};
use super::lanes::Lanes;
use super::wide::{UPPER_HALF, Wide};
use crate::tables::elementary::{EXP_TAIL, LN_TAIL, POWERS_OF_TWO};

/// [`exp`] and its product with a moderate factor are normal doubles within this of 0.
pub const EXP_LIMIT: f64 = 700.0;

const FRACTION_BITS: u32 = 52;

/// A formula for the arguments strictly between `LOW` and `HIGH`.
pub trait Kernel {
    const LOW: f64;
    const HIGH: f64;

    /// The value. Outside the range it means nothing, but it never panics.
    fn at<L: Lanes>(x: L) -> L;

    #[inline(always)]
    fn covers(x: f64) -> bool {
        x > Self::LOW && x < Self::HIGH
    }
}

/// A table whose row k is a polynomial in the distance of `position` from k.
#[inline(always)]
pub fn by_rows<L: Lanes, const N: usize, const ROWS: usize>(
    position: L,
    table: &[[f64; N]; ROWS],
) -> L {
    let rounded = position + ALL_WHOLE;
    polynomial_by_lane(position - (rounded - ALL_WHOLE), &rounded.row(table))
}

/// exp(x) for |x| < 708, within 1 eps.
#[inline(always)]
pub fn exp<L: Lanes>(x: L) -> L {
    exp_less(x, x.constant(0.0))
}

/// exp(-scale·x²) for a power of two `scale`, free of the rounding of x².
#[inline(always)]
pub fn gaussian<L: Lanes>(x: L, scale: f64) -> L {
    let upper = x.and_bits(UPPER_HALF);
    exp_less(upper * upper * -scale, (x - upper) * (x + upper) * scale)
}

/// exp(x - small), for |small| < 10⁻⁴.
#[inline(always)]
fn exp_less<L: Lanes>(x: L, small: L) -> L {
    // The sum holds n = 64x/ln 2 in its lowest bits: a table index below a biased exponent.
    const SHIFT: f64 = ALL_WHOLE + 1023.0 * 64.0;
    const STEP: (f64, f64) = Wide::LN_2.for_reduction(1.0 / 64.0);
    let rounded = x * (64.0 / LN_2) + SHIFT;
    let n = rounded - SHIFT;
    let r = (x - n * STEP.0) - (n * STEP.1 + small);
    let [root] = rounded.and_bits(63).row(&POWERS_OF_TWO);
    let excess = r + r * r * polynomial(r, &EXP_TAIL);
    (root + root * excess) * rounded.bits_right(6).bits_left(FRACTION_BITS)
}

/// ln x for 10⁻³⁰⁷ < x < 10³⁰⁷, within 2 eps.
#[inline(always)]
pub fn ln<L: Lanes>(x: L) -> L {
    let power = (x * SQRT_2).and_bits(f64::INFINITY.to_bits());
    let biased = power.bits_right(FRACTION_BITS);
    let twos = biased.xor_bits(x.constant(ALL_WHOLE)) - (ALL_WHOLE + 1023.0);
    let w = (x - power) / (x + power);
    let square = w * w;
    twos * LN_2 + (w + w + w * square * polynomial(square, &LN_TAIL))
}
