//! The estimator from the Bayesian linear model x = Hθ + w.
//!
//! After whitening the noise, blocked routines are used when they prove safe. Otherwise QR reduces
//! the measurements to at most one for each parameter, and a square-root covariance update takes
//! those in.

use std::ops::Range;

use nalgebra::DMatrix;

use super::blocked::Model;
use crate::covariance::{Dense, Structure};
use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::{Hermitian, WELL_CONDITIONED, cholesky_of_square};
use crate::linalg::{Qr, View, scale_columns, scale_rows, target};
use crate::solve::square_root::{SquareRoot, Workspace};
use crate::{Covariance, Gaussian, Lmmse, Result, Scalar, check};

/// A gain, and a factor of the error covariance.
pub type Solution<T> = (DMatrix<T>, DMatrix<T>);

impl<T: Scalar> Lmmse<T> {
    /// The estimator of θ from `x = h θ + w`, where θ has the mean and covariance of `prior`, and
    /// the noise `w` has mean zero and is uncorrelated with θ.
    ///
    /// Diffuse and singular priors, exact measurements (zero noise variance), duplicated sensors
    /// and mixed units all work. With isotropic or diagonal noise the cost is linear in the number
    /// of observations.
    ///
    /// # Errors
    /// If `h` is not finite or is not `noise.dim()` by `prior.dim()`, or the result overflows or is
    /// too large.
    pub fn from_linear_model(
        prior: &Gaussian<T>,
        h: &DMatrix<T>,
        noise: &Covariance<T>,
    ) -> Result<Self> {
        check::matrix("h", h, (noise.dim(), prior.dim()))?;
        check::fits("the error covariance", prior.dim(), prior.dim())?;
        let (gain, factor) = solve(prior.covariance(), h, noise)?;
        let estimator = Self::new(gain, Dense::from_factor(factor)?)?;
        if prior.mean().iter().all(T::is_zero) {
            return Ok(estimator);
        }
        let x_mean = h * prior.mean();
        check::no_overflow("the mean of x", x_mean.as_slice())?;
        estimator.with_means(prior.mean().clone(), x_mean)
    }
}

pub(crate) fn solve<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    noise: &Covariance<T>,
) -> Result<Solution<T>> {
    match noise.as_dense() {
        Some(dense) => with_correlated_noise(prior, h, dense),
        None => with_diagonal_noise(prior, h, noise),
    }
}

fn with_diagonal_noise<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    noise: &Covariance<T>,
) -> Result<Solution<T>> {
    let noisy_part = |prior: &Covariance<T>| with_uncorrelated_noise(prior, h, noise);
    let exact: Vec<usize> = (0..h.nrows())
        .filter(|&i| noise.variance(i) == 0.0)
        .collect();
    if exact.is_empty() {
        return noisy_part(prior);
    }
    // The exact measurements go first, and their posterior is the prior for the others.
    let no_noise = DMatrix::zeros(exact.len(), 0);
    let (exact_gain, factor) = by_covariance_update(prior, &h.select_rows(&exact), &no_noise)?;
    let (mut gain, factor) = if exact.len() < h.nrows() {
        noisy_part(&Covariance(Structure::Dense(Dense::from_factor(factor)?)))?
    } else {
        (DMatrix::zeros(h.ncols(), h.nrows()), factor)
    };
    let overlap = View::of(&gain).times(View::of(h))?;
    let exact_gain = &exact_gain - View::of(&overlap).times(View::of(&exact_gain))?;
    exact
        .iter()
        .enumerate()
        .for_each(|(k, &i)| gain.set_column(i, &exact_gain.column(k)));
    Ok((gain, factor))
}

fn with_correlated_noise<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    noise: &Dense<T>,
) -> Result<Solution<T>> {
    // Whitening mixes each row into the later ones, so the strongest rows must come last.
    let prior_stds = prior.stds();
    let strength = |i: usize| {
        let signal = largest(
            View::of(h)
                .row(i)
                .zip(&prior_stds)
                .map(|(h, &std)| h.scale(std)),
        );
        signal / noise.matrix[(i, i)].real().sqrt()
    };
    let strengths: Vec<f64> = (0..h.nrows()).map(strength).collect();
    let mut order: Vec<usize> = (0..h.nrows()).collect();
    order.sort_by(|&i, &j| strengths[i].total_cmp(&strengths[j]));
    let sorted = noise.matrix.select_columns(&order).select_rows(&order);
    let lower = if noise.from_factor {
        cholesky_of_square(sorted, WELL_CONDITIONED)
    } else {
        Hermitian::trusted(sorted).full_rank_cholesky()
    };
    let Some(lower) = lower else {
        return by_covariance_update(prior, h, &noise.factor);
    };

    let mut white = h.select_rows(&order);
    View::of(&lower).solve_lower(target(&mut white));
    let (mut sorted_gain, factor) =
        with_uncorrelated_noise(prior, &white, &Covariance::isotropic(h.nrows(), 1.0)?)?;
    View::of(&lower).divide_by_lower(target(&mut sorted_gain));
    let mut gain = sorted_gain.clone();
    order
        .iter()
        .enumerate()
        .for_each(|(k, &i)| gain.set_column(i, &sorted_gain.column(k)));
    Ok((gain, factor))
}

