//! Fitting a full prior to clean or to noisy rows.

use super::{CorrelatedModel, each_block};
use crate::entry::{Entry, Field};
use crate::error::{self, Result};
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Gaussian, Moments, Scalar, hermitian_eigen, product};
use ndarray::ArrayView2;

impl<F: Field + Scalar> CorrelatedModel<F> {
    /// Fits the prior to clean examples of X, for later observations Y = X + N.
    ///
    /// The correlations are shrunk towards 0 by Ledoit and Wolf's rule, so few rows or mixed
    /// units are no obstacle. For a measurement matrix, pass the fitted
    /// [`prior`](Self::prior) to [`with_measurement`](Self::with_measurement).
    ///
    /// # Errors
    /// There are fewer than 2 rows, their length is not the dimension of `noise`, or an entry is
    /// not finite.
    pub fn fit_clean<T: Entry<Field = F>>(
        xs: ArrayView2<T>,
        noise: &Covariance<F>,
    ) -> Result<Self> {
        let raw = moments(xs, noise.dim(), |block| block)?;
        let stds = raw.variances()?.map(f64::sqrt);
        let inverses = stds.map(|std| if std > 0.0 { 1.0 / std } else { 0.0 });
        let standardised = moments(xs, noise.dim(), |block| scale_rows(block, &inverses))?;
        let factor = scale_rows(standardised.ledoit_wolf()?.covariance.factor()?, &stds);
        Self::new(
            &Gaussian::new(raw.mean()?, Covariance::from_factor(factor)?)?,
            noise,
        )
    }

    /// Fits the prior to observations Y = X + N whose noise covariance is known.
    ///
    /// Subtracting the noise from the sample covariance leaves eigenvalues that are mere sampling
    /// error, of both signs. Here only those that stand out from the noise are kept, corrected for
    /// their bias, and the rest of the signal's power is spread evenly. The result is positive
    /// semidefinite.
    ///
    /// # Errors
    /// As [`fit_clean`](Self::fit_clean).
    pub fn fit<T: Entry<Field = F>>(ys: ArrayView2<T>, noise: &Covariance<F>) -> Result<Self> {
        let sample = moments(ys, noise.dim(), |block| block)?;
        let rows = ys.nrows() as f64;
        let (noise_variances, axes) = noise.principal_axes()?;
        let rotated = product(&axes.adjoint(), &sample.covariance()?.factor()?)?
            .scale((1.0 - 1.0 / rows).sqrt());
        // A direction with next to no noise is whitened by a small part of its own spread.
        let stds = DVector::from_fn(noise.dim(), |i, _| {
            noise_variances[i].sqrt().max(1e-7 * rotated.row(i).norm())
        });
        let whitened = scale_rows(
            rotated,
            &stds.map(|std| if std > 0.0 { 1.0 / std } else { 0.0 }),
        );
        let (observed, directions) = hermitian_eigen(&product(&whitened, &whitened.adjoint())?)?;
        let signal = signal_eigenvalues(&observed, rows, <F as Scalar>::PARTS as f64);
        let factor = scale_rows(directions.adjoint(), &signal.map(f64::sqrt)).adjoint();
        let factor = product(&axes, &scale_rows(factor, &stds))?;
        Self::new(
            &Gaussian::new(sample.mean()?, Covariance::from_factor(factor)?)?,
            noise,
        )
    }
}

fn moments<T: Entry<Field: Scalar>>(
    rows: ArrayView2<T>,
    dim: usize,
    prepare: impl Fn(DMatrix<T::Field>) -> DMatrix<T::Field>,
) -> Result<Moments<T::Field>> {
    error::length("each row", rows.ncols(), dim)?;
    error::count("the number of rows to fit", rows.nrows(), 2, usize::MAX)?;
    let mut moments = Moments::new(dim)?;
    each_block(rows, |_, block| Ok(moments.push_columns(&prepare(block))?))?;
    Ok(moments)
}

fn scale_rows<F: Scalar>(mut matrix: DMatrix<F>, scales: &DVector<f64>) -> DMatrix<F> {
    for mut column in matrix.column_iter_mut() {
        column.zip_apply(scales, |entry, scale| *entry = entry.scale(scale));
    }
    matrix
}

/// The signal's variance along each eigenvector of a sample covariance whose noise is white with
/// variance 1. Their sum is the unbiased estimate of the signal's power, where that is positive.
fn signal_eigenvalues(observed: &DVector<f64>, rows: f64, parts: f64) -> DVector<f64> {
    let dim = observed.len() as f64;
    let gamma = dim / rows;
    // In the spiked model, a signal eigenvalue λ > √γ is seen as (1 + λ)(1 + γ/λ), along a vector
    // whose squared cosine with the true one is (1 − γ/λ²)/(1 + γ/λ). A smaller one is not seen.
    let spike = |seen: f64| {
        let half = (seen - 1.0 - gamma) / 2.0;
        if half <= gamma.sqrt() {
            return (0.0, 1.0);
        }
        let lambda = half + (half * half - gamma).sqrt();
        let missed = gamma * (1.0 + 1.0 / lambda) / (lambda + gamma);
        (lambda * (1.0 - missed), missed)
    };
    let (aligned, missed) = (
        observed.map(|seen| spike(seen).0),
        observed.map(|seen| spike(seen).1),
    );
    let standard_error = (2.0 / (parts * dim * rows)).sqrt();
    let level = ((observed.sum() - dim - aligned.sum()) / missed.sum()).max(standard_error);
    let variances = aligned + missed * level;

    // The signal's own sampling error calls for shrinking towards the mean, as for clean rows.
    let mean = variances.mean();
    let sampling_error = (variances.sum().powi(2) + variances.norm_squared()) / rows;
    let intensity = (sampling_error / variances.add_scalar(-mean).norm_squared()).min(1.0);
    variances.map(|variance| variance + intensity * (mean - variance))
}
