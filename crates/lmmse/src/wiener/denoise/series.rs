//! Denoising one series.

use super::mix::{self, Noise};
use super::spectrum::{NoiseSpectrum, frame_for};
use crate::wiener::local::{Colour, Field};
use crate::wiener::noise;
use crate::wiener::series::Centred;
use crate::wiener::smoother::smooth;
use crate::{Result, Scalar, check};

/// Noise below this share of the data's range is lost in the rounding of the transforms.
const FAINTEST: f64 = 1e-14;
/// Fewer values than this come back as they are.
const FEWEST: usize = 4;

/// What [`denoise_with`] is told; what is `None` it works out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DenoiseOptions {
    /// The variance of the noise.
    pub noise_variance: Option<f64>,
    /// Asks for the plain, time-invariant Wiener filter of this length in place of the adaptive one.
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
    /// The length of the time-invariant filter: the one asked for, or else the one that the adaptive
    /// filter mixes in.
    pub taps: usize,
    /// The predicted mean squared error. It includes noise that was left in for fear that it is signal.
    pub mse: f64,
}

/// Removes white noise from a series, with a Wiener filter that adapts to each part of it.
///
/// It keeps steps, spikes, tones and chirps, and treats the ends like the middle. The noise level is
/// estimated; where the data cannot tell noise from signal, it errs towards removing less. A series
/// with no noise, or with fewer than 16 samples, comes back unchanged. Time and memory are linear in
/// the length.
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

/// As [`denoise`], with a known noise variance, or with the plain filter.
///
/// # Errors
/// As for [`denoise`], or if the noise variance is negative or not finite. With `taps`, as for
/// [`FirWiener::smoother`](crate::FirWiener::smoother).
pub fn denoise_with<T: Scalar>(noisy: &[T], options: DenoiseOptions) -> Result<Denoised<T>> {
    let Some(taps) = options.taps else {
        return in_white_noise("noisy", noisy, noisy.len(), options.noise_variance);
    };
    let (signal, noise_variance, mse) = smooth(noisy, taps, options.noise_variance)?;
    Denoised {
        signal,
        noise_variance,
        taps,
        mse,
    }
    .checked()
}

/// As [`denoise`], for stationary noise that is not white, such as hum, drift or filtered noise.
///
/// # Errors
/// As for [`denoise`], or if the series is real and the spectrum is not symmetric.
///
/// ```
/// use lmmse::{NoiseSpectrum, denoise_coloured};
///
/// let hum = |n: usize| (0.9 * n as f64).sin();
/// let noise = NoiseSpectrum::from_samples(&(5000..9000).map(hum).collect::<Vec<_>>())?;
/// let step = |n: usize| f64::from(n > 700);
/// let noisy: Vec<f64> = (0..2000).map(|n| step(n) + hum(n)).collect();
/// let clean = denoise_coloured(&noisy, &noise)?.signal;
/// assert!(clean[600].abs() < 0.05 && (clean[800] - 1.0).abs() < 0.05);
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn denoise_coloured<T: Scalar>(noisy: &[T], noise: &NoiseSpectrum) -> Result<Denoised<T>> {
    let series = Centred::new("noisy", noisy, 1)?;
    let field = Field::from_scalars(&series.values, noisy.len())?;
    let ((colour, gains), scale) = (noise.colour::<T>()?, series.scale);
    let unit = Noise {
        colour,
        gains: Some(gains),
        longest_frame: noise.longest_frame,
    };
    restore(
        noisy,
        (field, scale),
        &unit,
        (noise.std(), noise.variance()),
    )
}

/// Denoises rows of `width` values.
pub(super) fn in_white_noise<T: Scalar>(
    argument: &'static str,
    noisy: &[T],
    width: usize,
    noise_variance: Option<f64>,
) -> Result<Denoised<T>> {
    let Centred { values, scale, .. } = Centred::new(argument, noisy, 1)?;
    let field = Field::from_scalars(&values, width)?;
    drop(values);
    let (std, doubt) = match noise_variance {
        Some(variance) => {
            check::non_negative("noise_variance", variance).map(|()| (variance.sqrt(), 0.0))?
        }
        None => {
            let (level, parts) = (noise::estimate(&field)?, T::PARTS as f64);
            (
                (level.safe * parts).sqrt() * scale,
                level.doubt * parts * scale * scale,
            )
        }
    };
    let white = Noise {
        colour: Colour::White,
        gains: None,
        longest_frame: usize::MAX,
    };
    let mut found = restore(
        noisy,
        (field, scale),
        &white,
        (std, noise_variance.unwrap_or(std * std)),
    )?;
    found.mse = (found.mse + doubt).min(f64::MAX);
    Ok(found)
}

/// `field` is `noisy` less its mean, over `scale`.
fn restore<T: Scalar>(
    noisy: &[T],
    (mut field, scale): (Field, f64),
    noise: &Noise,
    (std, noise_variance): (f64, f64),
) -> Result<Denoised<T>> {
    let mut signal = check::capacity("the denoised signal", noisy.len())?;
    let (part_std, mut risk) = (std / (T::PARTS as f64).sqrt(), 1.0);
    if part_std > FAINTEST * scale && noisy.len() >= FEWEST {
        field.scale(scale / part_std);
        let outcome = mix::denoise(&field, noise)?;
        let pairs = noisy.iter().zip(outcome.removed.scalars::<T>());
        signal.extend(pairs.map(|(&x, removed)| x - removed.scale(part_std)));
        risk = outcome.risk;
    } else {
        signal.extend_from_slice(noisy);
    }
    let taps = (frame_for(noisy.len()) + 1).min(noisy.len().div_ceil(2));
    Denoised {
        signal,
        noise_variance,
        taps,
        mse: risk * noise_variance,
    }
    .checked()
}

impl<T: Scalar> Denoised<T> {
    fn checked(self) -> Result<Self> {
        check::no_overflow("the denoised signal", &self.signal)?;
        check::no_overflow("the noise variance", &[self.noise_variance, self.mse])?;
        Ok(self)
    }
}
