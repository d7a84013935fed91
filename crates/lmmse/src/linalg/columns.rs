//! One matrix applied to a batch of columns.

use nalgebra::{DMatrix, DMatrixViewMut, Dim, Dyn, Matrix, StorageMut, U1};

use super::backend::{Target, Update, View};
use super::check::{self, MAX_ENTRIES};
use super::input::{AsMatrix, Packed, Strided, contiguous, entries};
use super::scalar::Scalar;
use super::small_product::{self, Shifts};
use crate::Result;

const WHAT: &str = "the product";
/// A matrix of up to this many real numbers stays in the cache, where the small kernel wins.
const CACHED: usize = 1 << 14;
/// Fewer columns do not repay the small kernel's set-up.
const FEW: usize = 32;

/// `x ↦ after + matrix · (x − before)`. Shifting x first keeps the digits that a single offset
/// would cancel. Each call also says whether all of its results are finite.
#[derive(Clone, Copy)]
pub struct Affine<'a, T> {
    pub matrix: View<'a, T>,
    pub shifts: Option<Shifts<'a, T>>,
}

impl<T: Scalar> Affine<'_, T> {
    pub fn map(self, xs: &Strided<T>) -> Result<(DMatrix<T>, bool)> {
        let (rows, count) = (self.matrix.nrows(), xs.ncols());
        let limit = MAX_ENTRIES.max(contiguous(xs).map_or(0, <[T]>::len));
        check::at_most(WHAT, rows as u128 * count as u128, limit)?;
        let mut out = check::capacity(WHAT, rows * count)?;
        let finite = match contiguous(xs).filter(|_| self.is_small(count)) {
            Some(xs) => small_product::map_columns(self.matrix, self.shifts, xs, &mut out),
            None => self.in_blocks(xs, &mut out, |_, _| ())?,
        };
        Ok((DMatrix::from_vec(rows, count, out), finite))
    }

    pub fn map_into<R: Dim, C: Dim>(
        self,
        xs: &Strided<T>,
        out: &mut Matrix<T, R, C, impl StorageMut<T, R, C>>,
    ) -> Result<bool> {
        let rows = self.matrix.nrows();
        check::shape("out", out.shape(), (rows, xs.ncols()))?;
        self.in_blocks(xs, &mut Vec::new(), |first, results| {
            let count = results.len() / rows.max(1);
            let mut part = out.view_with_steps_mut((0, first), (rows, count), (0, 0));
            if part.strides() == (1, rows) {
                let packed: DMatrixViewMut<T> = part.as_view_mut();
                packed
                    .reshape_generic(Dyn(results.len()), U1)
                    .as_mut_slice()
                    .copy_from_slice(results);
            } else {
                part.copy_from_slice(results);
            }
            results.clear();
        })
    }

    fn is_small(self, count: usize) -> bool {
        count >= FEW
            && (1..=CACHED).contains(&(self.matrix.nrows() * self.matrix.ncols() * T::PARTS))
    }

    /// Appends to `out` a block of columns at a time, and calls `done` with the first of each.
    fn in_blocks(
        self,
        xs: &Strided<T>,
        out: &mut Vec<T>,
        mut done: impl FnMut(usize, &mut Vec<T>),
    ) -> Result<bool> {
        /// Enough columns to repay packing the matrix.
        const BLOCK: usize = 512;
        let (rows, inner) = (self.matrix.nrows(), self.matrix.ncols());
        let (mut finite, mut spare, mut centred) = (true, Vec::new(), Vec::new());
        let block = BLOCK.max(CACHED / (rows + inner + 1));
        for first in (0..xs.ncols()).step_by(block) {
            let (start, count) = (out.len(), block.min(xs.ncols() - first));
            let part = xs.columns(first, count);
            let mut xs = entries(&part, &mut spare)?;
            if self.is_small(count) {
                out.reserve(rows * count);
                finite &= small_product::map_columns(self.matrix, self.shifts, xs, out);
            } else {
                if let Some(Shifts { before, after }) = self.shifts {
                    centred.clear();
                    for x in xs.chunks_exact(inner) {
                        centred.extend(x.iter().zip(before).map(|(&x, &mean)| x - mean));
                        out.extend_from_slice(after);
                    }
                    xs = &centred;
                }
                out.resize(start + rows * count, T::zero());
                let results = Target::from_column_major_slice_mut(&mut out[start..], rows, count);
                self.matrix
                    .times_into(View::new(xs, (inner, count)), results, Update::Add);
                finite &= check::all_finite(&out[start..]);
            }
            done(first, out);
        }
        Ok(finite)
    }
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
pub fn product<T: Scalar>(a: impl AsMatrix<T>, b: impl AsMatrix<T>) -> Result<DMatrix<T>> {
    let (a, b) = (a.as_strided(), b.as_strided());
    let a = Packed::new(&a)?;
    check::shape("b", b.shape(), (a.shape.1, b.ncols()))?;
    let map = Affine {
        matrix: a.view(),
        shifts: None,
    };
    Ok(map.map(&b)?.0)
}
