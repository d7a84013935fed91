//! How stationary noise spreads over the coefficients of each transform.

use num_complex::Complex;

use super::dct;
use crate::wiener::convolution::Transform;

/// Rounding in the correlations hides any variance below this share of the whole.
const LEAST_VARIANCE: f64 = 1e-14;

/// The correlations of noise whose variance is 1.
#[derive(Clone, Debug)]
pub enum Colour {
    White,
    /// E[w(x + dx, y + dy) · conj(w(x, y))] in rows of `width`, wrapping around in both directions.
    Correlated {
        lags: Vec<Complex<f64>>,
        width: usize,
    },
}

/// Σₙ a[n] a[n + lag] for each lag from 0.
fn self_products(a: &[f64]) -> Vec<f64> {
    let transform = Transform::new(2 * a.len());
    let powers = transform
        .of(a)
        .iter()
        .map(|z| z.norm_sqr().into())
        .collect();
    let mut products: Vec<f64> = transform.invert(powers);
    products.truncate(a.len());
    products
}

impl Colour {
    fn at(&self, dx: isize, dy: isize) -> Complex<f64> {
        match self {
            Self::White => f64::from(dx == 0 && dy == 0).into(),
            Self::Correlated { lags, width } => {
                let [x, y] = [(dx, *width), (dy, lags.len() / width)]
                    .map(|(lag, len)| lag.rem_euclid(len as isize) as usize);
                lags[y * width + x]
            }
        }
    }

    /// The variance of each coefficient of an orthonormal cosine transform, row by row.
    pub fn in_cosines(&self, width: usize, height: usize) -> Vec<f64> {
        if matches!(self, Self::White) {
            return vec![1.0; width * height];
        }
        let [across, down] = [width, height].map(|len| -> Vec<_> {
            (0..len)
                .map(|k| self_products(&dct::basis(len, k)))
                .collect()
        });
        let lags = |len: usize| 1 - len as isize..len as isize;
        let variance = |at: usize| {
            let (across, down) = (&across[at % width], &down[at / width]);
            let row = |dy| -> f64 {
                let terms = lags(width).map(|dx| across[dx.unsigned_abs()] * self.at(dx, dy).re);
                terms.sum()
            };
            let sum: f64 = lags(height)
                .map(|dy| down[dy.unsigned_abs()] * row(dy))
                .sum();
            sum.max(LEAST_VARIANCE)
        };
        (0..width * height).map(variance).collect()
    }

    /// The variance at the frequencies k/(2 · len) of a series under a window whose mean square is 1.
    pub fn in_half_bins(&self, window: &[f64]) -> Vec<f64> {
        let len = window.len();
        if matches!(self, Self::White) {
            return vec![1.0; 2 * len];
        }
        let terms = self_products(window).into_iter().zip(0..);
        let lags: Vec<_> = terms
            .map(|(w, lag)| self.at(lag, 0) * w / len as f64)
            .collect();
        // The negative lags add the conjugate.
        let spectrum = Transform::new(2 * len).of(&lags);
        let variance = |bin: &Complex<f64>| (2.0 * bin.re - lags[0].re).max(LEAST_VARIANCE);
        spectrum.iter().map(variance).collect()
    }
}
