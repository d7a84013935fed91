//! Fitting a full prior to clean or to noisy rows.

use super::model::{CorrelatedModel, each_block};
use crate::error::{self, Result};
use crate::rows::{Entry, Field};
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Gaussian, Moments, Scalar, hermitian_eigen, product};
use ndarray::ArrayView2;

impl<F: Field + Scalar> CorrelatedModel<F> {
    /// Fits the prior to clean examples of X, for later observations Y = X + N.
    ///
    /// With few rows, the correlations are shrunk towards 0 and the variances towards each other,
    /// each as far as its sampling error calls for, so features may have any units. A direction in
    /// which no row varied still gets a variance, since a finite sample does not prove it has none. For a
    /// measurement matrix, pass the fitted [`prior`](Self::prior) to
    /// [`with_measurement`](Self::with_measurement).
    ///
    /// # Errors
    /// There are fewer than 2 rows, their length is not the dimension of `noise`, or an entry is
    /// not finite.
    pub fn fit_clean<T: Entry<Field = F>>(
        xs: ArrayView2<T>,
        noise: &Covariance<F>,
    ) -> Result<Self> {
        let (sample, rows) = (moments("xs", xs, noise.dim())?, xs.nrows() as f64);
        let gains = predictive_gains(&sample.variances()?, rows, <F as Scalar>::PARTS as f64);
        let factor = scale_rows(sample.covariance()?.factor()?, &gains);
        let (intensity, mean) = (intensity(xs, &sample)?, sample.mean()?);
        let covariance = shrink_correlations(
            with_unseen_directions(factor, &mean, noise, rows)?,
            intensity,
        )?;
        Self::new(&Gaussian::new(mean, covariance)?, noise)
    }

    /// Fits the prior to observations Y = X + N whose noise covariance is known.
    ///
    /// Subtracting the noise from the sample covariance leaves eigenvalues that are mere sampling
    /// error, of both signs. Here only those that stand out from the noise are kept, corrected for
    /// their bias, and the rest of the signal's power is spread evenly. The result is positive
    /// semidefinite, and with few rows its correlations are shrunk towards 0. Posteriors and
    /// [`check_fit`](Self::check_fit) allow for the error of the fit.
    ///
    /// # Errors
    /// As [`fit_clean`](Self::fit_clean).
    pub fn fit<T: Entry<Field = F>>(ys: ArrayView2<T>, noise: &Covariance<F>) -> Result<Self> {
        let sample = moments("y", ys, noise.dim())?;
        let rows = ys.nrows() as f64;
        let (noise_variances, axes) = noise.principal_axes()?;
        let rotated = product(axes.adjoint(), &sample.covariance()?.factor()?)?
            .scale((1.0 - 1.0 / rows).sqrt());
        // A direction with next to no noise is whitened by a small part of its own spread.
        let stds = DVector::from_fn(noise.dim(), |i, _| {
            noise_variances[i].sqrt().max(1e-7 * rotated.row(i).norm())
        });
        let whitened = scale_rows(rotated, &inverses(&stds));
        let (observed, directions) = hermitian_eigen(&product(&whitened, whitened.adjoint())?)?;
        let signal = signal_eigenvalues(&observed, rows, <F as Scalar>::PARTS as f64);
        let factor = scale_rows(directions.adjoint(), &signal.map(f64::sqrt)).adjoint();
        let factor = product(&axes, scale_rows(factor, &stds))?;
        // Where the rows showed less power than the prior is given, the mean's is mere noise.
        let mean = sample.mean()?;
        let shown = sample.variances()?.sum() * (1.0 - 1.0 / rows) - noise_variances.sum();
        let kept = (1.0 - (factor.norm_squared() - shown) / mean.norm_squared()).clamp(0.0, 1.0);
        let is_floored = signal.sum()
            > observed.sum() - observed.len() as f64 + f64::EPSILON.sqrt() * observed.sum();
        let mean = if is_floored && kept < 1.0 {
            mean.scale(kept.sqrt())
        } else {
            mean
        };
        let prior = Gaussian::new(mean, shrink_correlations(factor, intensity(ys, &sample)?)?)?;
        Self::new(&prior, noise)?.fitted_on(Some(ys.nrows()))
    }
}

