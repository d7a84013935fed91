//! The unit of work for matrices that stay in the cache: a few vectors' worth of one column.
//!
//! At these sizes a general routine spends more on packing and on edge cases than on arithmetic.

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
        for (i, vector) in self.0.iter().enumerate() {
            if let Some(whole) = parts.get_mut(i * V::LEN..(i + 1) * V::LEN) {
                vector.store_slice(whole);
            } else if let Some(rest) = parts.get_mut(i * V::LEN..) {
                rest.copy_from_slice(&vector.to_array().as_ref()[..rest.len()]);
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
