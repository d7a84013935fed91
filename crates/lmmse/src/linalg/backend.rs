//! Borrowed matrix views, and the only calls into faer.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::{evd, matmul, triangular_solve};
use faer::traits::ComplexField as FaerScalar;
use faer::{Accum, Conj, MatMut, MatRef, Par};
use nalgebra::DMatrix;

use super::panels::Panels;
use super::substitution::Triangle;
use crate::linalg::scalar::compiled_once;
use crate::{Result, Scalar, check};

/// A matrix to write into.
pub type Target<'a, T> = MatMut<'a, T>;

pub fn target<T: Scalar>(matrix: &mut DMatrix<T>) -> Target<'_, T> {
    let (rows, columns) = matrix.shape();
    Target::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

/// A column of a target whose columns are contiguous.
#[inline(always)]
pub fn column_of<'a, T>(target: &'a mut Target<T>, column: usize) -> &'a mut [T] {
    let column = target.as_mut().col_mut(column).try_as_col_major_mut();
    column.expect("contiguous columns").as_slice_mut()
}

/// What a product does to its target.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Replace,
    Add,
    Subtract,
}

/// A matrix to read, possibly transposed or conjugated without a copy.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    entries: MatRef<'a, T>,
    conj: Conj,
}

impl<'a, T: Scalar> View<'a, T> {
    pub fn new(column_major: &'a [T], (rows, columns): (usize, usize)) -> Self {
        let entries = MatRef::from_column_major_slice(column_major, rows, columns);
        Self {
            entries,
            conj: Conj::No,
        }
    }

    pub fn of(matrix: &'a DMatrix<T>) -> Self {
        Self::new(matrix.as_slice(), matrix.shape())
    }

    pub fn of_target(target: &'a Target<T>) -> Self {
        Self {
            entries: target.as_ref(),
            conj: Conj::No,
        }
    }

    pub fn nrows(self) -> usize {
        self.entries.nrows()
    }

    pub fn ncols(self) -> usize {
        self.entries.ncols()
    }

    #[inline(always)]
    pub fn get(self, row: usize, column: usize) -> T {
        let entry = self.entries[(row, column)];
        if self.conj == Conj::Yes {
            entry.conjugate()
        } else {
            entry
        }
    }

    #[inline]
    pub fn row(self, row: usize) -> impl Iterator<Item = T> {
        (0..self.ncols()).map(move |column| self.get(row, column))
    }

    /// Whether [`Self::column`] may be called.
    #[inline]
    pub fn is_column_major(self) -> bool {
        self.entries.row_stride() == 1 && (self.conj == Conj::No || T::PARTS == 1)
    }

