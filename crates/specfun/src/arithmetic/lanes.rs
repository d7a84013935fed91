//! One double or a vector of them, so that a formula is written once for both.
//!
//! Each operation rounds as `f64` does and none is fused, so a lane and a single value agree to the
//! last bit on every processor.

use std::ops::{Add, Div, Mul, Sub};

pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    type Mask: Copy;
    /// `value` in every lane.
    fn constant(self, value: f64) -> Self;
    fn sqrt(self) -> Self;
    fn below(self, limit: f64) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;
    fn all(mask: Self::Mask) -> bool;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn and_bits(self, bits: u64) -> Self;
    fn xor_bits(self, other: Self) -> Self;
    fn bits_left(self, count: u32) -> Self;
    fn bits_right(self, count: u32) -> Self;
    /// The row of `table` that the lowest byte numbers, or the last row if there is no such.
    fn row<const N: usize, const ROWS: usize>(self, table: &[[f64; N]; ROWS]) -> [Self; N];

    #[inline(always)]
    fn abs(self) -> Self {
        self.and_bits(u64::MAX >> 1)
    }

    #[inline(always)]
    fn recip(self) -> Self {
        self.constant(1.0) / self
    }
}

/// `if` for lanes. It evaluates a branch only if some lane takes it.
macro_rules! branch {
    ($lanes:ty, $mask:expr, $yes:expr, $no:expr) => {{
        let mask = $mask;
        if <$lanes>::all(mask) {
            $yes
        } else if <$lanes>::any(mask) {
            <$lanes>::select(mask, $yes, $no)
        } else {
            $no
        }
    }};
}
pub(crate) use branch;

impl Lanes for f64 {
    type Mask = bool;
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }
    #[inline(always)]
    fn below(self, limit: f64) -> bool {
        self < limit
    }
    #[inline(always)]
    fn any(mask: bool) -> bool {
        mask
    }
    #[inline(always)]
    fn all(mask: bool) -> bool {
        mask
    }
    #[inline(always)]
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }
    #[inline(always)]
    fn and_bits(self, bits: u64) -> Self {
        Self::from_bits(self.to_bits() & bits)
    }
    #[inline(always)]
    fn xor_bits(self, other: Self) -> Self {
        Self::from_bits(self.to_bits() ^ other.to_bits())
    }
    #[inline(always)]
    fn bits_left(self, count: u32) -> Self {
        Self::from_bits(self.to_bits() << count)
    }
    #[inline(always)]
    fn bits_right(self, count: u32) -> Self {
        Self::from_bits(self.to_bits() >> count)
    }
    #[inline(always)]
    fn row<const N: usize, const ROWS: usize>(self, table: &[[f64; N]; ROWS]) -> [Self; N] {
        table[usize::from(self.to_bits() as u8).min(ROWS - 1)]
    }
}

#[cfg(feature = "slices")]
mod vector {
    use fearless_simd::{f64x2, f64x8, mask64x8, prelude::*, u64x8};

    /// The entries k and k + 1 of each row.
    #[inline(always)]
    fn pairs<S: Simd, const N: usize>(simd: S, rows: [&[f64; N]; 4], k: usize) -> f64x8<S> {
        let a = f64x2::from_slice(simd, &rows[0][k..k + 2]);
        let b = f64x2::from_slice(simd, &rows[1][k..k + 2]);
        let c = f64x2::from_slice(simd, &rows[2][k..k + 2]);
        let d = f64x2::from_slice(simd, &rows[3][k..k + 2]);
        a.combine(b).combine(c.combine(d))
    }

    impl<S: Simd> super::Lanes for f64x8<S> {
        type Mask = mask64x8<S>;
        #[inline(always)]
        fn constant(self, value: f64) -> Self {
            Self::splat(self.simd, value)
        }
        #[inline(always)]
        fn sqrt(self) -> Self {
            SimdFloat::sqrt(self)
        }
        #[inline(always)]
        fn below(self, limit: f64) -> mask64x8<S> {
            self.simd_lt(limit)
        }
        #[inline(always)]
        fn any(mask: mask64x8<S>) -> bool {
            mask.any_true()
        }
        #[inline(always)]
        fn all(mask: mask64x8<S>) -> bool {
            mask.all_true()
        }
        #[inline(always)]
        fn select(mask: mask64x8<S>, yes: Self, no: Self) -> Self {
            mask.select(yes, no)
        }
        #[inline(always)]
        fn and_bits(self, bits: u64) -> Self {
            Self::from_bits(self.to_bits() & u64x8::splat(self.simd, bits))
        }
        #[inline(always)]
        fn xor_bits(self, other: Self) -> Self {
            Self::from_bits(self.to_bits() ^ other.to_bits())
        }
        #[inline(always)]
        fn bits_left(self, count: u32) -> Self {
            Self::from_bits(self.to_bits() << count)
        }
        #[inline(always)]
        fn bits_right(self, count: u32) -> Self {
            Self::from_bits(self.to_bits() >> count)
        }
        #[inline(always)]
        fn row<const N: usize, const ROWS: usize>(self, table: &[[f64; N]; ROWS]) -> [Self; N] {
            let mut rows = [&table[0]; 8];
            for (row, bits) in rows.iter_mut().zip(self.to_bits().to_array()) {
                *row = &table[usize::from(bits as u8).min(ROWS - 1)];
            }
            let mut columns = [self; N];
            // Two columns at a time, which halves the loads and needs no slow gather instruction.
            for (pair, k) in columns.as_chunks_mut().0.iter_mut().zip((0..).step_by(2)) {
                let even = pairs(self.simd, [rows[0], rows[2], rows[4], rows[6]], k);
                let odd = pairs(self.simd, [rows[1], rows[3], rows[5], rows[7]], k);
                let (lower, upper) = (
                    Self::from_fn(self.simd, |i| [even, odd][i % 2][i & !1]),
                    Self::from_fn(self.simd, |i| [even, odd][i % 2][i | 1]),
                );
                *pair = [lower, upper];
            }
            if N % 2 == 1 {
                columns[N - 1] = Self::from_fn(self.simd, |lane| rows[lane][N - 1]);
            }
            columns
        }
    }
}
