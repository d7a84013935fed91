//! Square QAM constellations, and the log-likelihood ratios of their bits.
//!
//! Each axis is on its own. In units that make its `M` levels the odd integers, the first bit is
//! the sign of `x`, and the rest are those of `M / 2 − |x|` among half as many levels.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use num_complex::Complex;

use super::sample::{MOST_LANES, Parts, PartsMut, Real, Vector};
use crate::linalg::simd::vectorised;
use crate::{Result, check};

/// A constellation of mean power 1, with the bit mapping of 3GPP TS 38.211, clause 5.1.
///
/// A log-likelihood ratio is `ln P(bit = 0) − ln P(bit = 1)`, so **a positive one means 0**.
///
/// ```
/// use lmmse::{Complex, Modulation};
///
/// let bits = [false, true, true, false];
/// let symbols: Vec<Complex<f32>> = Modulation::Qam16.modulate(&bits)?;
/// assert!((symbols[0] * 10_f32.sqrt() - Complex::new(3.0, -1.0)).norm() < 1e-6);
/// let llrs = Modulation::Qam16.llrs(&symbols, &[100.0])?;
/// assert!(llrs.iter().map(|&llr| llr < 0.0).eq(bits));
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Modulation {
    /// 2 bits in a symbol.
    Qpsk = 1,
    /// 4 bits.
    Qam16,
    /// 6 bits.
    Qam64,
    /// 8 bits.
    Qam256,
    /// 10 bits.
    Qam1024,
}

const MOST_ON_AXIS: usize = Modulation::Qam1024 as usize;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Exact,
    MaxLog,
}

impl Modulation {
    /// The number of bits in a symbol.
    pub fn bits(self) -> usize {
        2 * self as usize
    }

    /// The mean power of the constellation on the odd integers.
    fn energy(self) -> f64 {
        f64::from(2 * ((1 << self.bits()) - 1) / 3)
    }

    /// The symbols for these bits, in `f32` or `f64`.
    ///
    /// # Errors
    /// If the bits do not fill a whole number of symbols.
    pub fn modulate<R: Real>(self, bits: &[bool]) -> Result<Vec<Complex<R>>> {
        check::length("bits", bits.len(), bits.len().next_multiple_of(self.bits()))?;
        let unit = self.energy().sqrt().recip();
        let axis = |bits: &[bool]| {
            let inner_first = bits.iter().step_by(2).rev().enumerate();
            let level = inner_first.fold(0, |inner, (depth, &bit)| {
                (1 - 2 * i32::from(bit)) * ((1 << depth) - inner)
            });
            R::narrow(f64::from(level) * unit)
        };
        let symbol = |bits: &[bool]| Complex::new(axis(bits), axis(&bits[1..]));
        Ok(bits.chunks_exact(self.bits()).map(symbol).collect())
    }

    /// The exact log-likelihood ratios, [`Self::bits`] for each symbol in turn, in `f32` or `f64`.
    ///
    /// The `symbols` and `sinr` are those of an [unbiased](crate::Equaliser::unbiased) equaliser:
    /// each symbol has a circular Gaussian error of variance `1 / sinr`. An SINR of 0 gives ratios
    /// of 0, and a ratio beyond the range of the type is infinite.
    ///
    /// # Errors
    /// If the lengths differ, a symbol is not finite, or an SINR is negative or NaN.
    pub fn llrs<R: Real>(self, symbols: &[Complex<R>], sinr: &[R]) -> Result<Vec<R>> {
        let mut out = check::buffer("the list of ratios", symbols.len() * self.bits())?;
        self.llrs_into(symbols, sinr, &mut out).map(|()| out)
    }

    /// As [`Self::llrs`], but from the nearest point for each value of a bit alone. It is many times
    /// faster, and as good for QPSK or at a high SINR.
    ///
    /// # Errors
    /// As for [`Self::llrs`].
    pub fn max_log_llrs<R: Real>(self, symbols: &[Complex<R>], sinr: &[R]) -> Result<Vec<R>> {
        let mut out = check::buffer("the list of ratios", symbols.len() * self.bits())?;
        self.max_log_llrs_into(symbols, sinr, &mut out)
            .map(|()| out)
    }

    /// As [`Self::llrs`], into a buffer.
    ///
    /// # Errors
    /// Also if `out` has another length than the result.
    pub fn llrs_into<R: Real>(
        self,
        symbols: &[Complex<R>],
        sinr: &[R],
        out: &mut [R],
    ) -> Result<()> {
        self.demap(Rule::Exact, symbols, sinr, out)
    }

