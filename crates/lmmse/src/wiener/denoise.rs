//! Removing white noise, given only the noisy series.
//!
//! For a window x = s + w with covariance V Λ Vᴴ, the Wiener matrix is V max(0, 1 − σ²/Λ) Vᴴ. The
//! `max` is what a sample covariance needs: less the noise, it is usually indefinite. Each row is a
//! filter with its own delay, so the middle row serves the interior and the others the edges.

use nalgebra::{DMatrix, DVector};

use super::bursts::{self, Band};
use super::fir::{Design, check_shape};
use super::series::{Centred, Windows};
use crate::linalg::hermitian_eigen;
use crate::{FirWiener, MAX_FITTED_TAPS, Result, Scalar, check};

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
    fn of_windows(windows: &Windows<T>, taps: usize) -> Result<Self> {
        let (last, products) = (taps - 1, &windows.products);
        let average = |k, j| (products[(k, j)] + products[(last - j, last - k)]).scale(0.5);
        Self::new(&DMatrix::from_fn(taps, taps, average))
    }

    /// The mean of the least eigenvalues, as many as differ only by the scatter of `count` samples.
    fn noise_floor(&self, count: usize) -> f64 {
        let powers = self.powers.as_slice();
        let scatter = (1.0 + 1.5 * (powers.len() as f64 / count as f64).sqrt()).powi(2);
        let mean = |len: usize| powers[..len].iter().sum::<f64>() / len as f64;
        let flat = (2..=powers.len())
            .rev()
            .find(|&len| powers[len - 1] <= scatter * mean(len - 1));
        mean(flat.unwrap_or(1)).max(0.0)
    }

    fn gains(&self, noise: f64) -> impl Iterator<Item = f64> {
        let gain = move |&power: &f64| {
            if power > noise {
                1.0 - noise / power
            } else {
                f64::from(noise == 0.0)
            }
        };
        self.powers.iter().map(gain)
    }

    /// Stein's unbiased estimate of the error of one row, in units of the noise, with a term for
    /// having fitted the row to `count` samples. It is never put below the noise that passes.
    fn risk(&self, noise: f64, delay: usize, count: usize) -> f64 {
        let (mut risk, mut passed) = (0.5 * self.powers.len() as f64 / count as f64, 0.0);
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

    /// What the middle row would pass if the signal were twice as strong, and not if half as strong.
    fn transition(&self, noise: f64) -> Band<T> {
        let swing = |gain: f64| 2.0 * gain / (1.0 + gain) - gain / (2.0 - gain);
        let gains: Vec<f64> = self.gains(noise).map(swing).collect();
        let sum = |power: i32| gains.iter().map(|gain| gain.powi(power)).sum::<f64>();
        Band {
            taps: self.row(&gains, gains.len() / 2),
            width: sum(2).powi(2) / (sum(4) * gains.len() as f64),
        }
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
    fn smooth(&self, noise: f64, window: &[T]) -> Vec<T> {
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

/// The given noise variance in the units of the values, or else an estimate.
fn noise_level<T: Scalar>(
    series: &Centred<T>,
    given: Option<f64>,
    estimate: impl FnOnce() -> f64,
) -> Result<f64> {
    let Some(variance) = given else {
        return Ok(estimate());
    };
    check::non_negative("noise_variance", variance)?;
    Ok((variance / series.scale / series.scale).min(f64::MAX))
}

impl<T: Scalar> FirWiener<T> {
    /// The estimator of `s[n − delay]` from `noisy = s + w`, where `w` is white, fitted to the noisy
    /// series alone. A delay of 0 filters, and `taps / 2` smooths best.
    ///
    /// If `noise_variance` is `None` it is estimated, as in [`denoise`].
    ///
    /// # Errors
    /// If `taps` is 0 or above [`MAX_FITTED_TAPS`], `delay` is not under `taps`, the series has fewer
    /// than `2 · taps − 1` samples, a number is not finite, or the noise variance is negative.
    pub fn smoother(
        noisy: &[T],
        taps: usize,
        delay: usize,
        noise_variance: Option<f64>,
    ) -> Result<Self> {
        check_shape(taps, delay, MAX_FITTED_TAPS)?;
        let series = Centred::new("noisy", noisy, 2 * taps - 1)?;
        let windows = Windows::new(&series.values, taps)?;
        let filter = Eigenfilter::of_windows(&windows, taps)?;
        let noise = noise_level(&series, noise_variance, || {
            filter.noise_floor(windows.count)
        })?;
        let mse = Some(series.power(noise * filter.risk(noise, delay, windows.count)));
        Self::new(Design {
            mse,
            ..filter.design(noise, delay, series.mean, series.scale)
        })
    }
}

/// What [`denoise_with`] is told; what is `None` it works out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DenoiseOptions {
    /// The variance of the noise.
    pub noise_variance: Option<f64>,
    /// The length of the filter. Giving one also keeps the filter time-invariant.
    pub taps: Option<usize>,
}

/// The result of [`denoise`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Denoised<T: Scalar = f64> {
    /// The estimate of the signal, aligned with the input and as long.
    pub signal: Vec<T>,
    /// The variance of the noise, as given or estimated.
    pub noise_variance: f64,
    /// The length of the filter, as given or chosen.
    pub taps: usize,
    /// The predicted mean squared error away from the edges.
    pub mse: f64,
}

/// Removes white noise from a series with a Wiener smoother fitted to the series itself.
///
/// The mean is kept, and the edges get filters of their own. The length of the filter, up to 127, is
/// the one with the least predicted error. The noise variance is taken to be the floor of the
/// spectrum, which is right if the signal leaves some band nearly empty. If it does not, give the
/// variance to [`denoise_with`].
///
/// If the data show that the signal comes in bursts, as heartbeats and steps do, the filter also
/// widens during them and narrows between them.
///
/// # Errors
/// If the series is empty or not finite, or its noise variance overflows.
///
/// ```
/// let tone = |n: usize| 5.0 + (0.1 * n as f64).sin();
/// let noise = |n: usize| (n.pow(3) % 1009) as f64 / 1009.0 - 0.5;
/// let noisy: Vec<f64> = (0..1000).map(|n| tone(n) + noise(n)).collect();
/// let clean = lmmse::denoise(&noisy)?.signal;
/// let error: f64 = (0..1000).map(|n| (clean[n] - tone(n)).powi(2)).sum();
/// assert!(error < 0.2 * (0..1000).map(|n| noise(n).powi(2)).sum::<f64>());
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn denoise<T: Scalar>(noisy: &[T]) -> Result<Denoised<T>> {
    denoise_with(noisy, DenoiseOptions::default())
}

/// As [`denoise`], with a known noise variance or a chosen length.
///
/// # Errors
/// As for [`FirWiener::smoother`].
pub fn denoise_with<T: Scalar>(noisy: &[T], options: DenoiseOptions) -> Result<Denoised<T>> {
    const LENGTHS: [usize; 7] = [127, 63, 31, 15, 7, 3, 1];
    let affordable =
        |&taps: &usize| 8 * taps <= noisy.len() || (taps <= 3 && 2 * taps <= noisy.len() + 1);
    let lengths: Vec<usize> = options.taps.map_or_else(
        || LENGTHS.into_iter().filter(affordable).collect(),
        |taps| vec![taps],
    );
    let longest = lengths.first().copied().unwrap_or(1);
    check_shape(longest, 0, MAX_FITTED_TAPS)?;
    let series = Centred::new("noisy", noisy, 2 * longest - 1)?;
    let windows = Windows::new(&series.values, longest)?;
    let mut filter = Eigenfilter::of_windows(&windows, longest)?;
    let noise = noise_level(&series, options.noise_variance, || {
        filter.noise_floor(windows.count)
    })?;

    let risk = |filter: &Eigenfilter<T>| filter.risk(noise, filter.powers.len() / 2, windows.count);
    for &taps in &lengths[1..] {
        let shorter = Eigenfilter::of_windows(&windows, taps)?;
        if risk(&shorter) < risk(&filter) {
            filter = shorter;
        }
    }

    let (taps, x) = (filter.powers.len(), &series.values);
    let delay = taps / 2;
    let fir = FirWiener::new(filter.design(noise, delay, T::zero(), 1.0))?;
    let mut signal = fir.filter(x)?;
    signal.drain(..delay);
    signal.extend(&filter.smooth(noise, &x[x.len() - taps..])[taps - delay..]);
    let start = taps - 1 - delay;
    signal[..start].copy_from_slice(&filter.smooth(noise, &x[..taps])[..start]);
    let mut mse = noise * risk(&filter);
    if options.taps.is_none() {
        // Both figures are estimates, so their difference could be negative.
        mse -= bursts::follow(&filter.transition(noise), noise, x, &mut signal)?.min(0.9 * mse);
    }
    signal
        .iter_mut()
        .for_each(|value| *value = series.mean + value.scale(series.scale));
    check::no_overflow("the denoised signal", &signal)?;
    let noise_variance = options.noise_variance.unwrap_or(series.power(noise));
    let mse = series.power(mse);
    check::no_overflow("the noise variance", &[noise_variance, mse])?;
    Ok(Denoised {
        signal,
        noise_variance,
        taps,
        mse,
    })
}
