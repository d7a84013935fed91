//! The serialised forms. Each carries a format version, and loads through a validating constructor.

mod format;
mod linear;
mod radio;
mod state_space;
mod univariate;
mod wiener;
