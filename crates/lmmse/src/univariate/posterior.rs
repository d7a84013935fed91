//! What the priors on one parameter have in common.

use crate::{Result, Scalar, check};

/// What an observation says about one parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Posterior<T: Scalar = f64> {
    /// E\[θ | x\], the MMSE estimate.
    pub mean: T,
    /// E\[|θ − mean|² | x\], the mean squared error given x.
    pub variance: f64,
}

pub fn check_observation<T: Scalar>(x: T, noise_variance: f64) -> Result<()> {
    check::number("x", x)?;
    check::positive("noise_variance", noise_variance)
}

pub fn check_interval(low: f64, high: f64) -> Result<()> {
    check::range(
        "low",
        low,
        low < f64::INFINITY,
        "a number, or minus infinity",
    )?;
    check::range("high", high, high > low, "a number above low, or infinity")
}
