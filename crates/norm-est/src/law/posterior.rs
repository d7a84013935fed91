//! The posterior law of the norm, under any model.

use crate::error::{self, Result};
use crate::law::chi::Tail;
use ndarray::{Array1, Array2, ArrayView2};
use std::sync::Arc;

/// The posterior covariance of a model, which no observation changes.
///
/// A `centre` holds the length of the posterior mean within each eigenspace of that covariance.
pub(crate) trait Spread: std::fmt::Debug + Send + Sync {
    /// The mean and standard deviation of the norm.
    fn moments(&self, centre: &[f64]) -> (f64, f64);
    fn probability(&self, centre: &[f64], tail: Tail, x: f64) -> f64;
    fn quantile(&self, centre: &[f64], tail: Tail, p: f64) -> f64;

    fn means(&self, centres: ArrayView2<f64>, out: &mut [f64]) {
        each_centre(centres, out, |centre| self.moments(centre).0);
    }

    fn std_devs(&self, centres: ArrayView2<f64>, out: &mut [f64]) {
        each_centre(centres, out, |centre| self.moments(centre).1);
    }

    /// Each with probability `outside` on either side.
    fn intervals(&self, centres: ArrayView2<f64>, outside: f64, out: &mut [(f64, f64)]) {
        each_centre(centres, out, |centre| self.interval(centre, outside));
    }

    fn interval(&self, centre: &[f64], outside: f64) -> (f64, f64) {
        [Tail::Lower, Tail::Upper]
            .map(|tail| self.quantile(centre, tail, outside))
            .into()
    }
}

#[inline]
pub(crate) fn each_centre<T>(centres: ArrayView2<f64>, out: &mut [T], f: impl Fn(&[f64]) -> T) {
    let flat = centres.to_slice().expect("centres are stored row by row");
    flat.chunks_exact(centres.ncols())
        .zip(out)
        .for_each(|(centre, out)| *out = f(centre));
}

/// The probability on each side of an interval at `level`.
pub(crate) fn outside(level: f64) -> Result<f64> {
    error::require(
        level > 0.0 && level < 1.0,
        "level",
        level,
        "a probability in (0, 1), such as 0.95",
    )
    .map(|level| (1.0 - level) / 2.0)
}

fn check_threshold(threshold: f64) -> Result<f64> {
    error::require(!threshold.is_nan(), "threshold", threshold, "a number")
}

/// The law of ‖X‖ given one observation. Everything here is computed, not sampled.
///
/// ```
/// let model = norm_est::NormModel::new(3, 0.5)?;
/// let posterior = model.posterior(&[3.0, 0.0, -4.0])?;
/// let (low, high) = posterior.credible_interval(0.95)?;
/// assert!(low < posterior.mean() && posterior.mean() < high);
/// assert!((posterior.probability_above(high)? - 0.025).abs() < 1e-12);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NormPosterior {
    pub(crate) spread: Arc<dyn Spread>,
    pub(crate) centre: Vec<f64>,
}

impl NormPosterior {
    /// The optimal estimate of the norm.
    pub fn mean(&self) -> f64 {
        self.spread.moments(&self.centre).0
    }

    /// The root mean square error of [`mean`](Self::mean), given this observation.
    pub fn std_dev(&self) -> f64 {
        self.spread.moments(&self.centre).1
    }

    /// The square of [`std_dev`](Self::std_dev).
    pub fn variance(&self) -> f64 {
        self.std_dev().powi(2)
    }

    /// The interval that holds the norm with probability `level`, with equal mass on either side.
    ///
    /// # Errors
    /// `level` is not in (0, 1).
    pub fn credible_interval(&self, level: f64) -> Result<(f64, f64)> {
        Ok(self.spread.interval(&self.centre, outside(level)?))
    }

    /// P(‖X‖ > `threshold`).
    ///
    /// # Errors
    /// `threshold` is NaN.
    pub fn probability_above(&self, threshold: f64) -> Result<f64> {
        Ok(self
            .spread
            .probability(&self.centre, Tail::Upper, check_threshold(threshold)?))
    }

