//! The adaptive model's interface.

use super::split::Split;
use super::summary::{MagnitudeSummary, check_magnitudes};
use super::table::Table;
use crate::error::{self, Result};
use crate::law::posterior::{NormPosterior, NormPosteriors, Spread};
use crate::law::prior_free::PriorFree;
use crate::rows::{Entry, Field, all_finite, distances};
use ndarray::{Array, Array1, Array2, ArrayView, ArrayView1, ArrayView2, Axis, Dimension, aview1};
use std::marker::PhantomData;
use std::sync::Arc;

/// Rows whose lengths are held at a time.
const BLOCK_ROWS: usize = 2048;

/// Y = X + N with white Gaussian noise of a known level and X of any law; the aim is ‖X‖.
///
/// The prior is learnt from the noisy rows themselves, or from their magnitudes alone, and serves
/// those rows and new ones like them. With few rows the intervals are wider, and one row gives the
/// answer of [`confidence_interval`](crate::confidence_interval), as does a row far from all others.
/// Intervals hold at their level or a little above it, on average over the rows. The fit is
/// deterministic and free of units.
///
/// ```
/// use norm_est::{AdaptiveModel, ndarray::array};
///
/// let rows = array![[4.1, 2.2, -0.3], [0.2, -0.6, 0.4], [5.2, 1.4, 1.1], [-0.5, 0.1, 0.3]];
/// let model = AdaptiveModel::fit(rows.view(), 0.5)?;
/// let posteriors = model.posterior_rows(rows.view())?;
/// let (low, high) = posteriors.credible_intervals(0.95)?[0];
/// assert!(low < posteriors.means()[0] && posteriors.means()[0] < high);
/// assert!(model.posterior(&[0.1, 0.4, -0.2])?.probability_above(3.0)? < 0.001);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct AdaptiveModel<F: Field = f64> {
    dim: usize,
    noise_std: f64,
    /// The posterior given ‖y‖.
    pub(crate) whole: Arc<Table>,
    /// The posterior given two lengths, where that is the sharper.
    pub(crate) split: Option<Arc<Split>>,
    field: PhantomData<F>,
}

impl AdaptiveModel {
    /// Learns the prior from magnitudes ‖y‖, in an array of any shape. Each is that of `dim` real
    /// numbers in noise of standard deviation `noise_std`: for MRI, `dim` is twice the number of coils.
    ///
    /// ```
    /// use norm_est::{AdaptiveModel, ndarray::array};
    ///
    /// let image = array![[1.2f32, 0.8, 9.1], [1.6, 10.3, 9.8]];
    /// let clean = AdaptiveModel::fit_magnitudes(image.view(), 2, 1.0)?.estimate_magnitudes(image.view())?;
    /// assert!(clean[[0, 0]] < 1.0 && clean[[1, 2]] > 9.0);
    /// # Ok::<(), norm_est::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`MagnitudeSummary::new`] and [`MagnitudeSummary::add`].
    pub fn fit_magnitudes<T: Entry<Field = f64>, D: Dimension>(
        magnitudes: ArrayView<T, D>,
        dim: usize,
        noise_std: f64,
    ) -> Result<Self> {
        let mut summary = MagnitudeSummary::new(dim, noise_std)?;
        summary.add(magnitudes)?;
        Ok(Self::from_summary(&summary))
    }

    /// Learns the prior from the merged summaries of magnitudes. An empty one gives no prior.
    pub fn from_summary(summary: &MagnitudeSummary) -> Self {
        let whole = Table::new(summary.learn(), summary.dim as f64, summary.noise_std);
        Self::assemble(summary.dim, summary.noise_std, whole, None)
    }
}

