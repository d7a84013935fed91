//! An OFDM receiver: channel estimation, equalisation and soft bits.

pub(crate) mod channel;
mod equaliser;
mod modulation;
mod sample;

pub use channel::{ChannelEstimator, DelayProfile, DopplerSpectrum, Pilot, Sounding, TimedPilot};
pub use equaliser::{Equalised, Equaliser, Impairments};
pub use modulation::Modulation;
pub use sample::Sample;