    /// P(‖X‖ ≤ `threshold`), such as the probability of an outage.
    ///
    /// # Errors
    /// `threshold` is NaN.
    pub fn probability_below(&self, threshold: f64) -> Result<f64> {
        Ok(self
            .spread
            .probability(&self.centre, Tail::Lower, check_threshold(threshold)?))
    }

    /// The value that the norm stays at or below with probability `p`.
    ///
    /// # Errors
    /// `p` is not in [0, 1].
    pub fn quantile(&self, p: f64) -> Result<f64> {
        error::require((0.0..=1.0).contains(&p), "p", p, "a probability in [0, 1]")?;
        Ok(self.spread.quantile(&self.centre, Tail::Lower, p))
    }
}

/// One [`NormPosterior`] for each row of a batch. Each summary is computed when it is asked for.
#[derive(Debug, Clone)]
pub struct NormPosteriors {
    pub(crate) spread: Arc<dyn Spread>,
    pub(crate) centres: Array2<f64>,
}

impl NormPosteriors {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.centres.nrows()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The posterior of one row, or `None` past the end.
    pub fn get(&self, row: usize) -> Option<NormPosterior> {
        let posterior = || NormPosterior {
            spread: self.spread.clone(),
            centre: self.centres.row(row).to_vec(),
        };
        (row < self.len()).then(posterior)
    }

    /// The posteriors, row by row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = NormPosterior> + DoubleEndedIterator {
        (0..self.len()).map(|row| self.get(row).expect("the row is in range"))
    }

    /// The optimal estimates.
    pub fn means(&self) -> Array1<f64> {
        let mut out = vec![0.0; self.len()];
        self.spread.means(self.centres.view(), &mut out);
        out.into()
    }

    /// The posterior standard deviations.
    pub fn std_devs(&self) -> Array1<f64> {
        let mut out = vec![0.0; self.len()];
        self.spread.std_devs(self.centres.view(), &mut out);
        out.into()
    }

    /// Each row's [`credible_interval`](NormPosterior::credible_interval), as (low, high).
    ///
    /// # Errors
    /// `level` is not in (0, 1).
    pub fn credible_intervals(&self, level: f64) -> Result<Array1<(f64, f64)>> {
        let mut out = vec![(0.0, 0.0); self.len()];
        self.credible_intervals_into(level, &mut out)
            .map(|()| out.into())
    }

    /// Each row's P(‖X‖ > `threshold`).
    ///
    /// # Errors
    /// `threshold` is NaN.
    pub fn probabilities_above(&self, threshold: f64) -> Result<Array1<f64>> {
        let mut out = vec![0.0; self.len()];
        self.probabilities_above_into(threshold, &mut out)
            .map(|()| out.into())
    }

    /// As [`means`](Self::means), into a buffer with one entry per row, or else an error.
    pub fn means_into(&self, out: &mut [f64]) -> Result<()> {
        self.centres_for(out)
            .map(|centres| self.spread.means(centres, out))
    }

    /// As [`std_devs`](Self::std_devs), into a buffer with one entry per row, or else an error.
    pub fn std_devs_into(&self, out: &mut [f64]) -> Result<()> {
        self.centres_for(out)
            .map(|centres| self.spread.std_devs(centres, out))
    }

    /// As [`credible_intervals`](Self::credible_intervals), into a buffer with one entry per row, or else an error.
    pub fn credible_intervals_into(&self, level: f64, out: &mut [(f64, f64)]) -> Result<()> {
        self.spread
            .intervals(self.centres_for(out)?, outside(level)?, out);
        Ok(())
    }

    /// As [`probabilities_above`](Self::probabilities_above), into a buffer with one entry per row, or else an error.
    pub fn probabilities_above_into(&self, threshold: f64, out: &mut [f64]) -> Result<()> {
        check_threshold(threshold)?;
        each_centre(self.centres_for(out)?, out, |centre| {
            self.spread.probability(centre, Tail::Upper, threshold)
        });
        Ok(())
    }

    fn centres_for<T>(&self, out: &[T]) -> Result<ArrayView2<'_, f64>> {
        error::length("out", out.len(), self.len()).map(|()| self.centres.view())
    }
}