    /// A column of a view that is neither transposed nor conjugated.
    #[inline]
    pub fn column(self, column: usize) -> &'a [T] {
        self.entries
            .col(column)
            .try_as_col_major()
            .expect("a column-major view")
            .as_slice()
    }

    #[inline(always)]
    pub fn rows(self, first: usize, count: usize) -> Self {
        Self {
            entries: self.entries.subrows(first, count),
            ..self
        }
    }

    pub fn columns(self, first: usize, count: usize) -> Self {
        self.transpose().rows(first, count).transpose()
    }

    pub fn transpose(self) -> Self {
        Self {
            entries: self.entries.transpose(),
            ..self
        }
    }

    pub fn conjugate(self) -> Self {
        self.adjoint().transpose()
    }

    /// The size of the terms in each entry of `self · v`, for a `v` with entries of these `sizes`.
    pub fn times_sizes(self, sizes: &[f64]) -> Vec<f64> {
        let mut terms = vec![0.0; self.nrows()];
        for (j, size) in sizes.iter().enumerate() {
            terms
                .iter_mut()
                .zip(self.column(j))
                .for_each(|(sum, entry)| *sum += entry.norm1() * size);
        }
        terms
    }

    pub fn adjoint(self) -> Self {
        Self {
            entries: self.entries.transpose(),
            conj: self.conj.compose(Conj::Yes),
        }
    }

    /// A copy of the given rows and columns.
    pub fn select(self, rows: &[usize], columns: &[usize]) -> Result<DMatrix<T>> {
        /// A transposed view is read along this many of its rows at a time, a cache line of each.
        const STRIP: usize = 32;
        let mut entries = check::buffer("a block of a matrix", rows.len() * columns.len())?;
        let strip = if self.entries.row_stride() == 1 {
            rows.len().max(1)
        } else {
            STRIP
        };
        for (first, part) in (0..).step_by(strip).zip(rows.chunks(strip)) {
            for (&j, column) in columns.iter().zip(entries.chunks_exact_mut(rows.len())) {
                column[first..]
                    .iter_mut()
                    .zip(part)
                    .for_each(|(entry, &i)| *entry = self.get(i, j));
            }
        }
        Ok(DMatrix::from_vec(rows.len(), columns.len(), entries))
    }

    pub fn select_rows(self, rows: &[usize]) -> Result<DMatrix<T>> {
        self.select(rows, &(0..self.ncols()).collect::<Vec<_>>())
    }

    pub fn to_matrix(self) -> Result<DMatrix<T>> {
        if !self.is_column_major() {
            return self.select_rows(&(0..self.nrows()).collect::<Vec<_>>());
        }
        let mut entries = check::capacity("a copy of a matrix", self.nrows() * self.ncols())?;
        (0..self.ncols()).for_each(|j| entries.extend_from_slice(self.column(j)));
        Ok(DMatrix::from_vec(self.nrows(), self.ncols(), entries))
    }

    pub fn times(self, right: View<T>) -> Result<DMatrix<T>> {
        let mut product = check::zeros("a product", self.nrows(), right.ncols())?;
        self.times_into(right, target(&mut product), Update::Replace);
        Ok(product)
    }

    pub fn times_into(self, right: View<T>, out: Target<T>, update: Update) {
        multiply(out, self, right, update, false);
    }

    /// Updates the lower triangle of `out` with `self · selfᴴ`.
    pub fn gram_into(self, out: Target<T>, update: Update) {
        multiply(out, self, self.adjoint(), update, true);
    }

    /// Replaces at least the lower triangle of `out` with that of `self · right`.
    pub fn lower_times_into(self, right: View<T>, out: Target<T>) {
        /// Up to this size, faer's whole product is faster than its half.
        const SMALL: usize = 32;
        multiply(out, self, right, Update::Replace, self.nrows() > SMALL);
    }

    /// `b ← self⁻¹ b` for a lower triangular `self`.
    pub fn solve_lower(self, b: Target<T>) {
        self.transpose().divide_by_upper(b.transpose_mut());
    }

    /// `b ← self⁻¹ b` for an upper triangular `self`.
    pub fn solve_upper(self, b: Target<T>) {
        self.transpose().divide_by_lower(b.transpose_mut());
    }

    /// `b ← b self⁻¹` for a lower triangular `self`.
    pub fn divide_by_lower(self, b: Target<T>) {
        divide(self, b, false);
    }

    /// `b ← b self⁻¹` for an upper triangular `self`.
    pub fn divide_by_upper(self, b: Target<T>) {
        divide(self.adjoint(), b, true);
    }
}

/// Larger triangles go to faer, which works in place.
const MOST_IN_PANELS: usize = 4096;

compiled_once! {
    fn multiply(out: Target<T>, left: View<T>, right: View<T>, update: Update, lower_only: bool) = multiply_by_faer
}

