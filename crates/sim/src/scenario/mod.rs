//! Ready-made experiments, each with its estimators and, where theory gives them, their exact MSEs.
//!
//! | Scenario | Estimators |
//! | --- | --- |
//! | [`Letter`], [`LetterNorms`] | `MLE`, `plug-in 1`, `plug-in 2`, `optimal` |
//! | [`LinearGaussian`] | `LMMSE`, and `mismatched` under a wrong prior |
//! | [`ScalarPrior`] | `MMSE`, `LMMSE` |
//! | [`UserSelection`] | `largest pilot`, `posterior` |
//! | [`SensorNetwork`] | `alone`, `gossip`, `centre` |

mod letter;
mod linear;
mod scalar_prior;
mod sensors;
mod users;

pub use letter::{Letter, LetterDraw, LetterNorms, NormsDraw};
pub use linear::{LinearDraw, LinearGaussian};
pub use scalar_prior::{ScalarDraw, ScalarPrior};
pub use sensors::{SensorDraw, SensorNetwork};
pub use users::{UserDraw, UserSelection};

use crate::Result;
use crate::trial::{Batch, Streams, Trial, TrialRng};

/// The most random numbers in one trial of a scenario.
const MOST_DRAWS: usize = 100_000_000;

fn check_size(name: &'static str, size: usize) -> Result<()> {
    crate::error::require(
        (1..=MOST_DRAWS).contains(&size),
        name,
        size as f64,
        "1 to 100,000,000",
    )
}

/// One estimator of a scenario.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Contender {
    pub(crate) name: String,
    pub(crate) exact_mse: Option<f64>,
    pub(crate) setting: String,
}

impl Contender {
    /// An estimator's name and, if it is known, its exact MSE.
    pub fn new(name: &str, exact_mse: Option<f64>) -> Self {
        Self {
            name: name.to_owned(),
            exact_mse,
            setting: String::new(),
        }
    }

    /// Records parameters that the exact MSE does not reveal. Results merge only if theirs are equal.
    pub fn with_setting(self, setting: impl std::fmt::Debug) -> Self {
        Self {
            setting: format!("{setting:?}"),
            ..self
        }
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

    /// Many trials at once, which this crate's scenarios may vectorise.
    #[doc(hidden)]
    fn batch(&self, streams: Streams, trials: std::ops::Range<u64>) -> Result<Batch> {
        Batch::collect(streams, trials, |rng| self.trial(&self.draw(rng)))
    }
}
