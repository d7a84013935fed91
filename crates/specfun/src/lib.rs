//! Special functions of real arguments.

mod chi_mean;
mod elementary;
mod erf;
mod gamma;
mod pochhammer;
mod scaled;
mod tables;
mod wide;

pub use chi_mean::chi_mean_deficit;
pub use erf::{erf, erfc, erfcx, gaussian_q, gaussian_q_inv, ln_gaussian_q};
pub use gamma::{digamma, gamma, gamma_sign, ln_gamma};
pub use pochhammer::pochhammer;
