//! The time-invariant smoother that is fitted to a noisy series.

use super::design::{Design, MAX_FITTED_TAPS, check_shape};
use super::eigenfilter::Eigenfilter;
use super::fir::FirWiener;
use super::local::Field;
use super::noise::{self, Level};
use super::series::{Centred, Windows};
use crate::{Result, Scalar, check};

/// A series, its filter, and the noise and the error in the units of its values.
struct Fitted<T> {
    series: Centred<T>,
    filter: Eigenfilter<T>,
    noise: f64,
    mse: f64,
}

impl<T: Scalar> Fitted<T> {
    fn new(noisy: &[T], taps: usize, delay: usize, noise_variance: Option<f64>) -> Result<Self> {
        check_shape(taps, delay, MAX_FITTED_TAPS)?;
        check::non_negative("noise_variance", noise_variance.unwrap_or(0.0))?;
        let series = Centred::new("noisy", noisy, 2 * taps - 1)?;
        let windows = Windows::new(&series.values, taps)?;
        let filter = Eigenfilter::of_windows(&windows, taps)?;
        let (noise, doubt) = match noise_variance {
            Some(variance) => ((variance / series.scale / series.scale).min(f64::MAX), 0.0),
            None => {
                let Level { safe, doubt, .. } =
                    noise::estimate(&Field::from_scalars(&series.values, noisy.len())?)?;
                (safe * T::PARTS as f64, doubt * T::PARTS as f64)
            }
        };
        let mse = noise * filter.risk(noise, delay, windows.count) + doubt;
        Ok(Self {
            series,
            filter,
            noise,
            mse,
        })
    }
}

impl<T: Scalar> FirWiener<T> {
    /// The estimator of `s[n − delay]` from `noisy = s + w`, where `w` is white, fitted to the noisy
    /// series alone. A delay of 0 filters, and `taps / 2` smooths best.
    ///
    /// If `noise_variance` is `None` it is estimated, as in [`denoise`](crate::denoise).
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
        let Fitted {
            series,
            filter,
            noise,
            mse,
        } = Fitted::new(noisy, taps, delay, noise_variance)?;
        Self::new(Design {
            mse: Some(series.power(mse)),
            ..filter.design(noise, delay, series.mean, series.scale)
        })
    }
}

/// The smoothed series, aligned with the input, then the noise variance and the error. The edges get
/// filters of their own.
pub fn smooth<T: Scalar>(
    noisy: &[T],
    taps: usize,
    noise_variance: Option<f64>,
) -> Result<(Vec<T>, f64, f64)> {
    let delay = taps / 2;
    let Fitted {
        series,
        filter,
        noise,
        mse,
    } = Fitted::new(noisy, taps, delay, noise_variance)?;
    let x = &series.values;
    let fir = FirWiener::new(filter.design(noise, delay, T::zero(), 1.0))?;
    let mut signal = fir.filter(x)?;
    signal.drain(..delay);
    signal.extend(&filter.smooth(noise, &x[x.len() - taps..])[taps - delay..]);
    let start = taps - 1 - delay;
    signal[..start].copy_from_slice(&filter.smooth(noise, &x[..taps])[..start]);
    for value in &mut signal {
        *value = series.mean + value.scale(series.scale);
    }
    Ok((
        signal,
        noise_variance.unwrap_or(series.power(noise)),
        series.power(mse),
    ))
}
