//! The incomplete gamma and beta functions and their inverses.

pub(crate) mod beta;
pub(crate) mod gamma;
pub(crate) mod inverse;
pub(crate) mod target;
