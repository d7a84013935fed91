//! Any Gaussian prior, noise covariance and measurement matrix.

pub(crate) mod fit;
pub(crate) mod model;
mod moments;
pub(crate) mod spectrum;
mod tails;
