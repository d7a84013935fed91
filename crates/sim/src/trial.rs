//! What one trial yields, and its random stream.

use crate::error::{Error, Result, at_most};
use ndarray::Array2;
use rand::SeedableRng;
use std::borrow::Borrow;
use std::ops::Range;

/// The generator that each trial gets. Its stream depends only on the seed and the trial's index.
pub type TrialRng = rand_xoshiro::Xoshiro256PlusPlus;

/// The most numbers in one trial.
const MOST_VALUES: usize = 1 << 24;
/// A batch ends early at about this many numbers, so that it stays in the cache.
const BATCH_VALUES: usize = 1 << 17;
/// Summarising fewer trials at once would cost more than running them.
const FEWEST_IN_BATCH: usize = 8;

/// The random streams of one seed.
#[derive(Debug, Clone, Copy)]
pub struct Streams(u64);

impl Streams {
    pub(crate) fn new(seed: u64) -> Self {
        Self(rand::RngCore::next_u64(&mut TrialRng::seed_from_u64(seed)))
    }

    #[inline]
    pub(crate) fn of_trial(self, trial: u64) -> TrialRng {
        TrialRng::seed_from_u64(self.0.wrapping_add(trial))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Truth,
    Estimate,
    Low,
    High,
    Data,
}

/// The outcome of one trial: the truth, each estimator's answer, and optionally the data.
///
/// Each part is anything that iterates over `f64` or `&f64`, such as `[x]`, `&Vec`, `&Array1` or
/// `&DVector`. Give a complex value as its real and imaginary parts. A trial may hold 2²⁴ numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    values: Vec<f64>,
    parts: Vec<(Part, usize)>,
}

impl Trial {
    /// Starts from the true value.
    pub fn new(truth: impl IntoIterator<Item: Borrow<f64>>) -> Self {
        Self {
            values: Vec::with_capacity(16),
            parts: Vec::with_capacity(8),
        }
        .with(Part::Truth, truth)
    }

    /// Adds the next estimator's answer, in the order of the names.
    pub fn estimate(self, estimate: impl IntoIterator<Item: Borrow<f64>>) -> Self {
        self.with(Part::Estimate, estimate)
    }

    /// Gives the estimate just added an interval for each coordinate. Its ends may be infinite.
    pub fn interval(
        self,
        low: impl IntoIterator<Item: Borrow<f64>>,
        high: impl IntoIterator<Item: Borrow<f64>>,
    ) -> Self {
        self.with(Part::Low, low).with(Part::High, high)
    }

    /// Adds data against which to measure the orthogonality of each error.
    pub fn data(self, data: impl IntoIterator<Item: Borrow<f64>>) -> Self {
        self.with(Part::Data, data)
    }

    fn with(mut self, part: Part, values: impl IntoIterator<Item: Borrow<f64>>) -> Self {
        let before = self.values.len();
        self.values.extend(
            values
                .into_iter()
                .take(MOST_VALUES + 1)
                .map(|value| *value.borrow()),
        );
        self.parts.push((part, self.values.len() - before));
        self
    }
}

/// Where each part of a trial sits among its values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    /// The truth is the first `dim` values.
    pub(crate) dim: usize,
    /// The start of each estimate, and whether its low and high ends follow it.
    pub(crate) estimates: Vec<(usize, bool)>,
    pub(crate) data: Vec<usize>,
}

impl Layout {
    pub(crate) fn new(parts: &[(Part, usize)]) -> std::result::Result<Self, String> {
        let mut layout = Self {
            dim: parts[0].1,
            ..Self::default()
        };
        let (mut at, dim) = (0, layout.dim);
        for &(part, len) in parts {
            match (part, layout.estimates.last_mut()) {
                (Part::Data, _) => layout.data.extend(at..at + len),
                _ if len != dim || len == 0 => {
                    return Err(format!(
                        "{part:?} has {len} numbers, expected as many as the truth, and at least 1"
                    ));
                }
                (Part::Estimate, _) => layout.estimates.push((at, false)),
                (Part::Low, Some((start, has_interval))) if *start + dim == at => {
                    *has_interval = true
                }
                (Part::Low, _) => {
                    return Err("an interval must directly follow its estimate".into());
                }
                _ => {}
            }
            at += len;
        }
        Ok(layout)
    }
}

/// Consecutive trials, with one row for each number of a trial.
#[derive(Debug)]
pub struct Batch {
    pub(crate) layout: Layout,
    pub(crate) values: Array2<f64>,
}

impl Batch {
    /// Runs the first of `trials`, and as many more as fit in a batch.
    pub(crate) fn collect(
        streams: Streams,
        trials: Range<u64>,
        run: impl Fn(&mut TrialRng) -> Result<Trial>,
    ) -> Result<Self> {
        let run = |trial| {
            run(&mut streams.of_trial(trial)).map_err(|cause| Error::InTrial {
                trial,
                cause: Box::new(cause),
            })
        };
        let first = run(trials.start)?;
        at_most("a trial", first.values.len() as u128, MOST_VALUES)?;
        let layout = Layout::new(&first.parts).map_err(|reason| Error::Shape {
            trial: trials.start,
            reason,
        })?;
        // An odd length keeps the rows from competing for the same sets of the cache.
        let room = (BATCH_VALUES / first.values.len()).max(FEWEST_IN_BATCH) | 1;
        let count = room.min((trials.end - trials.start) as usize);
        let mut values = Array2::zeros((first.values.len(), count));
        values.column_mut(0).assign(&ndarray::aview1(&first.values));
        for (index, mut column) in trials.zip(values.columns_mut()).skip(1) {
            let trial = run(index)?;
            if trial.parts != first.parts {
                let reason = format!("it holds {:?}, expected {:?}", trial.parts, first.parts);
                return Err(Error::Shape {
                    trial: index,
                    reason,
                });
            }
            column
                .iter_mut()
                .zip(trial.values)
                .for_each(|(cell, value)| *cell = value);
        }
        Ok(Self { layout, values })
    }

    /// One number of every trial.
    pub(crate) fn row(&self, index: usize) -> &[f64] {
        let row = self.values.row(index).to_slice();
        row.expect("a batch is stored by rows")
    }

    /// Removes the trials that hold a NaN, or an infinity outside an interval; returns their places.
    pub(crate) fn remove_failures(&mut self) -> Vec<usize> {
        if self.values.sum().is_finite() {
            return Vec::new();
        }
        let dim = self.layout.dim;
        let is_end = |row| {
            self.layout
                .estimates
                .iter()
                .any(|&(at, has)| has && (at + dim..at + 3 * dim).contains(&row))
        };
        let is_sound =
            |(row, value): (usize, &f64)| value.is_finite() || (!value.is_nan() && is_end(row));
        let (kept, failed): (Vec<_>, Vec<_>) = (0..self.values.ncols())
            .partition(|&i| self.values.column(i).indexed_iter().all(is_sound));
        self.values = Array2::from_shape_fn((self.values.nrows(), kept.len()), |(row, i)| {
            self.values[[row, kept[i]]]
        });
        failed
    }
}
