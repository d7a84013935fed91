//! The routines that are costly to compile, gathered so that only this crate compiles them.

use faer::traits::ComplexField as FaerScalar;
use nalgebra::DMatrix;

use crate::Scalar;
use crate::linalg::{Qr, Shifts, Target, Update, View, backend, semidefinite, small_product};
use crate::wiener::{convolution, toeplitz};

/// Generic code calls through this table, which [`Scalar`] keeps in a static for each type.
#[allow(
    clippy::type_complexity,
    reason = "each field is the signature of one function"
)]
pub struct Kernels<T> {
    pub(crate) multiply: fn(Target<T>, View<T>, View<T>, Update, bool),
    pub(crate) solve_lower: fn(View<T>, Target<T>),
    pub(crate) cholesky: fn(&mut DMatrix<T>) -> bool,
    pub(crate) eigen: fn(View<T>, &mut [T], Target<T>) -> bool,
    pub(crate) map_columns: fn(View<T>, Option<Shifts<T>>, &[T], &mut Vec<T>) -> bool,
    pub(crate) symmetrise: fn(&[T], &[f64], &mut [T]) -> bool,
    pub(crate) qr: fn(&mut Qr<T>),
    pub(crate) levinson: fn(&[T], &[T], f64) -> toeplitz::Recursion<T>,
    pub(crate) slide: fn(&[T], &[T], &mut [T]),
}

impl<T: Scalar + FaerScalar> Kernels<T> {
    pub(crate) const fn new() -> Self {
        Self {
            multiply: backend::multiply,
            solve_lower: backend::solve_lower,
            cholesky: backend::cholesky,
            eigen: backend::eigen,
            map_columns: small_product::map_columns,
            symmetrise: semidefinite::symmetrise,
            qr: Qr::factor_vectorised,
            levinson: toeplitz::levinson,
            slide: convolution::slide,
        }
    }
}
