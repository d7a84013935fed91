//! The level of white noise, from the noisy data alone.

mod floor;
mod level;

pub use floor::Level;
pub use level::estimate;
