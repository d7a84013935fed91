//! Wiener filters: for stationary signals, and locally adaptive ones for denoising.

mod convolution;
mod denoise;
pub(crate) mod design;
mod eigenfilter;
mod fir;
mod fit;
mod local;
mod noise;
mod regression;
mod series;
mod smoother;
mod spectral;
pub(crate) mod toeplitz;

pub use denoise::{
    Deblurred, DenoiseOptions, Denoised, DenoisedChannels, DenoisedImage, NoiseSpectrum,
    deblur_image, denoise, denoise_channels, denoise_coloured, denoise_image, denoise_with,
};
pub use design::{MAX_FITTED_TAPS, MAX_TAPS};
pub use fir::{FirStream, FirWiener};
pub use fit::select_order;
pub use spectral::SpectralWiener;
