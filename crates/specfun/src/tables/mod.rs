//! Generated coefficients, lowest power first.

// A leading coefficient such as π is the generator's output, not a mistyped constant.
#![allow(clippy::approx_constant)]

#[rustfmt::skip]
pub mod elementary;
#[rustfmt::skip]
pub mod erf;
#[rustfmt::skip]
pub mod gamma;
#[rustfmt::skip]
pub mod bessel;
#[rustfmt::skip]
pub mod bessel_01;
#[rustfmt::skip]
pub mod incomplete_gamma;
