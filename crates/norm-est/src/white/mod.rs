//! The white Gaussian prior.

mod batch;
mod fit;
pub(crate) mod forms;
pub(crate) mod model;
pub(crate) mod risk;
pub(crate) mod summary;
