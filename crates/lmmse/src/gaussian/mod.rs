//! The multivariate Gaussian law, and its estimation from samples.

mod centred;
mod law;
mod moments;
pub(crate) mod power_sums;
pub(crate) mod shrinkage;

pub use law::Gaussian;
pub use moments::Moments;
pub use shrinkage::Shrunk;
