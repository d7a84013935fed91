//! Distances of observations from a point, at any scale.

use super::entry::Entry;
use super::parts::{all_finite, reals};
use super::squares::{Shift, TRUSTED, rescaled_norm};
use crate::error::{self, Result};
use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView1, ArrayView2};

/// ‖y − `point`‖ for each row, at any scale. `point` holds real parts, or none for the origin.
/// Errors count the rows from `first_row`.
pub(crate) fn distances<T: Entry>(
    ys: ArrayView2<T>,
    point: &[f64],
    first_row: usize,
    out: &mut [f64],
) -> Result<()> {
    let shift = (!point.is_empty()).then_some(Shift {
        gain: -1.0,
        offset: point,
    });
    T::sum_squares_of_rows(ys, shift, out);
    if out
        .iter()
        .fold(true, |all, square| all & TRUSTED.contains(square))
    {
        dispatch!(Level::new(), _simd => out.iter_mut().for_each(|square| *square = square.sqrt()));
        return Ok(());
    }
    for (row, out) in out.iter_mut().enumerate() {
        *out = distance(*out, ys.row(row), point, Some(first_row + row))?;
    }
    Ok(())
}

/// The root of `square`, or where that is not trusted, ‖y − `point`‖ afresh.
#[inline]
pub(crate) fn distance<T: Entry>(
    square: f64,
    y: ArrayView1<T>,
    point: &[f64],
    row: Option<usize>,
) -> Result<f64> {
    if TRUSTED.contains(&square) {
        return Ok(square.sqrt());
    }
    all_finite("y", row, y)?;
    let gaps = reals(y)
        .enumerate()
        .map(|(i, part)| part - point.get(i).unwrap_or(&0.0));
    error::in_range("the norm", row, rescaled_norm(gaps))
}
