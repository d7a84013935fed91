//! A small matrix times many columns.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4};

use super::View;
use super::strip::{Strip, suits_four_vectors};
use crate::Scalar;
use crate::linalg::scalar::compiled_once;
use crate::linalg::scalar::reals;
use crate::linalg::simd::{Lanes, are_finite, dot, prefetch, prefetch_line, vectorised};

/// The means that turn `matrix · x` into `after + matrix · (x − before)`.
#[derive(Clone, Copy)]
pub struct Shifts<'a, T> {
    pub before: &'a [T],
    pub after: &'a [T],
}

compiled_once! {
    /// Appends `matrix · x` to `out` for each column `x` of `xs`. Returns whether all are finite.
    pub fn map_columns(matrix: View<T>, shifts: Option<Shifts<T>>, xs: &[T], out: &mut Vec<T>) -> bool = map_by_height
}

/// A matrix too low to fill a vector is applied by dot products, from this many columns to a row.
const LONG: usize = 24;

fn map_by_height<T: Scalar>(
    matrix: View<T>,
    shifts: Option<Shifts<T>>,
    xs: &[T],
    out: &mut Vec<T>,
) -> bool {
    match matrix.nrows() * T::PARTS {
        ..=4 if matrix.ncols() * T::PARTS >= LONG * matrix.nrows() => {
            vectorised!(simd => map_by_dots(simd, matrix, shifts, xs, out))
        }
        ..=2 => vectorised!(simd => map::<T, _, f64x2<_>, 1, 4>(simd, matrix, shifts, xs, out)),
        3..=4 => vectorised!(simd => map::<T, _, f64x4<_>, 1, 4>(simd, matrix, shifts, xs, out)),
        _ => vectorised!(simd => map_tall(simd, matrix, shifts, xs, out)),
    }
}

#[inline(always)]
fn map_by_dots<T: Scalar, S: Simd>(
    simd: S,
    matrix: View<T>,
    shifts: Option<Shifts<T>>,
    xs: &[T],
    out: &mut Vec<T>,
) -> bool {
    let (inner, start) = (matrix.ncols(), out.len());
    let weights: Vec<T> = (0..matrix.nrows()).flat_map(|i| matrix.row(i)).collect();
    let mut centred = vec![T::zero(); inner];
    for mut x in xs.chunks_exact(inner) {
        if let Some(Shifts { before, .. }) = shifts {
            for k in 0..inner {
                centred[k] = x[k] - before[..inner][k];
            }
            x = &centred;
        }
        for (i, row) in weights.chunks_exact(inner).enumerate() {
            out.push(shifts.map_or(T::zero(), |shifts| shifts.after[i]) + dot(simd, x, row));
        }
    }
    are_finite(simd, reals(&out[start..]))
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
    } else if suits_four_vectors::<T, S>(matrix.nrows()) {
        map::<T, S, S::f64s, 4, 6>(simd, matrix, shifts, xs, out)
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
    let strips = rows.div_ceil(height);
    let mut panels = Vec::with_capacity(strips * (inner + 1));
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
    // With so little to compute, the hardware fetches ahead well enough by itself.
    let (mut finite, narrow) = (true, N * V::LEN <= 4);
    let mut rest = xs;
    for mut xs in xs.chunks(block * inner) {
        rest = &rest[xs.len()..];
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
        // Each step of a tile fetches its share of the next block. In a burst, most would be dropped.
        let (mut next, share) = (rest.as_ptr(), COLUMNS.div_ceil(strips));
        let mut destination = out
            .spare_capacity_mut()
            .chunks((COLUMNS * rows).div_ceil(strips));
        // The last strip spills into the next column, so it goes first and is overwritten.
        for (strip, panel) in panels.chunks_exact(inner + 1).enumerate().rev() {
            let results = &mut results[strip * height..];
            let ahead = |is_step: bool| match is_step {
                _ if narrow => (),
                false => prefetch(simd, destination.next().unwrap_or_default()),
                true => {
                    (0..T::PARTS).for_each(|line| prefetch_line(simd, next, line));
                    next = next.wrapping_add(share);
                }
            };
            // Small fixed lengths let the compiler unroll and keep the panel in registers.
            match (narrow && rows == height, inner) {
                (true, 2) => sweep::<T, S, V, N, COLUMNS>(&panel[..3], xs, ahead, height, results),
                (true, 3) => sweep::<T, S, V, N, COLUMNS>(&panel[..4], xs, ahead, height, results),
                (true, 4) => sweep::<T, S, V, N, COLUMNS>(&panel[..5], xs, ahead, height, results),
                _ => sweep::<T, S, V, N, COLUMNS>(panel, xs, ahead, rows, results),
            }
        }
        let results = &results[..count * rows];
        finite &= are_finite(simd, reals(results));
        out.extend_from_slice(results);
    }
    finite
}

/// Applies one panel to a whole number of tiles, and writes the results `stride` apart. `fetch` is
/// called with false before each tile, and with true at each of its steps.
#[inline(always)]
fn sweep<T: Scalar, S: Simd, V: Lanes<S>, const N: usize, const COLUMNS: usize>(
    panel: &[Strip<S, V, N>],
    mut xs: &[T],
    mut fetch: impl FnMut(bool),
    stride: usize,
    results: &mut [T],
) {
    let Some((&start, panel)) = panel.split_first() else {
        return;
    };
    let (height, mut position) = (Strip::<S, V, N>::height::<T>(), 0);
    while xs.len() >= COLUMNS * panel.len() {
        let mut tile: [&[T]; COLUMNS] = [&[]; COLUMNS];
        for column in &mut tile {
            (*column, xs) = xs.split_at(panel.len());
        }
        let mut sums = [start; COLUMNS];
        fetch(false);
        for (k, strip) in panel.iter().enumerate() {
            fetch(true);
            for c in 0..COLUMNS {
                sums[c].add(strip, tile[c][k]);
            }
        }
        let results = &mut results[position..][..(COLUMNS - 1) * stride + height];
        for c in 0..COLUMNS {
            sums[c].store(&mut results[c * stride..][..height]);
        }
        position += COLUMNS * stride;
    }
}
