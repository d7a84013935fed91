//! Estimation of a state that moves.

mod adjoint;
mod direct;
mod element;
mod estimates;
mod filter;
mod fit;
mod forward;
mod guard;
mod independent;
mod large;
mod model;
mod plain;
mod ready;
mod sample;
mod smoother;
mod state;
mod steady;
mod sweep;
mod tracks;
mod transition;

pub use estimates::{Estimates, Forecast};
pub use filter::{Innovation, KalmanFilter};
pub use fit::Fitted;
pub use model::StateSpace;
pub use steady::SteadyState;
pub use tracks::Tracks;
