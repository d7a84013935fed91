//! Pilot-based estimation of a multipath channel.

pub(crate) mod band;
mod comb;
mod estimator;
mod evidence;
mod modes;
mod pilots;
mod profile;
mod sounding;

pub use estimator::ChannelEstimator;
pub use pilots::{Pilot, TimedPilot};
pub use profile::{DelayProfile, DopplerSpectrum};
pub use sounding::Sounding;

type C64 = num_complex::Complex<f64>;
