//! Dense linear algebra on nalgebra's storage.

pub(crate) mod backend;
pub(crate) mod check;
mod householder;
mod qr;
pub(crate) mod scalar;
pub(crate) mod semidefinite;
pub(crate) mod simd;
pub(crate) mod small_product;
mod small_triangular;
mod strip;

use nalgebra::{DMatrix, DMatrixView, DVector, Dim, Dyn, Matrix, Storage, U1};

pub(crate) use backend::{Target, Update, View, target};
pub(crate) use householder::{Householder, RowQr};
pub(crate) use qr::Qr;
pub(crate) use small_product::Shifts;

use crate::linalg::scalar::largest;
use crate::{Error, MAX_ENTRIES, Result, Scalar};

/// Calls `body` with the entries of `matrix` in column-major order, copied only if they are
/// strided.
pub(crate) fn with_entries<T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>, Out>(
    matrix: &Matrix<T, R, C, S>,
    body: impl FnOnce(&[T]) -> Result<Out>,
) -> Result<Out> {
    let (rows, columns) = matrix.shape();
    let (down, across) = matrix.strides();
    if rows == 0 || columns == 0 {
        body(&[])
    } else if down == 1 && (across == rows || columns == 1) {
        let any_strides = matrix.view_with_steps((0, 0), (rows, columns), (0, 0));
        let packed: DMatrixView<T> = any_strides.as_view();
        body(packed.reshape_generic(Dyn(rows * columns), U1).as_slice())
    } else {
        const WHAT: &str = "the copy of a strided view";
        check::fits(WHAT, rows, columns)?;
        let mut on_stack = [T::zero(); 128];
        let mut on_heap;
        let copy = match on_stack.get_mut(..rows * columns) {
            Some(copy) => copy,
            None => {
                on_heap = check::buffer(WHAT, rows * columns)?;
                on_heap.as_mut_slice()
            }
        };
        for (column, to) in matrix.column_iter().zip(copy.chunks_exact_mut(rows)) {
            to.iter_mut()
                .enumerate()
                .for_each(|(i, to)| *to = column[i]);
        }
        body(copy)
    }
}

/// `matrix · x`, with optional shifts, for the `count` columns `x` of `xs`; and whether all of the
/// results are finite. Shifting x first keeps the digits that a single offset would cancel.
pub(crate) fn map_columns<T: Scalar>(
    matrix: View<T>,
    shifts: Option<Shifts<T>>,
    xs: &[T],
    count: usize,
) -> Result<(DMatrix<T>, bool)> {
    const WHAT: &str = "the product";
    const CACHED: usize = 1 << 14;
    const BLOCK: usize = 1024;
    let (rows, inner) = (matrix.nrows(), matrix.ncols());
    check::at_most(
        WHAT,
        rows as u128 * count as u128,
        MAX_ENTRIES.max(xs.len()),
    )?;
    let mut out = check::capacity(WHAT, rows * count)?;
    let finite = if count >= 32 && (1..=CACHED).contains(&(rows * inner * T::PARTS)) {
        small_product::map_columns(matrix, shifts, xs, &mut out)
    } else {
        let mut centred = Vec::new();
        for (block, mut xs) in xs.chunks(BLOCK * inner.max(1)).enumerate() {
            let (start, columns) = (block * BLOCK * rows, xs.len() / inner);
            if let Some(Shifts { before, after }) = shifts {
                centred.clear();
                for x in xs.chunks_exact(inner) {
                    centred.extend(x.iter().zip(before).map(|(&x, &mean)| x - mean));
                    out.extend_from_slice(after);
                }
                xs = &centred;
            }
            out.resize(start + rows * columns, T::zero());
            let results = Target::from_column_major_slice_mut(&mut out[start..], rows, columns);
            matrix.times_into(View::new(xs, (inner, columns)), results, Update::Add);
        }
        out.resize(rows * count, T::zero());
        check::all_finite(&out)
    };
    Ok((DMatrix::from_vec(rows, count, out), finite))
}

