//! Whether observations look as a correlated model says they should.

use super::check::{FitCheck, distances_from, positions, slack};
use crate::correlated::fit::scale_rows;
use crate::correlated::model::{Affine, CorrelatedModel, each_block};
use crate::correlated::spectrum::Spectrum;
use crate::error::{self, Result};
use crate::law::isotropic::Isotropic;
use crate::rows::{Entry, Field, norm};
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Scalar, product};
use ndarray::ArrayView2;

/// A step this long where the model has no variance counts as one standard deviation.
const ROUNDING_STEP: f64 = 1e-5;

impl<F: Field + Scalar> CorrelatedModel<F> {
    /// Tests whether the rows of `ys` could have come from this model. The distance from the mean
    /// is that of Mahalanobis. With independent noise, the cost is linear in the measurements.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows), or there are no rows.
    pub fn check_fit<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<FitCheck> {
        error::count("the number of rows to check", ys.nrows(), 1, usize::MAX)?;
        error::length("each row", ys.ncols(), self.noise().dim())?;
        let variances = self.noise().variances();
        let is_diagonal = [
            Covariance::diagonal(variances.clone())?,
            Covariance::isotropic(variances.len(), variances[0])?,
        ]
        .contains(self.noise());
        match self.measurement() {
            Some(h) if h.nrows() > h.ncols() && is_diagonal && variances.min() > 0.0 => {
                self.check_tall(ys, h, &variances.map(|variance| variance.sqrt().recip()))
            }
            _ => self.check_dense(ys),
        }
    }

    /// In time linear in the measurements. Over the noise's `weights`, y is white but for the few
    /// directions that H reaches, and both lengths are taken there.
    fn check_tall<T: Entry<Field = F>>(
        &self,
        ys: ArrayView2<T>,
        h: &DMatrix<F>,
        weights: &DVector<f64>,
    ) -> Result<FitCheck> {
        let (qr, parts) = (scale_rows(h.clone(), weights).qr(), <F as Scalar>::PARTS);
        let signal = self.prior().transform(qr.r(), DVector::zeros(h.ncols()))?;
        let (variances, axes) = signal.covariance().principal_axes()?;
        let (reached, mean) = (product(qr.q(), &axes)?, axes.ad_mul(signal.mean()));
        let (mut from_mean, mut norms) = (Vec::new(), Vec::new());
        each_block("y", ys, |_, block| {
            let white = scale_rows(block, weights);
            let along = product(reached.adjoint(), &white)?;
            let across = &white - product(&reached, &along)?;
            for (row, (along, across)) in along.column_iter().zip(across.column_iter()).enumerate()
            {
                let scores = (along - &mean).zip_map(&variances, |gap, variance| {
                    gap.modulus() / (1.0 + variance).sqrt()
                });
                from_mean.push(error::in_range(
                    "the norm",
                    None,
                    norm(scores.as_slice()).hypot(across.norm()),
                )?);
                norms.push(white.column(row).norm());
            }
            Ok(())
        })?;
        let variances = variances.resize_vertically(h.nrows(), 0.0).add_scalar(1.0);
        let centre = mean
            .map(|entry| entry.modulus())
            .resize_vertically(h.nrows(), 0.0);
        let norms = positions(
            &Spectrum::new(variances.as_slice(), parts),
            centre.as_slice(),
            &norms,
            None,
        );
        let sphere = Isotropic::new((h.nrows() * parts) as f64 / 2.0, (h.nrows() as f64).sqrt());
        Ok(FitCheck::new(&sphere, &from_mean, norms, 1.0))
    }

    fn check_dense<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<FitCheck> {
        let signal = match self.measurement() {
            Some(h) => self.prior().transform(h, DVector::zeros(h.nrows()))?,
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
        let norms = positions(
            &Spectrum::new(variances.as_slice(), parts),
            &centre,
            &distances_from(ys, &[])?,
            self.fitted_rows,
        );
        // A covariance fitted to few rows also bends towards them.
        let bending = self
            .fitted_rows
            .map_or(1.0, |rows| 1.0 + (rank / rows as f64).min(1.0));
        Ok(FitCheck::new(
            &sphere,
            &from_mean,
            norms,
            bending * slack(self.fitted_rows, 2.0 * sphere.b),
        ))
    }
}