fn multiply_by_faer<T: Scalar + FaerScalar>(
    out: Target<T>,
    left: View<T>,
    right: View<T>,
    update: Update,
    lower_only: bool,
) {
    let accumulate = if update == Update::Replace {
        Accum::Replace
    } else {
        Accum::Add
    };
    let sign = if update == Update::Subtract {
        -T::one()
    } else {
        T::one()
    };
    let (a, b) = (left.entries, right.entries);
    let structure = if lower_only {
        TriangularLower
    } else {
        Rectangular
    };
    #[rustfmt::skip]
    matmul::triangular::matmul_with_conj(
        out, structure, accumulate,
        a, Rectangular, left.conj,
        b, Rectangular, right.conj,
        sign, Par::Seq,
    );
}

compiled_once! {
    /// `b ← b lower⁻ᴴ` if `adjoint`, and otherwise `b ← b lower⁻¹`.
    fn divide(lower: View<T>, b: Target<T>, adjoint: bool) = divide_by_size
}

fn divide_by_size<T: Scalar + FaerScalar>(lower: View<T>, mut b: Target<T>, adjoint: bool) {
    /// Rows of `b` in panels at a time.
    const BLOCK: usize = 256;
    // Few rows do not repay copying the triangle.
    let (dim, mut done) = (lower.nrows(), 0);
    if b.row_stride() == 1
        && b.nrows() >= (dim / 16).clamp(4, 32)
        && dim <= MOST_IN_PANELS
        && let Ok(triangle) = Triangle::of(lower)
    {
        while done < b.nrows() {
            let count = BLOCK.min(b.nrows() - done);
            let Ok(mut rows) = Panels::of(View::of_target(&b).rows(done, count)) else {
                break;
            };
            triangle.divide(&mut rows, adjoint);
            rows.copy_to(b.as_mut().subrows_mut(done, count));
            done += count;
        }
        if done == b.nrows() {
            return;
        }
    }
    let rest = b.split_at_row_mut(done).1.transpose_mut();
    let (View { entries, conj }, rest) = match adjoint {
        true => (lower.conjugate(), rest),
        false => (
            View {
                entries: lower.entries.transpose().reverse_rows_and_cols(),
                ..lower
            },
            rest.reverse_rows_mut(),
        ),
    };
    triangular_solve::solve_lower_triangular_in_place_with_conj(entries, conj, rest, Par::Seq);
}

compiled_once! {
    /// Replaces the lower triangle of a column-major matrix by its Cholesky factor, if every pivot
    /// is positive.
    pub fn cholesky_entries(matrix: &mut [T], dim: usize) -> bool = cholesky_by_size
}

fn cholesky_by_size<T: Scalar + FaerScalar>(matrix: &mut [T], dim: usize) -> bool {
    if dim <= MOST_IN_PANELS
        && let Ok(lower) = Panels::of_lower(View::new(matrix, (dim, dim)))
    {
        let Some(factor) = Triangle::cholesky(lower) else {
            return false;
        };
        factor
            .panels()
            .copy_to(Target::from_column_major_slice_mut(matrix, dim, dim));
        return true;
    }
    let lower = Target::from_column_major_slice_mut(matrix, dim, dim);
    let need = llt::cholesky_in_place_scratch::<T>(lower.nrows(), Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(need);
    let stack = MemStack::new(&mut scratch);
    llt::cholesky_in_place(
        lower,
        Default::default(),
        Par::Seq,
        stack,
        Default::default(),
    )
    .is_ok()
}

compiled_once! {
    pub fn eigen(lower: View<T>, values: &mut [T], vectors: Target<T>) -> bool = eigen_by_faer
}

fn eigen_by_faer<T: Scalar + FaerScalar>(
    lower: View<T>,
    values: &mut [T],
    vectors: Target<T>,
) -> bool {
    let wanted = evd::ComputeEigenvectors::Yes;
    let need =
        evd::self_adjoint_evd_scratch::<T>(values.len(), wanted, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(need);
    let stack = MemStack::new(&mut scratch);
    let values = DiagMut::from_slice_mut(values);
    evd::self_adjoint_evd(
        lower.entries,
        values,
        Some(vectors),
        Par::Seq,
        stack,
        Default::default(),
    )
    .is_ok()
}
