//! The number types that data may have.

use super::parts::{Parts, parts};
use super::squares::{self, Shift};
use ndarray::ArrayView2;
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
    + Parts<Part = f64>
    + ndarray::LinalgScalar
    + std::ops::Mul<f64, Output = Self>
    + PartialEq
    + std::fmt::Debug
{
}

impl Field for f64 {}
impl Field for Complex64 {}

/// The kernels are reached through here so that they are compiled once, and not in each caller.
pub trait Storage: Parts {
    fn sum_squares(y: &[Self], shift: Option<Shift>) -> f64;
    fn sum_squares_of_rows(ys: ArrayView2<Self>, shift: Option<Shift>, out: &mut [f64]);
}

macro_rules! entry {
    ($entry:ty, $part:ty, $field:ty, $widen:expr) => {
        impl Parts for $entry {
            type Part = $part;
        }

        impl Storage for $entry {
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