impl<F: Field> AdaptiveModel<F> {
    /// Learns the prior from noisy rows, real or complex, of either precision and any layout.
    /// `noise_std` is that of one entry; for a complex one it is √E|n|².
    ///
    /// # Errors
    /// There are no rows or no columns, an entry is not finite, or `noise_std` is negative or not finite.
    pub fn fit<T: Entry<Field = F>>(ys: ArrayView2<T>, noise_std: f64) -> Result<Self> {
        let unit = Self::unit(error::non_negative("noise_std", noise_std)?);
        let mut summary = MagnitudeSummary::new(ys.ncols().saturating_mul(F::PARTS), unit)?;
        error::count(
            "the number of rows to fit",
            ys.nrows(),
            1,
            u32::MAX as usize,
        )?;
        let mut norms = [0.0; BLOCK_ROWS];
        for (block, ys) in ys.axis_chunks_iter(Axis(0), BLOCK_ROWS).enumerate() {
            let norms = &mut norms[..ys.nrows()];
            distances(ys, &[], block * BLOCK_ROWS, norms)?;
            summary.add(aview1(norms))?;
        }
        let whole = Table::new(summary.learn(), summary.dim as f64, unit);
        let split = Split::find(ys, unit, &whole)?;
        Ok(Self::assemble(ys.ncols(), noise_std, whole, split))
    }

    pub(crate) fn assemble(dim: usize, noise_std: f64, whole: Table, split: Option<Split>) -> Self {
        Self {
            dim,
            noise_std: noise_std.abs(),
            whole: whole.into(),
            split: split.map(Arc::new),
            field: PhantomData,
        }
    }

    /// The noise in one real part.
    pub(crate) fn unit(noise_std: f64) -> f64 {
        noise_std / (F::PARTS as f64).sqrt()
    }

    /// The number of entries in a row.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The standard deviation of the noise in one entry.
    pub fn noise_std(&self) -> f64 {
        self.noise_std
    }

    /// The number of strong real directions that the model treats apart from the rest. At 0, ‖y‖ is
    /// all that it uses.
    pub fn directions(&self) -> usize {
        self.split
            .as_ref()
            .map_or(0, |split| split.subspace.axes.nrows())
    }