    /// As [`Self::max_log_llrs`], into a buffer.
    ///
    /// # Errors
    /// Also if `out` has another length than the result.
    pub fn max_log_llrs_into<R: Real>(
        self,
        symbols: &[Complex<R>],
        sinr: &[R],
        out: &mut [R],
    ) -> Result<()> {
        self.demap(Rule::MaxLog, symbols, sinr, out)
    }

    fn demap<R: Real>(
        self,
        rule: Rule,
        symbols: &[Complex<R>],
        sinr: &[R],
        out: &mut [R],
    ) -> Result<()> {
        check::length("sinr", sinr.len(), symbols.len())?;
        check::length("out", out.len(), symbols.len() * self.bits())?;
        let parts = Parts::of::<R>(symbols);
        if self.demap_parts(rule, parts, Parts::of::<R>(sinr), PartsMut::of::<R>(out)) {
            return Ok(());
        }
        parts.item::<Complex<f64>>("symbols", 0, symbols.len())?;
        let mut values = sinr.iter().map(|sinr| sinr.widen());
        values.try_for_each(|sinr| check::range("an SINR", sinr, sinr >= 0.0, "0 or more"))
    }

    /// Says whether the input was valid.
    fn demap_parts(self, rule: Rule, symbols: Parts, sinr: Parts, out: PartsMut) -> bool {
        match (symbols, sinr, out) {
            (Parts::Single(symbols), Parts::Single(sinr), PartsMut::Single(out)) => {
                vectorised!(simd => self.in_lanes(simd, rule, symbols, sinr, out))
            }
            (Parts::Double(symbols), Parts::Double(sinr), PartsMut::Double(out)) => {
                vectorised!(simd => self.in_lanes(simd, rule, symbols, sinr, out))
            }
            _ => unreachable!("all three are of one type"),
        }
    }

    /// The two axes of a symbol lie in neighbouring lanes, as its bits do in the result.
    #[inline(always)]
    fn in_lanes<R: Real, S: Simd>(
        self,
        simd: S,
        rule: Rule,
        parts: &[R],
        sinr: &[R],
        out: &mut [R],
    ) -> bool {
        /// Symbols at a time: a few vectors of any width.
        const TILE: usize = 4 * MOST_LANES;
        let (depth, lanes, zero) = (self as usize, Vector::<R, S>::LEN, R::narrow(0.0));
        let [scale, weight] = [self.energy().sqrt(), self.energy().recip()].map(R::narrow);
        // Beyond these, 0 · ∞ could arise.
        let (farthest, largest) = (R::narrow(R::HUGE.sqrt() / 2.0), R::narrow(R::HUGE));
        let (mut xs, mut gains) = ([zero; 2 * TILE], [[zero; 2]; TILE]);
        let (mut planes, mut valid) = ([[zero; 2 * TILE]; MOST_ON_AXIS], true);
        for first in (0..sinr.len()).step_by(TILE) {
            let count = TILE.min(sinr.len() - first);
            xs[..2 * count].copy_from_slice(&parts[2 * first..][..2 * count]);
            for (gain, &sinr) in gains.iter_mut().zip(&sinr[first..first + count]) {
                *gain = [sinr; 2];
            }
            for at in (0..2 * count).step_by(lanes) {
                let x = Vector::<R, S>::from_slice(simd, &xs[at..at + lanes]);
                let gain = Vector::<R, S>::from_slice(simd, &gains.as_flattened()[at..at + lanes]);
                valid &= (x.is_finite() & gain.simd_ge(zero)).all_true();
                let (mut x, gain) = (
                    (x * scale).min(farthest).max(-farthest),
                    (gain * weight).min(largest),
                );
                let whole = x;
                for (bit, plane) in planes[..depth].iter_mut().enumerate() {
                    let (half, size) = (R::from(1_u8 << (depth - 1 - bit)), x.abs());
                    // The nearest level on this side is 2 · below + 1, and on the other it is −1.
                    let below = (size * R::narrow(0.5)).floor().min(half - R::from(1_u8));
                    let gap = (size - below) * below.mul_add(R::from(4_u8), R::from(4_u8));
                    let mut llr = gap.copysign(x) * gain;
                    if rule == Rule::Exact && depth > 1 {
                        llr += beyond_the_nearest::<R, S>(whole, gain, depth, bit);
                    }
                    llr.store_slice(&mut plane[at..at + lanes]);
                    x = -size + half;
                }
            }
            let pairs = out[2 * depth * first..][..2 * depth * count]
                .as_chunks_mut::<2>()
                .0;
            match self {
                Self::Qpsk => interleave::<R, 1, _>(&planes, pairs),
                Self::Qam16 => interleave::<R, 2, _>(&planes, pairs),
                Self::Qam64 => interleave::<R, 3, _>(&planes, pairs),
                Self::Qam256 => interleave::<R, 4, _>(&planes, pairs),
                Self::Qam1024 => interleave::<R, 5, _>(&planes, pairs),
            }
        }
        valid
    }
}

