//! The quadratic parts of a step, in explicit vectors, for states too large to unroll.

use crate::Scalar;
use crate::linalg::simd::{add_product, add_scaled, vectorised};

/// `out ← matrix · conj(weights)`. Weights of zero cost nothing.
#[inline(never)]
pub fn mix_columns<T: Scalar>(matrix: &[T], weights: &[T], out: &mut [T]) {
    out.fill(T::zero());
    vectorised!(simd => for (column, weight) in matrix.chunks_exact(out.len()).zip(weights) {
        if !weight.is_zero() {
            add_scaled(simd, out, column, weight.conjugate());
        }
    });
}

/// `matrix += left · rightᴴ · scale`, which is exactly Hermitian if the two are the same.
#[inline(never)]
pub fn add_outer<T: Scalar>(matrix: &mut [T], left: &[T], right: &[T], scale: f64) {
    vectorised!(simd => for (column, weight) in matrix.chunks_exact_mut(left.len()).zip(right) {
        if !weight.is_zero() {
            add_product::<T, _, true>(simd, column, left, weight.conjugate(), scale);
        }
    });
}
