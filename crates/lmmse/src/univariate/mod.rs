//! The MMSE estimate of one parameter θ from `x = θ + w`, with Gaussian noise `w`.
//!
//! For N looks with independent noise, pass their mean and the noise variance over N.

mod density;
mod mixture;
mod pole;
mod posterior;
mod quadrature;
mod truncated;

pub use density::DensityPrior;
pub use mixture::{Component, MixturePrior};
pub use posterior::Posterior;
pub use truncated::{TruncatedNormal, UniformPrior};