/// `factor`, with a variance added in each direction that has none: that of a typical feature where
/// this costs the estimate nothing, and at high noise that over `rows`, by the rule of succession.
fn with_unseen_directions<F: Scalar>(
    factor: DMatrix<F>,
    mean: &DVector<F>,
    noise: &Covariance<F>,
    rows: f64,
) -> Result<DMatrix<F>> {
    /// An unseen direction adds up to twice its noise variance to ‖X‖². All together may shift the
    /// norm by about this share of the noise.
    const MOST_BIAS: f64 = 0.1;
    /// Where nothing varied, the typical variance is at least this many times the noise's.
    const VAGUE: f64 = 1e4;

    let (dim, rank) = factor.shape();
    let stds = DVector::from_fn(dim, |i, _| factor.row(i).norm());
    let unseen = if rank == dim {
        return Ok(factor);
    } else if rank > 0 && rank as f64 + 1.0 < rows {
        Covariance::from_factor(factor.clone())?
            .principal_axes()?
            .1
            .columns(0, dim - rank)
            .into_owned()
    } else {
        // The rows are too few to fill the space, which shrinking mends for all but constant features.
        let constant: Vec<usize> = (0..dim).filter(|&i| stds[i] == 0.0).collect();
        DMatrix::from_fn(dim, constant.len(), |i, j| {
            F::from_real(f64::from(i == constant[j]))
        })
    };
    let noise_variance = noise.variances().mean();
    let typical = match rank {
        0 => (mean.norm_squared() / dim as f64).max(VAGUE * noise_variance),
        _ => stds.norm_squared() / dim as f64,
    };
    let power = typical * dim as f64 + mean.norm_squared();
    let cost = noise_variance / power * (unseen.ncols() as f64 / MOST_BIAS).powi(2);
    let variance = typical * (1.0 / (1.0 + cost)).max(1.0 / rows);
    let mut factor = factor.resize_horizontally(rank + unseen.ncols(), F::from_real(0.0));
    factor
        .columns_mut(rank, unseen.ncols())
        .copy_from(&unseen.scale(variance.sqrt()));
    Ok(factor)
}

fn moments<T: Entry<Field: Scalar>>(
    name: &'static str,
    rows: ArrayView2<T>,
    dim: usize,
) -> Result<Moments<T::Field>> {
    error::length("each row", rows.ncols(), dim)?;
    error::count("the number of rows to fit", rows.nrows(), 2, usize::MAX)?;
    let mut moments = Moments::new(dim)?;
    each_block(name, rows, |_, block| Ok(moments.push_columns(&block)?))?;
    Ok(moments)
}

fn inverses(stds: &DVector<f64>) -> DVector<f64> {
    stds.map(|std| if std > 0.0 { 1.0 / std } else { 0.0 })
}

pub(crate) fn scale_rows<F: Scalar>(mut matrix: DMatrix<F>, scales: &DVector<f64>) -> DMatrix<F> {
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
    aligned + missed * level
}

/// The factors that take sample standard deviations to those of a new row. The logarithms of the
/// variances are shrunk to their mean by the share of their spread that is sampling error.
fn predictive_gains(variances: &DVector<f64>, rows: f64, parts: f64) -> DVector<f64> {
    // The logarithm of a sample variance has this bias and, nearly, this variance (DLMF 5.15.8).
    let k = parts * (rows - 1.0) / 2.0;
    let (bias, error) = (
        specfun::digamma(k) - k.ln(),
        (1.0 + (0.5 + 1.0 / (6.0 * k)) / k) / k,
    );
    let logs: Vec<f64> = variances
        .iter()
        .filter(|&&v| v > 0.0)
        .map(|v| v.ln())
        .collect();
    let mean = logs.iter().sum::<f64>() / logs.len() as f64;
    let spread = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / logs.len() as f64;
    let weight = (error / spread).min(1.0);
    // The last two terms allow for what stays unknown about the variance and about the mean.
    let ln_gain = |v: f64| {
        weight * (mean - v.ln()) - bias + (1.0 - weight) * error / 2.0 + rows.recip().ln_1p()
    };
    variances.map(|v| {
        if v > 0.0 {
            (ln_gain(v) / 2.0).exp()
        } else {
            0.0
        }
    })
}

/// The covariance of `factor`, with this share of its correlations taken away.
fn shrink_correlations<F: Scalar>(factor: DMatrix<F>, intensity: f64) -> Result<Covariance<F>> {
    let (dim, rank) = factor.shape();
    let mut shrunk = factor
        .scale((1.0 - intensity).sqrt())
        .resize_horizontally(rank + dim, F::from_real(0.0));
    (0..dim).for_each(|i| {
        shrunk[(i, rank + i)] = F::from_real(intensity.sqrt() * factor.row(i).norm())
    });
    Ok(Covariance::from_factor(shrunk)?)
}

/// The share of the sample correlations that is sampling error: `lmmse`'s, for standardised rows.
fn intensity<T: Entry<Field: Scalar>>(
    rows: ArrayView2<T>,
    sample: &Moments<T::Field>,
) -> Result<f64> {
    let units = inverses(&sample.variances()?.map(f64::sqrt));
    let mut standard = Moments::new(rows.ncols())?;
    each_block("y", rows, |_, block| {
        Ok(standard.push_columns(scale_rows(block, &units))?)
    })?;
    // With many more rows than features no direction is missed, and shrinking would only blur the
    // few strong correlations that sparse data has. With fewer, the sample is no guide to the share.
    let aspect = units.iter().filter(|&&unit| unit > 0.0).count() as f64 / rows.nrows() as f64;
    Ok(standard
        .ledoit_wolf()?
        .intensity
        .clamp(1.0 - 1.0 / aspect.max(1.0), aspect * aspect))
}
