//! What the textbook recursion computes with: one track's number, or that of several in lanes.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use crate::Scalar;
use crate::solve::sources::is_missing;

/// A real quantity is an element whose imaginary part is zero.
pub trait Element<T: Scalar>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// `value` in every lane.
    fn like(self, value: T) -> Self;
    /// `self + other · weight`.
    fn plus(self, other: Self, weight: T) -> Self;
    fn conj(self) -> Self;
    fn re(self) -> Self;
    /// The product with the real part of `by`.
    fn by_real(self, by: Self) -> Self;
    /// The inverse of the real part, or NaN unless that is positive.
    fn inverse(self) -> Self;
    /// 0 where the real part is within `limit`, and otherwise 1, also for NaN.
    fn beyond(self, limit: f64) -> Self;
    /// 0 where `x` is missing.
    fn where_seen(self, x: Self) -> Self;
    /// Whether all lanes are 0.
    fn vanishes(self) -> bool;

    /// The entries as plain numbers, if there is one lane.
    fn as_scalars(_entries: &mut [Self]) -> Option<&mut [T]> {
        None
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.like(T::from_real(value))
    }

    #[inline(always)]
    fn square(self) -> Self {
        (self * self.conj()).re()
    }
}

impl<T: Scalar> Element<T> for T {
    #[inline(always)]
    fn like(self, value: T) -> T {
        value
    }

    #[inline(always)]
    fn plus(self, other: T, weight: T) -> T {
        self + other * weight
    }

    #[inline(always)]
    fn conj(self) -> T {
        self.conjugate()
    }

    #[inline(always)]
    fn re(self) -> T {
        T::from_real(self.real())
    }

    #[inline(always)]
    fn by_real(self, by: T) -> T {
        self.scale(by.real())
    }

    #[inline(always)]
    fn inverse(self) -> T {
        T::from_real(if self.real() > 0.0 {
            1.0 / self.real()
        } else {
            f64::NAN
        })
    }

    #[inline(always)]
    fn beyond(self, limit: f64) -> T {
        if self.real() <= limit {
            T::zero()
        } else {
            T::one()
        }
    }

    #[inline(always)]
    fn where_seen(self, x: T) -> T {
        if is_missing(x) { T::zero() } else { self }
    }

    #[inline(always)]
    fn vanishes(self) -> bool {
        self.is_zero()
    }

    #[inline(always)]
    fn as_scalars(entries: &mut [T]) -> Option<&mut [T]> {
        Some(entries)
    }
}

/// Tracks in a pack: one vector of AVX2.
pub const LANES: usize = 4;

/// A real scalar leaves `im` at zero.
#[derive(Clone, Copy)]
pub struct Pack<S: Simd, T> {
    re: f64x4<S>,
    im: f64x4<S>,
    scalar: PhantomData<T>,
}

impl<S: Simd, T: Scalar> Pack<S, T> {
    #[inline(always)]
    fn new(re: f64x4<S>, im: f64x4<S>) -> Self {
        let im = if T::PARTS == 1 {
            f64x4::splat(re.token(), 0.0)
        } else {
            im
        };
        Self {
            re,
            im,
            scalar: PhantomData,
        }
    }

    #[inline(always)]
    fn of_real(re: f64x4<S>) -> Self {
        Self::new(re, f64x4::splat(re.token(), 0.0))
    }

    #[inline(always)]
    pub fn load(simd: S, [a, b, c, d]: [T; LANES]) -> Self {
        let re = [a.real(), b.real(), c.real(), d.real()];
        Self::new(
            re.simd_into(simd),
            [a.imaginary(), b.imaginary(), c.imaginary(), d.imaginary()].simd_into(simd),
        )
    }

    #[inline(always)]
    pub fn store(self) -> [T; LANES] {
        let (re, im) = (self.re.to_array(), self.im.to_array());
        [
            T::from_parts(re[0], im[0]),
            T::from_parts(re[1], im[1]),
            T::from_parts(re[2], im[2]),
            T::from_parts(re[3], im[3]),
        ]
    }
}

impl<S: Simd, T: Scalar> Add for Pack<S, T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl<S: Simd, T: Scalar> Sub for Pack<S, T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl<S: Simd, T: Scalar> Mul for Pack<S, T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        if T::PARTS == 1 {
            return Self::of_real(self.re * other.re);
        }
        Self::new(
            self.re * other.re - self.im * other.im,
            self.re * other.im + self.im * other.re,
        )
    }
}

impl<S: Simd, T: Scalar> Element<T> for Pack<S, T> {
    #[inline(always)]
    fn like(self, value: T) -> Self {
        let simd = self.re.token();
        Self::new(
            f64x4::splat(simd, value.real()),
            f64x4::splat(simd, value.imaginary()),
        )
    }

    #[inline(always)]
    fn plus(self, other: Self, weight: T) -> Self {
        if T::PARTS == 1 {
            return Self::of_real(other.re.mul_add(weight.real(), self.re));
        }
        self + other * self.like(weight)
    }

    #[inline(always)]
    fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    #[inline(always)]
    fn re(self) -> Self {
        Self::of_real(self.re)
    }

    #[inline(always)]
    fn by_real(self, by: Self) -> Self {
        Self::new(self.re * by.re, self.im * by.re)
    }

    #[inline(always)]
    fn inverse(self) -> Self {
        Self::of_real(
            self.re
                .simd_gt(0.0)
                .select(self.constant(1.0).re / self.re, self.constant(f64::NAN).re),
        )
    }

    #[inline(always)]
    fn beyond(self, limit: f64) -> Self {
        Self::of_real(
            self.re
                .simd_le(limit)
                .select(self.constant(0.0).re, self.constant(1.0).re),
        )
    }

    #[inline(always)]
    fn where_seen(self, x: Self) -> Self {
        let (seen, zero) = (
            x.re.simd_eq(x.re) & x.im.simd_eq(x.im),
            self.constant(0.0).re,
        );
        Self::new(seen.select(self.re, zero), seen.select(self.im, zero))
    }

    #[inline(always)]
    fn vanishes(self) -> bool {
        (self.re.simd_eq(0.0) & self.im.simd_eq(0.0)).all_true()
    }
}
