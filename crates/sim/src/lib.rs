#![doc = include_str!("../README.md")]

mod comparison;
mod error;
mod moments;
mod normals;
mod runner;
pub mod scenario;
mod tally;
mod trial;

pub use comparison::{Comparison, Errors};
pub use error::{Error, Result};
pub use moments::Measured;
pub use runner::{Progress, Runner};
pub use trial::{Trial, TrialRng};
pub use {lmmse, ndarray, ndarray_rand, norm_est, rand};
