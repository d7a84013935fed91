//! The linear MMSE estimator, and the performance of any linear estimator.

mod build;
mod fit;
mod lmmse;
mod performance;

pub use lmmse::Lmmse;
pub use performance::Performance;
