//! The product of panels and their adjoint.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::backend::{Target, column_of};
use super::panels::{Column, GROUP, Panels, on_panels};
use super::scalar::{Scalar, compiled_once};
use super::tile::{At, BREADTH, DEPTH, Tile, WIDE, across};

compiled_once! {
    /// Adds `weight · a aᴴ` to the lower triangle of `out`, whose columns are contiguous, and
    /// meanwhile fetches `ahead`.
    pub fn add_gram(a: &Panels<T>, weight: f64, out: Target<T>, ahead: &[T]) = add_by_height
}

fn add_by_height<T: Scalar>(a: &Panels<T>, weight: f64, out: Target<T>, ahead: &[T]) {
    on_panels!(add_tiles::<T>(a, weight, out, ahead));
}

#[inline(always)]
fn add_tiles<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    a: &Panels<T>,
    weight: f64,
    mut out: Target<T>,
    mut ahead: &[T],
) {
    let (height, side) = (
        Column::<S, N>::height::<T>(),
        a.rows.next_multiple_of(GROUP),
    );
    for left in (0..side).step_by(2 * BREADTH) {
        for k in (0..a.width()).step_by(DEPTH) {
            for panel in left / height..a.rows.div_ceil(height) {
                let end = side.min(left + 2 * BREADTH).min((panel + 1) * height);
                across(
                    left..end,
                    true,
                    #[inline(always)]
                    |column, is_wide| {
                        let (at, ks) = (At { panel, column }, k..a.width().min(k + DEPTH));
                        match is_wide {
                            true => add_tile::<T, S, N, WIDE>(
                                simd, a, at, ks, weight, &mut out, &mut ahead,
                            ),
                            false => add_tile::<T, S, N, GROUP>(
                                simd, a, at, ks, weight, &mut out, &mut ahead,
                            ),
                        }
                    },
                );
            }
        }
    }
}

#[inline(always)]
fn add_tile<T: Scalar, S: Simd, const N: usize, const W: usize>(
    simd: S,
    a: &Panels<T>,
    at: At,
    ks: Range<usize>,
    weight: f64,
    out: &mut Target<T>,
    ahead: &mut &[T],
) {
    let top = at.panel * Column::<S, N>::height::<T>();
    let Tile(negated) = Tile::<S, N, W>::zero(simd).minus_times_adjoint_while(a, a, at, ks, ahead);
    for (column, negated) in (at.column..a.rows).zip(negated) {
        let entries = &mut column_of(out, column)[top..];
        let mut total = Column::<S, N>::load(simd, entries);
        total.subtract(&negated, weight);
        total.store_from(column.saturating_sub(top), entries);
    }
}
