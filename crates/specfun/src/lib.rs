//! Special functions of real arguments.

mod chi_mean;

pub use chi_mean::chi_mean_deficit;
