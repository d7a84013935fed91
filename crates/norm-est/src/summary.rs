//! A mergeable summary of part of a vector.

use crate::entry::{Entry, Field};
use crate::error::{self, Error, Result};
use crate::model::{Estimator, NormModel};
use crate::posterior::NormPosterior;
use crate::squares::hypot;

/// All that the estimators need to know about some entries of one observation.
///
/// Workers each reduce a shard, and the summaries merge in any order: lengths add, and norms add
/// in quadrature. Under the feature `serde` a summary is four named numbers, so any engine can
/// merge them. The default is the summary of no entries.
///
/// ```
/// use norm_est::{Estimator, NormModel, NormSummary};
///
/// let mut summary = NormSummary::new(&[3.0, 0.0])?;
/// summary.merge(&NormSummary::new(&[-4.0])?)?;
/// let estimate = NormModel::new(3, 2.0)?.estimate_from_summary(Estimator::Mmse, &summary)?;
/// assert!((estimate - 1.7075946701174943).abs() < 1e-14);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NormSummary {
    pub(crate) len: usize,
    pub(crate) norm: f64,
    /// The norm of the posterior mean over these entries, if a model summarised them all.
    pub(crate) posterior_mean_norm: Option<f64>,
}

impl Default for NormSummary {
    fn default() -> Self {
        Self {
            len: 0,
            norm: 0.0,
            posterior_mean_norm: Some(0.0),
        }
    }
}

impl NormSummary {
    /// Summarises `shard` for any zero-mean model. A prior mean needs [`NormModel::summarize`].
    ///
    /// # Errors
    /// An entry is not finite.
    pub fn new<T: Entry>(shard: &[T]) -> Result<Self> {
        let norm = crate::fit::distance(T::sum_squares(shard, None), shard.into(), &[], None)?;
        Ok(Self {
            len: shard.len(),
            norm,
            posterior_mean_norm: None,
        })
    }

    /// The number of entries summarised.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no entry is summarised.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The norm of the entries.
    pub fn norm(&self) -> f64 {
        self.norm
    }

    /// Adds the entries of `other`, which must be different ones.
    ///
    /// # Errors
    /// The length or the norm overflows. The summary is then unchanged.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let add = |a, b| error::in_range("the norm", None, hypot(a, b));
        let centres = self.posterior_mean_norm.zip(other.posterior_mean_norm);
        *self = Self {
            len: self.len
                + error::count("the length to merge", other.len, 0, usize::MAX - self.len)?,
            norm: add(self.norm, other.norm)?,
            posterior_mean_norm: centres.map(|(a, b)| add(a, b)).transpose()?,
        };
        Ok(())
    }
}

impl<F: Field> NormModel<F> {
    /// Summarises the entries of an observation from index `start` on, for this model.
    ///
    /// # Errors
    /// The shard reaches past the model's dimension, or an entry is not finite.
    pub fn summarize<T: Entry<Field = F>>(&self, start: usize, shard: &[T]) -> Result<NormSummary> {
        error::count(
            "the end of the shard",
            start.saturating_add(shard.len()),
            0,
            self.dim(),
        )?;
        let summary = NormSummary::new(shard)?;
        let centre = match self.signal_mean() {
            Some(_) => self.centre(Estimator::Mmse, shard, start)?,
            None => self.shrink(summary.norm),
        };
        Ok(NormSummary {
            posterior_mean_norm: Some(centre),
            ..summary
        })
    }

    /// Estimates ‖X‖ from the merged summaries of a whole observation.
    ///
    /// # Errors
    /// The summary does not cover `dim` entries, or the prior mean is not zero and a shard was
    /// summarised without the model.
    pub fn estimate_from_summary(
        &self,
        estimator: Estimator,
        summary: &NormSummary,
    ) -> Result<f64> {
        error::length("summary", summary.len, self.dim())?;
        let centre = match self.centre_from_norm(estimator, summary.norm) {
            Err(Error::NeedsVector) => summary.posterior_mean_norm.ok_or(Error::NeedsVector),
            centre => centre,
        };
        self.finish(estimator, centre?, None)
    }

    /// The law of ‖X‖ given the merged summaries of a whole observation.
    ///
    /// # Errors
    /// As [`estimate_from_summary`](Self::estimate_from_summary).
    pub fn posterior_from_summary(&self, summary: &NormSummary) -> Result<NormPosterior> {
        self.estimate_from_summary(Estimator::NormOfMean, summary)
            .map(|centre| self.posterior_about(centre))
    }
}
