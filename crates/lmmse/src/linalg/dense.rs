//! Small operations on whole matrices.

use std::ops::Range;

use nalgebra::DMatrix;

use super::backend::{Update, View, target};
use super::check;
use super::scalar::Scalar;
use crate::Result;

/// Visits the lower triangle in short runs of one column, ordered so that the mirror entries
/// stay in the cache too.
#[inline(always)]
fn for_lower_strips(dim: usize, mut visit: impl FnMut(usize, Range<usize>)) {
    const STRIP: usize = 64;
    for first in (0..dim).step_by(STRIP) {
        let end = (first + STRIP).min(dim);
        (0..end).for_each(|column| visit(column, first.max(column)..end));
    }
}

/// Completes a Hermitian matrix from its lower triangle.
pub fn mirror<T: Scalar>(matrix: &mut DMatrix<T>) {
    let dim = matrix.nrows();
    mirror_entries(matrix.as_mut_slice(), dim);
}

/// The same for a column-major square of side `dim`.
pub fn mirror_entries<T: Scalar>(entries: &mut [T], dim: usize) {
    reflect::<T, false>(entries, dim);
}

/// Replaces a column-major square by its adjoint.
pub fn adjoint_entries<T: Scalar>(entries: &mut [T], dim: usize) {
    reflect::<T, true>(entries, dim);
}

/// Moves the lower triangle to the upper, and if `SWAP` the upper to the lower. Tiles of two by two
/// halve the loads and stores.
fn reflect<T: Scalar, const SWAP: bool>(entries: &mut [T], dim: usize) {
    let flip = |from: [[T; 2]; 2]| {
        [[from[0][0], from[1][0]], [from[0][1], from[1][1]]].map(|pair| pair.map(T::conjugate))
    };
    let single = |entries: &mut [T], i: usize, j: usize| {
        let (lower, upper) = (entries[j * dim + i], entries[i * dim + j]);
        entries[j * dim + i] = if SWAP { upper.conjugate() } else { lower };
        entries[i * dim + j] = if i == j && !SWAP {
            T::from_real(lower.real())
        } else {
            lower.conjugate()
        };
    };
    for_lower_strips(dim / 2, |j, tiles| {
        let (left, right) = entries.split_at_mut((2 * j + 2) * dim);
        let (first, second) = left[2 * j * dim..].split_at_mut(dim);
        let start = tiles.start.max(j + 1);
        let lower = first.as_chunks_mut().0[start..tiles.end]
            .iter_mut()
            .zip(&mut second.as_chunks_mut().0[start..]);
        for ((a, b), columns) in
            lower.zip(right[2 * (start - j - 1) * dim..].chunks_exact_mut(2 * dim))
        {
            let (c, d) = columns.split_at_mut(dim);
            let (c, d) = (&mut c.as_chunks_mut().0[j], &mut d.as_chunks_mut().0[j]);
            let upper = [*c, *d];
            [*c, *d] = flip([*a, *b]);
            if SWAP {
                [*a, *b] = flip(upper);
            }
        }
    });
    for j in 0..dim {
        single(entries, j, j);
        if j % 2 == 1 {
            single(entries, j, j - 1);
        }
        if dim % 2 == 1 && j + 1 < dim {
            single(entries, dim - 1, j);
        }
    }
}

/// `factor · factorᴴ`, exactly Hermitian.
pub fn gram<T: Scalar>(factor: View<T>) -> Result<DMatrix<T>> {
    let mut gram = check::zeros("a covariance", factor.nrows(), factor.nrows())?;
    if factor.ncols() > 0 {
        factor.gram_into(target(&mut gram), Update::Replace);
        mirror(&mut gram);
    }
    Ok(gram)
}

/// Multiplies row `i` of `matrix` by `scales[i]`.
pub fn scale_rows<T: Scalar>(matrix: &mut DMatrix<T>, scales: &[f64]) {
    for column in matrix.as_mut_slice().chunks_exact_mut(scales.len().max(1)) {
        column
            .iter_mut()
            .zip(scales)
            .for_each(|(entry, &scale)| *entry = entry.scale(scale));
    }
}

/// Multiplies column `j` of `matrix` by `scales[j]`.
pub fn scale_columns<T: Scalar>(matrix: &mut DMatrix<T>, scales: &[f64]) {
    let rows = matrix.nrows().max(1);
    for (column, &scale) in matrix.as_mut_slice().chunks_exact_mut(rows).zip(scales) {
        column
            .iter_mut()
            .for_each(|entry| *entry = entry.scale(scale));
    }
}

/// The length of each row.
pub fn row_norms<T: Scalar>(matrix: View<T>) -> Vec<f64> {
    let mut squares = vec![0.0; matrix.nrows()];
    for j in 0..matrix.ncols() {
        let terms = squares.iter_mut().zip(matrix.column(j));
        terms.for_each(|(sum, entry)| *sum += entry.modulus_squared());
    }
    squares.into_iter().map(f64::sqrt).collect()
}

/// Undoes `select_columns(order)`, in a matrix of `columns` columns that is otherwise zero.
pub fn place_columns<T: Scalar>(
    matrix: &DMatrix<T>,
    order: &[usize],
    columns: usize,
) -> Result<DMatrix<T>> {
    let mut placed = check::zeros("the gain", matrix.nrows(), columns)?;
    for (k, &j) in order.iter().enumerate() {
        placed.set_column(j, &matrix.column(k));
    }
    Ok(placed)
}

/// The indices of `sizes`, from that of the largest down.
pub fn descending(sizes: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by(|&i, &j| sizes[j].total_cmp(&sizes[i]));
    order
}
