//! Sample correlations of a series.

use nalgebra::DMatrix;

use super::convolution::{Transform, slide};
use crate::linalg::mirror;
use crate::linalg::scalar::largest;
use crate::{Result, Scalar, check};

/// Sums run in blocks of this many terms, so that their rounding hardly grows with the length.
const BLOCK: usize = 1024;

/// A series as `mean + scale · values`, so that its products neither cancel nor overflow.
pub struct Centred<T> {
    pub values: Vec<T>,
    pub mean: T,
    pub scale: f64,
}

impl<T: Scalar> Centred<T> {
    pub fn new(argument: &'static str, series: &[T], minimum: usize) -> Result<Self> {
        check::at_least(argument, series.len(), minimum.max(1))?;
        check::finite(argument, series)?;
        // Starting from the first sample makes the mean of a constant exact.
        let mut values: Vec<T> = series.iter().map(|&x| x - series[0]).collect();
        check::no_overflow("the range of the series", &values)?;
        let scale = largest(values.iter().copied()).clamp(f64::MIN_POSITIVE, f64::MAX);
        values
            .iter_mut()
            .for_each(|value| *value = value.unscale(scale));
        let shift = sum(&values).unscale(values.len() as f64);
        values.iter_mut().for_each(|value| *value -= shift);
        Ok(Self {
            values,
            mean: series[0] + shift.scale(scale),
            scale,
        })
    }

    /// A power of the values, in the units of the series.
    pub fn power(&self, scaled: f64) -> f64 {
        scaled.max(0.0) * self.scale * self.scale
    }

    /// The rounding that each of the values carries from the series.
    pub fn rounding(&self) -> f64 {
        match self.scale > f64::MIN_POSITIVE {
            true => f64::EPSILON * (1.0 + self.mean.norm1() / self.scale),
            false => f64::EPSILON,
        }
    }

    /// The autocorrelation with divisor N, which is never indefinite.
    pub fn autocorrelation(&self, lags: usize) -> Vec<T> {
        let padded = [&vec![T::zero(); lags - 1], self.values.as_slice()].concat();
        let mut auto = correlate(&self.values, &padded, lags);
        auto[0] = T::from_real(auto[0].real());
        auto.iter()
            .map(|lag| lag.unscale(self.values.len() as f64))
            .collect()
    }
}

pub fn sum<T: Scalar>(values: &[T]) -> T {
    let add = |sum: T, value: T| sum + value;
    values
        .chunks(BLOCK)
        .map(|chunk| chunk.iter().copied().fold(T::zero(), add))
        .fold(T::zero(), add)
}

/// `Σₙ desired[n] · conj(input[n + lags − 1 − k])` for each lag `k`. The input starts `lags − 1`
/// samples before the desired signal, and both end together.
pub fn correlate<T: Scalar>(desired: &[T], input: &[T], lags: usize) -> Vec<T> {
    // Above this many lags, transforms cost less than sliding products.
    const MOST_DIRECT: usize = 400;
    let mut sums = vec![T::zero(); lags];
    let mut part = sums.clone();
    let size = (4 * lags).next_power_of_two();
    let transform = (lags > MOST_DIRECT).then(|| Transform::new(size));
    let block = if transform.is_some() {
        size - lags + 1
    } else {
        BLOCK
    };
    for (index, desired) in desired.chunks(block).enumerate() {
        let input = &input[index * block..][..desired.len() + lags - 1];
        if let Some(transform) = &transform {
            let mut spectrum = transform.of(input);
            spectrum
                .iter_mut()
                .zip(transform.of(desired))
                .for_each(|(x, d)| *x *= d.conj());
            part = transform.invert(spectrum);
        } else {
            let weights: Vec<T> = desired.iter().map(|d| d.conjugate()).collect();
            slide(&weights, input, &mut part);
        }
        sums.iter_mut()
            .rev()
            .zip(&part)
            .for_each(|(sum, term)| *sum += term.conjugate());
    }
    sums
}

/// The moments of the windows `(x[n], x[n − 1], …)` that lie wholly inside a series. Unlike the
/// autocorrelation they assume nothing beyond its ends, so a tone is exactly singular.
pub struct Windows<T> {
    pub count: usize,
    pub means: Vec<T>,
    /// Entry (k, j) is the mean of `x[n − j] · conj(x[n − k])`, as in the Wiener-Hopf equations.
    pub products: DMatrix<T>,
}

impl<T: Scalar> Windows<T> {
    pub fn new(x: &[T], taps: usize) -> Result<Self> {
        let (newest, end) = (taps - 1, x.len());
        let count = end - newest;
        let mut products = check::zeros("the matrix of correlations", taps, taps)?;
        products
            .column_mut(0)
            .copy_from_slice(&correlate(&x[newest..], x, taps));
        let mut means = vec![sum(&x[newest..]); taps];
        // One more lag on both sides moves the range of the sum back by one sample.
        for j in 1..taps {
            let (gained, lost) = (|lag: usize| x[newest - lag], |lag: usize| x[end - lag]);
            means[j] = means[j - 1] + gained(j) - lost(j);
            for k in j..taps {
                let change = gained(j) * gained(k).conjugate() - lost(j) * lost(k).conjugate();
                products[(k, j)] = products[(k - 1, j - 1)] + change;
            }
        }
        mirror(&mut products);
        products.unscale_mut(count as f64);
        means
            .iter_mut()
            .for_each(|mean| *mean = mean.unscale(count as f64));
        Ok(Self {
            count,
            means,
            products,
        })
    }
}
