//! The streaming summary of several estimators on shared draws.

#[cfg(feature = "serde")]
mod stored;

use crate::error::{Error, Result};
use crate::moments::{CoMoments, Mean, Measured};
use crate::scenario::Contender;
use crate::trial::Batch;
use ndarray::{Array1, Array2, Axis, Zip};
use std::ops::Range;

/// What a run measured about one estimator's error, e = estimate − truth.
#[derive(Debug, Clone, PartialEq)]
pub struct Errors {
    contender: Contender,
    trials: u64,
    moments: CoMoments,
    mse: Mean,
    /// Row by row, for each coordinate of the error.
    orthogonality: Vec<Mean>,
    coverage: Vec<Mean>,
}

impl Errors {
    /// The estimator's name.
    pub fn name(&self) -> &str {
        &self.contender.name
    }

    /// E‖e‖².
    pub fn mse(&self) -> Measured {
        self.mse.measured(self.trials as f64)
    }

    /// E‖e‖² in theory, where the scenario knows it.
    pub fn exact_mse(&self) -> Option<f64> {
        self.contender.exact_mse
    }

    /// E\[e\].
    pub fn bias(&self) -> Array1<Measured> {
        self.moments.mean(self.trials as f64)
    }

    /// The covariance of e about its mean.
    pub fn covariance(&self) -> Array2<Measured> {
        self.moments.covariance(self.trials as f64)
    }

    /// E\[e xᵀ\] for the trials' data x, with no columns if they had none. It is 0 for the MMSE and
    /// the LMMSE estimator.
    pub fn orthogonality_residual(&self) -> Array2<Measured> {
        let (rows, count) = (self.moments.dim(), self.trials as f64);
        let columns = self.orthogonality.len() / rows;
        Array2::from_shape_fn((rows, columns), |(i, j)| {
            self.orthogonality[i * columns + j].measured(count)
        })
    }

    /// How often each coordinate's interval held the truth, if the trials gave intervals.
    pub fn coverage(&self) -> Option<Array1<Measured>> {
        let shares = self
            .coverage
            .iter()
            .map(|share| share.measured(self.trials as f64));
        (!self.coverage.is_empty()).then(|| shares.collect())
    }

    fn shape(&self) -> (&str, [usize; 3]) {
        (
            self.name(),
            [
                self.moments.dim(),
                self.orthogonality.len(),
                self.coverage.len(),
            ],
        )
    }
}

/// The errors of several estimators on the same draws, in memory that does not grow with the trials.
///
/// Under the feature `serde` it can be saved, in format version 1, and merged in another process.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(into = "stored::Stored", try_from = "stored::Stored")
)]
pub struct Comparison {
    /// The seed and the trials of each run merged here.
    runs: Vec<(u64, Range<u64>)>,
    estimators: Vec<Errors>,
    /// ‖eᵢ‖² − ‖eⱼ‖² for each j < i, in that order.
    differences: Vec<Mean>,
}

