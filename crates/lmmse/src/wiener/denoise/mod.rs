//! Denoising series, channels and images, and deblurring images.

mod channels;
mod deblur;
mod image;
mod mix;
mod plane;
mod power_law;
mod series;
mod spectrum;

pub use channels::{DenoisedChannels, denoise_channels};
pub use deblur::{Deblurred, deblur_image};
pub use image::{DenoisedImage, denoise_image};
pub use series::{DenoiseOptions, Denoised, denoise, denoise_coloured, denoise_with};
pub use spectrum::NoiseSpectrum;
