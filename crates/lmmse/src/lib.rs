#![doc = include_str!("../README.md")]

// The layers, lowest first. Each uses only those before it.
mod error;

mod linalg;

mod covariance;

mod solve;

mod gaussian;

mod estimator;

mod univariate;

mod state_space;

mod wiener;

mod radio;

#[cfg(feature = "serde")]
mod stored;

use linalg::check;

pub use covariance::Covariance;
pub use error::{Error, Result};
pub use estimator::{Lmmse, Performance};
pub use gaussian::{Gaussian, Moments, Shrunk};
pub use linalg::check::MAX_ENTRIES;
pub use linalg::scalar::Scalar;
pub use linalg::{AsMatrix, AsVector, hermitian_eigen, product};
pub use nalgebra;
pub use num_complex::Complex;
pub use radio::{
    ChannelEstimator, DelayProfile, DopplerSpectrum, Equalised, Equaliser, Impairments, Modulation,
    Pilot, Sample, Sounding, TimedPilot,
};
pub use rand;
pub use state_space::{
    Estimates, Fitted, Forecast, Innovation, KalmanFilter, StateSpace, SteadyState, Tracks,
};
pub use univariate::{
    Component, DensityPrior, MixturePrior, Posterior, TruncatedNormal, UniformPrior,
};
pub use wiener::{
    Deblurred, DenoiseOptions, Denoised, DenoisedChannels, DenoisedImage, FirStream, FirWiener,
    MAX_FITTED_TAPS, MAX_TAPS, NoiseSpectrum, SpectralWiener, deblur_image, denoise,
    denoise_channels, denoise_coloured, denoise_image, denoise_with, select_order,
};
