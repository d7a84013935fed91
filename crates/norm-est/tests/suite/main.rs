//! Tests of the public interface. Expected values come from Arb, mpmath or a closed form.

mod adaptive;
mod bad_input;
mod chi;
#[cfg(feature = "correlated")]
mod correlated;
mod estimators;
mod fits;
mod inference;
mod privacy;
#[cfg(feature = "serde")]
mod stored;
mod theorems;

use ndarray::{Array1, Array2};
use norm_est::NormPosteriors;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const EPS: f64 = f64::EPSILON;

fn seeded(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn log_uniform(rng: &mut impl Rng, low: f64, high: f64) -> f64 {
    rng.random_range(low.ln()..high.ln()).exp()
}

fn normals(rng: &mut impl Rng, shape: (usize, usize)) -> Array2<f64> {
    Array2::from_shape_simple_fn(shape, || rng.sample(rand_distr::StandardNormal))
}

/// The numeric columns of a file written by a generator in xtask/reference/.
fn cases(name: &str) -> Vec<Vec<f64>> {
    let path = format!("{}/tests/cases/{name}.csv", env!("CARGO_MANIFEST_DIR"));
    let numbers = |line: &str| {
        line.split(',')
            .filter_map(|cell| cell.parse().ok())
            .collect()
    };
    let rows: Vec<_> = std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .skip(1)
        .map(numbers)
        .collect();
    assert!(rows.len() >= 10);
    rows
}

#[track_caller]
fn assert_close(found: f64, expected: f64, relative: f64) {
    let error = ((found - expected) / expected).abs();
    assert!(
        found == expected || error <= relative,
        "{found:e} is not {expected:e}: off by {error:e}"
    );
}

fn row_norms(xs: &Array2<f64>) -> Array1<f64> {
    xs.outer_iter().map(|x| x.dot(&x).sqrt()).collect()
}

fn rmse(estimates: &Array1<f64>, truths: &Array1<f64>) -> f64 {
    (estimates - truths).pow2().mean().unwrap().sqrt()
}

fn coverage(posteriors: &NormPosteriors, level: f64, truths: &Array1<f64>) -> f64 {
    let intervals = posteriors.credible_intervals(level).unwrap();
    let hits = intervals
        .iter()
        .zip(truths)
        .filter(|&(&(low, high), x)| (low..=high).contains(x));
    hits.count() as f64 / truths.len() as f64
}

#[track_caller]
fn assert_covers_at_its_rate(posteriors: &NormPosteriors, truths: &Array1<f64>) {
    for level in [0.5, 0.95] {
        let found = coverage(posteriors, level, truths);
        let std_error = (level * (1.0 - level) / truths.len() as f64).sqrt();
        assert!(
            (found - level).abs() < 4.0 * std_error,
            "{found} at level {level}"
        );
    }
}

fn digits() -> Array2<f64> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/data/digits.npy");
    ndarray_npy::read_npy::<_, Array2<u8>>(path)
        .unwrap()
        .mapv(f64::from)
}

fn breast_cancer() -> Array2<f64> {
    ndarray_npy::read_npy(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/data/breast_cancer.npy"
    ))
    .unwrap()
}
