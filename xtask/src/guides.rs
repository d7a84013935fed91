//! Runs the code in the README and the guides as doctests.
#![cfg(doctest)]

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/norms.md")]
mod norms {}

#[doc = include_str!("../../docs/linear.md")]
mod linear {}

#[doc = include_str!("../../docs/tracking.md")]
mod tracking {}

#[doc = include_str!("../../docs/wiener.md")]
mod wiener {}

#[doc = include_str!("../../docs/denoising.md")]
mod denoising {}

#[doc = include_str!("../../docs/radio.md")]
mod radio {}

#[doc = include_str!("../../docs/specfun.md")]
mod specfun {}
