//! Marcum's functions: the tails and density of the noncentral chi law, and their inverses.

pub(crate) mod inverse;
pub(crate) mod tails;
