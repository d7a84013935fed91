//! A few columns of one panel, held in registers while products are taken from them.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

use std::ops::Range;

use fearless_simd::prelude::*;

use super::panels::{Column, GROUP, Panels};
use super::scalar::Scalar;
use super::simd::prefetch;

/// The most columns whose sums fit the registers of AVX2. A [`GROUP`] of them is an eighth slower.
pub const WIDE: usize = 6;
/// The columns of a panel that are read at a time, which stay in the first cache.
pub const DEPTH: usize = 192;
/// The columns that are written at a time, whose weights stay in the second.
pub const BREADTH: usize = 48;

/// Where a tile lies.
#[derive(Clone, Copy)]
pub struct At {
    pub panel: usize,
    pub column: usize,
}

/// Calls `visit(column, is_wide)` for the first column of each tile in a whole number of groups.
#[inline(always)]
pub fn across(columns: Range<usize>, may_be_wide: bool, mut visit: impl FnMut(usize, bool)) {
    let wide = if may_be_wide {
        columns.len() / (2 * WIDE) * 2 * WIDE
    } else {
        0
    };
    let mut column = columns.start;
    while column < columns.end {
        let is_wide = column < columns.start + wide;
        visit(column, is_wide);
        column += if is_wide { WIDE } else { GROUP };
    }
}

pub struct Tile<S: Simd, const N: usize, const W: usize>(pub [Column<S, N>; W]);

impl<S: Simd, const N: usize, const W: usize> Tile<S, N, W> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self([Column::zero(simd); W])
    }

    #[inline(always)]
    pub fn load<T: Scalar>(simd: S, from: &Panels<T>, at: At) -> Self {
        let (height, mut tile) = (Column::<S, N>::height::<T>(), Self::zero(simd));
        let entries = from.run(at.panel, at.column, W, height);
        for i in 0..W {
            tile.0[i] = Column::load(simd, &entries[i * height..][..height]);
        }
        tile
    }

    #[inline(always)]
    pub fn store<T: Scalar>(&self, to: &mut Panels<T>, at: At) {
        let height = Column::<S, N>::height::<T>();
        let entries = to.run_mut(at.panel, at.column, W, height);
        for i in 0..W {
            self.0[i].store(&mut entries[i * height..][..height]);
        }
    }

    /// Takes Σ known[k] · weight(i, k) from each column i, over a group of known columns.
    #[inline(always)]
    fn subtract<T: Scalar>(&mut self, known: &[T], weight: impl Fn(usize, usize) -> T) {
        let height = Column::<S, N>::height::<T>();
        let known = &known[..GROUP * height];
        for k in 0..GROUP {
            let column = Column::load(self.0[0].1, &known[k * height..][..height]);
            for i in 0..W {
                self.0[i].subtract(&column, weight(i, k));
            }
        }
    }

    /// Takes the part of `a bᴴ` that lies `at` this tile and comes from the columns `ks` of both.
    #[inline(always)]
    pub fn minus_times_adjoint<T: Scalar>(
        self,
        a: &Panels<T>,
        b: &Panels<T>,
        at: At,
        ks: Range<usize>,
    ) -> Self {
        self.minus_times_adjoint_while(a, b, at, ks, &mut &[][..])
    }

    /// The same, while a little of `ahead` is fetched at each step, and dropped from it.
    #[inline(always)]
    pub fn minus_times_adjoint_while<T: Scalar>(
        mut self,
        a: &Panels<T>,
        b: &Panels<T>,
        at: At,
        ks: Range<usize>,
        ahead: &mut &[T],
    ) -> Self {
        let height = Column::<S, N>::height::<T>();
        let known = a.run(at.panel, ks.start, ks.len(), height);
        // A wide tile's rows of `b` may lie in two panels, but each pair of them lies in one.
        let mut pairs = [(known, 0); WIDE / 2];
        for (row, pair) in (at.column..).step_by(2).zip(&mut pairs[..W / 2]) {
            *pair = (
                b.run(row / height, ks.start, ks.len(), height),
                row % height / 2 * 2,
            );
        }
        let mut offset = 0;
        while offset + GROUP * height <= known.len() {
            if let Some((lines, rest)) = ahead.split_at_checked(16 / T::PARTS) {
                prefetch(self.0[0].1, lines);
                *ahead = rest;
            }
            self.subtract(
                &known[offset..],
                #[inline(always)]
                |i, k| {
                    let (columns, row) = pairs[i / 2];
                    columns[offset..][..GROUP * height][k * height + row + i % 2].conjugate()
                },
            );
            offset += GROUP * height;
        }
        self
    }

    /// The same for `a b`, from the last of the columns `ks` of `a` to the first.
    #[inline(always)]
    pub fn minus_times<T: Scalar>(
        mut self,
        a: &Panels<T>,
        b: &Panels<T>,
        at: At,
        ks: Range<usize>,
    ) -> Self {
        let height = Column::<S, N>::height::<T>();
        let (mut known, mut row) = (a.run(at.panel, ks.start, ks.len(), height), ks.end);
        while let Some(last) = known.len().checked_sub(GROUP * height) {
            row -= GROUP;
            let weight = b.block(row, at.column, W, height);
            self.subtract(
                &known[last..],
                #[inline(always)]
                |i, k| weight(k, i),
            );
            known = &known[..last];
        }
        self
    }
}

impl<S: Simd, const N: usize> Tile<S, N, GROUP> {
    /// Solves for the columns in the given `order`: each is scaled, and then taken from the rest.
    #[inline(always)]
    pub fn substitute<T: Scalar>(
        &mut self,
        order: [usize; GROUP],
        inverse: impl Fn(usize) -> T,
        weight: impl Fn(usize, usize) -> T,
    ) {
        let Self(sums) = self;
        // Spelled out, because a loop would move the sums from registers to memory.
        macro_rules! step {
        ($k:literal: $($i:literal)*) => {
            let k = order[$k];
            sums[k] = sums[k].times(inverse(k));
            let _solved = sums[k];
            $(sums[order[$i]].subtract(&_solved, weight(order[$i], k));)*
        };
    }
        step!(0: 1 2 3);
        step!(1: 2 3);
        step!(2: 3);
        step!(3:);
    }
}
