#![doc = include_str!("../README.md")]

mod adaptive;
#[cfg(feature = "correlated")]
mod correlated;
mod error;
mod goodness;
mod law;
mod rows;
#[cfg(feature = "serde")]
mod stored;
mod white;

pub use adaptive::{model::AdaptiveModel, summary::MagnitudeSummary};
pub use error::{Error, Result};
pub use goodness::check::FitCheck;
pub use law::chi::NoncentralChi;
pub use law::posterior::{NormPosterior, NormPosteriors};
pub use law::{prior_free::confidence_interval, privacy::noise_std_for_privacy};
pub use rows::{Entry, Field, fusion::SensorFusion};
pub use white::model::{Estimator, NormModel};
pub use white::{forms::MonteCarloEstimate, risk::MmseLimits, summary::NormSummary};
#[cfg(feature = "correlated")]
pub use {correlated::model::CorrelatedModel, lmmse};
pub use {ndarray, num_complex::Complex, rand};