    /// Estimates ‖X‖ from one observation: a slice or an ndarray row.
    ///
    /// # Errors
    /// `y` has the wrong length or an entry that is not finite.
    pub fn estimate<'a, T: Entry<Field = F>>(
        &self,
        y: impl Into<ArrayView1<'a, T>>,
    ) -> Result<f64> {
        Ok(self.posterior(y)?.mean())
    }

    /// The law of ‖X‖ given `y`.
    ///
    /// # Errors
    /// As [`estimate`](Self::estimate).
    pub fn posterior<'a, T: Entry<Field = F>>(
        &self,
        y: impl Into<ArrayView1<'a, T>>,
    ) -> Result<NormPosterior> {
        let y = y.into();
        error::length("y", y.len(), self.dim)?;
        all_finite("y", None, y)?;
        let NormPosteriors { spread, centres } = self.posteriors_from(y.insert_axis(Axis(0)), 0)?;
        Ok(NormPosterior {
            spread,
            centre: centres.into_raw_vec_and_offset().0,
        })
    }

    /// The law of ‖X‖ given only ‖y‖.
    ///
    /// # Errors
    /// `y_norm` is negative or not finite.
    pub fn posterior_from_norm(&self, y_norm: f64) -> Result<NormPosterior> {
        Ok(NormPosterior {
            spread: self.given_norm(),
            centre: vec![error::non_negative("y_norm", y_norm)?],
        })
    }

    /// Estimates ‖X‖ for each row of `ys`.
    ///
    /// # Errors
    /// The rows have the wrong length, or an entry is not finite; the first such row is named.
    pub fn estimate_rows<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<Array1<f64>> {
        let mut out = error::zeros(ys.nrows())?;
        self.estimate_rows_into(ys, &mut out)?;
        Ok(out.into())
    }

    /// As [`estimate_rows`](Self::estimate_rows), into the caller's buffer.
    ///
    /// # Errors
    /// As `estimate_rows`, or `out` does not have one entry per row.
    pub fn estimate_rows_into<T: Entry<Field = F>>(
        &self,
        ys: ArrayView2<T>,
        out: &mut [f64],
    ) -> Result<()> {
        error::length("each row", ys.ncols(), self.dim)?;
        error::length("out", out.len(), ys.nrows())?;
        for (block, (ys, out)) in ys
            .axis_chunks_iter(Axis(0), BLOCK_ROWS)
            .zip(out.chunks_mut(BLOCK_ROWS))
            .enumerate()
        {
            self.posteriors_from(ys, block * BLOCK_ROWS)?
                .means_into(out)?;
        }
        Ok(())
    }

    /// The law of ‖X‖ for each row of `ys`.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows).
    pub fn posterior_rows<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<NormPosteriors> {
        error::length("each row", ys.ncols(), self.dim)?;
        self.posteriors_from(ys, 0)
    }

    /// Estimates ‖X‖ for each magnitude ‖y‖, in an array of the same shape.
    ///
    /// # Errors
    /// A magnitude is negative or not finite.
    pub fn estimate_magnitudes<T: Entry<Field = f64>, D: Dimension>(
        &self,
        magnitudes: ArrayView<T, D>,
    ) -> Result<Array<f64, D>> {
        let mut out = Array::from_shape_vec(magnitudes.raw_dim(), error::zeros(magnitudes.len())?)
            .expect("it has that size");
        self.estimate_magnitudes_into(magnitudes, out.view_mut())?;
        Ok(out)
    }

    /// As [`estimate_magnitudes`](Self::estimate_magnitudes), into the caller's array.
    ///
    /// # Errors
    /// As `estimate_magnitudes`, or `out` has another shape.
    pub fn estimate_magnitudes_into<T: Entry<Field = f64>, D: Dimension>(
        &self,
        magnitudes: ArrayView<T, D>,
        mut out: ndarray::ArrayViewMut<f64, D>,
    ) -> Result<()> {
        error::length("the shape of out", out.ndim(), magnitudes.ndim())?;
        out.shape()
            .iter()
            .zip(magnitudes.shape())
            .try_for_each(|(&found, &expected)| error::length("an axis of out", found, expected))?;
        check_magnitudes(&magnitudes)?;
        let exact = self
            .whole
            .mixture
            .windows
            .is_empty()
            .then(|| self.given_norm());
        out.zip_mut_with(&magnitudes, |out, magnitude| {
            let centre = [magnitude.widen()];
            *out = exact
                .as_ref()
                .map_or_else(|| self.whole.mean(&centre), |law| law.moments(&centre).0);
        });
        Ok(())
    }

    /// The law of ‖X‖ for each magnitude, in row-major order.
    ///
    /// # Errors
    /// As [`estimate_magnitudes`](Self::estimate_magnitudes).
    pub fn posterior_magnitudes<T: Entry<Field = f64>, D: Dimension>(
        &self,
        magnitudes: ArrayView<T, D>,
    ) -> Result<NormPosteriors> {
        let mut centres =
            Array::from_shape_vec(magnitudes.raw_dim(), error::zeros(magnitudes.len())?)
                .expect("it has that size");
        check_magnitudes(&magnitudes)?;
        centres.zip_mut_with(&magnitudes, |centre, magnitude| *centre = magnitude.widen());
        let centres = centres
            .into_shape_with_order((magnitudes.len(), 1))
            .expect("it is in row-major order");
        Ok(NormPosteriors {
            spread: self.given_norm(),
            centres,
        })
    }

    fn given_norm(&self) -> Arc<dyn Spread> {
        match self.whole.mixture.windows.is_empty() {
            true => Arc::new(PriorFree {
                dof: (self.dim * F::PARTS) as f64,
                unit: Self::unit(self.noise_std),
            }),
            false => self.whole.clone(),
        }
    }

    fn posteriors_from<T: Entry>(
        &self,
        ys: ArrayView2<T>,
        first_row: usize,
    ) -> Result<NormPosteriors> {
        let lengths = 1 + usize::from(self.split.is_some());
        let mut centres = error::zeros(ys.nrows().saturating_mul(lengths))?;
        let spread = match &self.split {
            Some(split) => {
                split.subspace.lengths(
                    ys,
                    Self::unit(self.noise_std),
                    first_row,
                    centres.as_chunks_mut().0,
                )?;
                split.table.clone()
            }
            None => {
                distances(ys, &[], first_row, &mut centres)?;
                self.given_norm()
            }
        };
        let centres =
            Array2::from_shape_vec((ys.nrows(), lengths), centres).expect("it has that size");
        Ok(NormPosteriors { spread, centres })
    }
}
