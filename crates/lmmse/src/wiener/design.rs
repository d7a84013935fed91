//! What every way to design a FIR filter produces, and the limits on its length.

use crate::{Result, Scalar, check};

/// The most taps in a filter designed from correlations. Design time grows as their square.
pub const MAX_TAPS: usize = 1 << 17;

/// The most taps in a filter fitted by least squares or cleaned of noise, which takes cubic time.
pub const MAX_FITTED_TAPS: usize = 8192;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(bound = "")
)]
pub(crate) struct Design<T: Scalar> {
    pub taps: Vec<T>,
    /// The input before the signal starts, and the output that goes with it.
    pub rest: (T, T),
    /// The variance of the output.
    pub explained_power: f64,
    pub mse: Option<f64>,
}

pub(super) fn check_shape(taps: usize, delay: usize, limit: usize) -> Result<()> {
    check::at_least("taps", taps, 1)?;
    check::at_most("the number of taps", taps as u128, limit)?;
    check::range(
        "delay",
        delay as f64,
        delay < taps,
        "less than the number of taps",
    )
}
