//! What a run has gathered so far: a summary of the sound trials, and a count of the others.

use crate::comparison::{Comparison, Errors};
use crate::error::{Error, Result};
use crate::moments::{Mean, Measured};
use std::ops::Range;

/// Statistics that grow by merging.
pub(crate) trait Summary: Send {
    /// Adds `later`, whose trials begin at number `start`.
    fn absorb(&mut self, later: &Self, start: u64) -> Result<()>;

    /// The figure that decides when to stop.
    fn std_error(&self) -> f64;

    /// Whether any two trials differed.
    fn varies(&self) -> bool;
}

impl Summary for Comparison {
    fn absorb(&mut self, later: &Self, start: u64) -> Result<()> {
        if !self.has_shape_of(later) {
            return Err(Error::Shape {
                trial: start,
                reason: "it differs from the trials before it".into(),
            });
        }
        self.merge(later)
    }

    fn std_error(&self) -> f64 {
        let each = self.estimators().iter().map(|e| e.mse().std_error);
        each.fold(0.0, f64::max)
    }

    fn varies(&self) -> bool {
        self.estimators().iter().any(Errors::varies)
    }
}

/// The mean of one number, with no square of it that could leave the range of `f64`.
pub(crate) struct Average {
    mean: Mean,
    count: u64,
}

impl Average {
    /// Summarises the values of the trials from number `start`.
    pub(crate) fn tally(mut values: Vec<f64>, start: u64) -> Result<Tally<Self>> {
        let trials = start..start + values.len() as u64;
        let (mut mean, mut failures) = (Mean::of(&values), Vec::new());
        if !mean.is_valid() {
            failures.extend((0..values.len()).filter(|&i| !values[i].is_finite()));
            values.retain(|value| value.is_finite());
            mean = Mean::of(&values);
        }
        let count = values.len() as u64;
        let average = Self { mean, count };
        average.check()?;
        Ok(Tally::new(average, trials, &failures))
    }

    pub(crate) fn measured(&self) -> Measured {
        self.mean.measured(self.count)
    }

    fn check(&self) -> Result<()> {
        let overflow = Error::Overflow {
            what: "the sum of the values",
        };
        self.mean.is_valid().then_some(()).ok_or(overflow)
    }
}

impl Summary for Average {
    fn absorb(&mut self, later: &Self, _: u64) -> Result<()> {
        let counts = [self.count as f64, later.count as f64];
        self.mean.merge(&later.mean, counts);
        self.count += later.count;
        self.check()
    }

    fn std_error(&self) -> f64 {
        self.measured().std_error
    }

    fn varies(&self) -> bool {
        self.mean.spread > 0.0
    }
}

/// The outcome of consecutive trials.
pub(crate) struct Tally<S> {
    pub(crate) summary: S,
    pub(crate) trials: Range<u64>,
    pub(crate) failures: u64,
    first_failure: Option<u64>,
}

impl<S: Summary> Tally<S> {
    /// `failures` are places among the `trials`.
    pub(crate) fn new(summary: S, trials: Range<u64>, failures: &[usize]) -> Self {
        Self {
            summary,
            failures: failures.len() as u64,
            first_failure: failures.first().map(|&place| trials.start + place as u64),
            trials,
        }
    }

    pub(crate) fn done(&self) -> u64 {
        self.trials.end - self.trials.start
    }

    /// Adds the trials that come next.
    pub(crate) fn extend(&mut self, next: &Self) -> Result<()> {
        self.summary.absorb(&next.summary, next.trials.start)?;
        self.trials.end = next.trials.end;
        self.failures += next.failures;
        self.first_failure = self.first_failure.or(next.first_failure);
        Ok(())
    }
}

impl Tally<Comparison> {
    /// The summary, unless a trial failed.
    pub(crate) fn finish(self) -> Result<Comparison> {
        match self.first_failure {
            Some(first) => Err(Error::FailedTrials {
                count: self.failures,
                first,
                rest: Box::new(self.summary),
            }),
            None => Ok(self.summary),
        }
    }
}
