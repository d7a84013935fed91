//! State-space models against `xtask/reference/make_state_space_cases.py`. The last three
//! stored cases are from its `--seasons`: mixed units make it hard to tell what stays unknown.

use lmmse::nalgebra::DMatrix;
use lmmse::{Complex, Covariance, Estimates, Gaussian, Scalar, StateSpace};
use serde_json::Value;

use crate::support::{reference, scalar};

fn matrix<T: Scalar>(value: &Value) -> DMatrix<T> {
    let (rows, columns, parts): (usize, usize, Vec<Option<f64>>) =
        serde_json::from_value(value.clone()).unwrap();
    let parts: Vec<f64> = parts
        .into_iter()
        .map(|part| part.unwrap_or(f64::NAN))
        .collect();
    DMatrix::from_column_slice(rows, columns, bytemuck::cast_slice(&parts))
}

/// Diagonal where it can be, and otherwise from the factor or from its exact square.
fn covariance<T: Scalar>(value: &Value, as_factor: bool) -> Covariance<T> {
    let root = matrix::<T>(value);
    let dense = &root * root.adjoint();
    if dense == DMatrix::from_diagonal(&dense.diagonal()) {
        Covariance::diagonal(dense.diagonal().map(T::real))
    } else if as_factor {
        Covariance::from_factor(root)
    } else {
        Covariance::dense(dense)
    }
    .unwrap()
}

fn model<T: Scalar>(case: &Value, as_factor: bool) -> lmmse::Result<StateSpace<T>> {
    let pairs = |matrices: &str, roots: &str| -> Vec<_> {
        let [matrices, roots] = [matrices, roots].map(|name| case[name].as_array().unwrap());
        matrices
            .iter()
            .zip(roots)
            .map(|(m, root)| (matrix::<T>(m), covariance(root, as_factor)))
            .collect()
    };
    let (motions, sensors) = (
        pairs("transitions", "process_roots"),
        pairs("hs", "noise_roots"),
    );
    let prior = Gaussian::new(
        matrix(&case["mean"]).as_slice(),
        covariance(&case["prior"], as_factor),
    )?;
    StateSpace::new(
        &prior,
        &motions[0].0,
        &motions[0].1,
        &sensors[0].0,
        &sensors[0].1,
    )?
    .with_diffuse(serde_json::from_value::<Vec<usize>>(case["diffuse"].clone()).unwrap())?
    .with_transitions(motions)?
    .with_observations(sensors)?
    .with_controls(
        DMatrix::identity(prior.dim(), prior.dim()),
        matrix(&case["inputs"]),
    )
}

/// The worst relative errors in a mean, a variance and the likelihood.
fn errors<T: Scalar>(case: &Value, as_factor: bool) -> lmmse::Result<[f64; 3]> {
    type Law = Vec<(f64, f64, Option<f64>)>;
    let (model, xs) = (model::<T>(case, as_factor)?, matrix::<T>(&case["xs"]));
    let (filtered, smoothed, units) = (
        model.filter(&xs)?,
        model.smooth(&xs)?,
        matrix::<T>(&case["units"]),
    );
    // On a long series of exact values, a variance near 0 is accurate against the process noise.
    let floor = if xs.ncols() >= 128 && model.noise().variances().max() == 0.0 {
        1e-2
    } else {
        1e-14
    };
    let (likelihood, mut worst) = (case["ln_likelihood"].as_f64().unwrap(), [0.0_f64; 3]);
    let mut note = |kind: usize, error: f64| {
        worst[kind] = worst[kind].max(if error.is_nan() { 1.0 } else { error })
    };
    let mut compare = |found: &Estimates<T>, step: usize, law: Law| {
        for (j, (re, im, variance)) in law.into_iter().enumerate() {
            let (mean, variance, unit) = (
                scalar::<T>(re, im),
                variance.unwrap_or(f64::INFINITY),
                units[j].real(),
            );
            let spread = if variance.is_finite() {
                variance.sqrt()
            } else {
                0.0
            };
            note(
                0,
                (found.means()[(j, step)] - mean).modulus() / (mean.modulus() + unit + spread),
            );
            let found = found.variances()[(j, step)];
            assert!(found >= 0.0);
            note(
                1,
                if found == variance {
                    0.0
                } else {
                    (found - variance).abs() / (variance + floor * unit * unit)
                },
            );
        }
    };
    for (step, before, after) in
        serde_json::from_value::<Vec<(usize, Law, Law)>>(case["checked"].clone()).unwrap()
    {
        compare(&filtered, step, before);
        compare(&smoothed, step, after);
    }
    for found in [
        model.ln_likelihood(&xs)?,
        filtered.ln_likelihood(),
        smoothed.ln_likelihood(),
    ] {
        note(
            2,
            (found - likelihood).abs() / (likelihood.abs() + xs.len() as f64),
        );
    }
    Ok(worst)
}

#[test]
fn series_match_high_precision() {
    let (mut worst, mut failures) = ([0.0_f64; 3], Vec::new());
    for (index, line) in reference("state_space.jsonl").lines().enumerate() {
        let case: Value = serde_json::from_str(line).unwrap();
        for as_factor in [false, true] {
            let errors = match case["complex"] == true {
                true => errors::<Complex<f64>>(&case, as_factor),
                false => errors::<f64>(&case, as_factor),
            };
            match errors {
                Ok(errors) if errors.iter().all(|&error| error < 1e-10) => {
                    (0..3).for_each(|k| worst[k] = worst[k].max(errors[k]))
                }
                _ => failures.push(format!("{index} {} {as_factor}: {errors:?}", case["kind"])),
            }
        }
    }
    println!("worst mean, variance and likelihood: {worst:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(worst[0] > 0.0);
}
