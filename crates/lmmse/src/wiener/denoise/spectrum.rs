//! Power spectra: of coloured noise, and of a series for its time-invariant Wiener filter.

use num_complex::Complex;

use crate::linalg::scalar::largest;
use crate::wiener::convolution::{Convolver, Transform};
use crate::wiener::local::{Colour, Extended, Field, hann};
use crate::wiener::series::Centred;
use crate::wiener::spectral::{check_spectrum, refined};
use crate::{Result, Scalar, check};

/// The fewest frequencies on which a noise spectrum is held: twice the longest frame.
const FEWEST_BINS: usize = 4096;
/// The fewest samples from which a noise spectrum is estimated.
const FEWEST_SAMPLES: usize = 64;
/// A stretch of noise is cut into at least half this many frames, which fixes each bin to about 25%.
const FRAMES_IN_SAMPLE: usize = 16;
/// A spectrum averages at most this many frames, which fixes each bin to 3%.
const MOST_FRAMES: usize = 1024;
/// The longest frame of an estimated spectrum.
const LONGEST_FRAME: usize = 2048;

/// The frame that balances resolution against scatter: each grows as the root of the length.
pub fn frame_for(len: usize) -> usize {
    (len.isqrt().next_power_of_two()).clamp(2, LONGEST_FRAME)
}

/// Welch's estimate in `size` bins, per real part. The field's mean must be near 0.
fn welch(series: &Field, size: usize) -> Vec<f64> {
    let (window, transform) = (hann(size), Transform::new(size));
    let room = series.width - size;
    let frames = (3 * room / size + 1).min(MOST_FRAMES);
    let (mut powers, mut frame, mut scratch) = (vec![0.0; size], Vec::new(), Vec::new());
    let (re, im) = (series.plane(0), series.plane(series.planes - 1));
    let imaginary = (series.planes - 1) as f64;
    for index in 0..frames {
        let start = room * index / (frames - 1).max(1);
        let values = re[start..].iter().zip(&im[start..]).zip(&window);
        frame.clear();
        frame.extend(values.map(|((&re, &im), w)| Complex::new(re, im * imaginary) * w));
        transform.in_place(&mut frame, &mut scratch);
        for (power, bin) in powers.iter_mut().zip(&frame) {
            *power += bin.norm_sqr() / (frames * size * series.planes) as f64;
        }
    }
    powers
}

/// Applies the zero-phase filter with these gains to the `len` samples in the middle of `series`.
fn filter(gains: Vec<Complex<f64>>, series: &Field, len: usize) -> Result<Field> {
    fn apply<T: Scalar>(gains: Vec<Complex<f64>>, series: &Field, len: usize) -> Result<Field> {
        let reach = gains.len() / 2;
        let convolver = Convolver::from_gains(&Transform::new(gains.len()), gains);
        let values = series.scalars().skip((series.width - len) / 2 - reach);
        let values: Vec<T> = values.take(len + 2 * reach).collect();
        Field::from_scalars(&convolver.inside(&values)?, len)
    }
    match series.planes {
        1 => apply::<f64>(gains, series, len),
        _ => apply::<Complex<f64>>(gains, series, len),
    }
}

/// What the Wiener filter for the series' own spectrum removes. It is the best there is for a
/// stationary Gaussian signal, where a threshold can only do harm.
pub fn stationary(
    noisy: &Field,
    extended: &Extended,
    size: usize,
    colour: &Colour,
) -> Result<Field> {
    let noise = colour.in_half_bins(&hann(size));
    let powers = welch(noisy, size).into_iter().zip(noise.iter().step_by(2));
    let shares = powers.map(|(power, noise)| (noise / power).min(1.0).into());
    filter(shares.collect(), &extended.field, noisy.width)
}

/// The power spectrum of stationary noise, for [`denoise_coloured`](crate::denoise_coloured).
#[derive(Clone, Debug, PartialEq)]
pub struct NoiseSpectrum {
    /// With a mean of 1.
    shape: Vec<f64>,
    std: f64,
    /// An estimated spectrum smears its lines. A longer frame would resolve one, find it stronger than
    /// the spectrum says, and keep it as signal.
    pub(super) longest_frame: usize,
}

