//! Figures about linear estimation.

use super::curve;
use crate::plot::{Chart, Mark, Scale::*};
use anyhow::Result;
use lmmse::nalgebra::{dmatrix, dvector};
use lmmse::{Covariance, Gaussian, Lmmse, Performance, UniformPrior};
use ndarray::linspace;
use sim::Runner;
use sim::scenario::LinearGaussian;

pub fn uniform_prior() -> Result<Chart> {
    let title = "A DC level uniform on [−1, 1], with σ²/N = 0.09";
    let mut chart = Chart::new(
        title,
        ("sample mean", Linear),
        ("estimate of the level", Linear),
    );
    let prior = UniformPrior::new(-1.0, 1.0)?;
    let same_moments = Gaussian::zero_mean(Covariance::isotropic(1, 1.0 / 3.0)?);
    let linear = Lmmse::from_linear_model(
        &same_moments,
        dmatrix![1.0],
        &Covariance::isotropic(1, 0.09)?,
    )?;
    let means = || linspace(-2.0, 2.0, 81);
    chart.add(
        "range of the prior",
        Mark::Band,
        6,
        [(-2.0, -1.0), (2.0, -1.0), (2.0, 1.0), (-2.0, 1.0)],
    );
    chart.add(
        "MMSE",
        Mark::Line,
        3,
        curve(means(), |x| {
            prior.posterior(x, 0.09).map(|posterior| posterior.mean)
        })?,
    );
    chart.add(
        "LMMSE",
        Mark::Dashed,
        1,
        curve(means(), |x| {
            linear.estimate(dvector![x]).map(|estimate| estimate[0])
        })?,
    );
    Ok(chart)
}

pub fn orthogonality() -> Result<Chart> {
    let title = "The MSE is least where the error is orthogonal to the data";
    let mut chart = Chart::new(
        title,
        ("gain a in the estimate a·x, for x = θ + w", Linear),
        ("value", Linear),
    );
    let (h, unit) = (dmatrix![1.0], Covariance::isotropic(1, 1.0)?);
    let prior = Gaussian::zero_mean(unit.clone());
    let exact = |gain: f64| {
        Performance::under_linear_model(dmatrix![gain], dvector![0.0], &prior, &h, &unit)
    };
    let scenario = LinearGaussian::new(&prior, &h, &unit)?;
    let (mut mses, mut residuals) = (Vec::new(), Vec::new());
    for gain in linspace(0.0, 1.0, 11) {
        let result =
            Runner::new(4, 50_000).challenge(&scenario, "a·x", |draw| [gain * draw.x[0]])?;
        mses.push((gain, result.estimator("a·x")?.mse().value));
        residuals.push((
            gain,
            result.estimator("a·x")?.orthogonality_residual()[[0, 0]].value,
        ));
    }
    chart.add(
        "MSE",
        Mark::Line,
        0,
        curve(linspace(0.0, 1.0, 41), |gain| exact(gain).map(|p| p.bmse))?,
    );
    chart.add("MSE, simulated", Mark::Circles, 0, mses);
    chart.add(
        "E[error · x]",
        Mark::Dashed,
        1,
        curve([0.0, 1.0], |gain| {
            exact(gain).map(|p| p.orthogonality_residual[0])
        })?,
    );
    chart.add("E[error · x], simulated", Mark::Circles, 1, residuals);
    let best = Lmmse::from_linear_model(&prior, &h, &unit)?.gain()[0];
    chart.add("LMMSE gain", Mark::Dotted, 3, [(best, -1.0), (best, 1.0)]);
    Ok(chart)
}
