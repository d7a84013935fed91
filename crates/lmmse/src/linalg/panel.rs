//! Products, triangular solves and Cholesky factors of matrices that stay in the cache.
//!
//! There a general routine spends more on packing and on its edge cases than on arithmetic. All
//! three jobs are one loop: a few accumulators, plus strips of a matrix times some weights.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators hide their fixed lengths here"
)]

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4};

use super::backend::row_of;
use super::{Target, View};
use crate::Scalar;
use crate::scalar::{divide, reals};
use crate::simd::{Lanes, vectorised};

/// `N` vectors of consecutive entries. Complex parts stay interleaved.
#[derive(Clone, Copy)]
struct Strip<S, V, const N: usize>([V; N], S);

impl<S: Simd, V: Lanes<S>, const N: usize> Strip<S, V, N> {
    /// How many entries it holds.
    const fn height<T: Scalar>() -> usize {
        N * V::LEN / T::PARTS
    }

    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self([V::splat(simd, 0.0); N], simd)
    }

    /// Takes the first entries, and pads them with zeros.
    #[inline(always)]
    fn load<T: Scalar>(simd: S, entries: &[T]) -> Self {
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
    fn store<T: Scalar>(&self, entries: &mut [T]) {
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
    fn add<T: Scalar>(&mut self, strip: &Self, weight: T) {
        for i in 0..N {
            let (sum, vector) = (&mut self.0[i], strip.0[i]);
            *sum = vector.mul_add(weight.real(), *sum);
            if T::PARTS == 2 {
                *sum = vector.times_i().mul_add(weight.imaginary(), *sum);
            }
        }
    }
}

/// The means that turn `matrix · x` into `after + matrix · (x − before)`.
#[derive(Clone, Copy)]
pub struct Shifts<'a, T> {
    pub before: &'a [T],
    pub after: &'a [T],
}

/// Appends `matrix · x` to `out` for each column `x` of `xs`. Returns whether all are finite.
pub fn map_columns<T: Scalar>(
    matrix: View<T>,
    shifts: Option<Shifts<T>>,
    xs: &[T],
    out: &mut Vec<T>,
) -> bool {
    match matrix.nrows() * T::PARTS {
        ..=2 => vectorised!(simd => map::<T, _, f64x2<_>, 1, 4>(simd, matrix, shifts, xs, out)),
        3..=4 => vectorised!(simd => map::<T, _, f64x4<_>, 1, 4>(simd, matrix, shifts, xs, out)),
        _ => vectorised!(simd => map_tall(simd, matrix, shifts, xs, out)),
    }
}

#[inline(always)]
fn map_tall<T: Scalar, S: Simd>(
    simd: S,
    matrix: View<T>,
    shifts: Option<Shifts<T>>,
    xs: &[T],
    out: &mut Vec<T>,
) -> bool {
    if matrix.nrows() * T::PARTS <= S::f64s::LEN {
        map::<T, S, S::f64s, 1, 6>(simd, matrix, shifts, xs, out)
    } else {
        map::<T, S, S::f64s, 2, 6>(simd, matrix, shifts, xs, out)
    }
}

