//! The matrices and vectors that callers may pass.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use nalgebra::{DMatrix, DMatrixView, DVector, Dim, Dyn, Matrix, Storage, U1, Vector};

use super::backend::View;
use super::check;
use super::scalar::Scalar;
use crate::Result;

/// A matrix with any steps between its rows and its columns.
pub type Strided<'a, T> = DMatrixView<'a, T, Dyn, Dyn>;

/// A matrix argument: any nalgebra matrix or view, of fixed or dynamic size, by value or reference.
pub trait AsMatrix<T: Scalar> {
    /// Borrows the entries.
    fn as_strided(&self) -> Strided<'_, T>;
}

/// A vector argument: any nalgebra column vector or view, or a slice, array or `Vec`, by value or
/// reference.
pub trait AsVector<T: Scalar> {
    /// Borrows the entries, as one column.
    fn as_column(&self) -> Strided<'_, T>;
}

impl<T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>> AsMatrix<T> for Matrix<T, R, C, S> {
    #[inline]
    fn as_strided(&self) -> Strided<'_, T> {
        if self.is_empty() {
            let down = usize::from(self.nrows() == 0);
            return Strided::from_slice_with_strides(
                &[],
                self.nrows(),
                self.ncols(),
                down,
                1 - down,
            );
        }
        self.view_with_steps((0, 0), self.shape(), (0, 0))
    }
}

impl<T: Scalar, R: Dim, S: Storage<T, R>> AsVector<T> for Vector<T, R, S> {
    #[inline]
    fn as_column(&self) -> Strided<'_, T> {
        self.as_strided()
    }
}

impl<T: Scalar> AsVector<T> for [T] {
    #[inline]
    fn as_column(&self) -> Strided<'_, T> {
        Strided::from_slice_with_strides(self, self.len(), 1, 1, self.len())
    }
}

impl<T: Scalar, const N: usize> AsVector<T> for [T; N] {
    #[inline]
    fn as_column(&self) -> Strided<'_, T> {
        self.as_slice().as_column()
    }
}

impl<T: Scalar> AsVector<T> for Vec<T> {
    #[inline]
    fn as_column(&self) -> Strided<'_, T> {
        self.as_slice().as_column()
    }
}

macro_rules! through {
    ($($pointer:ty),+) => {$(
        impl<T: Scalar, X: AsMatrix<T> + ?Sized> AsMatrix<T> for $pointer {
            #[inline]
            fn as_strided(&self) -> Strided<'_, T> {
                X::as_strided(self)
            }
        }

        impl<T: Scalar, X: AsVector<T> + ?Sized> AsVector<T> for $pointer {
            #[inline]
            fn as_column(&self) -> Strided<'_, T> {
                X::as_column(self)
            }
        }
    )+};
}
through!(&X, &mut X, Box<X>, Rc<X>, Arc<X>);

/// The entries in column-major order, if they lie so.
#[inline]
pub fn contiguous<'a, T: Scalar>(matrix: &'a Strided<T>) -> Option<&'a [T]> {
    let ((rows, columns), (down, across)) = (matrix.shape(), matrix.strides());
    if matrix.is_empty() {
        return Some(&[]);
    }
    (down == 1 && (across == rows || columns == 1)).then(|| {
        let packed: DMatrixView<T> = matrix.as_view();
        packed
            .reshape_generic(Dyn(rows * columns), U1)
            .data
            .into_slice()
    })
}

/// The entries in column-major order, copied into `spare` only if they are strided.
#[inline]
pub fn entries<'a, T: Scalar>(matrix: &'a Strided<T>, spare: &'a mut Vec<T>) -> Result<&'a [T]> {
    match contiguous(matrix) {
        Some(entries) => Ok(entries),
        None => gather(matrix, spare),
    }
}

fn gather<'a, T: Scalar>(matrix: &Strided<T>, copy: &'a mut Vec<T>) -> Result<&'a [T]> {
    const WHAT: &str = "the copy of a strided view";
    let (rows, columns) = matrix.shape();
    check::fits(WHAT, rows, columns)?;
    if copy.len() < matrix.len() {
        *copy = check::buffer(WHAT, matrix.len())?;
    }
    // Short columns are copied in a third of the time when their length is a constant.
    macro_rules! by_length {
        ($($length:literal)+) => {
            match rows {
                $($length => copy_columns(matrix, $length, copy),)+
                _ => copy_columns(matrix, rows, copy),
            }
        };
    }
    by_length!(2 3 4 5 6 7 8);
    Ok(&copy[..matrix.len()])
}

#[inline(always)]
fn copy_columns<T: Scalar>(matrix: &Strided<T>, rows: usize, copy: &mut [T]) {
    for (j, column) in (0..matrix.ncols()).zip(copy.chunks_exact_mut(rows)) {
        (0..rows).for_each(|i| column[i] = matrix[(i, j)]);
    }
}

/// A matrix argument in column-major order.
pub struct Packed<'a, T: Scalar> {
    pub entries: Cow<'a, [T]>,
    pub shape: (usize, usize),
}

impl<'a, T: Scalar> Packed<'a, T> {
    pub fn new(matrix: &'a Strided<T>) -> Result<Self> {
        let mut copy = Vec::new();
        let entries = match contiguous(matrix) {
            Some(entries) => Cow::Borrowed(entries),
            None => gather(matrix, &mut copy)
                .map(drop)
                .map(|()| Cow::Owned(copy))?,
        };
        Ok(Self {
            entries,
            shape: matrix.shape(),
        })
    }

    /// A finite matrix of the `expected` shape.
    pub fn checked(
        argument: &'static str,
        matrix: &'a Strided<T>,
        expected: (usize, usize),
    ) -> Result<Self> {
        check::shape(argument, matrix.shape(), expected)?;
        let packed = Self::new(matrix)?;
        check::finite_columns(argument, &packed.entries, expected.0)?;
        Ok(packed)
    }

    pub fn view(&self) -> View<'_, T> {
        View::new(&self.entries, self.shape)
    }
}

impl<T: Scalar> From<DMatrix<T>> for Packed<'_, T> {
    fn from(matrix: DMatrix<T>) -> Self {
        Self {
            shape: matrix.shape(),
            entries: Cow::Owned(matrix.data.into()),
        }
    }
}

/// A copy of a finite vector of the `expected` length.
pub fn vector<T: Scalar>(
    argument: &'static str,
    values: impl AsVector<T>,
    expected: usize,
) -> Result<DVector<T>> {
    check::length(argument, values.as_column().len(), expected)?;
    let entries = Packed::new(&values.as_column())?.entries.into_owned();
    check::finite(argument, &entries)?;
    Ok(entries.into())
}
