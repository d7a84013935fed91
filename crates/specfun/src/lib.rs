#![doc = include_str!("../README.md")]

mod arithmetic;
mod bessel;
mod chi_mean;
mod erf;
mod gamma;
mod hyp1f1;
mod incomplete;
mod marcum;
mod pochhammer;
mod root;
#[cfg(feature = "slices")]
mod slices;
mod tables;

pub use bessel::{
    bessel_i, bessel_i_ratio, bessel_i_scaled, bessel_j, bessel_k, bessel_k_scaled, bessel_y,
    ln_bessel_i, ln_bessel_k,
};
pub use chi_mean::chi_mean_deficit;
pub use erf::{erf, erfc, erfcx, gaussian_q, gaussian_q_inv, ln_gaussian_q};
pub use gamma::{digamma, gamma, gamma_sign, ln_gamma, trigamma};
pub use hyp1f1::{hyp1f1, ln_hyp1f1};
pub use incomplete::beta::{beta_p, beta_q};
pub use incomplete::gamma::{gamma_p, gamma_q};
pub use incomplete::inverse::{beta_p_inv, beta_q_inv, gamma_p_inv, gamma_q_inv};
pub use marcum::inverse::{
    marcum_p_inv_a, marcum_p_inv_b, marcum_p_inv_m, marcum_q_inv_a, marcum_q_inv_b, marcum_q_inv_m,
};
pub use marcum::tails::{ln_marcum_density, ln_marcum_p, ln_marcum_q, marcum_p, marcum_q};
pub use pochhammer::pochhammer;
pub use root::increasing_root;
#[cfg(feature = "slices")]
pub use slices::{
    Error, bessel_i_into, bessel_i_ratio_into, bessel_i_scaled_into, bessel_j_into, bessel_k_into,
    bessel_k_scaled_into, bessel_y_into, erfc_into, gaussian_q_into, ln_gamma_into,
};
