//! Linear models at extreme scales, against `xtask/reference/make_lmmse_cases.py`.

use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Complex, Covariance, Gaussian, KalmanFilter, Lmmse, Scalar};
use serde_json::Value;

use crate::support::{reference, scalar};

fn matrix<T: Scalar>(value: &Value) -> DMatrix<T> {
    let rows: Vec<Vec<[f64; 2]>> = serde_json::from_value(value.clone()).unwrap();
    DMatrix::from_fn(rows.len(), rows[0].len(), |i, j| {
        scalar(rows[i][j][0], rows[i][j][1])
    })
}

fn covariance<T: Scalar>(value: &Value) -> Covariance<T> {
    let dense = matrix::<T>(value);
    if dense == DMatrix::from_diagonal(&dense.diagonal()) {
        Covariance::diagonal(dense.diagonal().map(T::real)).unwrap()
    } else {
        Covariance::dense(dense).unwrap()
    }
}

/// The worst relative error in an estimate and in a variance.
fn errors<T: Scalar>(case: &Value, sequential: bool) -> [f64; 2] {
    let vector = |name: &str| -> DVector<T> { matrix(&case[name]).column(0).into() };
    let prior = Gaussian::new(vector("mean"), covariance(&case["prior"])).unwrap();
    let (h, noise, x) = (matrix(&case["h"]), covariance(&case["noise"]), vector("x"));
    let posterior = if sequential {
        let mut filter = KalmanFilter::new(&prior).unwrap();
        filter.update(&h, &x, &noise).unwrap();
        filter.posterior().unwrap()
    } else {
        Lmmse::from_linear_model(&prior, &h, &noise)
            .unwrap()
            .posterior(&x)
            .unwrap()
    };
    let (variances, estimate) = (posterior.covariance().variances(), vector("estimate"));
    (0..prior.dim()).fold([0.0; 2], |worst, i| {
        let number = |name: &str| case[name][i].as_f64().unwrap();
        let miss = (posterior.mean()[i] - estimate[i]).modulus() / number("estimate_terms");
        let variance_miss =
            (variances[i] - number("variances")).abs() / number("variances").max(1e-100);
        [miss.max(worst[0]), variance_miss.max(worst[1])]
    })
}

fn check_all(sequential: bool) {
    let (mut worst, mut failures) = ([0.0_f64; 2], Vec::new());
    for (index, line) in reference("linear_models.jsonl").lines().enumerate() {
        let case: Value = serde_json::from_str(line).unwrap();
        let errors = if case["complex"] == true {
            errors::<Complex<f64>>(&case, sequential)
        } else {
            errors::<f64>(&case, sequential)
        };
        worst = [worst[0].max(errors[0]), worst[1].max(errors[1])];
        if errors.iter().any(|&error| error > 1e-11) {
            failures.push(format!(
                "{index} {}: {:.1e} {:.1e}",
                case["kind"], errors[0], errors[1]
            ));
        }
    }
    println!(
        "worst estimate {:.1e}, worst variance {:.1e}",
        worst[0], worst[1]
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_batch_estimator_matches_high_precision() {
    check_all(false);
}

#[test]
fn the_sequential_estimator_matches_high_precision() {
    check_all(true);
}
