#![doc = include_str!("../README.md")]

mod check;
mod covariance;
mod error;
mod estimator;
mod gaussian;
mod kalman;
mod kernels;
mod linalg;
mod moments;
mod performance;
mod power_sums;
mod radio;
mod scalar;
mod simd;
mod square_root;
#[cfg(feature = "serde")]
mod stored;
mod univariate;
mod wiener;

pub use check::MAX_ENTRIES;
pub use covariance::Covariance;
pub use error::{Error, Result};
pub use estimator::Lmmse;
pub use gaussian::Gaussian;
pub use kalman::KalmanFilter;
pub use linalg::{hermitian_eigen, product};
pub use moments::{Moments, Shrunk};
pub use nalgebra;
pub use num_complex::Complex;
pub use performance::Performance;
pub use radio::{ChannelEstimator, DelayProfile, Equalised, Equaliser, Pilot, Sample};
pub use scalar::Scalar;
pub use univariate::{
    Component, DensityPrior, MixturePrior, Posterior, TruncatedNormal, UniformPrior,
};
pub use wiener::{
    DenoiseOptions, Denoised, FirStream, FirWiener, MAX_FITTED_TAPS, MAX_TAPS, SpectralWiener,
    denoise, denoise_with, select_order,
};