#[inline(always)]
fn map<T: Scalar, S: Simd, V: Lanes<S>, const N: usize, const COLUMNS: usize>(
    simd: S,
    matrix: View<T>,
    shifts: Option<Shifts<T>>,
    xs: &[T],
    out: &mut Vec<T>,
) -> bool {
    let (rows, inner, height) = (
        matrix.nrows(),
        matrix.ncols(),
        Strip::<S, V, N>::height::<T>(),
    );
    // For each strip of rows: the starting value, then the matrix's columns.
    let mut panels = Vec::with_capacity(rows.div_ceil(height) * (inner + 1));
    for first in (0..rows).step_by(height) {
        panels.push(Strip::<S, V, N>::load(
            simd,
            shifts.map_or(&[], |shifts| &shifts.after[first..]),
        ));
        for k in 0..inner {
            panels.push(Strip::load(simd, &matrix.column(k)[first..]));
        }
    }
    let tiles = (1024 / (COLUMNS * inner.max(rows)))
        .min(xs.len() / (COLUMNS * inner))
        .max(1);
    let block = tiles * COLUMNS;
    let before = shifts.map(|shifts| shifts.before.repeat(block));
    let (mut staged, mut results) = (
        vec![T::zero(); block * inner],
        vec![T::zero(); block * rows + height],
    );
    let mut finite = true;
    for mut xs in xs.chunks(block * inner) {
        let count = xs.len() / inner;
        if let Some(before) = &before {
            staged
                .iter_mut()
                .zip(xs)
                .zip(before)
                .for_each(|((to, &x), &mean)| *to = x - mean);
            xs = &staged;
        } else if count < block {
            staged[..xs.len()].copy_from_slice(xs);
            xs = &staged;
        }
        // The last strip spills into the next column, so it goes first and is overwritten.
        for (strip, panel) in panels.chunks_exact(inner + 1).enumerate().rev() {
            let results = &mut results[strip * height..];
            // Small fixed lengths let the compiler unroll and keep the panel in registers.
            match (V::LEN <= 4 && N == 1, inner) {
                (true, 2) => sweep::<T, S, V, N, COLUMNS>(&panel[..3], xs, rows, results),
                (true, 3) => sweep::<T, S, V, N, COLUMNS>(&panel[..4], xs, rows, results),
                (true, 4) => sweep::<T, S, V, N, COLUMNS>(&panel[..5], xs, rows, results),
                _ => sweep::<T, S, V, N, COLUMNS>(panel, xs, rows, results),
            }
        }
        let results = &results[..count * rows];
        finite &= reals(results)
            .iter()
            .fold(true, |all, part| all & part.is_finite());
        out.extend_from_slice(results);
    }
    finite
}

/// Applies one panel to a whole number of tiles, and writes the results `stride` apart.
#[inline(always)]
fn sweep<T: Scalar, S: Simd, V: Lanes<S>, const N: usize, const COLUMNS: usize>(
    panel: &[Strip<S, V, N>],
    mut xs: &[T],
    stride: usize,
    results: &mut [T],
) {
    let Some((&start, panel)) = panel.split_first() else {
        return;
    };
    let mut position = 0;
    while !xs.is_empty() {
        let mut tile: [&[T]; COLUMNS] = [&[]; COLUMNS];
        for column in &mut tile {
            (*column, xs) = xs.split_at(panel.len());
        }
        let mut sums = [start; COLUMNS];
        for (k, strip) in panel.iter().enumerate() {
            for c in 0..COLUMNS {
                sums[c].add(strip, tile[c][k]);
            }
        }
        for sum in &sums {
            sum.store(&mut results[position..][..Strip::<S, V, N>::height::<T>()]);
            position += stride;
        }
    }
}

/// How many unknowns, or columns of a factor, are worked on together.
const GROUP: usize = 4;

type Wide<S> = Strip<S, <S as Simd>::f64s, 2>;

/// Solves for the last [`GROUP`] strips, given the others. `weights[k][i]` is minus the weight of
/// unknown `k` in equation `i`, or the inverse weight of that equation's own unknown.
///
/// `complete` may fill in the group's own weights from the sums so far.
#[inline(always)]
fn substitute<T: Scalar, S: Simd>(
    simd: S,
    strips: &mut [Wide<S>],
    weights: &mut [[T; GROUP]],
    complete: impl Fn(&Wide<S>, usize, &mut [T; GROUP]),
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
    *open = sums;
    for k in 0..GROUP {
        complete(&open[k], k, &mut own[k]);
        let mut solved = Strip::zero(simd);
        solved.add(&open[k], own[k][k]);
        open[k] = solved;
        for i in k + 1..GROUP {
            open[i].add(&solved, own[k][i]);
        }
    }
}