impl NoiseSpectrum {
    /// From the power at the `n` frequencies `k / n` cycles per sample, in FFT order, between which
    /// it is interpolated. The mean of the powers is the variance, so white noise of variance σ² is σ²
    /// in every bin. For a real series the spectrum is two-sided: bin `n − k` equals bin `k`.
    ///
    /// # Errors
    /// If there are no bins or more than 2²⁴, or one is negative or not finite.
    pub fn new(powers: &[f64]) -> Result<Self> {
        check::at_least("powers", powers.len(), 1)?;
        check_spectrum::<Complex<f64>>("powers", powers, powers.len())?;
        Ok(Self::scaled(powers, 1.0, usize::MAX))
    }

    /// Estimated from a stretch of the noise alone. A few thousand samples are enough for broadband
    /// noise; a longer stretch resolves hum more finely.
    ///
    /// # Errors
    /// If there are fewer than 64 samples, or one is not finite.
    pub fn from_samples<T: Scalar>(noise: &[T]) -> Result<Self> {
        let series = Centred::new("noise", noise, FEWEST_SAMPLES)?;
        let field = Field::from_scalars(&series.values, noise.len())?;
        let longest = (noise.len() / FRAMES_IN_SAMPLE)
            .next_power_of_two()
            .min(FEWEST_BINS);
        let size = longest.max(2 * frame_for(noise.len()));
        let powers = welch(&field, size);
        Ok(Self::scaled(
            &powers,
            series.scale * (T::PARTS as f64).sqrt(),
            size / 2,
        ))
    }

    fn scaled(powers: &[f64], unit: f64, longest_frame: usize) -> Self {
        let peak = largest(powers.iter().copied()).max(f64::MIN_POSITIVE);
        let mean = powers.iter().map(|power| power / peak).sum::<f64>() / powers.len() as f64;
        let shape = powers
            .iter()
            .map(|power| power / peak / mean.max(f64::MIN_POSITIVE));
        Self {
            shape: shape.collect(),
            std: unit * peak.sqrt() * mean.sqrt(),
            longest_frame,
        }
    }

    /// The variance of the noise.
    pub fn variance(&self) -> f64 {
        self.std * self.std
    }

    pub(super) fn std(&self) -> f64 {
        self.std
    }

    /// The colour for a series of type `T`, and the gains that give white noise that colour.
    pub(super) fn colour<T: Scalar>(&self) -> Result<(Colour, Vec<Complex<f64>>)> {
        check_spectrum::<T>("the noise spectrum", &self.shape, self.shape.len())?;
        let fine = refined(&self.shape, FEWEST_BINS.div_ceil(self.shape.len()));
        let gains = fine.iter().map(|power| power.sqrt().into()).collect();
        let width = fine.len();
        let lags = Transform::new(width).invert(fine.into_iter().map(Into::into).collect());
        Ok((Colour::Correlated { lags, width }, gains))
    }
}

/// Noise of variance 1 in the shape of `like`, the same for the same `seed`. It is white unless there
/// are `gains` to colour it.
pub fn probe(like: &Field, gains: Option<&[Complex<f64>]>, seed: u64) -> Result<Field> {
    let margin = gains.map_or(0, |gains| gains.len() / 2);
    let mut white = Field::zeros(like.width + 2 * margin, like.height, like.planes)?;
    // The top bit of an iterated hash. Signs scatter less than normal draws.
    let mut state = seed;
    for value in &mut white.values {
        state = (state ^ (state >> 32))
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .wrapping_add(0x632B_E59B_D9B4_E019);
        *value = if state >> 63 == 0 { 1.0 } else { -1.0 };
    }
    match gains {
        Some(gains) => filter(gains.to_vec(), &white, like.width),
        None => Ok(white),
    }
}
