//! Triangular solves and Cholesky factors of small matrices, by one substitution loop.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

use fearless_simd::prelude::*;

use super::backend::row_of;
use super::strip::{Strip, suits_four_vectors};
use super::{Target, View};
use crate::Scalar;
use crate::linalg::scalar::divide;
use crate::linalg::simd::vectorised;

/// How many unknowns, or columns of a factor, are worked on together.
const GROUP: usize = 4;

type Wide<S, const N: usize> = Strip<S, <S as Simd>::f64s, N>;

/// Working space that stays on the stack when it is small, where an allocation aligned for vectors
/// would take as long as the arithmetic.
struct Room<X>([X; 16], Vec<X>);

impl<X: Copy> Room<X> {
    #[inline(always)]
    fn new(fill: X) -> Self {
        Self([fill; 16], Vec::new())
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [X] {
        if len <= self.0.len() {
            return &mut self.0[..len];
        }
        self.1.reserve_exact(len);
        self.1.extend(std::iter::repeat_n(self.0[0], len));
        &mut self.1
    }
}

/// Solves for the last [`GROUP`] strips, given the others. `weights[k][i]` is minus the weight of
/// unknown `k` in equation `i`, or the inverse weight of that equation's own unknown.
///
/// `diagonal` is for [`own_weights`].
#[inline(always)]
fn substitute<T: Scalar, S: Simd, const N: usize>(
    strips: &mut [Wide<S, N>],
    weights: &mut [[T; GROUP]],
    diagonal: Option<usize>,
) {
    let (known, open) = strips
        .split_last_chunk_mut::<GROUP>()
        .expect("a whole group");
    let (earlier, own) = weights
        .split_last_chunk_mut::<GROUP>()
        .expect("a whole group");
    let mut sums = *open;
    let earlier = &earlier[..known.len()];
    for k in 0..known.len() {
        for i in 0..GROUP {
            sums[i].add(&known[k], earlier[k][i]);
        }
    }
    // Spelled out, because a loop would move the sums from registers to memory.
    let [a, b, c, d] = &mut sums;
    open[0] = eliminate(a, [b, c, d], 0, &mut own[0], diagonal);
    open[1] = eliminate(b, [c, d], 1, &mut own[1], diagonal);
    open[2] = eliminate(c, [d], 2, &mut own[2], diagonal);
    open[3] = eliminate(d, [], 3, &mut own[3], diagonal);
}

/// Solves for unknown `k` of a group, and takes it out of the later sums.
#[inline(always)]
fn eliminate<T: Scalar, S: Simd, const N: usize, const LATER: usize>(
    sum: &Wide<S, N>,
    later: [&mut Wide<S, N>; LATER],
    k: usize,
    weights: &mut [T; GROUP],
    diagonal: Option<usize>,
) -> Wide<S, N> {
    if let Some(row) = diagonal {
        own_weights(sum, row, k, weights);
    }
    let mut solved = Strip::zero(sum.1);
    solved.add(sum, weights[k]);
    for i in 0..LATER {
        later[i].add(&solved, weights[k + 1 + i]);
    }
    solved
}

/// In a Cholesky factorisation, the strip that holds the group's own rows, from this one on, yields
/// the group's own weights.
#[inline(always)]
fn own_weights<T: Scalar, S: Simd, const N: usize>(
    sum: &Wide<S, N>,
    row: usize,
    k: usize,
    weights: &mut [T; GROUP],
) {
    let mut entries = [T::zero(); 16];
    sum.store(&mut entries);
    let entries = &entries[row..][..GROUP];
    let inverse_root = entries[k].real().sqrt().recip();
    weights[k] = T::from_real(inverse_root);
    for i in k + 1..GROUP {
        weights[i] = -entries[i].conjugate().scale(inverse_root);
    }
}

/// Sets `weights[k][i]` to minus entry (i, k) of `rows`, of which there are up to [`GROUP`].
#[inline(always)]
fn gather_negated<T: Scalar>(rows: View<T>, weights: &mut [[T; GROUP]]) {
    let count = weights.len().min(rows.ncols());
    if rows.nrows() == GROUP {
        for k in 0..count {
            weights[k] = [
                -rows.get(0, k),
                -rows.get(1, k),
                -rows.get(2, k),
                -rows.get(3, k),
            ];
        }
    } else {
        for i in 0..rows.nrows() {
            (0..count).for_each(|k| weights[k][i] = -rows.get(i, k));
        }
    }
}

/// `b ← lower⁻¹ b`, for a `b` whose rows are contiguous.
pub fn solve_lower<T: Scalar>(lower: View<T>, b: Target<T>) {
    vectorised!(simd => solve_by_height(simd, lower, b));
}

#[inline(always)]
fn solve_by_height<T: Scalar, S: Simd>(simd: S, lower: View<T>, b: Target<T>) {
    if suits_four_vectors::<T, S>(b.ncols()) {
        solve_in_strips::<T, S, 4>(simd, lower, b);
    } else {
        solve_in_strips::<T, S, 2>(simd, lower, b);
    }
}

#[inline(always)]
fn solve_in_strips<T: Scalar, S: Simd, const N: usize>(simd: S, lower: View<T>, mut b: Target<T>) {
    let (dim, height) = (lower.nrows(), Wide::<S, N>::height::<T>());
    let padded = dim.next_multiple_of(GROUP);
    let (mut strips, mut weights) = (
        Room::new(Wide::<S, N>::zero(simd)),
        Room::new([T::zero(); GROUP]),
    );
    let (strips, weights) = (
        strips.take(b.ncols().div_ceil(height) * padded),
        weights.take(padded),
    );
    for i in 0..dim {
        for (s, entries) in row_of(&mut b, i).chunks(height).enumerate() {
            strips[s * padded + i] = Strip::load(simd, entries);
        }
    }
    for first in (0..dim).step_by(GROUP) {
        let equations = lower.rows(first, GROUP.min(dim - first));
        gather_negated(equations, &mut weights[..dim.min(first + GROUP)]);
        for i in first..dim.min(first + GROUP) {
            weights[i][i - first] = divide(T::one(), lower.get(i, i));
        }
        for strips in strips.chunks_exact_mut(padded) {
            let end = first + GROUP;
            substitute(&mut strips[..end], &mut weights[..end], None);
        }
    }
    for i in 0..dim {
        for (s, entries) in row_of(&mut b, i).chunks_mut(height).enumerate() {
            strips[s * padded + i].store(entries);
        }
    }
}

/// Replaces the lower triangle of a column-major matrix by its Cholesky factor, and spoils the
/// upper one. A pivot that is not positive leaves a diagonal entry that is not positive either.
pub fn cholesky<T: Scalar>(matrix: &mut [T], dim: usize) {
    vectorised!(simd => cholesky_by_height(simd, matrix, dim));
}

#[inline(always)]
fn cholesky_by_height<T: Scalar, S: Simd>(simd: S, matrix: &mut [T], dim: usize) {
    // A strip must hold a whole group of rows.
    if Wide::<S, 2>::height::<T>() < GROUP {
        cholesky_in_strips::<T, S, 4>(simd, matrix, dim);
    } else {
        cholesky_in_strips::<T, S, 2>(simd, matrix, dim);
    }
}

#[inline(always)]
fn cholesky_in_strips<T: Scalar, S: Simd, const N: usize>(simd: S, matrix: &mut [T], dim: usize) {
    let (height, padded) = (Wide::<S, N>::height::<T>(), dim.next_multiple_of(GROUP));
    let (mut strips, mut weights) = (
        Room::new(Wide::<S, N>::zero(simd)),
        Room::new([T::zero(); GROUP]),
    );
    let (strips, weights) = (
        strips.take(dim.div_ceil(height) * padded),
        weights.take(padded),
    );
    for first in (0..dim).step_by(GROUP) {
        let end = first + GROUP;
        let rows = View::new(matrix, (dim, dim)).rows(first, GROUP.min(dim - first));
        gather_negated(rows.conjugate(), &mut weights[..first]);
        for (s, strips) in strips
            .chunks_exact_mut(padded)
            .enumerate()
            .skip(first / height)
        {
            let (top, columns) = (s * height, first..dim.min(end));
            for j in columns.clone() {
                strips[j] = Strip::load(simd, &matrix[j * dim + top..(j + 1) * dim]);
            }
            substitute(
                &mut strips[..end],
                &mut weights[..end],
                first.checked_sub(top),
            );
            for j in columns {
                strips[j].store(&mut matrix[j * dim + top..(j + 1) * dim]);
            }
        }
    }
}
