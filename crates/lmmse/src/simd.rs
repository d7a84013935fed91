//! Vector loops over plain numbers, dispatched on the processor at run time.

use fearless_simd::{Level, dispatch};

/// Runs `$body` compiled for the widest vectors the processor has. Whatever it calls must be
/// `#[inline(always)]` to be compiled that way too.
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorised;

pub fn all_finite(values: &[f64]) -> bool {
    // A fold without an early exit is what vectorises.
    dispatch!(Level::new(), _ => values.iter().fold(true, |all, value| all & value.is_finite()))
}
