//! Kinds of number and elementary functions, on which every family builds.

pub mod elementary;
pub mod kernel;
pub mod lanes;
pub mod phasor;
pub mod scaled;
pub mod wide;
