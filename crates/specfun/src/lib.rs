#![doc = include_str!("../README.md")]

mod bessel;
mod chi_mean;
mod elementary;
mod erf;
mod gamma;
mod hyp1f1;
mod incomplete_gamma;
mod marcum;
mod marcum_inverse;
mod pochhammer;
mod root;
mod scaled;
mod tables;
mod wide;

pub use bessel::{
    bessel_i, bessel_i_ratio, bessel_i_scaled, bessel_j, bessel_k, bessel_k_scaled, bessel_y,
    ln_bessel_i, ln_bessel_k,
};
pub use chi_mean::chi_mean_deficit;
pub use erf::{erf, erfc, erfcx, gaussian_q, gaussian_q_inv, ln_gaussian_q};
pub use gamma::{digamma, gamma, gamma_sign, ln_gamma};
pub use hyp1f1::{hyp1f1, ln_hyp1f1};
pub use incomplete_gamma::{gamma_p, gamma_q};
pub use marcum::{ln_marcum_density, ln_marcum_p, ln_marcum_q, marcum_p, marcum_q};
pub use marcum_inverse::{
    marcum_p_inv_a, marcum_p_inv_b, marcum_p_inv_m, marcum_q_inv_a, marcum_q_inv_b, marcum_q_inv_m,
};
pub use pochhammer::pochhammer;
pub use root::increasing_root;
