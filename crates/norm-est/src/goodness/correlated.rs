//! Whether observations look as a correlated model says they should.

use super::check::{FitCheck, positions_of_norms};
use crate::correlated::fit::scale_rows;
use crate::correlated::model::{Affine, CorrelatedModel};
use crate::correlated::spectrum::Spectrum;
use crate::error::{self, Result};
use crate::law::isotropic::Isotropic;
use crate::rows::{Entry, Field, norm};
use lmmse::nalgebra::DVector;
use lmmse::{Covariance, Scalar};
use ndarray::ArrayView2;

/// A step this long where the model has no variance counts as one standard deviation.
const ROUNDING_STEP: f64 = 1e-5;

impl<F: Field + Scalar> CorrelatedModel<F> {
    /// Tests whether the rows of `ys` could have come from this model. The distance from the mean
    /// is that of Mahalanobis.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows), or there are no rows.
    pub fn check_fit<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<FitCheck> {
        error::count("the number of rows to check", ys.nrows(), 1, usize::MAX)?;
        let signal = match self.measurement() {
            Some(h) => self.prior().transform(h, &DVector::zeros(h.nrows()))?,
            None => self.prior().clone(),
        };
        let (mean, parts) = (signal.mean(), <F as Scalar>::PARTS);
        let covariance = signal.covariance().to_dense()? + self.noise().to_dense()?;

        // The rank is decided on correlations, so that units do not matter. A direction without
        // variance is no degree of freedom, but a step along it must count.
        let inverse_units = DVector::from_fn(mean.len(), |i, _| match covariance[(i, i)].real() {
            0.0 => 1.0 / f64::max(1e-6 * mean[i].modulus(), 1e-100),
            variance => variance.sqrt().recip(),
        });
        let correlation = scale_rows(
            scale_rows(covariance.clone(), &inverse_units).adjoint(),
            &inverse_units,
        );
        let correlation = Covariance::dense(correlation)?;
        let (rank, (variances, axes)) =
            (correlation.factor()?.ncols(), correlation.principal_axes()?);
        let weights = DVector::from_fn(mean.len(), |i, _| match i + rank < mean.len() {
            true => 1.0 / ROUNDING_STEP,
            false => variances[i].sqrt().recip(),
        });
        let matrix = scale_rows(scale_rows(axes, &inverse_units).adjoint(), &weights);
        let whiten = Affine {
            offset: -(&matrix * mean),
            matrix,
        };
        let mut from_mean = error::zeros(ys.nrows())?;
        whiten.each_row(ys, |row, lengths| from_mean[row] = norm(lengths))?;
        let rank = rank as f64;
        let sphere = Isotropic::new(rank.max(1.0) * parts as f64 / 2.0, rank.sqrt());

        let (variances, axes) = Covariance::dense(covariance)?.principal_axes()?;
        let centre: Vec<f64> = axes
            .ad_mul(mean)
            .iter()
            .map(|entry| entry.modulus())
            .collect();
        let norms = positions_of_norms(&Spectrum::new(variances.as_slice(), parts), &centre, ys)?;
        Ok(FitCheck::new(&sphere, &from_mean, norms))
    }
}
