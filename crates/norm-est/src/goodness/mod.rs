//! Whether observations look as a model says they should.

pub(crate) mod check;
#[cfg(feature = "correlated")]
mod correlated;
