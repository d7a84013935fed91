//! Whether observations look as a correlated model says they should.

use super::fit::scale_rows;
use super::spectrum::Spectrum;
use super::{Affine, CorrelatedModel};
use crate::check::{FitCheck, positions_of_norms};
use crate::entry::{Entry, Field};
use crate::error::{self, Result};
use crate::squares::norm;
use crate::white::White;
use lmmse::nalgebra::DVector;
use lmmse::{Covariance, Scalar, hermitian_eigen};
use ndarray::ArrayView2;

impl<F: Field + Scalar> CorrelatedModel<F> {
    /// Tests whether the rows of `ys` could have come from this model. The distance from the mean
    /// is that of Mahalanobis.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows), or there are no rows.
    pub fn check_fit<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<FitCheck> {
        error::count("the number of rows to check", ys.nrows(), 1, usize::MAX)?;
        let signal = match &self.measurement {
            Some(h) => self.prior.transform(h, &DVector::zeros(h.nrows()))?,
            None => self.prior.clone(),
        };
        let (mean, parts) = (signal.mean(), <F as Scalar>::PARTS);
        let covariance = signal.covariance().to_dense()? + self.noise.to_dense()?;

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
        let (variances, axes) = hermitian_eigen(&correlation)?;
        let cut = 1e-13 * variances.max().max(1.0);
        let weights = variances.map(|variance| {
            if variance > cut { variance } else { 1e3 * cut }
                .sqrt()
                .recip()
        });
        let matrix = scale_rows(scale_rows(axes, &inverse_units).adjoint(), &weights);
        let whiten = Affine {
            offset: -(&matrix * mean),
            matrix,
        };
        let mut from_mean = error::zeros(ys.nrows())?;
        whiten.each_row(ys, |row, lengths| from_mean[row] = norm(lengths))?;
        let rank = variances.iter().filter(|&&variance| variance > cut).count() as f64;
        let sphere = White::new(rank.max(1.0) * parts as f64 / 2.0, rank.sqrt());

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
