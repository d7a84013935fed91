//! Small whole and half-whole orders: two fits or closed forms, raised by the recurrence.
//!
//! Each function gives `None` where the order or x is not one for this route.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

use super::low_order::Equation;
use super::order_01::{IScaled, J, KScaled, REDUCIBLE, Y};
use crate::arithmetic::elementary::is_whole;
use crate::arithmetic::kernel::{Kernel, exp};

/// Beyond this order the recurrence is no quicker than Debye's expansion.
const MOST_ORDER: f64 = 20.0;
/// From this x on, no order up to [`MOST_ORDER`] overflows.
const LEAST_X: f64 = 1e-9;
/// From this x on, exp(-2x) is negligible beside 1.
const ONE_SIDED: f64 = 20.0;

#[inline(always)]
fn applies(nu: f64, x: f64) -> bool {
    (0.0..=MOST_ORDER).contains(&nu) && is_whole(2.0 * nu) && x > LEAST_X && x < REDUCIBLE
}

/// The orders ν - 1 and ν, from -1 and 0 or from -1/2 and 1/2 (DLMF 10.6.1, 10.29.1).
#[inline(always)]
fn raise(
    equation: Equation,
    nu: f64,
    x: f64,
    whole: impl Fn() -> (f64, f64),
    half: impl Fn() -> (f64, f64),
) -> (f64, f64) {
    let steps = nu as u32;
    let order = nu - f64::from(steps);
    let start = if order == 0.0 { whole() } else { half() };
    equation.climb(start, order, steps, x)
}

/// exp(-x) I at the orders ν - 1 and ν. Going up magnifies errors by about exp(ν²/x).
#[inline]
pub fn i_scaled_pair(nu: f64, x: f64) -> Option<(f64, f64)> {
    let whole = || (IScaled::<1>::at(x), IScaled::<0>::at(x));
    let half = || {
        let (scale, echo) = (1.0 / (TAU * x).sqrt(), exp(-2.0 * x.min(ONE_SIDED)));
        (scale * (1.0 + echo), scale * (1.0 - echo)) // DLMF 10.39.1
    };
    (applies(nu, x) && x >= nu * nu + 1.0).then(|| raise(Equation::Modified, nu, -x, whole, half))
}

/// exp(x) K at the orders ν - 1 and ν.
#[inline]
pub fn k_scaled_pair(nu: f64, x: f64) -> Option<(f64, f64)> {
    let whole = || (KScaled::<1>::at(x), KScaled::<0>::at(x));
    let half = || [(FRAC_PI_2 / x).sqrt(); 2].into(); // DLMF 10.39.2
    applies(nu, x).then(|| raise(Equation::Modified, nu, x, whole, half))
}

/// J at the orders -1/2 and 1/2 (DLMF 10.16.1).
#[inline]
fn half_order_j(x: f64) -> (f64, f64) {
    let (scale, (sin, cos)) = ((FRAC_2_PI / x).sqrt(), x.sin_cos());
    (scale * cos, scale * sin)
}

/// J, which the recurrence loses once ν exceeds x.
#[inline]
pub fn j(nu: f64, x: f64) -> Option<f64> {
    let (whole, half) = (|| (-J::<1>::at(x), J::<0>::at(x)), || half_order_j(x));
    (applies(nu, x) && x >= nu).then(|| raise(Equation::Ordinary, nu, x, whole, half).1)
}

/// Y at the orders ν - 1 and ν.
#[inline]
pub fn y_pair(nu: f64, x: f64) -> Option<(f64, f64)> {
    let whole = || (-Y::<1>::at(x), Y::<0>::at(x));
    let half = || {
        let (below, above) = half_order_j(x);
        (above, -below)
    };
    applies(nu, x).then(|| raise(Equation::Ordinary, nu, x, whole, half))
}