/// The matrix product `a · b`, for matrices, vectors and views of any layout.
///
/// It is several times faster than nalgebra's `*` on large, thin or complex matrices. NaN and
/// infinities propagate as they do there.
///
/// # Errors
/// If the shapes do not agree, or the product is larger than both `b` and [`MAX_ENTRIES`].
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix};
/// let a = dmatrix![1.0, 2.0; 3.0, 4.0];
/// assert_eq!(lmmse::product(&a, &a.column(1))?, dmatrix![10.0; 22.0]);
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn product<T: Scalar, R1: Dim, C1: Dim, R2: Dim, C2: Dim>(
    a: &Matrix<T, R1, C1, impl Storage<T, R1, C1>>,
    b: &Matrix<T, R2, C2, impl Storage<T, R2, C2>>,
) -> Result<DMatrix<T>> {
    check::shape("b", b.shape(), (a.ncols(), b.ncols()))?;
    with_entries(a, |left| {
        with_entries(b, |right| {
            Ok(map_columns(View::new(left, a.shape()), None, right, b.ncols())?.0)
        })
    })
}

/// The eigenvalues, in ascending order, and orthonormal eigenvectors (as columns) of a Hermitian
/// matrix, which may be indefinite.
///
/// # Errors
/// If the matrix is empty, not square, not finite, or not Hermitian to 1e-8 of its largest entry.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix};
/// let (values, _) = lmmse::hermitian_eigen(&dmatrix![1.0, 2.0; 2.0, 1.0])?;
/// assert!((values[0] + 1.0).abs() < 1e-14 && (values[1] - 3.0).abs() < 1e-14);
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn hermitian_eigen<T: Scalar>(matrix: &DMatrix<T>) -> Result<(DVector<f64>, DMatrix<T>)> {
    let dim = matrix.nrows();
    check::at_least("matrix", dim, 1)?;
    check::matrix("matrix", matrix, (dim, dim))?;
    let size = largest(matrix.iter().copied()).clamp(f64::MIN_POSITIVE, f64::MAX);
    let lower = semidefinite::lower_triangle("matrix", matrix, &vec![size.sqrt(); dim])?;
    let (values, vectors) = eigen(&lower.unscale(size))?;
    let values = values * size;
    check::no_overflow("an eigenvalue", values.as_slice())?;
    Ok((values, vectors))
}

/// Eigenvalues (ascending) and eigenvectors from a finite lower triangle of moderate scale.
fn eigen<T: Scalar>(lower: &DMatrix<T>) -> Result<(DVector<f64>, DMatrix<T>)> {
    let dim = lower.nrows();
    let mut values = vec![T::zero(); dim];
    let mut vectors = check::zeros("the matrix of eigenvectors", dim, dim)?;
    if !backend::eigen(View::of(lower), &mut values, target(&mut vectors)) {
        return Err(Error::NoConvergence {
            what: "the eigendecomposition",
        });
    }
    Ok((
        DVector::from_iterator(dim, values.iter().map(|value| value.real())),
        vectors,
    ))
}

/// Completes a Hermitian matrix from its lower triangle.
pub(crate) fn mirror<T: Scalar>(matrix: &mut DMatrix<T>) {
    let dim = matrix.nrows();
    let entries = matrix.as_mut_slice();
    semidefinite::for_lower_strips(dim, |column, rows| {
        for row in rows {
            entries[row * dim + column] = entries[column * dim + row].conjugate();
        }
    });
    entries
        .iter_mut()
        .step_by(dim + 1)
        .for_each(|entry| *entry = T::from_real(entry.real()));
}

/// `factor · factorᴴ`, exactly Hermitian.
pub(crate) fn gram<T: Scalar>(factor: View<T>) -> Result<DMatrix<T>> {
    let mut gram = check::zeros("a covariance", factor.nrows(), factor.nrows())?;
    factor.gram_into(target(&mut gram), Update::Replace);
    mirror(&mut gram);
    Ok(gram)
}

/// Multiplies row `i` of `matrix` by `scales[i]`.
pub(crate) fn scale_rows<T: Scalar>(matrix: &mut DMatrix<T>, scales: &[f64]) {
    for column in matrix.as_mut_slice().chunks_exact_mut(scales.len().max(1)) {
        column
            .iter_mut()
            .zip(scales)
            .for_each(|(entry, &scale)| *entry = entry.scale(scale));
    }
}

/// Multiplies column `j` of `matrix` by `scales[j]`.
pub(crate) fn scale_columns<T: Scalar>(matrix: &mut DMatrix<T>, scales: &[f64]) {
    let rows = matrix.nrows().max(1);
    for (column, &scale) in matrix.as_mut_slice().chunks_exact_mut(rows).zip(scales) {
        column
            .iter_mut()
            .for_each(|entry| *entry = entry.scale(scale));
    }
}
