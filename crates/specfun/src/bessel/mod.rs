//! Bessel functions of real order.

pub(crate) mod debye;
mod low_order;
mod modified;
mod ordinary;
mod phasor;
mod ratio;
mod turning_point;

pub use modified::{
    bessel_i, bessel_i_scaled, bessel_k, bessel_k_scaled, ln_bessel_i, ln_bessel_k,
};
pub(crate) use ordinary::scaled_bessel_j;
pub use ordinary::{bessel_j, bessel_y};
pub use ratio::bessel_i_ratio;

use crate::elementary::{is_whole, parity};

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
