//! Matrices stored in panels: a strip's height of rows, column after column.
//!
//! A factor, the solves with it and the product of their results all read this one layout, where a
//! general routine would pack its operands again at each step.

use fearless_simd::prelude::*;
use nalgebra::DMatrix;

use super::backend::{Target, View, column_of};
use super::check;
use super::scalar::{Scalar, compiled_once};
use super::strip::Strip;
use crate::Result;

/// How many columns are worked on together.
pub const GROUP: usize = 4;

/// The most rows in a panel.
const TALLEST: usize = 16;

/// One column of a panel.
pub type Column<S, const N: usize> = Strip<S, <S as Simd>::f64s, N>;

/// Calls `$function::<$T, _, N>(simd, ..)`, where `N` vectors make a [`Column`].
macro_rules! on_panels {
    ($function:ident::<$T:ty>($($argument:ident),*)) => {
        $crate::linalg::simd::vectorised!(simd => $crate::linalg::panels::by_height::<$T, _, _, _>(
            simd,
            ($($argument,)*),
            #[inline(always)] |($($argument,)*)| $function::<$T, _, 2>(simd, $($argument),*),
            #[inline(always)] |($($argument,)*)| $function::<$T, _, 4>(simd, $($argument),*),
        ))
    };
}
pub(crate) use on_panels;

/// Takes two vectors if they hold a group of rows. The other choice is never compiled.
#[inline(always)]
pub fn by_height<T: Scalar, S: Simd, Arguments, Out>(
    _: S,
    arguments: Arguments,
    two: impl FnOnce(Arguments) -> Out,
    four: impl FnOnce(Arguments) -> Out,
) -> Out {
    if const { Column::<S, 2>::height::<T>() >= GROUP } {
        two(arguments)
    } else {
        four(arguments)
    }
}

/// Padded with zeros to whole panels and whole groups of columns. A triangular matrix keeps each
/// panel only as far as its last row's diagonal entry, and what lies above the diagonal is arbitrary.
pub struct Panels<T> {
    pub(super) entries: Vec<T>,
    /// Where the first cache line starts.
    first: usize,
    /// The panels before panel p average `base + p · slope` columns.
    base: usize,
    slope: usize,
    /// Where a spare row starts, after the last panel.
    pub(super) spare: usize,
    pub(super) height: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl<T: Scalar> Panels<T> {
    #[inline(always)]
    pub fn zeros(
        height: usize,
        (rows, columns): (usize, usize),
        is_triangular: bool,
    ) -> Result<Self> {
        const LINE_BYTES: usize = 64;
        let width = columns.next_multiple_of(GROUP);
        let (base, slope) = if is_triangular {
            (height / 2, height / 2)
        } else {
            (width, 0)
        };
        let last = rows.div_ceil(height).saturating_sub(1);
        let len = (last * (base + last * slope) + width) * height;
        let entries: Vec<T> = check::buffer(
            "a copy of a matrix",
            len + width + LINE_BYTES / size_of::<T>(),
        )?;
        let first = entries.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        Ok(Self {
            entries,
            first,
            base,
            slope,
            spare: first + len,
            height,
            rows,
            columns,
        })
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.columns.next_multiple_of(GROUP)
    }

    /// The index at which a column of a panel starts. The `height` is passed to keep it a constant.
    #[inline(always)]
    pub(super) fn index(&self, panel: usize, column: usize, height: usize) -> usize {
        self.first + (panel * (self.base + panel * self.slope) + column) * height
    }

    /// The entries of `count` columns of a panel.
    #[inline(always)]
    pub fn run(&self, panel: usize, column: usize, count: usize, height: usize) -> &[T] {
        &self.entries[self.index(panel, column, height)..][..count * height]
    }

    #[inline(always)]
    pub fn run_mut(
        &mut self,
        panel: usize,
        column: usize,
        count: usize,
        height: usize,
    ) -> &mut [T] {
        let start = self.index(panel, column, height);
        &mut self.entries[start..][..count * height]
    }

    /// A group of rows of `count` columns, as a function of (i, j) counted from (`row`, `column`).
    #[inline(always)]
    pub fn block(
        &self,
        row: usize,
        column: usize,
        count: usize,
        height: usize,
    ) -> impl Fn(usize, usize) -> T {
        // The rounding shows the compiler that no index is out of bounds.
        let (columns, row) = (
            self.run(row / height, column, count, height),
            row % height / GROUP * GROUP,
        );
        #[inline(always)]
        move |i, j| columns[j * height + row + i]
    }

    /// A copy of the lower triangle of a square matrix.
    pub fn of_lower(matrix: View<T>) -> Result<Self> {
        pack(matrix, true)
    }

    /// A copy of a matrix.
    pub fn of(matrix: View<T>) -> Result<Self> {
        pack(matrix, false)
    }

    pub fn to_matrix(&self) -> Result<DMatrix<T>> {
        let mut matrix = check::zeros("a copy of a matrix", self.rows, self.columns)?;
        self.copy_to(super::target(&mut matrix));
        Ok(matrix)
    }

    /// Writes into a target whose columns are contiguous, and if triangular only its lower triangle.
    pub fn copy_to(&self, target: Target<T>) {
        unpack(self, target);
    }
}

compiled_once! {
    fn pack(matrix: View<T>, is_triangular: bool) -> Result<Panels<T>> = pack_by_height
}

fn pack_by_height<T: Scalar>(matrix: View<T>, is_triangular: bool) -> Result<Panels<T>> {
    on_panels!(pack_strips::<T>(matrix, is_triangular))
}

#[inline(always)]
fn pack_strips<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    matrix: View<T>,
    is_triangular: bool,
) -> Result<Panels<T>> {
    let (height, rows) = (Column::<S, N>::height::<T>(), matrix.nrows());
    let mut panels = Panels::zeros(height, (rows, matrix.ncols()), is_triangular)?;
    for panel in 0..rows.div_ceil(height) {
        let (top, end) = (panel * height, rows.min((panel + 1) * height));
        let columns = panels
            .run_mut(
                panel,
                0,
                if is_triangular { end } else { matrix.ncols() },
                height,
            )
            .chunks_exact_mut(height);
        if matrix.is_column_major() {
            for (j, to) in columns.enumerate() {
                Column::<S, N>::load(simd, &matrix.column(j)[top..]).store(to);
            }
        } else {
            for (j, to) in columns.enumerate() {
                (top..end).for_each(|i| to[i - top] = matrix.get(i, j));
            }
        }
    }
    Ok(panels)
}

