#![doc = include_str!("../README.md")]

mod batch;
mod check;
mod chi;
#[cfg(feature = "correlated")]
mod correlated;
mod deficit_curve;
mod distance;
mod entry;
mod error;
mod fit;
mod forms;
mod fusion;
mod model;
mod posterior;
mod quantile;
mod risk;
mod root;
mod squares;
#[cfg(feature = "serde")]
mod stored;
mod summary;
mod white;

pub use check::FitCheck;
pub use chi::NoncentralChi;
pub use entry::{Entry, Field};
pub use error::{Error, Result};
pub use forms::MonteCarloEstimate;
pub use fusion::SensorFusion;
pub use model::{Estimator, NormModel};
pub use ndarray;
pub use num_complex::Complex;
pub use posterior::{NormPosterior, NormPosteriors};
pub use risk::MmseLimits;
pub use summary::NormSummary;
#[cfg(feature = "correlated")]
pub use {correlated::CorrelatedModel, lmmse};
