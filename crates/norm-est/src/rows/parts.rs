//! Entries as their real parts.

use crate::error::{Error, Result};
use ndarray::{ArrayView1, ArrayView2};

/// A number stored as one real part or two.
pub trait Parts: bytemuck::Pod + Send + Sync {
    type Part: bytemuck::Pod + Into<f64>;
    const PARTS: usize = size_of::<Self>() / size_of::<Self::Part>();
}

#[inline(always)]
pub(crate) fn parts<T: Parts>(entries: &[T]) -> &[T::Part] {
    bytemuck::cast_slice(entries)
}

/// The real parts of a vector of any stride.
#[inline(always)]
pub(crate) fn reals<T: Parts>(y: ArrayView1<'_, T>) -> impl Iterator<Item = f64> + Clone {
    y.into_iter()
        .flat_map(|entry| parts(std::slice::from_ref(entry)))
        .map(|&part| part.into())
}

/// Names the first NaN or infinity in `y`.
pub(crate) fn all_finite<T: Parts>(
    argument: &'static str,
    row: Option<usize>,
    y: ArrayView1<T>,
) -> Result<()> {
    match reals(y).enumerate().find(|(_, value)| !value.is_finite()) {
        Some((part, value)) => Err(Error::NotFinite {
            argument,
            row,
            index: part / T::PARTS,
            value,
        }),
        None => Ok(()),
    }
}

/// Names the first NaN or infinity in a batch.
pub(crate) fn all_rows_finite<T: Parts>(argument: &'static str, ys: ArrayView2<T>) -> Result<()> {
    ys.outer_iter()
        .enumerate()
        .try_for_each(|(row, y)| all_finite(argument, Some(row), y))
}
