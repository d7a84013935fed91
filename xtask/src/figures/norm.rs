//! Figures about the norm estimator.

use super::curve;
use crate::plot::{Chart, Mark, Scale::*};
use anyhow::Result;
use ndarray::{linspace, logspace};
use norm_est::{Estimator, NormModel};
use sim::Runner;
use sim::scenario::{NormsOnly, Scenario, VectorNorm};

/// For `Estimator::ALL`. The root mean square runs close to the optimal line, so it is dashed and light.
const STYLES: [(Mark, usize); 4] = [
    (Mark::Dotted, 2),
    (Mark::Dashed, 0),
    (Mark::Dashed, 4),
    (Mark::Line, 3),
];

fn mmse(dim: f64, noise_std: f64) -> norm_est::Result<f64> {
    Ok(NormModel::new(dim as usize, noise_std)?.mse(Estimator::Mmse))
}

pub fn estimators() -> Result<Chart> {
    let model = NormModel::new(3, 2.0)?;
    let mut chart = Chart::new(
        "Estimators of ‖X‖ at n = 3, σ = 2",
        ("‖y‖", Linear),
        ("estimate of ‖X‖", Linear),
    );
    for (estimator, (mark, colour)) in Estimator::ALL.into_iter().zip(STYLES) {
        // The MLE would dwarf the others, so it stops at the height that they reach.
        let (end, count) = if estimator == Estimator::Mle {
            (4.5, 19)
        } else {
            (20.0, 81)
        };
        let points = curve(linspace(0.0, end, count), |y| {
            model.estimate_from_norm(estimator, y)
        })?;
        chart.add(&estimator.to_string(), mark, colour, points);
    }
    Ok(chart)
}

pub fn risks() -> Result<Chart> {
    let mut chart = Chart::new(
        "Mean squared error at σ = 1",
        ("dimension n", Linear),
        ("MSE", Linear),
    );
    let simulated = Runner::new(2, 200_000).sweep([1, 2, 3, 5, 7, 10, 15, 20], |&dim| {
        VectorNorm::new(dim, 1.0)
    })?;
    // In reverse, so that the root mean square is drawn over the optimal line and not hidden by it.
    for (estimator, (mark, colour)) in Estimator::ALL.into_iter().zip(STYLES).rev() {
        let exact = curve((1..=20).map(f64::from), |dim| {
            NormModel::new(dim as usize, 1.0).map(|model| model.mse(estimator))
        })?;
        chart.add(&estimator.to_string(), mark, colour, exact);
        let point = |(dim, result): &(usize, sim::Comparison)| {
            Ok((
                *dim as f64,
                result.estimator(&estimator.to_string())?.mse().value,
            ))
        };
        let points: Result<Vec<_>> = simulated.iter().map(point).collect();
        chart.add(
            &format!("{estimator}, simulated"),
            Mark::Circles,
            colour,
            points?,
        );
    }
    Ok(chart)
}

pub fn limits_in_noise() -> Result<Chart> {
    let mut chart = Chart::new(
        "The MMSE runs from 0 to Var ‖X‖",
        ("noise std σ", Log),
        ("MMSE", Linear),
    );
    for (colour, dim) in [1, 3, 100].into_iter().enumerate() {
        chart.add(
            &format!("n = {dim}"),
            Mark::Line,
            colour,
            curve(logspace(10.0, -2.0, 2.0, 81), |std| mmse(dim as f64, std))?,
        );
        let limit = NormModel::new(dim, 1.0)?.mmse_limits().overwhelming_noise;
        chart.add(
            &format!("Var ‖X‖, n = {dim}"),
            Mark::Dotted,
            colour,
            [(0.01, limit), (100.0, limit)],
        );
    }
    Ok(chart)
}

pub fn limit_in_dimension() -> Result<Chart> {
    let title = "The MMSE stays finite, so MMSE/n → 0 (σ = 1)";
    let mut chart = Chart::new(title, ("dimension n", Log), ("mean squared error", Linear));
    let mut dims: Vec<f64> = logspace(10.0, 0.0, 3.0, 46).map(f64::round).collect();
    dims.dedup();
    let limit = NormModel::new(1, 1.0)?.mmse_limits().large_dimension;
    chart.add(
        "MMSE",
        Mark::Line,
        0,
        curve(dims.clone(), |dim| mmse(dim, 1.0))?,
    );
    chart.add(
        "its limit, 3/8",
        Mark::Dotted,
        3,
        [(1.0, limit), (1e3, limit)],
    );
    chart.add(
        "MMSE/n",
        Mark::Dashed,
        1,
        curve(dims, |dim| mmse(dim, 1.0).map(|mmse| mmse / dim))?,
    );
    Ok(chart)
}

pub fn credible_band() -> Result<Chart> {
    let (model, scenario) = (NormModel::new(3, 1.0)?, NormsOnly::new(3, 1.0)?);
    let mut chart = Chart::new(
        "The posterior of ‖X‖ at n = 3, σ = 1",
        ("‖y‖", Linear),
        ("‖X‖", Linear),
    );
    let norms = || linspace(0.0, 7.0, 57);
    let quantile = |p| curve(norms(), |y| model.posterior_from_norm(y)?.quantile(p));
    chart.add(
        "95% interval",
        Mark::Band,
        0,
        quantile(0.025)?
            .into_iter()
            .chain(quantile(0.975)?.into_iter().rev()),
    );
    let draws = (0..400).map(|trial| scenario.draw(&mut Runner::new(3, 400).rng_for(trial)));
    chart.add(
        "400 draws",
        Mark::Dots,
        1,
        draws.map(|draw| (draw.y_norm, draw.x_norm)),
    );
    chart.add(
        "optimal estimate",
        Mark::Line,
        0,
        curve(norms(), |y| model.estimate_from_norm(Estimator::Mmse, y))?,
    );
    Ok(chart)
}
