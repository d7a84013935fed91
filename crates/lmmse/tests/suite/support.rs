use std::path::PathBuf;

use lmmse::nalgebra::{DMatrix, DVector, Dim, Matrix, Storage};
use lmmse::{Covariance, Gaussian, Scalar};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

/// A stored file, or its namesake in the folder `LMMSE_REFERENCE`, to run on a fresh seed.
pub fn reference(name: &str) -> String {
    let fresh = std::env::var_os("LMMSE_REFERENCE").map(|folder| PathBuf::from(folder).join(name));
    let stored = || {
        PathBuf::from(env!("CARGO_MANIFEST_DIR"))
            .join("tests/data")
            .join(name)
    };
    std::fs::read_to_string(fresh.filter(|path| path.exists()).unwrap_or_else(stored)).unwrap()
}

pub struct Draws(pub Xoshiro256PlusPlus);

impl Draws {
    /// `LMMSE_SEED` moves every test to other draws.
    pub fn new(seed: u64) -> Self {
        let shift = std::env::var("LMMSE_SEED").map_or(0, |text| text.parse::<u64>().unwrap());
        Self(Xoshiro256PlusPlus::seed_from_u64(seed + 1000 * shift))
    }

    pub fn series<T: Scalar>(&mut self, len: usize) -> Vec<T> {
        (0..len).map(|_| T::standard_normal(&mut self.0)).collect()
    }

    pub fn vector<T: Scalar>(&mut self, len: usize) -> DVector<T> {
        self.series(len).into()
    }

    pub fn matrix<T: Scalar>(&mut self, rows: usize, columns: usize) -> DMatrix<T> {
        DMatrix::from_vec(rows, columns, self.series(rows * columns))
    }

    /// A well-conditioned covariance matrix.
    pub fn covariance<T: Scalar>(&mut self, dim: usize) -> DMatrix<T> {
        let root = self.matrix::<T>(dim, dim);
        (&root * root.adjoint()).unscale(dim as f64) + DMatrix::identity(dim, dim)
    }

    pub fn gaussian<T: Scalar>(&mut self, dim: usize) -> Gaussian<T> {
        Gaussian::new(
            self.vector(dim),
            Covariance::dense(self.covariance(dim)).unwrap(),
        )
        .unwrap()
    }
}

/// A value from its parts. A real type drops the second.
pub fn scalar<T: Scalar>(re: f64, im: f64) -> T {
    bytemuck::cast_slice(&[re, im])[0]
}

pub fn lift<T: Scalar>(matrix: DMatrix<f64>) -> DMatrix<T> {
    matrix.map(T::from_real)
}

/// An inverse by nalgebra's LU, which the crate itself never uses.
pub fn inverse<T: Scalar>(matrix: &DMatrix<T>) -> DMatrix<T> {
    matrix.clone().lu().try_inverse().unwrap()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    let close = found == expected || (found - expected).abs() <= tolerance * expected.abs();
    assert!(close, "found {found:e}, expected {expected:e}");
}

/// Compares every entry against the largest expected one.
#[track_caller]
pub fn assert_close<T: Scalar, R1: Dim, C1: Dim, R2: Dim, C2: Dim>(
    found: &Matrix<T, R1, C1, impl Storage<T, R1, C1>>,
    expected: &Matrix<T, R2, C2, impl Storage<T, R2, C2>>,
    tolerance: f64,
) {
    assert_eq!(found.shape(), expected.shape());
    let entries = |it: &mut dyn Iterator<Item = &T>| it.copied().collect::<Vec<T>>();
    assert_series(
        &entries(&mut found.iter()),
        &entries(&mut expected.iter()),
        tolerance,
    );
}

#[track_caller]
pub fn assert_series<T: Scalar>(found: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let allowed = tolerance
        * expected
            .iter()
            .map(|entry| entry.modulus())
            .fold(0.0, f64::max);
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).modulus() <= allowed,
            "at {index}: {found}, not {expected}"
        );
    }
}

/// Asserts an error whose message holds `words`.
#[track_caller]
pub fn assert_refused<V>(result: lmmse::Result<V>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(
        message.contains(words),
        "\"{message}\" does not say \"{words}\""
    );
}

/// The causal convolution from rest, by its definition.
pub fn convolve<T: Scalar>(taps: &[T], signal: &[T]) -> Vec<T> {
    let output = |n: usize| {
        let terms = taps.iter().zip(signal[..=n].iter().rev());
        terms.fold(T::zero(), |sum, (&tap, &x)| sum + tap * x)
    };
    (0..signal.len()).map(output).collect()
}

pub fn mean_square_gap<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(&a, &b)| (a - b).modulus_squared())
        .sum::<f64>()
        / a.len() as f64
}

/// A cosine, or for a complex type the exponential.
pub fn tone<T: Scalar>(frequency: f64, phase: f64, len: usize) -> Vec<T> {
    let angles = (0..len).map(|n| frequency * n as f64 + phase);
    angles
        .map(|angle| scalar(angle.cos(), angle.sin()))
        .collect()
}

impl Draws {
    /// `x[n] = Σ weights[k] x[n − 1 − k] + w[n]` for white `w` of variance 1, once it has settled.
    pub fn autoregressive<T: Scalar>(&mut self, weights: &[T], len: usize) -> Vec<T> {
        let mut x = self.series::<T>(len + 1000);
        for n in weights.len()..x.len() {
            x[n] = weights
                .iter()
                .enumerate()
                .fold(x[n], |sum, (k, &w)| sum + w * x[n - 1 - k]);
        }
        x.split_off(1000)
    }

    pub fn add_noise<T: Scalar>(&mut self, signal: &[T], std: f64) -> Vec<T> {
        signal
            .iter()
            .map(|&s| s + T::standard_normal(&mut self.0).scale(std))
            .collect()
    }
}
