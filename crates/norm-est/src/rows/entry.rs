//! The number types that data may have.

use crate::error::{Error, Result};
use crate::squares::{self, Shift};
use ndarray::{ArrayView1, ArrayView2};
use num_complex::{Complex32, Complex64};

/// An entry of observed data: `f64`, `f32`, or a `Complex` of either.
///
/// Arithmetic is in `f64` whatever the entries are.
pub trait Entry: Storage {
    /// The same kind of number in double precision.
    type Field: Field;

    /// Converts without rounding.
    fn widen(self) -> Self::Field;
}

/// The kind of vector that a model describes: `f64` or `Complex<f64>`.
pub trait Field:
    Entry<Field = Self>
    + Storage<Part = f64>
    + ndarray::LinalgScalar
    + std::ops::Mul<f64, Output = Self>
    + PartialEq
    + std::fmt::Debug
{
}

impl Field for f64 {}
impl Field for Complex64 {}

/// An entry as its real parts. The kernels are reached through here so that they are compiled
/// once, in this crate, and not in each caller.
pub trait Storage: bytemuck::Pod + Send + Sync {
    type Part: bytemuck::Pod + Into<f64>;
    const PARTS: usize = size_of::<Self>() / size_of::<Self::Part>();

    fn sum_squares(y: &[Self], shift: Option<Shift>) -> f64;
    fn sum_squares_of_rows(ys: ArrayView2<Self>, shift: Option<Shift>, out: &mut [f64]);
}

macro_rules! entry {
    ($entry:ty, $part:ty, $field:ty, $widen:expr) => {
        impl Storage for $entry {
            type Part = $part;

            fn sum_squares(y: &[Self], shift: Option<Shift>) -> f64 {
                squares::of_slice(parts(y), shift)
            }

            fn sum_squares_of_rows(ys: ArrayView2<Self>, shift: Option<Shift>, out: &mut [f64]) {
                squares::of_rows(ys, shift, out)
            }
        }

        impl Entry for $entry {
            type Field = $field;

            #[inline]
            fn widen(self) -> $field {
                $widen(self)
            }
        }
    };
}

entry!(f64, f64, f64, f64::from);
entry!(f32, f32, f64, f64::from);
entry!(Complex64, f64, Complex64, Complex64::from);
entry!(Complex32, f32, Complex64, |z: Complex32| Complex64::new(
    z.re.into(),
    z.im.into()
));

#[inline(always)]
pub(crate) fn parts<T: Storage>(entries: &[T]) -> &[T::Part] {
    bytemuck::cast_slice(entries)
}

/// The real parts of a vector of any stride.
#[inline(always)]
pub(crate) fn reals<T: Storage>(y: ArrayView1<'_, T>) -> impl Iterator<Item = f64> + Clone {
    y.into_iter()
        .flat_map(|entry| parts(std::slice::from_ref(entry)))
        .map(|&part| part.into())
}

/// Names the first NaN or infinity in `y`.
pub(crate) fn all_finite<T: Storage>(
    name: &'static str,
    row: Option<usize>,
    y: ArrayView1<T>,
) -> Result<()> {
    match reals(y).enumerate().find(|(_, value)| !value.is_finite()) {
        Some((part, value)) => Err(Error::NotFinite {
            name,
            row,
            index: part / T::PARTS,
            value,
        }),
        None => Ok(()),
    }
}

/// Names the first NaN or infinity in a batch.
pub(crate) fn all_rows_finite<T: Storage>(name: &'static str, ys: ArrayView2<T>) -> Result<()> {
    ys.outer_iter()
        .enumerate()
        .try_for_each(|(row, y)| all_finite(name, Some(row), y))
}
