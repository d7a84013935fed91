pub(crate) mod grid;
mod knots;
mod learn;
pub(crate) mod mixture;
pub(crate) mod model;
pub(crate) mod split;
pub(crate) mod subspace;
pub(crate) mod summary;
pub(crate) mod table;
