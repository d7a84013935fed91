//! A mergeable histogram of magnitudes.

use super::grid::{Window, origin};
use super::learn::{Cell, learn};
use super::mixture::Mixture;
use crate::error::{self, Error, Result};
use crate::rows::Entry;
use ndarray::{ArrayView, Dimension};

/// In noise standard deviations. A finer bin would tell nothing more.
pub(crate) const BIN_WIDTH: f64 = 0.25;
/// Magnitudes beyond these bins are so clear of the noise that they need no prior.
pub(crate) const MOST_BINS: usize = 1 << 16;
/// The prior is learnt on the busiest stretch of this length. Data that spreads much further is so
/// even on the scale of the noise that the prior-free answer is as good.
pub(crate) const LONGEST_WINDOW: f64 = 128.0;
/// Up to here, a length keeps 8 digits below the noise.
const MOST_DIM: usize = u32::MAX as usize;

/// All that [`AdaptiveModel::from_summary`](crate::AdaptiveModel::from_summary) needs to know about
/// some noisy magnitudes: a histogram of at most 65,536 bins, however many there are.
///
/// Workers each summarise a shard, and summaries merge exactly, in any order.
///
/// ```
/// use norm_est::{AdaptiveModel, MagnitudeSummary, ndarray::array};
///
/// let mut summary = MagnitudeSummary::new(2, 1.0)?;
/// let mut other = summary.clone();
/// summary.add(array![0.7, 1.9, 5.2].view())?;
/// other.add(array![[1.1f32, 4.6], [6.0, 0.4]].view())?;
/// summary.merge(&other)?;
/// let model = AdaptiveModel::from_summary(&summary);
/// assert!(summary.len() == 7 && model.posterior_from_norm(1.0)?.mean() < 1.0);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct MagnitudeSummary {
    pub(crate) dim: usize,
    pub(crate) noise_std: f64,
    pub(crate) counts: Vec<u64>,
    /// Including those beyond the last bin.
    pub(crate) len: u64,
}

impl MagnitudeSummary {
    /// An empty summary for magnitudes of vectors of `dim` real numbers, each in noise of standard
    /// deviation `noise_std`. For MRI, `dim` is twice the number of coils.
    ///
    /// # Errors
    /// `dim` is 0 or above 4·10⁹, or `noise_std` is negative or not finite.
    pub fn new(dim: usize, noise_std: f64) -> Result<Self> {
        Ok(Self {
            dim: error::count("dim", dim, 1, MOST_DIM)?,
            noise_std: error::non_negative("noise_std", noise_std)?,
            counts: Vec::new(),
            len: 0,
        })
    }

    /// The number of magnitudes summarised.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether no magnitude is summarised.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds an array of magnitudes, of any shape.
    ///
    /// # Errors
    /// A magnitude is negative or not finite. The summary is then unchanged.
    pub fn add<T: Entry<Field = f64>, D: Dimension>(
        &mut self,
        magnitudes: ArrayView<T, D>,
    ) -> Result<()> {
        check_magnitudes(&magnitudes)?;
        self.len = self.len_with(magnitudes.len() as u64)?;
        let bin = bin_of(self.dim as f64, self.noise_std, BIN_WIDTH, 0.0);
        magnitudes.for_each(|magnitude| count(&mut self.counts, bin(magnitude.widen())));
        Ok(())
    }

    /// Adds the magnitudes of `other`.
    ///
    /// # Errors
    /// The dimensions or the noise levels differ, or the count overflows. The summary is then unchanged.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        error::length("each vector of the other summary", other.dim, self.dim)?;
        error::require(
            other.noise_std == self.noise_std,
            "the other summary's noise_std",
            other.noise_std,
            "that of this one",
        )?;
        self.len = self.len_with(other.len)?;
        self.counts
            .resize(self.counts.len().max(other.counts.len()), 0);
        self.counts
            .iter_mut()
            .zip(&other.counts)
            .for_each(|(ours, theirs)| *ours += theirs);
        Ok(())
    }

    fn len_with(&self, more: u64) -> Result<u64> {
        self.len.checked_add(more).ok_or(Error::Overflow {
            what: "the count",
            row: None,
        })
    }

    pub(super) fn learn(&self) -> Mixture {
        let window = Window::densest(
            self.dim as f64,
            BIN_WIDTH,
            0.0,
            &self.counts,
            LONGEST_WINDOW,
        );
        let counts = self
            .counts
            .iter()
            .skip(window.first)
            .take(window.bins)
            .enumerate();
        let cells = counts
            .filter(|(_, count)| **count > 0)
            .map(|(bin, &count)| Cell {
                bins: [bin],
                count: count as f64,
            });
        learn([window], &cells.collect::<Vec<_>>())
    }
}

/// The map from a length to its bin. Without noise, all lengths are beyond the last.
pub(super) fn bin_of(dof: f64, unit: f64, width: f64, shift: f64) -> impl Fn(f64) -> usize {
    let (origin, per_unit) = (origin(dof) - shift, width.recip());
    move |length| ((length / unit - origin) * per_unit).min(MOST_BINS as f64) as u32 as usize
}

#[inline]
pub(super) fn count(counts: &mut Vec<u64>, bin: usize) {
    match counts.get_mut(bin) {
        Some(count) => *count += 1,
        None if bin < MOST_BINS => {
            counts.resize(bin, 0);
            counts.push(1);
        }
        None => {}
    }
}

/// Names the first magnitude that is negative or not finite, by its place in row-major order.
pub(super) fn check_magnitudes<T: Entry<Field = f64>, D: Dimension>(
    magnitudes: &ArrayView<T, D>,
) -> Result<()> {
    let is_valid = |magnitude: &T| (magnitude.widen() >= 0.0) & (magnitude.widen() < f64::INFINITY);
    if magnitudes.fold(true, |all, magnitude| all & is_valid(magnitude)) {
        return Ok(());
    }
    match magnitudes
        .iter()
        .enumerate()
        .find(|(_, magnitude)| !is_valid(magnitude))
        .map(|(index, value)| (index, value.widen()))
    {
        Some((row, value)) if value.is_finite() => Err(Error::NegativeNorm { row, value }),
        Some((index, value)) => Err(Error::NotFinite {
            argument: "magnitudes",
            row: None,
            index,
            value,
        }),
        None => Ok(()),
    }
}
