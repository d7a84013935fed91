//! The streaming summary of several estimators on shared draws.

mod errors;
mod runs;
#[cfg(feature = "serde")]
mod stored;

pub use errors::Errors;

use crate::error::{Error, Result, at_most};
use crate::moments::{Mean, Measured};
use crate::scenario::Contender;
use crate::trial::Batch;
use runs::Runs;
use std::ops::Range;

/// The most statistics that a comparison keeps: about 1 GB.
const MOST_STATISTICS: usize = 1 << 26;
/// Up to this many numbers in the truth, the matrices cost little more than running a trial.
const LARGEST_WITH_MATRICES: usize = 64;

/// The errors of several estimators on the same draws, in memory that does not grow with the trials.
///
/// Under the feature `serde` it can be saved and merged in another process. It is written in format
/// version 2, and version 1 loads too. With serde_json, turn on the feature `float_roundtrip`, or
/// the last bits of a number can change.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(into = "stored::Stored", try_from = "stored::Stored")
)]
pub struct Comparison {
    runs: Runs,
    estimators: Vec<Errors>,
    /// ‖eᵢ‖² − ‖eⱼ‖² for each j < i, in that order.
    differences: Vec<Mean>,
}

impl Comparison {
    /// Summarises the trials `run` of a seed. `matrices` says whether they were asked for.
    pub(crate) fn of(
        batch: &Batch,
        contenders: &[Contender],
        run: (u64, Range<u64>),
        matrices: bool,
    ) -> Result<Self> {
        let (layout, count) = (&batch.layout, contenders.len());
        if layout.estimates.len() != count {
            return Err(Error::Shape {
                trial: run.1.start,
                reason: format!(
                    "it has {} estimates for {count} names",
                    layout.estimates.len()
                ),
            });
        }
        let [count, dim, data] = [count, layout.dim, layout.data.len()].map(|n| n as u128);
        let statistics =
            |matrices: bool| count * (count + u128::from(matrices) * dim * (3 * dim + data));
        let matrices = matrices
            || (layout.dim <= LARGEST_WITH_MATRICES && statistics(true) <= MOST_STATISTICS as u128);
        at_most(
            "the set of statistics",
            statistics(matrices),
            MOST_STATISTICS,
        )?;

        let (mut estimators, mut differences) = (Vec::new(), Vec::new());
        let mut losses: Vec<Vec<f64>> = Vec::new();
        for (&place, contender) in layout.estimates.iter().zip(contenders) {
            let (errors, loss) = Errors::of(batch, place, contender, matrices);
            differences.extend(losses.iter().map(|earlier| {
                Mean::of(
                    &loss
                        .iter()
                        .zip(earlier)
                        .map(|(a, b)| a - b)
                        .collect::<Vec<_>>(),
                )
            }));
            estimators.push(errors);
            losses.push(loss);
        }
        check_finite(&estimators, &differences)?;
        Ok(Self {
            runs: Runs::one(run),
            estimators,
            differences,
        })
    }

    /// The number of trials summarised.
    pub fn trials(&self) -> u64 {
        self.estimators[0].trials
    }

    /// Every estimator, in the order of their names.
    pub fn estimators(&self) -> &[Errors] {
        &self.estimators
    }

    /// One estimator.
    ///
    /// # Errors
    /// None has that name.
    pub fn estimator(&self, name: &str) -> Result<&Errors> {
        Ok(&self.estimators[self.index(name)?])
    }

    /// The MSE of `first` less that of `second`. Pairing their errors trial by trial makes this
    /// far more precise than the two MSEs are.
    ///
    /// # Errors
    /// A name is unknown.
    pub fn mse_difference(&self, first: &str, second: &str) -> Result<Measured> {
        let (i, j) = (self.index(first)?, self.index(second)?);
        if i == j {
            return Ok(Measured {
                value: 0.0,
                std_error: 0.0,
            });
        }
        let (later, earlier) = (i.max(j), i.min(j));
        let unit = self.estimators[i]
            .loss_unit()
            .max(self.estimators[j].loss_unit());
        let found =
            self.differences[later * (later - 1) / 2 + earlier].measured_in(unit, self.trials());
        Ok(Measured {
            value: if i > j { found.value } else { -found.value },
            ..found
        })
    }

    /// Adds the trials of `other`: another range of the same seed, or another seed. The result
    /// equals that of one run, to rounding.
    ///
    /// # Errors
    /// The two share a trial, or differ in their estimators or their scenario. `self` is then
    /// unchanged.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.runs.overlaps(&other.runs) {
            return Err(Error::Merge("the results share trials of one seed"));
        }
        if !self.has_shape_of(other) {
            return Err(Error::Merge(
                "the trials differ in their estimators or their shapes",
            ));
        }
        let pairs = || self.estimators.iter().zip(&other.estimators);
        if !pairs().all(|(a, b)| a.contender.has_model_of(&b.contender)) {
            return Err(Error::Merge("the results come from different scenarios"));
        }
        if self.trials().checked_add(other.trials()).is_none() {
            return Err(Error::Merge("together they have 2⁶⁴ trials or more"));
        }
        let estimators: Vec<_> = pairs().map(|(a, b)| a.merged(b)).collect();
        let counts = [self.trials() as f64, other.trials() as f64];
        let differences = errors::merged(&self.differences, &other.differences, counts);
        check_finite(&estimators, &differences)?;
        (self.estimators, self.differences) = (estimators, differences);
        other.runs.iter().for_each(|run| self.runs.insert(run));
        Ok(())
    }

    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        let alike =
            |(a, b): (&Errors, &Errors)| a.contender.answers_to(b.name()) && a.shape() == b.shape();
        self.estimators.len() == other.estimators.len()
            && self.estimators.iter().zip(&other.estimators).all(alike)
    }

    fn index(&self, name: &str) -> Result<usize> {
        let all = || self.estimators.iter();
        let found = all().position(|errors| errors.name() == name);
        found
            .or_else(|| all().position(|errors| errors.contender.answers_to(name)))
            .ok_or_else(|| Error::UnknownEstimator {
                name: name.to_owned(),
                known: all().map(|errors| errors.name().to_owned()).collect(),
            })
    }
}

fn check_finite(estimators: &[Errors], differences: &[Mean]) -> Result<()> {
    if estimators.iter().all(Errors::is_finite) && differences.iter().all(Mean::is_valid) {
        Ok(())
    } else {
        Err(Error::Overflow {
            what: "the squared error",
        })
    }
}