/// Sets `weights[k][i]` to minus entry (i, k) of `rows`, of which there are up to [`GROUP`].
#[inline(always)]
fn gather_negated<T: Scalar>(rows: View<T>, weights: &mut [[T; GROUP]]) {
    assert!(weights.len() <= rows.ncols());
    for k in 0..weights.len() {
        if rows.nrows() == GROUP {
            weights[k] = [
                -rows.get(0, k),
                -rows.get(1, k),
                -rows.get(2, k),
                -rows.get(3, k),
            ];
        } else {
            (0..rows.nrows()).for_each(|i| weights[k][i] = -rows.get(i, k));
        }
    }
}

/// `b ← lower⁻¹ b`, for a `b` whose rows are contiguous.
pub fn solve_lower<T: Scalar>(lower: View<T>, b: Target<T>) {
    vectorised!(simd => solve_in_strips(simd, lower, b));
}

#[inline(always)]
fn solve_in_strips<T: Scalar, S: Simd>(simd: S, lower: View<T>, mut b: Target<T>) {
    let (dim, height) = (lower.nrows(), Wide::<S>::height::<T>());
    let padded = dim.next_multiple_of(GROUP);
    let mut strips = vec![Wide::<S>::zero(simd); b.ncols().div_ceil(height) * padded];
    for i in 0..dim {
        for (s, entries) in row_of(&mut b, i).chunks(height).enumerate() {
            strips[s * padded + i] = Strip::load(simd, entries);
        }
    }
    let mut weights = vec![[T::zero(); GROUP]; padded];
    for first in (0..dim).step_by(GROUP) {
        let equations = lower.rows(first, GROUP.min(dim - first));
        gather_negated(equations, &mut weights[..dim.min(first + GROUP)]);
        for i in first..dim.min(first + GROUP) {
            weights[i][i - first] = divide(T::one(), lower.get(i, i));
        }
        for strips in strips.chunks_exact_mut(padded) {
            let end = first + GROUP;
            substitute(simd, &mut strips[..end], &mut weights[..end], |_, _, _| ());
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
    vectorised!(simd => cholesky_in_strips(simd, matrix, dim));
}

#[inline(always)]
fn cholesky_in_strips<T: Scalar, S: Simd>(simd: S, matrix: &mut [T], dim: usize) {
    let (height, padded) = (Wide::<S>::height::<T>(), dim.next_multiple_of(GROUP));
    let count = dim.div_ceil(height);
    let mut strips = vec![Wide::<S>::zero(simd); count * padded];
    let mut weights = vec![[T::zero(); GROUP]; padded];
    for first in (0..dim).step_by(GROUP) {
        let end = first + GROUP;
        let rows = View::new(matrix, (dim, dim)).rows(first, GROUP.min(dim - first));
        gather_negated(rows.adjoint().transpose(), &mut weights[..first]);
        for (s, strips) in strips
            .chunks_exact_mut(padded)
            .enumerate()
            .skip(first / height)
        {
            let (top, columns) = (s * height, first..dim.min(end));
            for j in columns.clone() {
                strips[j] = Strip::load(simd, &matrix[j * dim + top..(j + 1) * dim]);
            }
            // The strips that cross the diagonal yield the group's own weights.
            let complete = |strip: &Wide<S>, k: usize, own: &mut [T; GROUP]| {
                let mut entries = [T::zero(); 16];
                if top < end {
                    strip.store(&mut entries);
                    for i in (k..GROUP).filter(|i| (top..top + height).contains(&(first + i))) {
                        let entry = entries[first + i - top];
                        let inverse_root = || T::from_real(entry.real().sqrt().recip());
                        own[i] = if i == k {
                            inverse_root()
                        } else {
                            -entry.conjugate().scale(own[k].real())
                        };
                    }
                }
            };
            substitute(simd, &mut strips[..end], &mut weights[..end], complete);
            for j in columns {
                strips[j].store(&mut matrix[j * dim + top..(j + 1) * dim]);
            }
        }
    }
}