#[inline(always)]
fn interleave<R: Copy, const DEPTH: usize, const LEN: usize>(
    planes: &[[R; LEN]; MOST_ON_AXIS],
    pairs: &mut [[R; 2]],
) {
    let symbols = pairs.as_chunks_mut::<DEPTH>().0;
    for k in 0..symbols.len().min(LEN / 2) {
        for bit in 0..DEPTH {
            symbols[k][bit] = planes[bit].as_chunks::<2>().0[k];
        }
    }
}

/// What the exact ratio adds to the max-log one. Each sum of likelihoods is taken relative to its
/// largest term, so neither can underflow.
#[inline(always)]
fn beyond_the_nearest<R: Real, S: Simd>(
    x: Vector<R, S>,
    gain: Vector<R, S>,
    depth: usize,
    bit: usize,
) -> Vector<R, S> {
    let (half, inner) = (1_usize << (depth - 1), depth - 1 - bit);
    let (zero, mut squares) = (
        Vector::<R, S>::splat(x.token(), R::narrow(0.0)),
        [x; 1 << (MOST_ON_AXIS - 1)],
    );
    let mut sums = [zero; 2];
    for (value, sum) in sums.iter_mut().enumerate() {
        let mut least = zero + R::narrow(R::HUGE);
        for (k, square) in squares[..half].iter_mut().enumerate() {
            // From the top, the bit goes 0 1 1 0 0 1 1 0 in runs, or the inverse if it is not the sign.
            let pair = k >> inner;
            let second = (pair ^ value ^ usize::from(bit > 0)) & 1;
            let from_top = ((pair + second) << inner) + k;
            let distance = x - R::from(2 * (half as i8 - from_top as i8) - 1);
            *square = distance * distance;
            least = least.min(*square);
        }
        for &square in &squares[..half] {
            *sum += exp_of_negative::<R, S>((least - square) * gain);
        }
    }
    ln_of_moderate::<R, S>(sums[0] / sums[1])
}

/// `exp(x)` for `x ≤ 0`, to the rounding of 1, as 2ᵏ times a Taylor series. Its even and odd terms
/// go side by side, since the time is that of the longest chain of steps.
#[inline(always)]
fn exp_of_negative<R: Real, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    /// Below this the result is lost beside 1.
    const LEAST: f64 = -40.0;
    let (fraction_bits, bias, degree) = if R::IS_SINGLE {
        (23, 127.0, 7)
    } else {
        (52, 1023.0, 13)
    };
    // Adding this leaves the biased exponent of 2ᵏ in the low bits.
    let rounder = R::narrow((3_u64 << (fraction_bits - 1)) as f64 + bias);
    let x = x.max(R::narrow(LEAST));
    let rounded = x.mul_add(R::narrow(LOG2_E), rounder);
    let rest = (rounded - rounder).mul_add(R::narrow(-LN_2), x);
    let term = |k: u64| R::narrow(((1..k + 1).product::<u64>() as f64).recip());
    let [mut even, mut odd] =
        [degree - 1, degree].map(|k| Vector::<R, S>::splat(x.token(), term(k)));
    for k in (0..degree / 2).rev() {
        even = even.mul_add(rest * rest, term(2 * k));
        odd = odd.mul_add(rest * rest, term(2 * k + 1));
    }
    odd.mul_add(rest, even) * Vector::<R, S>::from_bits(rounded.to_bits() << fraction_bits)
}

/// `ln(x)` from 1/16 to 16, as `8 atanh(z)` with `z` from the fourth root, so `|z| ≤ 1/3`.
#[inline(always)]
fn ln_of_moderate<R: Real, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let (terms, one, root) = (
        if R::IS_SINGLE { 7 } else { 16 },
        R::narrow(1.0),
        x.sqrt().sqrt(),
    );
    let z = (root - one) / (root + one);
    let mut sum = Vector::<R, S>::splat(x.token(), R::narrow(0.0));
    for k in 0..terms {
        sum = sum.mul_add(z * z, R::narrow(8.0 / f64::from(2 * (terms - k) - 1)));
    }
    sum * z
}
