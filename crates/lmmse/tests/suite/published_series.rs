//! State-space models of published series, against statsmodels and the literature.

use lmmse::nalgebra::{DMatrix, dmatrix};
use lmmse::{Covariance, Gaussian, StateSpace};
use serde_json::Value;

use crate::support::*;

fn published(name: &str) -> (DMatrix<f64>, Value) {
    let case = serde_json::from_str::<Value>(&reference("statsmodels.json")).unwrap()[name].take();
    let values = case["xs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|x| x.as_f64().unwrap_or(f64::NAN));
    (DMatrix::from_iterator(1, values.len(), values), case)
}

#[test]
fn three_series_match_statsmodels() {
    // The stationary covariance solves P = F P Fᵀ + Q.
    let (f, q) = (dmatrix![0.5, 1.0; 0.25, 0.0], dmatrix![1.0, 0.4; 0.4, 0.16]);
    let stationary = (0..500).fold(q.clone(), |p, _| &f * p * f.transpose() + &q);
    let (prior, exact) = (
        Gaussian::zero_mean(Covariance::dense(stationary).unwrap()),
        Covariance::isotropic(1, 0.0).unwrap(),
    );
    for (name, model, tolerance) in [
        ("nile", StateSpace::local_level(1469.1, 15099.0), 1e-13),
        (
            "co2",
            StateSpace::local_trend(0.06, 1e-6, 0.05)
                .unwrap()
                .with_season(52, 1e-3),
            1e-8,
        ),
        (
            "arma",
            StateSpace::new(
                &prior,
                f,
                &Covariance::dense(q).unwrap(),
                dmatrix![1.0, 0.0],
                &exact,
            ),
            1e-12,
        ),
    ] {
        let (xs, case) = published(name);
        let smoothed = model.unwrap().smooth(xs).unwrap();
        assert_near(
            smoothed.ln_likelihood(),
            case["ln_likelihood"].as_f64().unwrap(),
            tolerance,
        );
        for (step, j, mean, variance) in
            serde_json::from_value::<Vec<(usize, usize, f64, f64)>>(case["smoothed"].clone())
                .unwrap()
        {
            assert!(
                (smoothed.means()[(j, step)] - mean).abs() < tolerance * (mean.abs() + 1.0),
                "{name} {step}"
            );
            assert!(
                (smoothed.variances()[(j, step)] - variance).abs() < tolerance * (variance + 1.0),
                "{name} {step}"
            );
        }
    }
}

#[test]
fn the_nile_fit_gives_the_published_variances_from_any_start_and_in_any_unit() {
    for (level, noise, unit) in [
        (1.0, 1.0, 1.0),
        (1e12, 1e-9, 1.0),
        (1e-9, 1e12, 1.0),
        (1.0, 1.0, 1e-30),
    ] {
        let fitted = StateSpace::local_level(level, noise)
            .unwrap()
            .fit_noise(published("nile").0 * unit)
            .unwrap();
        assert_near(fitted.noise().variances()[0], 15099.0 * unit * unit, 1e-4);
        assert_near(
            fitted.process_noise().variances()[0],
            1469.1 * unit * unit,
            1e-4,
        );
    }
}
