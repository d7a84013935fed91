//! Ready-made experiments, each with its estimators and, where theory gives them, their exact MSEs.
//!
//! | Scenario | Estimators |
//! | --- | --- |
//! | [`VectorNorm`], [`NormsOnly`] | `MLE`, `norm of mean`, `root mean square`, `optimal` |
//! | [`LinearGaussian`] | `LMMSE`, and `mismatched` under a wrong prior |
//! | [`Tracking`] | `filter`, `smoother` |
//! | [`ScalarPrior`] | `MMSE`, `LMMSE` |
//! | [`UserSelection`] | `largest pilot`, `posterior` |
//! | [`SensorNetwork`] | `alone`, `gossip`, `centre` |

mod linear;
mod norm;
mod scalar_prior;
mod sensors;
mod tracking;
mod users;

pub use linear::{LinearDraw, LinearGaussian};
pub use norm::{NormsDraw, NormsOnly, VectorDraw, VectorNorm};
pub use scalar_prior::{ScalarDraw, ScalarPrior};
pub use sensors::{SensorDraw, SensorNetwork};
pub use tracking::{Tracking, TrackingDraw};
pub use users::{UserDraw, UserSelection};

// The names that version 0.1 gave them.
#[doc(hidden)]
pub use norm::{NormsOnly as LetterNorms, VectorDraw as LetterDraw, VectorNorm as Letter};

use crate::Result;
use crate::error::{at_most, require};
use crate::trial::{Batch, Streams, Trial, TrialRng};

/// The most random numbers in one trial of a scenario.
const MOST_DRAWS: usize = 100_000_000;

fn check_size(argument: &'static str, size: usize) -> Result<()> {
    require(size > 0, argument, 0.0, "at least 1")?;
    at_most(argument, size as u128, MOST_DRAWS)
}

/// One estimator of a scenario.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Contender {
    pub(crate) name: String,
    pub(crate) exact_mse: Option<f64>,
    pub(crate) setting: String,
    /// A hash of the model's numbers. Format version 1 has none.
    pub(crate) fingerprint: Option<u64>,
}

impl Contender {
    /// An estimator's name and, if it is known, its exact MSE.
    pub fn new(name: &str, exact_mse: Option<f64>) -> Self {
        Self {
            name: name.to_owned(),
            exact_mse,
            setting: String::new(),
            fingerprint: None,
        }
    }

    /// Records parameters that the exact MSE does not reveal. Results merge only if theirs are equal.
    pub fn with_setting(self, setting: impl std::fmt::Debug) -> Self {
        Self {
            setting: format!("{setting:?}"),
            ..self
        }
    }

    /// Records any amount of numbers that define the model. Results merge only if theirs agree to
    /// about 10 digits, which leaves room for the rounding of another machine.
    pub fn with_parameters(self, parameters: impl IntoIterator<Item = f64>) -> Self {
        const DROPPED_BITS: u32 = 20;
        let mix = |hash: u64, parameter: f64| {
            // Adding 0 makes −0 and 0 alike.
            let bits = (parameter + 0.0).to_bits();
            let rounded = bits.wrapping_add(1 << (DROPPED_BITS - 1)) >> DROPPED_BITS;
            // An odd multiplier, 2⁶⁴ over the golden ratio, loses no bit and spreads each.
            (hash.rotate_left(29) ^ rounded).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        };
        let start = self.fingerprint.unwrap_or(1);
        Self {
            fingerprint: Some(parameters.into_iter().fold(start, mix)),
            ..self
        }
    }

    /// Whether it has this name, or had it in version 0.1.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let current = |name| match name {
            "plug-in 1" => "norm of mean",
            "plug-in 2" => "root mean square",
            _ => name,
        };
        self.name == name || (self.exact_mse.is_some() && current(&self.name) == current(name))
    }

    pub(crate) fn has_model_of(&self, other: &Self) -> bool {
        // Exact values can differ in their last digits between machines.
        const ROUNDING: f64 = 1e-9;
        let same_mse = match (self.exact_mse, other.exact_mse) {
            (Some(a), Some(b)) => {
                a == b || (a - b).abs() <= ROUNDING * a.abs() || (a.is_nan() && b.is_nan())
            }
            (a, b) => a == b,
        };
        let fingerprints = self.fingerprint.zip(other.fingerprint);
        same_mse && self.setting == other.setting && fingerprints.is_none_or(|(a, b)| a == b)
    }
}

/// A random model together with estimators for it.
pub trait Scenario: Sync {
    /// What one trial draws: the truth and the observation.
    type Draw;

    /// The estimators, in the order in which [`trial`](Self::trial) applies them.
    fn contenders(&self) -> Vec<Contender>;

    /// Draws from the model.
    fn draw(&self, rng: &mut TrialRng) -> Self::Draw;

    /// Applies the estimators to a draw.
    ///
    /// # Errors
    /// An estimator refuses the draw.
    fn trial(&self, draw: &Self::Draw) -> Result<Trial>;

    /// The first of `trials` and any number that follow, which this crate's scenarios may vectorise.
    #[doc(hidden)]
    fn batch(&self, streams: Streams, trials: std::ops::Range<u64>) -> Result<Batch> {
        Batch::collect(streams, trials, |rng| self.trial(&self.draw(rng)))
    }
}
