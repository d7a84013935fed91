//! The Wiener filter for white noise, from the moments of the noisy signal alone.
//!
//! For a window x = s + w with covariance V Λ Vᴴ, the Wiener matrix is V max(0, 1 − σ²/Λ) Vᴴ. The
//! `max` is what a sample covariance needs: less the noise, it is usually indefinite. Each row is a
//! filter with its own delay, so the middle row serves the interior and the others the edges.

use nalgebra::{DMatrix, DVector};

use super::design::Design;
use super::series::Windows;
use crate::linalg::hermitian_eigen;
use crate::{Result, Scalar};

/// The eigendecomposition of the matrix of the Wiener-Hopf equations for a noisy signal.
pub(super) struct Eigenfilter<T> {
    powers: DVector<f64>,
    vectors: DMatrix<T>,
}

impl<T: Scalar> Eigenfilter<T> {
    pub fn new(products: &DMatrix<T>) -> Result<Self> {
        hermitian_eigen(products).map(|(powers, vectors)| Self { powers, vectors })
    }

    /// From the first `taps` lags. A stationary series has the same moments backwards, conjugated,
    /// and averaging the two makes the middle row a filter with no phase error.
    pub fn of_windows(windows: &Windows<T>, taps: usize) -> Result<Self> {
        let (last, products) = (taps - 1, &windows.products);
        let average = |k, j| (products[(k, j)] + products[(last - j, last - k)]).scale(0.5);
        Self::new(&DMatrix::from_fn(taps, taps, average))
    }

    fn gains(&self, noise: f64) -> impl Iterator<Item = f64> {
        // Noise below the rounding of the powers cannot be told from signal, so all of it passes.
        let is_hidden = noise <= self.powers.len() as f64 * f64::EPSILON * self.powers.max();
        self.powers.iter().map(move |&power| match is_hidden {
            true => 1.0,
            false => 1.0 - noise / power.max(noise),
        })
    }

    /// Stein's unbiased estimate of the error of one row, in units of the noise, with a term for
    /// having fitted the row to `count` samples. It is never put below the noise that passes plus
    /// that term, so a row that passes nothing does not claim to be exact.
    pub fn risk(&self, noise: f64, delay: usize, count: usize) -> f64 {
        let fitting = 0.5 * self.powers.len() as f64 / count as f64;
        let (mut risk, mut passed) = (fitting, fitting);
        for (k, (gain, &power)) in self.gains(noise).zip(&self.powers).enumerate() {
            let share = self.vectors[(delay, k)].modulus_squared();
            risk += share
                * if gain > 0.0 {
                    gain
                } else {
                    power / noise - 1.0
                };
            passed += share * gain * gain;
        }
        risk.max(passed)
    }

    /// The taps that apply these gains along the eigenvectors.
    fn row(&self, gains: &[f64], delay: usize) -> Vec<T> {
        let weight = |k, _| self.vectors[(delay, k)].conjugate().scale(gains[k]);
        (&self.vectors * DVector::from_fn(gains.len(), weight))
            .data
            .into()
    }

    /// The filter for a series `mean + scale · values`, where `noise` is in the units of the values.
    pub fn design(&self, noise: f64, delay: usize, mean: T, scale: f64) -> Design<T> {
        let gains: Vec<f64> = self.gains(noise).collect();
        let passed = |k: usize| {
            self.powers[k] * (self.vectors[(delay, k)].scale(gains[k])).modulus_squared()
        };
        let explained: f64 = (0..gains.len()).map(passed).sum();
        let explained_power = explained.max(0.0) * scale * scale;
        Design {
            taps: self.row(&gains, delay),
            rest: (mean, mean),
            explained_power,
            mse: None,
        }
    }

    /// The estimate of a whole window. Both run from the oldest sample to the newest.
    pub fn smooth(&self, noise: f64, window: &[T]) -> Vec<T> {
        let newest_first =
            DVector::from_iterator(window.len(), window.iter().rev().map(|x| x.conjugate()));
        let mut parts = self.vectors.ad_mul(&newest_first);
        parts
            .iter_mut()
            .zip(self.gains(noise))
            .for_each(|(part, gain)| *part = part.scale(gain));
        (&self.vectors * parts)
            .iter()
            .rev()
            .map(|x| x.conjugate())
            .collect()
    }
}
