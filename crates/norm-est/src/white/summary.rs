//! A mergeable summary of part of a vector.

use crate::error::{self, Error, Result};
use crate::law::posterior::NormPosterior;
use crate::law::prior_free::confidence_interval;
use crate::rows::{Entry, Field, distance, hypot};
use crate::white::model::{Estimator, NormModel};

/// All that the estimators need to know about some entries of one observation.
///
/// Workers each reduce a shard, and the summaries merge in any order: lengths add, and norms add
/// in quadrature. Under the feature `serde` a summary is a few named numbers, so any engine can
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
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct NormSummary {
    pub(crate) len: usize,
    pub(crate) norm: f64,
    /// Present if a model with a prior mean summarised all the entries.
    pub(crate) posterior_mean: Option<PosteriorMean>,
}

/// The norm of the posterior mean over some entries, and numbers that identify its model.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct PosteriorMean {
    pub(crate) norm: f64,
    model: [f64; 2],
    /// Of the prior mean's direction. It is stored apart, since version 1 lacks it.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) checksum: Option<f64>,
}

impl PosteriorMean {
    fn norm_under(&self, model: [f64; 2], checksum: Option<f64>) -> Result<f64> {
        let agree = self
            .model
            .iter()
            .zip(model)
            .all(|(a, b)| (a - b).abs() <= 1e-13 * b);
        if agree
            && self
                .checksum
                .zip(checksum)
                .is_none_or(|(a, b)| (a - b).abs() <= 1e-12)
        {
            Ok(self.norm)
        } else {
            Err(Error::OtherModel)
        }
    }
}

impl NormSummary {
    /// Summarises `shard` for any zero-mean model. A prior mean needs [`NormModel::summarize`].
    ///
    /// # Errors
    /// An entry is not finite.
    pub fn new<T: Entry>(shard: &[T]) -> Result<Self> {
        let norm = distance(T::sum_squares(shard, None), shard.into(), &[], None)?;
        Ok(Self {
            len: shard.len() * T::PARTS,
            norm,
            posterior_mean: None,
        })
    }

    /// The number of real numbers summarised; a complex entry counts as two.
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

    /// The [`confidence_interval`] for the norm of the clean entries, with no prior. `noise_std` is that
    /// of each real number, so for complex entries it is √(E|n|²/2).
    ///
    /// # Errors
    /// As that function; so the summary must not be empty.
    pub fn confidence_interval(&self, noise_std: f64, level: f64) -> Result<(f64, f64)> {
        confidence_interval(self.len, noise_std, self.norm, level)
    }

    /// Adds the entries of `other`, which must be different ones.
    ///
    /// # Errors
    /// Different models made the two, or the length or the norm overflows. The summary is then
    /// unchanged.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let add = |a, b| error::in_range("the norm", None, hypot(a, b));
        let posterior_mean = match (self.posterior_mean, other.posterior_mean) {
            (Some(ours), Some(theirs)) => Some(PosteriorMean {
                norm: add(ours.norm, theirs.norm_under(ours.model, ours.checksum)?)?,
                checksum: ours.checksum.or(theirs.checksum),
                ..ours
            }),
            (ours, theirs) => ours
                .filter(|_| other.is_empty())
                .or(theirs.filter(|_| self.is_empty())),
        };
        *self = Self {
            len: self.len
                + error::count("the length to merge", other.len, 0, usize::MAX - self.len)?,
            norm: add(self.norm, other.norm)?,
            posterior_mean,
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
        let norm = self
            .signal_mean()
            .map(|_| self.centre(Estimator::Mmse, shard, start))
            .transpose()?;
        Ok(NormSummary {
            posterior_mean: norm.map(|norm| PosteriorMean {
                norm,
                model: self.identity(),
                checksum: self.mean_checksum(),
            }),
            ..summary
        })
    }

    fn identity(&self) -> [f64; 2] {
        [self.shrink(1.0), self.mean_norm()]
    }

    /// Estimates ‖X‖ from the merged summaries of a whole observation.
    ///
    /// # Errors
    /// The summary does not cover `dim` entries, or the prior mean is not zero and a shard was
    /// summarised without this model.
    pub fn estimate_from_summary(
        &self,
        estimator: Estimator,
        summary: &NormSummary,
    ) -> Result<f64> {
        error::length("summary", summary.len, self.dim().saturating_mul(F::PARTS))?;
        let centre = match self.centre_from_norm(estimator, summary.norm) {
            Err(Error::NeedsVector) => summary
                .posterior_mean
                .ok_or(Error::OtherModel)?
                .norm_under(self.identity(), self.mean_checksum()),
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
