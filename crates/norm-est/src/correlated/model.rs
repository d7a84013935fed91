//! The norm under any Gaussian prior, noise covariance and measurement matrix.

use super::spectrum::Spectrum;
use crate::error::{self, Error, Result};
use crate::law::fitted::Fitted;
use crate::law::posterior::{NormPosterior, NormPosteriors, Spread};
use crate::rows::{Entry, Field, all_finite, hypot, norm, parts};
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Gaussian, Lmmse, Scalar, product};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use std::sync::Arc;

/// Rows per matrix product.
const BLOCK_ROWS: usize = 128;
/// About how many n × n matrices are alive at once while a model is built.
const WORKING_MATRICES: usize = 10;

/// Y = HX + N with X and N Gaussian of any covariance, singular ones too; the aim is ‖X‖.
///
/// Results are computed by quadrature, not sampled. Building a model diagonalises the posterior
/// covariance once, in O(n³); each row then costs one matrix-vector product. Needs the feature
/// `correlated`.
///
/// ```
/// use norm_est::CorrelatedModel;
/// use norm_est::lmmse::nalgebra::{self, dmatrix, dvector};
/// use norm_est::lmmse::{Covariance, Gaussian};
///
/// let spread = Covariance::dense(dmatrix![4.0, 1.9; 1.9, 1.0])?;
/// let prior = Gaussian::new(dvector![3.0, 1.0], spread)?;
/// let model = CorrelatedModel::new(&prior, &Covariance::isotropic(2, 0.25)?)?;
/// let posterior = model.posterior(&[5.2, 1.7])?;
/// assert!(posterior.probability_above(4.0)? > 0.99);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct CorrelatedModel<F: Field + Scalar = f64> {
    prior: Gaussian<F>,
    measurement: Option<DMatrix<F>>,
    noise: Covariance<F>,
    /// From y to the posterior mean, along the axes of the posterior covariance.
    to_centre: Affine<F>,
    spectrum: Arc<dyn Spread>,
    /// The number of noisy rows that the prior was fitted to, if it was.
    pub(crate) fitted_rows: Option<usize>,
}

impl<F: Field + Scalar> CorrelatedModel<F> {
    /// Y = X + N.
    ///
    /// # Errors
    /// The dimensions differ, or the model exceeds the size limits of `lmmse`.
    pub fn new(prior: &Gaussian<F>, noise: &Covariance<F>) -> Result<Self> {
        Self::build(prior, None, noise)
    }

    /// Y = HX + N, where `h` may have any number of rows.
    ///
    /// # Errors
    /// The shapes disagree, `h` is not finite, or the model exceeds the size limits of `lmmse`.
    pub fn with_measurement(
        prior: &Gaussian<F>,
        h: &DMatrix<F>,
        noise: &Covariance<F>,
    ) -> Result<Self> {
        Self::build(prior, Some(h), noise)
    }

    pub(crate) fn build(
        prior: &Gaussian<F>,
        h: Option<&DMatrix<F>>,
        noise: &Covariance<F>,
    ) -> Result<Self> {
        // The factorisations abort where memory runs out, so ask for it first. The compiler would
        // drop an allocation that it sees unused.
        let entries = prior
            .dim()
            .saturating_mul(prior.dim())
            .saturating_mul(WORKING_MATRICES);
        std::hint::black_box(&mut Vec::<F>::new())
            .try_reserve_exact(entries)
            .map_err(|_| Error::OutOfMemory {
                what: "a correlated model's workspace",
                entries,
            })?;
        let linear = match h {
            Some(h) => Lmmse::from_linear_model(prior, h, noise)?,
            None => {
                error::length("each side of noise", noise.dim(), prior.dim())?;
                let identity = Covariance::isotropic(prior.dim(), 1.0)?.to_dense()?;
                Lmmse::from_linear_model(prior, &identity, noise)?
            }
        };
        let (variances, axes) = linear.posterior_covariance().principal_axes()?;
        let rotation = axes.adjoint();
        Ok(Self {
            prior: prior.clone(),
            fitted_rows: None,
            measurement: h.cloned(),
            noise: noise.clone(),
            to_centre: Affine {
                matrix: product(&rotation, linear.gain())?,
                offset: rotation * linear.offset(),
            },
            spectrum: Arc::new(Spectrum::new(variances.as_slice(), <F as Scalar>::PARTS)),
        })
    }

