//! The crate's error type.

use crate::Comparison;

/// Why a run gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number is outside its domain.
    #[error("{argument} is {value:?}; expected {expected}")]
    OutOfRange {
        /// The argument.
        argument: &'static str,
        /// What it was.
        value: f64,
        /// Its domain.
        expected: &'static str,
    },
    /// The job is beyond a stated size limit.
    #[error("{what} is too large: it has size {size}, and the limit is {limit}")]
    TooLarge {
        /// What is counted.
        what: &'static str,
        /// How many the job has.
        size: u128,
        /// How many it may have.
        limit: usize,
    },
    /// A trial's parts do not fit each other, the names given, or the first trial.
    #[error("trial {trial} has the wrong shape: {reason}")]
    Shape {
        /// The trial's index.
        trial: u64,
        /// What is wrong.
        reason: String,
    },
    /// A trial returned an error.
    #[error("trial {trial}: {cause}")]
    InTrial {
        /// The trial's index.
        trial: u64,
        /// What it returned.
        cause: Box<Error>,
    },
    /// Some trials gave a NaN or an infinity. Leaving them out could bias the result, so the rest
    /// is offered only here.
    #[error("{count} trials gave NaN or infinity, the first being trial {first}")]
    FailedTrials {
        /// How many.
        count: u64,
        /// The index of the first, which [`Runner::rng_for`](crate::Runner::rng_for) replays.
        first: u64,
        /// The summary of the other trials.
        rest: Box<Comparison>,
    },
    /// The trials are finite, but a summary of them is not representable.
    #[error("{what} leaves the floating-point range; rescale the input")]
    Overflow {
        /// The summary.
        what: &'static str,
    },
    /// No estimator has this name.
    #[error("no estimator is called {name:?}; expected one of {known:?}")]
    UnknownEstimator {
        /// The name asked for.
        name: String,
        /// The names in the comparison.
        known: Vec<String>,
    },
    /// Two results cannot be merged.
    #[error("cannot merge: {0}")]
    Merge(&'static str),
    /// A norm estimator refused its input.
    #[error(transparent)]
    NormEst(#[from] norm_est::Error),
    /// A linear estimator refused its input.
    #[error(transparent)]
    Lmmse(#[from] lmmse::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn require(
    holds: bool,
    argument: &'static str,
    value: f64,
    expected: &'static str,
) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::OutOfRange {
            argument,
            value,
            expected,
        })
    }
}

pub(crate) fn at_most(what: &'static str, size: u128, limit: usize) -> Result<()> {
    if size <= limit as u128 {
        Ok(())
    } else {
        Err(Error::TooLarge { what, size, limit })
    }
}
