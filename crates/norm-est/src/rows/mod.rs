//! Observed data: its number types, and sums of squares over any layout.

mod distance;
mod entry;
pub(crate) mod fusion;
mod parts;
mod prefetch;
mod squares;

pub use entry::{Entry, Field};
pub(crate) use {distance::*, parts::*, prefetch::Ahead, squares::*};