    pub(crate) fn fitted_on(self, fitted_rows: Option<usize>) -> Result<Self> {
        let Some(rows) = fitted_rows else {
            return Ok(self);
        };
        error::length(
            "each side of a fitted model's noise",
            self.noise.dim(),
            self.prior.dim(),
        )?;
        let (rows, parts) = (
            error::count("fitted_rows", rows, 2, usize::MAX)? as f64,
            <F as Scalar>::PARTS as f64,
        );
        let (noise, signal) = (self.noise.variances(), self.prior.covariance().variances());
        // The fit matters as far as the row itself does not decide.
        let doubt = noise
            .zip_map(&signal, |noise, signal| {
                1.0 - (signal / (signal + noise)).min(1.0).powi(2)
            })
            .map(f64::sqrt);
        let powers = signal.zip_map(self.prior.mean(), |variance, mean| {
            variance + mean.modulus_squared()
        });
        let along = noise
            .component_mul(&doubt)
            .dot(&powers.unscale(powers.sum().max(f64::MIN_POSITIVE)));
        let mut power = self.noise.to_dense()?;
        power
            .column_iter_mut()
            .zip(&doubt)
            .for_each(|(mut column, &doubt)| column.scale_mut(doubt));
        let spectrum = Arc::new(Fitted {
            known: self.spectrum,
            from_power: (norm(crate::rows::parts(power.as_slice()))
                * (2.0 / (parts * rows)).sqrt())
            .sqrt(),
            // The errors of the mean, and of the variance along it.
            along_signal: (along / parts * (1.0 / rows + (2.0 / (parts * rows)).sqrt())).sqrt(),
        });
        Ok(Self {
            spectrum,
            fitted_rows,
            ..self
        })
    }

    /// The law of X.
    pub fn prior(&self) -> &Gaussian<F> {
        &self.prior
    }

    /// H, or `None` where it is the identity.
    pub fn measurement(&self) -> Option<&DMatrix<F>> {
        self.measurement.as_ref()
    }

    /// The covariance of N.
    pub fn noise(&self) -> &Covariance<F> {
        &self.noise
    }

    /// The optimal estimate E[‖X‖ | y].
    ///
    /// # Errors
    /// `y` has the wrong length or an entry that is not finite.
    pub fn estimate<'a, T: Entry<Field = F>>(
        &self,
        y: impl Into<ArrayView1<'a, T>>,
    ) -> Result<f64> {
        Ok(self.posterior(y)?.mean())
    }

    /// The optimal estimate for each row of `ys`, in memory that does not grow with their number.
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
        error::length("out", out.len(), ys.nrows())?;
        self.to_centre
            .each_row(ys, |row, centre| out[row] = self.spectrum.moments(centre).0)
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
        error::length("y", y.len(), self.noise.dim())?;
        all_finite("y", None, y)?;
        let mut centre = Vec::new();
        self.to_centre
            .each_row(y.insert_axis(Axis(0)), |_, found| centre = found.to_vec())?;
        Ok(NormPosterior {
            spread: self.spectrum.clone(),
            centre,
        })
    }

    /// The law of ‖X‖ for each row of `ys`.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows).
    pub fn posterior_rows<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<NormPosteriors> {
        let dim = self.prior.dim();
        let mut centres = error::zeros(ys.nrows().saturating_mul(dim))?;
        self.to_centre.each_row(ys, |row, centre| {
            centres[row * dim..][..dim].copy_from_slice(centre)
        })?;
        let centres = Array2::from_shape_vec((ys.nrows(), dim), centres).expect("it has that size");
        Ok(NormPosteriors {
            spread: self.spectrum.clone(),
            centres,
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Affine<F: Scalar> {
    pub(crate) matrix: DMatrix<F>,
    pub(crate) offset: DVector<F>,
}

impl<F: Field + Scalar> Affine<F> {
    /// Calls `visit` with each row's index and the moduli of its image.
    pub(crate) fn each_row<T: Entry<Field = F>>(
        &self,
        ys: ArrayView2<T>,
        mut visit: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        error::length("each row", ys.ncols(), self.matrix.ncols())?;
        let mut moduli = vec![0.0; self.offset.len()];
        each_block("y", ys, |first, block| {
            let images = product(&self.matrix, &block)?;
            let is_moderate = [images.as_slice(), self.offset.as_slice()]
                .iter()
                .all(|part| F::sum_squares(part, None).is_finite());
            for (row, image) in (first..).zip(images.as_slice().chunks_exact(moduli.len())) {
                for ((modulus, &entry), &offset) in
                    moduli.iter_mut().zip(image).zip(self.offset.as_slice())
                {
                    *modulus = match *parts(&[entry + offset]) {
                        [re, im] => hypot(re, im),
                        ref real => real[0].abs(),
                    };
                }
                if !is_moderate {
                    error::in_range("the norm", Some(row), norm(&moduli))?;
                }
                visit(row, &moduli);
            }
            Ok(())
        })
    }
}

/// Calls `visit` with the index of each block's first row and its rows, checked, as columns.
pub(crate) fn each_block<T: Entry<Field: Scalar>>(
    name: &'static str,
    ys: ArrayView2<T>,
    mut visit: impl FnMut(usize, DMatrix<T::Field>) -> Result<()>,
) -> Result<()> {
    for (first, block) in (0..)
        .step_by(BLOCK_ROWS)
        .zip(ys.axis_chunks_iter(Axis(0), BLOCK_ROWS))
    {
        let entries: Vec<_> = match block.as_slice() {
            Some(entries) => entries.iter().map(|entry| entry.widen()).collect(),
            None => block.iter().map(|entry| entry.widen()).collect(),
        };
        if !norm(parts(&entries)).is_finite() {
            (first..)
                .zip(block.outer_iter())
                .try_for_each(|(row, y)| all_finite(name, Some(row), y))?;
        }
        visit(
            first,
            DMatrix::from_vec(block.ncols(), block.nrows(), entries),
        )?;
    }
    Ok(())
}
