//! The estimator from the Bayesian linear model x = Hθ + w.
//!
//! `H C Hᴴ + R` is never formed. After whitening the noise, the normal equations are used when they
//! prove well-conditioned. Otherwise QR reduces the measurements to at most one for each parameter,
//! and a square-root covariance update takes those in.

use nalgebra::DMatrix;

use crate::covariance::Dense;
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{Qr, Update, View, scale_columns, scale_rows, target};
use crate::scalar::largest;
use crate::square_root::{SquareRoot, Workspace};
use crate::{Covariance, Gaussian, Lmmse, Result, Scalar, check};

/// A gain, and a factor of the error covariance.
type Solution<T> = (DMatrix<T>, DMatrix<T>);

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
        let x_mean = h * prior.mean();
        check::no_overflow("the mean of x", x_mean.as_slice())?;
        Self::new(gain, Dense::from_factor(factor)?)?.with_means(prior.mean().clone(), x_mean)
    }
}

pub(super) fn solve<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    noise: &Covariance<T>,
) -> Result<Solution<T>> {
    match noise.as_dense() {
        Some(dense) => with_correlated_noise(prior, h, dense),
        None => with_independent_noise(prior, h, &noise.stds()),
    }
}

fn with_independent_noise<T: Scalar>(
    prior: &Covariance<T>,
    h: &DMatrix<T>,
    stds: &[f64],
) -> Result<Solution<T>> {
    let weights: Vec<f64> = stds
        .iter()
        .map(|&s| if s > 0.0 { s.recip() } else { 0.0 })
        .collect();
    let noisy_part = |prior: &Covariance<T>| {
        let mut white = h.clone();
        scale_rows(&mut white, &weights);
        let (mut gain, factor) = with_white_noise(prior, &white)?;
        scale_columns(&mut gain, &weights);
        Ok((gain, factor))
    };
    let exact: Vec<usize> = (0..stds.len()).filter(|&i| stds[i] == 0.0).collect();
    if exact.is_empty() {
        return noisy_part(prior);
    }
    // The exact measurements go first, and their posterior is the prior for the others.
    let no_noise = DMatrix::zeros(exact.len(), 0);
    let (exact_gain, factor) = by_covariance_update(prior, &h.select_rows(&exact), &no_noise)?;
    let (mut gain, factor) = if exact.len() < stds.len() {
        noisy_part(&Covariance(crate::covariance::Structure::Dense(
            Dense::from_factor(factor)?,
        )))?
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
    let sorted = Hermitian::trusted(noise.matrix.select_columns(&order).select_rows(&order));
    let lower = if noise.from_factor {
        sorted.cholesky_above(WELL_CONDITIONED)
    } else {
        sorted.full_rank_cholesky()
    };
    let Some(lower) = lower else {
        return by_covariance_update(prior, h, &noise.factor);
    };

    let mut white = h.select_rows(&order);
    View::of(&lower).solve_lower(target(&mut white));
    let (mut sorted_gain, factor) = with_white_noise(prior, &white)?;
    View::of(&lower).divide_by_lower(target(&mut sorted_gain));
    let mut gain = sorted_gain.clone();
    order
        .iter()
        .enumerate()
        .for_each(|(k, &i)| gain.set_column(i, &sorted_gain.column(k)));
    Ok((gain, factor))
}

/// The least eigenvalue, on a unit diagonal, at which squaring a factor costs under three digits.
const WELL_CONDITIONED: f64 = 1e-2;

fn with_white_noise<T: Scalar>(prior: &Covariance<T>, h: &DMatrix<T>) -> Result<Solution<T>> {
    let a = prior.mapped_factor(h)?;
    check::no_overflow("the signal-to-noise ratio", a.as_slice())?;
    if let Some(solution) = by_normal_equations(prior, a)? {
        return Ok(solution);
    }
    let qr = Qr::of(View::of(h), |j| prior.variance(j).sqrt().recip())?;
    let unit_noise = DMatrix::identity(qr.rank(), qr.rank());
    let (gain, factor) = by_covariance_update(prior, &qr.r(0..h.ncols()), &unit_noise)?;
    Ok((View::of(&gain).times(View::of(&qr.q_adjoint()?))?, factor))
}

/// With `AᴴA + I = U Uᴴ`, the error factor is `F = L U⁻ᴴ` and the gain `F U⁻¹ Aᴴ`.
fn by_normal_equations<T: Scalar>(
    prior: &Covariance<T>,
    a: DMatrix<T>,
) -> Result<Option<Solution<T>>> {
    let mut information = DMatrix::identity(a.ncols(), a.ncols());
    View::of(&a)
        .adjoint()
        .gram_into(target(&mut information), Update::Add);
    if check::no_overflow("", information.as_slice()).is_err() {
        return Ok(None);
    }
    let Some(lower) = Hermitian::trusted(information).cholesky_above(WELL_CONDITIONED) else {
        return Ok(None);
    };
    let mut factor = match prior.as_dense() {
        Some(dense) => dense.factor.clone(),
        None => prior.mapped_factor(&DMatrix::identity(prior.dim(), prior.dim()))?,
    };
    View::of(&lower)
        .adjoint()
        .divide_by_upper(target(&mut factor));
    let mut weights = factor.clone();
    View::of(&lower).divide_by_lower(target(&mut weights));
    Ok(Some((
        View::of(&weights).times(View::of(&a).adjoint())?,
        factor,
    )))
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
