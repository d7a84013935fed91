//! Validation of arguments, and allocation within the size limit.

use bytemuck::Zeroable;
use nalgebra::DMatrix;

use crate::linalg::scalar::reals;
use crate::{Error, Result, Scalar};

/// The most entries in any matrix or vector that this crate builds from smaller input.
///
/// That is 2 GiB of `f64`, or a dense covariance of dimension 16,384. A job that needs more is
/// refused with [`Error::TooLarge`].
pub const MAX_ENTRIES: usize = 1 << 28;

pub fn at_most(what: &'static str, size: u128, limit: usize) -> Result<()> {
    if size <= limit as u128 {
        Ok(())
    } else {
        Err(Error::TooLarge { what, size, limit })
    }
}

/// Whether a `rows` by `columns` matrix may be built.
pub fn fits(what: &'static str, rows: usize, columns: usize) -> Result<()> {
    at_most(what, rows as u128 * columns as u128, MAX_ENTRIES)
}

fn out_of_memory(what: &'static str, entries: usize) -> Error {
    Error::OutOfMemory { what, entries }
}

/// An empty buffer with room for `len` entries, or an error if the memory is not there.
pub fn capacity<T>(what: &'static str, len: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    buffer
        .try_reserve_exact(len)
        .map_err(|_| out_of_memory(what, len))?;
    Ok(buffer)
}

/// A zeroed buffer, or an error if the memory is not there.
pub fn buffer<T: Zeroable>(what: &'static str, len: usize) -> Result<Vec<T>> {
    /// Up to here glibc's `malloc` has a quick path, which its `calloc` lacks.
    const QUICK_BYTES: usize = 1024;
    if len <= QUICK_BYTES / size_of::<T>() {
        let mut buffer = capacity(what, len)?;
        buffer.resize_with(len, T::zeroed);
        return Ok(buffer);
    }
    bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory(what, len))
}

/// A zero matrix within the size limit.
pub fn zeros<T: Scalar>(what: &'static str, rows: usize, columns: usize) -> Result<DMatrix<T>> {
    fits(what, rows, columns)?;
    Ok(DMatrix::from_vec(
        rows,
        columns,
        buffer(what, rows * columns)?,
    ))
}

pub fn shape(
    argument: &'static str,
    found: (usize, usize),
    expected: (usize, usize),
) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::Shape {
            argument,
            found,
            expected,
        })
    }
}

pub fn length(argument: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::Length {
            argument,
            found,
            expected,
        })
    }
}

pub fn at_least(argument: &'static str, found: usize, minimum: usize) -> Result<()> {
    if found >= minimum {
        Ok(())
    } else {
        Err(Error::TooFew {
            argument,
            found,
            minimum,
        })
    }
}

pub fn range(
    argument: &'static str,
    value: f64,
    holds: bool,
    expected: &'static str,
) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::OutOfRange {
            argument,
            value,
            expected,
        })
    }
}

pub fn non_negative(argument: &'static str, value: f64) -> Result<()> {
    range(
        argument,
        value,
        value >= 0.0 && value.is_finite(),
        "a finite number, 0 or more",
    )
}

pub fn positive(argument: &'static str, value: f64) -> Result<()> {
    range(
        argument,
        value,
        value > 0.0 && value.is_finite(),
        "a finite number above 0",
    )
}

pub fn number<T: Scalar>(argument: &'static str, value: T) -> Result<()> {
    let finite = |part: f64| range(argument, part, part.is_finite(), "a finite number");
    finite(value.real()).and_then(|()| finite(value.imaginary()))
}

/// The index and the offending part of the first entry that is not finite.
fn first_not_finite<T: Scalar>(values: &[T]) -> Option<(usize, f64)> {
    let parts = reals(values);
    if crate::linalg::simd::all_finite(parts) {
        return None;
    }
    let index = parts.iter().position(|part| !part.is_finite())?;
    Some((index / T::PARTS, parts[index]))
}

pub fn all_finite<T: Scalar>(values: &[T]) -> bool {
    crate::linalg::simd::all_finite(reals(values))
}

pub fn finite<T: Scalar>(argument: &'static str, values: &[T]) -> Result<()> {
    first_not_finite(values).map_or(Ok(()), |(index, value)| {
        Err(Error::NotFiniteAt {
            argument,
            index,
            value,
        })
    })
}

/// Checks a column-major matrix with `rows` rows.
pub fn finite_columns<T: Scalar>(argument: &'static str, values: &[T], rows: usize) -> Result<()> {
    first_not_finite(values).map_or(Ok(()), |(index, value)| {
        Err(Error::NotFinite {
            argument,
            row: index % rows,
            column: index / rows,
            value,
        })
    })
}

/// Checks the length and the entries of a vector.
pub fn vector<T: Scalar>(argument: &'static str, values: &[T], expected: usize) -> Result<()> {
    length(argument, values.len(), expected)?;
    finite(argument, values)
}

/// Checks a result that was computed from finite input.
pub fn no_overflow<T: Scalar>(what: &'static str, values: &[T]) -> Result<()> {
    first_not_finite(values).map_or(Ok(()), |_| Err(Error::Overflow { what }))
}
