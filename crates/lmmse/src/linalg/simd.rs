//! Vector loops, dispatched on the processor at run time.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x8};

use crate::Scalar;
use crate::linalg::scalar::reals;

/// Runs `$body` compiled for the widest vectors the processor has. Whatever it calls must be
/// `#[inline(always)]` to be compiled that way too.
#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}

/// The same without a copy for SSE4.2, which would gain little for a quarter of the build time.
#[cfg(target_arch = "x86_64")]
macro_rules! vectorised {
    (with $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
    ($simd:pat => $body:expr) => {{
        let level = fearless_simd::Level::new();
        match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
            #[cfg(not(disable_dispatch_avx512))]
            (Some(token), ..) => $crate::linalg::simd::vectorised!(with token, $simd => $body),
            (_, Some(token), _) => $crate::linalg::simd::vectorised!(with token, $simd => $body),
            (.., token) => $crate::linalg::simd::vectorised!(with token.expect("x86-64 has SSE2"), $simd => $body),
        }
    }};
}
pub(crate) use vectorised;

/// A vector of `f64`. Complex numbers lie in it with their parts interleaved.
pub trait Lanes<S: Simd>: SimdFloat<S, Element = f64, Block = f64x2<S>> {
    /// Negates each real part.
    #[inline(always)]
    fn flip_real(self) -> Self {
        self * Self::block_splat([-1.0, 1.0].simd_into(self.token()))
    }

    #[inline(always)]
    fn swap_parts(self) -> Self {
        self.slide_within_blocks::<1>(self)
    }

    #[inline(always)]
    fn times_i(self) -> Self {
        self.swap_parts().flip_real()
    }
}

impl<S: Simd, V: SimdFloat<S, Element = f64, Block = f64x2<S>>> Lanes<S> for V {}

pub fn all_finite(values: &[f64]) -> bool {
    if values.len() < 32 {
        return values
            .iter()
            .fold(true, |all, value| all & value.is_finite());
    }
    vectorised!(simd => are_finite(simd, values))
}

/// [`all_finite`], for code that has its vectors already.
#[inline(always)]
pub fn are_finite<S: Simd>(simd: S, values: &[f64]) -> bool {
    // Zero times a value is zero only if that is finite.
    let (chunks, rest) = values.as_chunks::<32>();
    let mut sums = [f64x8::splat(simd, 0.0); 4];
    for chunk in chunks {
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum = f64x8::from_slice(simd, &chunk[8 * i..][..8]).mul_add(0.0, *sum);
        }
    }
    let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    rest.iter().fold(sum.simd_eq(0.0).all_true(), |all, value| {
        all & value.is_finite()
    })
}

/// Σ aᵢ bᵢ over the length of `a`, with no conjugate.
#[inline(always)]
pub fn dot<T: Scalar, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    sum_of_products::<T, S, false>(simd, a, b)
}

/// Σ conj(aᵢ) bᵢ over the length of `a`.
#[inline(always)]
pub fn dotc<T: Scalar, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    sum_of_products::<T, S, true>(simd, a, b)
}

#[inline(always)]
fn sum_of_products<T: Scalar, S: Simd, const CONJUGATE: bool>(simd: S, a: &[T], b: &[T]) -> T {
    let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
    let (mut straight, mut crossed) = ([zero; 2], [zero; 2]);
    let (mut left, mut right) = (reals(a), reals(&b[..a.len()]));
    while left.len() >= 2 * lanes && right.len() >= 2 * lanes {
        for i in 0..2 {
            let x = S::f64s::from_slice(simd, &left[i * lanes..][..lanes]);
            let y = S::f64s::from_slice(simd, &right[i * lanes..][..lanes]);
            straight[i] = x.mul_add(y, straight[i]);
            crossed[i] = x.mul_add(y.swap_parts(), crossed[i]);
        }
        (left, right) = (&left[2 * lanes..], &right[2 * lanes..]);
    }
    let (straight, crossed) = (straight[0] + straight[1], crossed[0] + crossed[1]);
    let mut sum = if T::PARTS == 1 || CONJUGATE {
        T::from_parts(straight.reduce_sum(), -crossed.flip_real().reduce_sum())
    } else {
        T::from_parts(-straight.flip_real().reduce_sum(), crossed.reduce_sum())
    };
    for i in a.len() - left.len() / T::PARTS..a.len() {
        sum += if CONJUGATE { a[i].conjugate() } else { a[i] } * b[i];
    }
    sum
}

/// `to += from · weight`, over the length of `to`.
#[inline(always)]
pub fn add_scaled<T: Scalar, S: Simd>(simd: S, to: &mut [T], from: &[T], weight: T) {
    add_product::<T, S, false>(simd, to, from, weight, 1.0);
}

/// `to += (from · weight) · scale`. Only if `ROUNDED` is the first product rounded by itself, and
/// the scale applied.
#[inline(always)]
pub fn add_product<T: Scalar, S: Simd, const ROUNDED: bool>(
    simd: S,
    to: &mut [T],
    from: &[T],
    weight: T,
    scale: f64,
) {
    let (lanes, from) = (S::f64s::LEN, &from[..to.len()]);
    let Some(last) = (to.len() * T::PARTS).checked_sub(lanes) else {
        for i in 0..to.len().min(lanes) {
            to[i] += (from[i] * weight).scale(scale);
        }
        return;
    };
    let (to, from): (&mut [f64], _) = (bytemuck::cast_slice_mut(to), reals(from));
    // The last vector overlaps the one before, so it is read first and written last.
    let tail = product_sum::<T, S, ROUNDED>(simd, &to[last..], &from[last..], weight, scale);
    for (to, from) in to.chunks_exact_mut(lanes).zip(from.chunks_exact(lanes)) {
        product_sum::<T, S, ROUNDED>(simd, to, from, weight, scale).store_slice(to);
    }
    tail.store_slice(&mut to[last..]);
}

#[inline(always)]
fn product_sum<T: Scalar, S: Simd, const ROUNDED: bool>(
    simd: S,
    to: &[f64],
    from: &[f64],
    weight: T,
    scale: f64,
) -> S::f64s {
    let (to, from) = (
        S::f64s::from_slice(simd, to),
        S::f64s::from_slice(simd, from),
    );
    match (ROUNDED, T::PARTS) {
        (true, 1) => (from * weight.real()).mul_add(scale, to),
        (true, _) => {
            (from * weight.real() + from.times_i() * weight.imaginary()).mul_add(scale, to)
        }
        (false, 1) => from.mul_add(weight.real(), to),
        (false, _) => from
            .times_i()
            .mul_add(weight.imaginary(), from.mul_add(weight.real(), to)),
    }
}

/// Asks for `values` ahead of their use. Loops that read several streams, or pause to compute,
/// otherwise spend much of their time waiting for memory.
#[inline(always)]
pub fn prefetch<T>(simd: impl Simd, values: &[T]) {
    for line in 0..size_of_val(values).div_ceil(64) {
        prefetch_line(simd, values.as_ptr(), line);
    }
}

/// Asks for a cache line from `start` on, which need not be valid memory.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch_line<T>(simd: impl Simd, start: *const T, line: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn hint(_sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T1>(address);
            }
        );
        hint(sse2, start.cast::<i8>().wrapping_add(64 * line));
    }
}
