//! Cholesky factors and triangular solves of panels, by one loop over tiles.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

use std::ops::Range;

use fearless_simd::prelude::*;

use super::backend::View;
use super::panels::{Column, GROUP, Panels, on_panels};
use super::scalar::{Scalar, compiled_once, divide};
use super::tile::{At, BREADTH, DEPTH, Tile, WIDE, across};
use crate::Result;

/// A lower triangular matrix L, with the inverses of its diagonal entries in the spare row.
pub struct Triangle<T>(Panels<T>);

impl<T: Scalar> Triangle<T> {
    pub fn of(lower: View<T>) -> Result<Self> {
        let mut panels = Panels::of_lower(lower)?;
        for j in 0..lower.ncols() {
            let at = panels.spare + j;
            panels.entries[at] = divide(T::one(), lower.get(j, j));
        }
        Ok(Self(panels))
    }

    /// The Cholesky factor of a Hermitian matrix, if every pivot is positive and finite.
    pub fn cholesky(mut lower: Panels<T>) -> Option<Self> {
        factorise(&mut lower).then_some(Self(lower))
    }

    pub fn panels(&self) -> &Panels<T> {
        &self.0
    }

    /// `b ← b L⁻ᴴ` if `adjoint`, and otherwise `b ← b L⁻¹`.
    pub fn divide(&self, b: &mut Panels<T>, adjoint: bool) {
        divide_panels(&self.0, b, adjoint);
    }

    pub fn pivot(&self, j: usize) -> T {
        let Self(lower) = self;
        lower.entries[lower.index(j / lower.height, j, lower.height) + j % lower.height]
    }

    /// `x ← L⁻ᴴ x` if `adjoint`, and otherwise `x ← L⁻¹ x`.
    pub fn solve(&self, x: &mut [T], adjoint: bool) {
        solve_vector(&self.0, x, adjoint);
    }
}

/// What to do with a tile, after taking from it what some earlier columns contribute.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    UpdateWide,
    Update,
    /// No earlier column is left.
    Solve,
}

/// Visits each tile with each run of the columns before it, in an order that suits a substitution.
#[inline(always)]
fn for_tiles(
    (rows, width): (usize, usize),
    height: usize,
    is_triangular: bool,
    mut visit: impl FnMut(At, Range<usize>, Step),
) {
    // A second pass over a small matrix would cost more than its wide tiles save.
    let breadth = if width <= 2 * BREADTH {
        2 * BREADTH
    } else {
        BREADTH
    };
    for left in (0..width).step_by(breadth) {
        for k in (0..left).step_by(DEPTH).chain([left]) {
            for panel in if is_triangular { left / height } else { 0 }..rows.div_ceil(height) {
                let end = if is_triangular {
                    width.min((panel + 1) * height)
                } else {
                    width
                };
                across(
                    left..end.min(left + breadth),
                    k < left,
                    #[inline(always)]
                    |column, is_wide| {
                        let (end, step) = match (k < left, is_wide) {
                            (false, _) => (column, Step::Solve),
                            (true, false) => (left.min(k + DEPTH), Step::Update),
                            (true, true) => (left.min(k + DEPTH), Step::UpdateWide),
                        };
                        visit(At { panel, column }, k..end, step);
                    },
                );
            }
        }
    }
}

/// The part of `b L⁻ᴴ` that the diagonal block of L at `column` decides.
#[inline(always)]
fn finish_forward<T: Scalar, S: Simd, const N: usize>(
    tile: &mut Tile<S, N, GROUP>,
    lower: &Panels<T>,
    column: usize,
) {
    let own = lower.block(column, column, GROUP, Column::<S, N>::height::<T>());
    let inverses = &lower.entries[lower.spare + column..][..GROUP];
    tile.substitute(
        [0, 1, 2, 3],
        #[inline(always)]
        |k| inverses[k].conjugate(),
        #[inline(always)]
        |i, k| own(i, k).conjugate(),
    );
}

compiled_once! {
    fn factorise(matrix: &mut Panels<T>) -> bool = factorise_by_height
}

fn factorise_by_height<T: Scalar>(matrix: &mut Panels<T>) -> bool {
    on_panels!(factorise_tiles::<T>(matrix))
}

#[inline(always)]
fn factorise_tiles<T: Scalar, S: Simd, const N: usize>(simd: S, matrix: &mut Panels<T>) -> bool {
    let (height, mut positive) = (Column::<S, N>::height::<T>(), true);
    for_tiles(
        (matrix.rows, matrix.width()),
        height,
        true,
        #[inline(always)]
        |at, ks, step| {
            if !positive {
                return;
            }
            if step == Step::UpdateWide {
                return Tile::<S, N, WIDE>::load(simd, matrix, at)
                    .minus_times_adjoint(matrix, matrix, at, ks)
                    .store(matrix, at);
            }
            let mut tile = Tile::<S, N, GROUP>::load(simd, matrix, at)
                .minus_times_adjoint(matrix, matrix, at, ks);
            if step == Step::Solve {
                if at.panel == at.column / height {
                    tile.store(matrix, at);
                    positive = factorise_block(matrix, at.column, height);
                }
                finish_forward(&mut tile, matrix, at.column);
            }
            tile.store(matrix, at);
        },
    );
    for j in 0..if T::PARTS == 1 { 0 } else { matrix.rows } {
        let pivot = &mut matrix.run_mut(j / height, j, 1, height)[j % height];
        *pivot = T::from_real(pivot.real());
    }
    positive
}

