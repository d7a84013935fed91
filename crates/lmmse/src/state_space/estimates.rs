//! What filtering, smoothing and forecasting return.

use nalgebra::DMatrix;

use crate::solve::sources::Sources;
use crate::{Result, Scalar, check};

/// An estimate and its error at each step of a series.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimates<T: Scalar = f64> {
    means: DMatrix<T>,
    variances: DMatrix<f64>,
    pub(super) covariances: Vec<DMatrix<T>>,
    pub(super) ln_likelihood: f64,
}

/// What is expected after the end of a series, with one column for each further step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast<T: Scalar = f64> {
    /// The states.
    pub states: Estimates<T>,
    /// The measurements, whose variances include the sensors' noise.
    pub observations: Estimates<T>,
}

impl<T: Scalar> Estimates<T> {
    pub(super) fn zeros(dim: usize, steps: usize, with_covariances: bool) -> Result<Self> {
        const WHAT: &str = "the series of estimates";
        let kept = if with_covariances { steps } else { 0 };
        check::fits(WHAT, dim * dim, kept)?;
        Ok(Self {
            means: check::zeros(WHAT, dim, steps)?,
            variances: check::zeros(WHAT, dim, steps)?,
            covariances: vec![DMatrix::zeros(0, 0); kept],
            ln_likelihood: 0.0,
        })
    }

    /// The estimates, with one row for each coordinate and one column for each step.
    pub fn means(&self) -> &DMatrix<T> {
        &self.means
    }

    /// The variances of their errors, in the same layout. They are never negative.
    pub fn variances(&self) -> &DMatrix<f64> {
        &self.variances
    }

    /// The covariance of the error at each step. It is empty unless the model was
    /// [keeping them](crate::StateSpace::keeping_covariances).
    pub fn covariances(&self) -> &[DMatrix<T>] {
        &self.covariances
    }

    /// The logarithm of the density of the series that these came from.
    pub fn ln_likelihood(&self) -> f64 {
        self.ln_likelihood
    }

    #[inline(always)]
    pub(super) fn columns(&mut self, dim: usize, step: usize) -> (&mut [T], &mut [f64]) {
        (
            &mut self.means.as_mut_slice()[step * dim..][..dim],
            &mut self.variances.as_mut_slice()[step * dim..][..dim],
        )
    }

    /// From a mean and a column-major covariance.
    #[inline]
    pub(super) fn set(&mut self, step: usize, mean: &[T], covariance: &[T]) {
        let dim = mean.len();
        let (means, variances) = self.columns(dim, step);
        for j in 0..dim {
            // A variance of 0 can round to either side.
            (means[j], variances[j]) = (mean[j], covariance[j * (dim + 1)].real().max(0.0));
        }
        if !self.covariances.is_empty() {
            self.set_covariance(step, DMatrix::from_column_slice(dim, dim, covariance));
        }
    }

    /// Keeps a covariance, with the variances that were already set.
    pub(super) fn set_covariance(&mut self, step: usize, mut covariance: DMatrix<T>) {
        covariance.set_diagonal(&self.variances.column(step).map(T::from_real));
        self.covariances[step] = covariance;
    }

    pub(super) fn set_from(&mut self, step: usize, sources: &Sources<T>) -> Result<()> {
        let (means, variances) = self.columns(sources.dim(), step);
        means.copy_from_slice(sources.mean());
        sources.variances(variances)?;
        if !self.covariances.is_empty() {
            self.set_covariance(step, sources.covariance()?);
        }
        Ok(())
    }
}
