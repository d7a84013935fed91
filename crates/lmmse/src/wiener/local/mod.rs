//! The locally adaptive Wiener filter, for series and images alike.
//!
//! The data is seen through sliding transforms of several sizes. In each, a coefficient is shrunk by
//! a gain, and overlapping frames are averaged, sparse frames counting most.
//!
//! 1. The first pass thresholds each coefficient by its own power. The sizes are blended from the
//!    shortest up, place by place, by Stein's unbiased risk estimate.
//! 2. The second pass takes Wiener gains from the powers of the first pass's result.
//!
//! Everything here works on noise of variance 1 in each real part, and returns what it *removes*,
//! so that data which it leaves alone comes back bit for bit.

mod blend;
mod colour;
mod cosine;
mod dct;
mod extended;
mod field;
mod fourier;
mod gain;
mod passes;

pub use colour::Colour;
pub use extended::Extended;
pub use field::{Area, Field, mirrored, total};
pub use fourier::hann;
pub use passes::Plan;