impl Comparison {
    pub(crate) fn of(
        batch: &Batch,
        contenders: &[Contender],
        seed: u64,
        trials: Range<u64>,
    ) -> Result<Self> {
        let (layout, dim) = (&batch.layout, batch.layout.dim);
        if layout.estimates.len() != contenders.len() {
            let reason = format!(
                "it has {} estimates for {} names",
                layout.estimates.len(),
                contenders.len()
            );
            return Err(Error::Shape {
                trial: trials.start,
                reason,
            });
        }
        let rows = |start: usize| {
            batch
                .values
                .slice_axis(Axis(0), (start..start + dim).into())
        };
        let (mut estimators, mut differences, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        for (&(start, has_interval), contender) in layout.estimates.iter().zip(contenders) {
            let errors = &rows(start) - &rows(0);
            let mut loss = Array1::zeros(errors.ncols());
            errors
                .outer_iter()
                .for_each(|error| loss.zip_mut_with(&error, |sum, e| *sum += e * e));
            differences.extend(losses.iter().map(|earlier| Mean::of(&loss - earlier)));
            let with_data = |i| layout.data.iter().map(move |&j| (i, j));
            let orthogonality = (0..dim)
                .flat_map(with_data)
                .map(|(i, j)| Mean::of(&errors.row(i) * &batch.values.row(j)));
            let covered = |i: usize| {
                let [truth, low, high] =
                    [0, start + dim, start + 2 * dim].map(|at| batch.values.row(at + i));
                Mean::of(
                    Zip::from(truth)
                        .and(low)
                        .and(high)
                        .map_collect(|x, low, high| f64::from(low <= x && x <= high)),
                )
            };
            estimators.push(Errors {
                contender: contender.clone(),
                trials: errors.ncols() as u64,
                mse: Mean::of(loss.clone()),
                orthogonality: orthogonality.collect(),
                coverage: (0..if has_interval { dim } else { 0 })
                    .map(covered)
                    .collect(),
                moments: CoMoments::of(errors),
            });
            losses.push(loss);
        }
        let comparison = Self {
            runs: vec![(seed, trials)],
            estimators,
            differences,
        };
        if comparison.is_valid() {
            Ok(comparison)
        } else {
            Err(Error::Overflow)
        }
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
        let found =
            self.differences[later * (later - 1) / 2 + earlier].measured(self.trials() as f64);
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
        let overlap = |(a, ours): &(u64, Range<u64>), (b, theirs): &(u64, Range<u64>)| {
            a == b && ours.start < theirs.end && theirs.start < ours.end
        };
        if self
            .runs
            .iter()
            .any(|ours| other.runs.iter().any(|theirs| overlap(ours, theirs)))
        {
            return Err(Error::Merge("the results share trials of one seed"));
        }
        if !self.has_shape_of(other) {
            return Err(Error::Merge(
                "the trials differ in their estimators or their shapes",
            ));
        }
        // Exact values can differ in their last digits between machines.
        let differ = |(a, b): (f64, f64)| (a - b).abs() > 1e-9 * a.abs();
        if self.estimators.iter().zip(&other.estimators).any(|(a, b)| {
            a.contender.setting != b.contender.setting
                || a.exact_mse().zip(b.exact_mse()).is_some_and(differ)
        }) {
            return Err(Error::Merge("the results come from different scenarios"));
        }
        let trials = self
            .trials()
            .checked_add(other.trials())
            .ok_or(Error::Overflow)?;
        let counts = [self.trials() as f64, other.trials() as f64];
        let mut merged = self.clone();
        merged
            .means_mut()
            .zip(other.means())
            .for_each(|(ours, theirs)| ours.merge(theirs, counts));
        for (ours, theirs) in merged.estimators.iter_mut().zip(&other.estimators) {
            ours.moments.merge(&theirs.moments, counts);
            ours.trials = trials;
        }
        for (seed, range) in &other.runs {
            match merged.runs.last_mut() {
                Some((last_seed, last)) if (&*last_seed, last.end) == (seed, range.start) => {
                    last.end = range.end
                }
                _ => merged.runs.push((*seed, range.clone())),
            }
        }
        *self = if merged.is_valid() {
            merged
        } else {
            return Err(Error::Overflow);
        };
        Ok(())
    }

    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        self.estimators
            .iter()
            .map(Errors::shape)
            .eq(other.estimators.iter().map(Errors::shape))
    }

    fn index(&self, name: &str) -> Result<usize> {
        let known = || {
            self.estimators
                .iter()
                .map(|errors| errors.name().to_owned())
                .collect()
        };
        let found = self
            .estimators
            .iter()
            .position(|errors| errors.name() == name);
        found.ok_or_else(|| Error::UnknownEstimator {
            name: name.to_owned(),
            known: known(),
        })
    }

    fn means(&self) -> impl Iterator<Item = &Mean> {
        let each = self
            .estimators
            .iter()
            .flat_map(|e| e.orthogonality.iter().chain(&e.coverage).chain([&e.mse]));
        each.chain(&self.differences)
    }

    fn means_mut(&mut self) -> impl Iterator<Item = &mut Mean> {
        let each = self.estimators.iter_mut().flat_map(|e| {
            e.orthogonality
                .iter_mut()
                .chain(&mut e.coverage)
                .chain([&mut e.mse])
        });
        each.chain(&mut self.differences)
    }

    fn is_valid(&self) -> bool {
        let count = self.estimators.len();
        let is_whole = |errors: &Errors| {
            let [dim, orthogonality, coverage] = errors.shape().1;
            errors.trials == self.trials()
                && errors.moments.is_valid()
                && dim > 0
                && orthogonality % dim == 0
                && (coverage == 0 || coverage == dim)
        };
        count > 0
            && self.differences.len() == count * (count - 1) / 2
            && self.estimators.iter().all(is_whole)
            && self.means().all(Mean::is_valid)
    }
}