/// The weights that whiten the noisy measurements. They leave out the exact ones.
pub fn weights<T: Scalar>(
    noise: &Covariance<T>,
    rows: Range<usize>,
    unit_variance: f64,
) -> Vec<f64> {
    let unit = unit_variance.sqrt();
    let weight = |variance: f64| {
        if variance > 0.0 {
            unit / variance.sqrt()
        } else {
            0.0
        }
    };
    match &noise.0 {
        Structure::Diagonal(variances) => variances.as_slice()[rows]
            .iter()
            .copied()
            .map(weight)
            .collect(),
        _ => vec![weight(noise.variance(0)); rows.len()],
    }
}

/// Ignores any exact measurements.
fn with_uncorrelated_noise<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    noise: &Covariance<T>,
) -> Result<Solution<T>> {
    if let Some(solution) = (Model { prior, h, noise }).solve()? {
        return Ok(solution);
    }
    // Whitening to the level of the noise itself leaves `h` unrounded when that level is uniform.
    let level = (0..h.nrows())
        .map(|i| noise.variance(i))
        .find(|&variance| variance > 0.0);
    let level = level.unwrap_or(1.0);
    let (mut white, weights) = (h.clone(), weights(noise, 0..h.nrows(), level));
    scale_rows(&mut white, &weights);
    let qr = Qr::of(View::of(&white), |j| prior.variance(j).sqrt().recip())?;
    drop(white);
    let noise_factor = DMatrix::identity(qr.rank(), qr.rank()).scale(level.sqrt());
    let (gain, factor) = by_covariance_update(prior, &qr.r(0..h.ncols()), &noise_factor)?;
    let mut gain = crate::product(&gain, &qr.q_adjoint()?)?;
    scale_columns(&mut gain, &weights);
    Ok((gain, factor))
}

/// With `x = R₁ᵀ z` and `θ = R₂ᵀ z + error` in the sources `z` that x reveals, the gain is
/// `R₂ᵀ (R₁ᵀ)⁺`.
fn by_covariance_update<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    noise_factor: &DMatrix<T>,
) -> Result<Solution<T>> {
    let (mut root, mut work) = (SquareRoot::from_factor(prior.factor()?), Workspace::new());
    root.observe(&mut work, View::of(h), View::of(noise_factor))?;
    let qr = work.qr;
    let (measurements, parameters) = h.shape();
    let mut weights = qr.r(measurements..measurements + parameters).transpose();
    if qr.rank() < measurements {
        let gain = share_among_redundant(&weights, &qr.r(0..measurements))?;
        return Ok((gain, root.factor()));
    }
    View::of(&qr.r(qr.pivots()))
        .transpose()
        .divide_by_lower(target(&mut weights));
    let mut gain = weights.clone();
    qr.pivots()
        .enumerate()
        .for_each(|(k, i)| gain.set_column(i, &weights.column(k)));
    Ok((gain, root.factor()))
}

/// `weights · (loadingsᵀ)⁺`: the sources are fitted by least squares to measurements that
/// outnumber them, each taken in its own unit.
fn share_among_redundant<T: Scalar>(
    weights: &DMatrix<T>,
    loadings: &DMatrix<T>,
) -> Result<DMatrix<T>> {
    let inverse_size = |i| match largest(loadings.column(i).iter().copied()) {
        0.0 => 0.0,
        size => size.recip(),
    };
    let scales: Vec<f64> = (0..loadings.ncols()).map(inverse_size).collect();
    let mut design = loadings.transpose();
    scale_rows(&mut design, &scales);
    let qr = Qr::of(View::of(&design), |_| 1.0)?;
    let mut weights = weights.select_columns(&qr.pivots().collect::<Vec<_>>());
    View::of(&qr.r(qr.pivots())).divide_by_upper(target(&mut weights));
    let mut gain = View::of(&weights).times(View::of(&qr.q_adjoint()?))?;
    scale_columns(&mut gain, &scales);
    Ok(gain)
}
