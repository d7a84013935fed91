//! Wiener filters for stationary signals.

mod bursts;
pub(crate) mod convolution;
mod denoise;
pub(crate) mod fir;
mod fit;
mod series;
mod spectral;
pub(crate) mod toeplitz;

pub use denoise::{DenoiseOptions, Denoised, denoise, denoise_with};
pub use fir::{FirStream, FirWiener, MAX_TAPS};
pub use fit::{MAX_FITTED_TAPS, select_order};
pub use spectral::SpectralWiener;
