//! The gain and the error of a linear estimator.

pub(crate) mod square_root;
