//! The unit of work of our own matrix kernels: a few vectors' worth of one column.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

use fearless_simd::prelude::*;

use crate::Scalar;
use crate::linalg::scalar::reals;
use crate::linalg::simd::Lanes;

/// `N` vectors of consecutive entries. Complex parts stay interleaved.
#[derive(Clone, Copy)]
pub struct Strip<S, V, const N: usize>([V; N], pub S);

impl<S: Simd, V: Lanes<S>, const N: usize> Strip<S, V, N> {
    /// How many entries it holds.
    pub const fn height<T: Scalar>() -> usize {
        N * V::LEN / T::PARTS
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self([V::splat(simd, 0.0); N], simd)
    }

    /// Takes the first entries, and pads them with zeros.
    #[inline(always)]
    pub fn load<T: Scalar>(simd: S, entries: &[T]) -> Self {
        let (parts, mut strip) = (reals(entries), Self::zero(simd));
        if let Some(whole) = parts.get(..N * V::LEN) {
            for i in 0..N {
                strip.0[i] = V::from_slice(simd, &whole[i * V::LEN..][..V::LEN]);
            }
            return strip;
        }
        for (i, vector) in strip.0.iter_mut().enumerate() {
            if let Some(whole) = parts.get(i * V::LEN..(i + 1) * V::LEN) {
                *vector = V::from_slice(simd, whole);
            } else if parts.len() > i * V::LEN {
                *vector = V::from_fn(simd, |j| parts.get(i * V::LEN + j).copied().unwrap_or(0.0));
            }
        }
        strip
    }

    /// Writes as many entries as fit.
    #[inline(always)]
    pub fn store<T: Scalar>(&self, entries: &mut [T]) {
        let parts: &mut [f64] = bytemuck::cast_slice_mut(entries);
        if let Some(whole) = parts.get_mut(..N * V::LEN) {
            for i in 0..N {
                self.0[i].store_slice(&mut whole[i * V::LEN..][..V::LEN]);
            }
            return;
        }
        for (i, vector) in self.0.iter().enumerate() {
            if let Some(whole) = parts.get_mut(i * V::LEN..(i + 1) * V::LEN) {
                vector.store_slice(whole);
            } else if let Some(rest) = parts.get_mut(i * V::LEN..) {
                rest.copy_from_slice(&vector.to_array().as_ref()[..rest.len()]);
            }
        }
    }

    /// Writes as many entries as fit, and leaves the first `skip` as they are.
    #[inline(always)]
    pub fn store_from<T: Scalar>(self, skip: usize, entries: &mut [T]) {
        match skip {
            0 => self,
            _ => Self::load(self.1, entries).followed_by::<T>(skip, self),
        }
        .store(entries);
    }

    #[inline(always)]
    pub fn from_fn<T: Scalar>(simd: S, entry: impl Fn(usize) -> T) -> Self {
        let mut strip = Self::zero(simd);
        for i in 0..N {
            strip.0[i] = V::from_fn(
                simd,
                #[inline(always)]
                |j| reals(&[entry((i * V::LEN + j) / T::PARTS)])[j % T::PARTS],
            );
        }
        strip
    }

    /// The first `count` entries, and then the later ones of `rest`.
    #[inline(always)]
    fn followed_by<T: Scalar>(mut self, count: usize, rest: Self) -> Self {
        for i in 0..N {
            let index = V::from_fn(self.1, |j| ((i * V::LEN + j) / T::PARTS) as f64);
            self.0[i] = index
                .simd_lt(count as i32 as f64)
                .select(self.0[i], rest.0[i]);
        }
        self
    }

    /// The first `count` entries, and then zeros.
    #[inline(always)]
    pub fn first<T: Scalar>(self, count: usize) -> Self {
        self.followed_by::<T>(count, Self::zero(self.1))
    }

    /// Whether |re| + |im| of each entry is at most its bound, which both parts of `bounds` hold.
    #[inline(always)]
    pub fn is_within<T: Scalar>(self, bounds: Self) -> bool {
        let mut all = V::Mask::splat(self.1, true);
        for i in 0..N {
            let mut size = self.0[i].abs();
            if T::PARTS == 2 {
                size += size.swap_parts();
            }
            all &= size.simd_le(bounds.0[i]);
        }
        all.all_true()
    }

    #[inline(always)]
    pub fn times<T: Scalar>(mut self, weight: T) -> Self {
        for vector in &mut self.0 {
            *vector = match T::PARTS {
                1 => *vector * weight.real(),
                _ => vector
                    .times_i()
                    .mul_add(weight.imaginary(), *vector * weight.real()),
            };
        }
        self
    }

    /// Σ conj(selfᵢ) otherᵢ.
    #[inline(always)]
    pub fn dotc<T: Scalar>(&self, other: &Self) -> T {
        let (mut real, mut imaginary) = (V::splat(self.1, -0.0), V::splat(self.1, -0.0));
        for i in 0..N {
            real = self.0[i].mul_add(other.0[i], real);
            imaginary = self.0[i].times_i().mul_add(other.0[i], imaginary);
        }
        T::from_parts(real.reduce_sum(), imaginary.reduce_sum())
    }

    /// `self −= strip · weight`.
    #[inline(always)]
    pub fn subtract<T: Scalar>(&mut self, strip: &Self, weight: T) {
        for i in 0..N {
            let (sum, vector) = (&mut self.0[i], strip.0[i]);
            *sum = (-vector).mul_add(weight.real(), *sum);
            if T::PARTS == 2 {
                *sum = (-vector.times_i()).mul_add(weight.imaginary(), *sum);
            }
        }
    }

    /// `self += strip · weight`.
    #[inline(always)]
    pub fn add<T: Scalar>(&mut self, strip: &Self, weight: T) {
        for i in 0..N {
            let (sum, vector) = (&mut self.0[i], strip.0[i]);
            *sum = vector.mul_add(weight.real(), *sum);
            if T::PARTS == 2 {
                *sum = vector.times_i().mul_add(weight.imaginary(), *sum);
            }
        }
    }
}

/// Whether strips of four vectors fit the registers, and cover `entries` as tightly as two do.
#[inline(always)]
pub fn suits_four_vectors<T: Scalar, S: Simd>(entries: usize) -> bool {
    S::f64s::LEN == 8 && (entries * T::PARTS).div_ceil(16).is_multiple_of(2)
}
