//! Estimation of a state that moves.

mod filter;

pub use filter::KalmanFilter;
