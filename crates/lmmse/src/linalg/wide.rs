//! Numbers of about 32 digits, each the sum of two `f64`, singly and in vectors.
//!
//! The products need a fused multiply-add, so use them inside `vectorised!`.

use std::ops::{Add, Neg, Sub};

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::scalar::{Scalar, divide, reals};
use super::simd::Lanes;

/// Real numbers in a vector. Rows are short, so a wider one would mostly hold padding.
pub const LANES: usize = 4;

/// A scalar, or a vector of scalars with their parts interleaved.
pub trait Parts: Copy + Add<Output = Self> + Sub<Output = Self> + Neg<Output = Self> {
    fn scaled(self, by: f64) -> Self;
    /// `self · by + addend`, rounded once.
    fn fused(self, by: f64, addend: Self) -> Self;
    fn turned(self) -> Self;
}

impl<T: Scalar> Parts for T {
    #[inline(always)]
    fn scaled(self, by: f64) -> T {
        self.scale(by)
    }

    #[inline(always)]
    fn fused(self, by: f64, addend: T) -> T {
        T::from_parts(
            self.real().mul_add(by, addend.real()),
            self.imaginary().mul_add(by, addend.imaginary()),
        )
    }

    #[inline(always)]
    fn turned(self) -> T {
        T::from_parts(-self.imaginary(), self.real())
    }
}

impl<S: Simd> Parts for f64x4<S> {
    #[inline(always)]
    fn scaled(self, by: f64) -> Self {
        self * by
    }

    #[inline(always)]
    fn fused(self, by: f64, addend: Self) -> Self {
        self.mul_add_precise(by, addend)
    }

    #[inline(always)]
    fn turned(self) -> Self {
        self.times_i()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Wide<X> {
    pub high: X,
    pub low: X,
}

impl<X: Parts> Wide<X> {
    #[inline(always)]
    pub fn scale(self, by: Wide<f64>) -> Self {
        let high = self.high.scaled(by.high);
        let low = self.high.fused(
            by.low,
            self.low.fused(by.high, self.high.fused(by.high, -high)),
        );
        Self { high, low }
    }

    #[inline(always)]
    pub fn times<T: Scalar>(self, by: Wide<T>) -> Self {
        let straight = self.scale(by.real());
        if T::PARTS == 1 {
            return straight;
        }
        let times_i = Self {
            high: self.high.turned(),
            low: self.low.turned(),
        };
        straight
            + times_i.scale(Wide {
                high: by.high.imaginary(),
                low: by.low.imaginary(),
            })
    }
}

impl<T: Scalar> Wide<T> {
    #[inline(always)]
    pub fn new(high: T) -> Self {
        Self {
            high,
            low: T::zero(),
        }
    }

    #[inline(always)]
    pub fn zero() -> Self {
        Self::new(T::zero())
    }

    /// Entry `j` of a row that holds its high parts and then its low parts.
    #[inline(always)]
    pub fn of(row: &[T], j: usize) -> Self {
        Self {
            high: row[j],
            low: row[row.len() / 2 + j],
        }
    }

    #[inline(always)]
    pub fn store(self, row: &mut [T], j: usize) {
        (row[j], row[row.len() / 2 + j]) = (self.high, self.low);
    }

    #[inline(always)]
    pub fn size(self) -> f64 {
        self.high.norm1()
    }

    #[inline(always)]
    pub fn real(self) -> Wide<f64> {
        Wide {
            high: self.high.real(),
            low: self.low.real(),
        }
    }

    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self {
            high: self.high.conjugate(),
            low: self.low.conjugate(),
        }
    }

    #[inline(always)]
    pub fn over(self, by: Self) -> Self {
        let high = divide(self.high, by.high);
        Self {
            high,
            low: divide((self - by.times(Self::new(high))).high, by.high),
        }
    }
}

impl Wide<f64> {
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        Self {
            high,
            low: (high.mul_add(-high, self.high) + self.low) / (2.0 * high),
        }
    }
}

impl<S: Simd> Wide<f64x4<S>> {
    /// Zero where it has cancelled to less than the share `rounding` of `term`.
    #[inline(always)]
    pub fn cleared<T: Scalar>(self, term: Self, rounding: f64) -> Self {
        let (mut size, mut floor) = (self.high.abs(), term.high.abs() * rounding);
        if T::PARTS == 2 {
            (size, floor) = (size + size.swap_parts(), floor + floor.swap_parts());
        }
        let (cancelled, zero) = (size.simd_lt(floor), f64x4::splat(size.token(), 0.0));
        Self {
            high: cancelled.select(zero, self.high),
            low: cancelled.select(zero, self.low),
        }
    }

    /// The vector at part `at` of a row.
    #[inline(always)]
    pub fn load<T: Scalar>(simd: S, row: &[T], at: usize) -> Self {
        let parts = reals(row);
        Self {
            high: f64x4::from_slice(simd, &parts[at..][..LANES]),
            low: f64x4::from_slice(simd, &parts[parts.len() / 2 + at..][..LANES]),
        }
    }

    #[inline(always)]
    pub fn save<T: Scalar>(self, row: &mut [T], at: usize) {
        let parts: &mut [f64] = bytemuck::cast_slice_mut(row);
        let half = parts.len() / 2;
        self.high.store_slice(&mut parts[at..][..LANES]);
        self.low.store_slice(&mut parts[half + at..][..LANES]);
    }
}

impl<X: Parts> Add for Wide<X> {
    type Output = Self;

    /// Knuth's two-sum of the high parts. The error is about ε² of the terms.
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.high + other.high;
        let taken = sum - self.high;
        let rest = (self.high - (sum - taken)) + (other.high - taken) + (self.low + other.low);
        let high = sum + rest;
        Self {
            high,
            low: rest - (high - sum),
        }
    }
}

impl<X: Parts> Neg for Wide<X> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self {
            high: -self.high,
            low: -self.low,
        }
    }
}

impl<X: Parts> Sub for Wide<X> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

/// Where the vectors of a row start.
#[inline(always)]
pub fn vectors<T: Scalar>(row: &[T]) -> impl Iterator<Item = usize> + use<T> {
    (0..row.len() * T::PARTS / (2 * LANES)).map(|index| index * LANES)
}

/// Adds `weight` times one row to another, clearing what cancels below the share `rounding`.
#[inline(always)]
pub fn add_scaled<T: Scalar>(
    simd: impl Simd,
    to: &mut [T],
    from: &[T],
    weight: Wide<T>,
    rounding: f64,
) {
    if weight.size() != 0.0 {
        let from = &from[..to.len()];
        for at in vectors(to) {
            let own = Wide::load(simd, to, at);
            (own + Wide::load(simd, from, at).times(weight))
                .cleared::<T>(own, rounding)
                .save(to, at);
        }
    }
}

#[inline(always)]
pub fn scale<T: Scalar>(simd: impl Simd, row: &mut [T], by: Wide<f64>) {
    for at in vectors(row) {
        Wide::load(simd, row, at).scale(by).save(row, at);
    }
}