compiled_once! {
    /// The lower triangle of the mean of a square matrix and its adjoint, unless entry (i, j) of the
    /// two differs by more than `slack · scales[i] · scales[j]`, as a NaN or an infinity does.
    pub fn hermitian_part(matrix: &[T], scales: &[f64], slack: f64) -> Result<Option<Panels<T>>> = average_by_height
}

fn average_by_height<T: Scalar>(
    matrix: &[T],
    scales: &[f64],
    slack: f64,
) -> Result<Option<Panels<T>>> {
    on_panels!(average_strips::<T>(matrix, scales, slack))
}

#[inline(always)]
fn average_strips<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    matrix: &[T],
    scales: &[f64],
    slack: f64,
) -> Result<Option<Panels<T>>> {
    let (height, dim) = (Column::<S, N>::height::<T>(), scales.len());
    let (mut panels, mut agree) = (Panels::zeros(height, (dim, dim), true)?, true);
    for panel in 0..dim.div_ceil(height) {
        let (top, end) = (panel * height, dim.min((panel + 1) * height));
        let row_scales = Column::<S, N>::from_fn(simd, |i| {
            let scale = scales.get(top + i).copied().unwrap_or(0.0);
            T::from_parts(scale, scale)
        });
        // Rows that pad the last panel repeat its last, and are then cleared.
        let mut mirrors: [&[T]; TALLEST] = [&[]; TALLEST];
        for (i, mirror) in mirrors.iter_mut().enumerate().take(height) {
            *mirror = &matrix[(top + i).min(dim - 1) * dim..][..dim];
        }
        for (j, to) in panels
            .run_mut(panel, 0, end, height)
            .chunks_exact_mut(height)
            .enumerate()
        {
            let direct = Column::<S, N>::load(simd, &matrix[j * dim + top..]);
            let mut gap = Column::<S, N>::from_fn(
                simd,
                #[inline(always)]
                |i| mirrors[i][j].conjugate(),
            );
            gap.subtract(&direct, 1.0);
            let (mut mean, gap) = match end - top {
                count if count < height => (direct.first::<T>(count), gap.first::<T>(count)),
                _ => (direct, gap),
            };
            agree &= gap.is_within::<T>(row_scales.times(slack * scales[j]));
            mean.add(&gap, 0.5);
            mean.store(to);
        }
    }
    Ok(agree.then_some(panels))
}

compiled_once! {
    fn unpack(panels: &Panels<T>, target: Target<T>) = unpack_by_height
}

fn unpack_by_height<T: Scalar>(panels: &Panels<T>, target: Target<T>) {
    on_panels!(unpack_strips::<T>(panels, target));
}

#[inline(always)]
fn unpack_strips<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    panels: &Panels<T>,
    mut target: Target<T>,
) {
    let height = Column::<S, N>::height::<T>();
    for panel in 0..panels.rows.div_ceil(height) {
        let top = panel * height;
        let (whole, count) = match panels.slope {
            0 => (panels.columns, panels.columns),
            _ => (top, panels.columns.min(top + height)),
        };
        for (j, from) in panels
            .run(panel, 0, count, height)
            .chunks_exact(height)
            .enumerate()
        {
            Column::<S, N>::load(simd, from).store_from(
                j.saturating_sub(whole),
                &mut column_of(&mut target, j)[top..],
            );
        }
    }
}