/// Factors the diagonal block that starts at column `first`, as far as [`finish_forward`] reads it.
#[inline(always)]
fn factorise_block<T: Scalar>(matrix: &mut Panels<T>, first: usize, height: usize) -> bool {
    let (row, mut positive, mut found) = (
        (first % height).min(height - GROUP),
        true,
        [T::zero(); GROUP],
    );
    let rows = matrix.rows;
    let tile = matrix.run_mut(first / height, first, GROUP, height);
    let mut own: [[T; GROUP]; GROUP] =
        std::array::from_fn(|j| std::array::from_fn(|i| tile[j * height + row + i]));
    for k in 0..GROUP {
        let (pivot, is_padding) = (own[k][k].real(), first + k >= rows);
        positive &= (pivot > 0.0 && pivot.is_finite()) || is_padding;
        let inverse = if is_padding {
            0.0
        } else {
            pivot.sqrt().recip()
        };
        found[k] = T::from_real(inverse);
        let column = own[k].map(|entry| entry.scale(inverse));
        for j in 0..GROUP {
            if j > k {
                tile[k * height + row + j] = column[j];
                for i in 0..GROUP {
                    own[j][i] -= column[i] * column[j].conjugate();
                }
            }
        }
    }
    let at = matrix.spare + first;
    matrix.entries[at..][..GROUP].copy_from_slice(&found);
    positive
}

compiled_once! {
    fn divide_panels(lower: &Panels<T>, b: &mut Panels<T>, adjoint: bool) = divide_by_height
}

fn divide_by_height<T: Scalar>(lower: &Panels<T>, b: &mut Panels<T>, adjoint: bool) {
    if adjoint {
        on_panels!(divide_forward::<T>(lower, b));
    } else {
        on_panels!(divide_backward::<T>(lower, b));
    }
}

#[inline(always)]
fn divide_forward<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    lower: &Panels<T>,
    b: &mut Panels<T>,
) {
    for_tiles(
        (b.rows, b.width()),
        Column::<S, N>::height::<T>(),
        false,
        #[inline(always)]
        |at, ks, step| {
            if step == Step::UpdateWide {
                return Tile::<S, N, WIDE>::load(simd, b, at)
                    .minus_times_adjoint(b, lower, at, ks)
                    .store(b, at);
            }
            let mut tile =
                Tile::<S, N, GROUP>::load(simd, b, at).minus_times_adjoint(b, lower, at, ks);
            if step == Step::Solve {
                finish_forward(&mut tile, lower, at.column);
            }
            tile.store(b, at);
        },
    );
}

/// The same with the columns counted from the right.
#[inline(always)]
fn divide_backward<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    lower: &Panels<T>,
    b: &mut Panels<T>,
) {
    let (height, width) = (Column::<S, N>::height::<T>(), b.width());
    for_tiles(
        (b.rows, width),
        height,
        false,
        #[inline(always)]
        |mut at, ks, step| {
            let ks = width - ks.end..width - ks.start;
            if step == Step::UpdateWide {
                at.column = width - WIDE - at.column;
                return Tile::<S, N, WIDE>::load(simd, b, at)
                    .minus_times(b, lower, at, ks)
                    .store(b, at);
            }
            at.column = width - GROUP - at.column;
            let mut tile = Tile::<S, N, GROUP>::load(simd, b, at).minus_times(b, lower, at, ks);
            if step == Step::Solve {
                let own = lower.block(at.column, at.column, GROUP, height);
                let inverses = &lower.entries[lower.spare + at.column..][..GROUP];
                tile.substitute(
                    [3, 2, 1, 0],
                    #[inline(always)]
                    |k| inverses[k],
                    #[inline(always)]
                    |i, k| own(k, i),
                );
            }
            tile.store(b, at);
        },
    );
}

compiled_once! {
    fn solve_vector(lower: &Panels<T>, x: &mut [T], adjoint: bool) = solve_by_height
}

fn solve_by_height<T: Scalar>(lower: &Panels<T>, x: &mut [T], adjoint: bool) {
    on_panels!(solve_by_panels::<T>(lower, x, adjoint));
}

#[inline(always)]
fn solve_by_panels<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    lower: &Panels<T>,
    x: &mut [T],
    adjoint: bool,
) {
    let height = Column::<S, N>::height::<T>();
    let count = lower.rows.div_ceil(height);
    for step in 0..count {
        let panel = if adjoint { count - 1 - step } else { step };
        let top = panel * height;
        let (left, square) = lower.entries[lower.index(panel, 0, height)..].split_at(top * height);
        let inverses = &lower.entries[lower.spare + top..];
        let (before, own) = x[..lower.rows.min(top + height)].split_at_mut(top);
        if adjoint {
            for k in (0..own.len()).rev() {
                let later: T = (k + 1..own.len()).fold(T::zero(), |sum, i| {
                    sum + square[k * height + i].conjugate() * own[i]
                });
                own[k] = (own[k] - later) * inverses[k].conjugate();
            }
            let own = Column::<S, N>::load(simd, own);
            for (entry, column) in before.iter_mut().zip(left.chunks_exact(height)) {
                *entry -= Column::load(simd, column).dotc::<T>(&own);
            }
        } else {
            let mut sums = Column::<S, N>::load(simd, own);
            for (&entry, column) in before.iter().zip(left.chunks_exact(height)) {
                sums.subtract(&Column::load(simd, column), entry);
            }
            sums.store(own);
            for k in 0..own.len() {
                let solved = own[k] * inverses[k];
                own[k] = solved;
                (k + 1..own.len()).for_each(|i| own[i] -= square[k * height + i] * solved);
            }
        }
    }
}
