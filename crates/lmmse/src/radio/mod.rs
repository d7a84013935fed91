//! Channel estimation and equalisation.

mod channel;
mod equaliser;
mod lanes;

pub use channel::{ChannelEstimator, DelayProfile, Pilot};
pub use equaliser::{Equalised, Equaliser, Sample};
