//! Bessel functions of real order.

pub(crate) mod debye;
mod low_order;
mod modified;
pub(crate) mod order_01;
mod ordinary;
mod ratio;
mod small_order;
mod turning_point;

pub use modified::{
    bessel_i, bessel_i_scaled, bessel_k, bessel_k_scaled, ln_bessel_i, ln_bessel_k,
};
pub(crate) use ordinary::scaled_bessel_j;
pub use ordinary::{bessel_j, bessel_y};
pub use ratio::bessel_i_ratio;

use crate::arithmetic::elementary::{is_whole, parity};
use crate::arithmetic::kernel::Kernel;

/// The fit for order 0 or 1 where it holds, and `general` elsewhere.
#[inline(always)]
fn fitted_or<Zero: Kernel, One: Kernel>(nu: f64, x: f64, general: fn(f64, f64) -> f64) -> f64 {
    if nu == 0.0 && Zero::covers(x) {
        Zero::at(x)
    } else if nu == 1.0 && One::covers(x) {
        One::at(x)
    } else {
        out_of_line(general, nu, x)
    }
}

/// Keeps the general methods' use of the stack out of the fits' path.
#[inline(never)]
fn out_of_line(general: fn(f64, f64) -> f64, nu: f64, x: f64) -> f64 {
    general(nu, x)
}

/// Extends a solution that is regular at 0 to negative x, where only whole orders are real.
#[inline]
fn sign_at(nu: f64, x: f64) -> f64 {
    if x >= 0.0 {
        1.0
    } else if x < 0.0 && is_whole(nu) {
        parity(nu)
    } else {
        f64::NAN
    }
}
