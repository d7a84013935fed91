//! The non-causal Wiener filter, from spectra.

use num_complex::Complex;

use super::convolution::{Convolver, Transform};
use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::SLACK;
use crate::{Result, Scalar, check};

/// The most frequencies in a spectrum.
const MAX_BINS: usize = 1 << 24;
/// The grid is refined until cutting the filter short adds no more than this share to its error.
const TRUNCATION: f64 = 0.01;
/// Beyond the first of these sizes it is refined only while that helps and the error is above both what the
/// given grid promised and twice the least. The second serves a filter that rings for 30,000 samples.
const FINE_GRID: usize = 1 << 12;
const FINEST_GRID: usize = 1 << 19;
/// A gain of the response below this many roundings of its largest is a null.
const NULL_ROUNDINGS: f64 = 16.0;

/// The non-causal Wiener filter `conj(G) S / (|G|² S + N)`, which estimates `s` from `g * s + w`.
///
/// Spectra are sampled at the `n` frequencies `k / n` cycles per sample, in FFT order, and their
/// mean is the power: white noise of variance σ² is σ² in every bin. For real signals they are
/// two-sided, so bin `n − k` equals bin `k`. Where the filter rings for longer than `n / 2` samples,
/// it is designed on a finer grid, with the spectra interpolated.
///
/// ```
/// // Undo an echo, with almost no noise.
/// let filter = lmmse::SpectralWiener::deconvolving(&[1.0, 0.5], &[1.0; 128], &[1e-12; 128])?;
/// let restored: Vec<f64> = filter.filter(&[2.0, 1.0, -4.0, -2.0])?;
/// assert!((restored[2] + 4.0).abs() < 1e-9 && restored[1].abs() < 1e-9);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SpectralWiener<T: Scalar = f64> {
    response: Vec<Complex<f64>>,
    mse: f64,
    periodic_mse: f64,
    transform: Transform,
    /// The impulse response, centred on lag 0, from a grid on which it dies out.
    convolver: Convolver<T>,
}

impl<T: Scalar> SpectralWiener<T> {
    /// The filter for a signal in additive noise that is uncorrelated with it.
    ///
    /// # Errors
    /// If the spectra are empty, differ in length, have more than 2²⁴ bins, hold a negative or
    /// non-finite value, or are not symmetric for a real signal.
    pub fn new(signal_spectrum: &[f64], noise_spectrum: &[f64]) -> Result<Self> {
        Self::deconvolving(&[T::one()], signal_spectrum, noise_spectrum)
    }

    /// The filter for a signal that has passed through the causal `impulse_response` before the noise
    /// was added. Where the response has a null, the estimate is 0 even without noise.
    ///
    /// # Errors
    /// As for [`Self::new`], or if the response is empty, not finite or longer than the spectra, or
    /// the gain overflows.
    pub fn deconvolving(
        impulse_response: &[T],
        signal_spectrum: &[f64],
        noise_spectrum: &[f64],
    ) -> Result<Self> {
        let bins = signal_spectrum.len();
        check::at_least("impulse_response", impulse_response.len(), 1)?;
        check::finite("impulse_response", impulse_response)?;
        check::at_least("signal_spectrum", bins, impulse_response.len())?;
        check_spectrum::<T>("signal_spectrum", signal_spectrum, bins)?;
        check_spectrum::<T>("noise_spectrum", noise_spectrum, bins)?;

        let problem = Problem {
            impulse_response,
            signal_spectrum,
            noise_spectrum,
        };
        let grid = problem.on_grid(1)?;
        let (convolver, mse) = problem.for_any_length(&grid)?;
        Ok(Self {
            response: grid.gains,
            mse,
            periodic_mse: grid.mse,
            transform: grid.transform,
            convolver,
        })
    }

    /// The gain of the filter in each bin.
    pub fn frequency_response(&self) -> &[Complex<f64>] {
        &self.response
    }

    /// The predicted mean squared error of [`Self::filter`], away from the ends.
    pub fn mse(&self) -> f64 {
        self.mse
    }

    /// The predicted mean squared error of [`Self::filter_periodic`].
    pub fn periodic_mse(&self) -> f64 {
        self.periodic_mse
    }

    /// Filters a zero-mean signal of any length, taken as zero beyond its ends. The output is aligned
    /// with the input.
    ///
    /// # Errors
    /// If the signal is not finite, or the output overflows.
    pub fn filter(&self, signal: &[T]) -> Result<Vec<T>> {
        let mut out = check::buffer("the filtered signal", signal.len())?;
        self.filter_into(signal, &mut out).map(|()| out)
    }

    /// As [`Self::filter`], but overwrites `out`.
    ///
    /// # Errors
    /// As for [`Self::filter`], or if `out` is not as long as the signal.
    pub fn filter_into(&self, signal: &[T], out: &mut [T]) -> Result<()> {
        check::length("out", out.len(), signal.len())?;
        check::finite("signal", signal)?;
        self.convolver.centred_into(signal, out)
    }

    /// Filters one period of a periodic signal, which is exact for a circular convolution.
    ///
    /// # Errors
    /// If the signal is not finite or not as long as the spectra, or the output overflows.
    pub fn filter_periodic(&self, period: &[T]) -> Result<Vec<T>> {
        check::vector("period", period, self.response.len())?;
        let mut spectrum = self.transform.of(period);
        for (bin, gain) in spectrum.iter_mut().zip(&self.response) {
            *bin *= gain;
        }
        let out = self.transform.invert(spectrum);
        check::no_overflow("the filtered signal", &out).map(|()| out)
    }

    /// As [`Self::filter_periodic`], but overwrites `out`.
    ///
    /// # Errors
    /// As for [`Self::filter_periodic`], or if `out` is not as long as the period.
    pub fn filter_periodic_into(&self, period: &[T], out: &mut [T]) -> Result<()> {
        check::length("out", out.len(), period.len())?;
        self.filter_periodic(period)
            .map(|filtered| out.copy_from_slice(&filtered))
    }
}

struct Problem<'a, T> {
    impulse_response: &'a [T],
    signal_spectrum: &'a [f64],
    noise_spectrum: &'a [f64],
}

/// The filter at evenly spaced frequencies.
struct Grid {
    transform: Transform,
    gains: Vec<Complex<f64>>,
    /// The root of the power of the filter's input.
    inputs: Vec<f64>,
    mse: f64,
    /// Whether the signal is lost in some bin with no noise, so that no filter of any length is best.
    has_noiseless_null: bool,
}

impl<T: Scalar> Problem<'_, T> {
    /// On a grid `factor` times as fine as that of the spectra.
    fn on_grid(&self, factor: usize) -> Result<Grid> {
        let bins = factor * self.signal_spectrum.len();
        let transform = Transform::new(bins);
        let mut gains = transform.of(self.impulse_response);
        check::no_overflow("the frequency response", &gains)?;
        let null = NULL_ROUNDINGS * f64::EPSILON * largest(gains.iter().copied());
        let (mut inputs, mut mse, mut has_noiseless_null) = (Vec::with_capacity(bins), 0.0, false);
        let powers = refined(self.signal_spectrum, factor).into_iter();
        for (bin, (signal, noise)) in gains
            .iter_mut()
            .zip(powers.zip(refined(self.noise_spectrum, factor)))
        {
            let gain = bin.norm();
            inputs.push(noise.sqrt().hypot(gain * signal.sqrt()));
            if gain <= null || signal == 0.0 {
                has_noiseless_null |= signal > 0.0 && noise.sqrt() <= null * signal.sqrt();
                (*bin, mse) = (Complex::ZERO, mse + signal / bins as f64);
                continue;
            }
            // The noise as it would be at the input, and its ratio to the signal, as amplitudes.
            let noise_std = noise.sqrt() / gain;
            let ratio = noise_std / signal.sqrt();
            let (least, excess) = (noise_std.min(signal.sqrt()), ratio.min(ratio.recip()));
            mse += least * least / (1.0 + excess * excess) / bins as f64;
            *bin = bin
                .conj()
                .unscale(gain)
                .unscale(gain * (1.0 + ratio * ratio));
        }
        check::no_overflow("the gain", &gains)?;
        check::no_overflow("the mean squared error", &[mse])?;
        Ok(Grid {
            transform,
            gains,
            inputs,
            mse,
            has_noiseless_null,
        })
    }

    /// The taps for a linear convolution, and their error.
    ///
    /// Taps from a grid of n bins are wrapped around with period n. A grid twice as fine shows what
    /// that costs: the error of any filter is that of the best plus the power of their difference.
    fn for_any_length(&self, given: &Grid) -> Result<(Convolver<T>, f64)> {
        let bins = given.gains.len();
        let mut convolver = Convolver::from_gains(&given.transform, given.gains.clone());
        if 4 * self.impulse_response.len() <= bins && given.has_died_out(&convolver) {
            return Ok((convolver, given.mse));
        }
        let (mut factor, mut before) = (2, f64::INFINITY);
        loop {
            let fine = self.on_grid(factor)?;
            let mse = fine.mse + fine.excess(&convolver);
            let is_best = mse <= fine.allowance() + fine.mse;
            if given.has_noiseless_null && mse <= given.mse
                || is_best && (mse - given.mse).abs() <= given.allowance()
            {
                return Ok((convolver, given.mse));
            }
            // With no noise at a null or beside a gap, the error falls for ever or not at all.
            let is_enough = factor * bins >= FINE_GRID
                && (fine.has_noiseless_null
                    || mse <= given.mse.max(2.0 * fine.mse)
                    || mse > (1.0 - TRUNCATION) * before);
            if is_best || is_enough || !mse.is_finite() || factor * bins >= FINEST_GRID {
                check::no_overflow("the mean squared error", &[mse])?;
                return Ok((convolver, mse));
            }
            before = mse;
            (convolver, factor) = (
                Convolver::from_gains(&fine.transform, fine.gains),
                2 * factor,
            );
        }
    }
}

impl Grid {
    /// The error that truncation may add, which is at least that of rounding.
    fn allowance(&self) -> f64 {
        let peak = largest(self.gains.iter().copied()) * largest(self.inputs.iter().copied());
        TRUNCATION * self.mse + (NULL_ROUNDINGS * f64::EPSILON * peak).powi(2)
    }

    /// Whether the outer half of the taps could not matter even at the input's strongest frequency.
    fn has_died_out<T: Scalar>(&self, convolver: &Convolver<T>) -> bool {
        let (bins, peak) = (self.gains.len(), largest(self.inputs.iter().copied()));
        let outer = convolver
            .taps()
            .enumerate()
            .filter(|(at, _)| 4 * at.abs_diff(bins / 2) >= bins);
        outer
            .map(|(_, tap)| tap.scale(peak).modulus_squared())
            .sum::<f64>()
            <= self.allowance()
    }

    /// How much more error these taps have than the best filter.
    fn excess<T: Scalar>(&self, convolver: &Convolver<T>) -> f64 {
        let mut taps: Vec<T> = convolver.taps().collect();
        let middle = taps.len() / 2;
        taps.resize(self.gains.len(), T::zero());
        taps.rotate_left(middle);
        let terms = self
            .transform
            .of(&taps)
            .into_iter()
            .zip(&self.gains)
            .zip(&self.inputs);
        let term = |((gain, best), input): ((Complex<f64>, &Complex<f64>), &f64)| {
            ((gain - best) * *input).norm_sqr() / taps.len() as f64
        };
        terms.map(term).sum()
    }
}

/// A spectrum on a grid `factor` times as fine, by straight lines, which keep it positive and keep its mean.
pub(super) fn refined(spectrum: &[f64], factor: usize) -> Vec<f64> {
    let pairs = spectrum.iter().zip(spectrum.iter().cycle().skip(1));
    let shares = (0..factor).map(|k| k as f64 / factor as f64);
    pairs
        .flat_map(|(a, b)| shares.clone().map(move |t| a + t * (b - a)))
        .collect()
}

pub(super) fn check_spectrum<T: Scalar>(
    argument: &'static str,
    spectrum: &[f64],
    bins: usize,
) -> Result<()> {
    check::at_most(argument, bins as u128, MAX_BINS)?;
    check::vector(argument, spectrum, bins)?;
    let rounding = NULL_ROUNDINGS * f64::EPSILON * largest(spectrum.iter().copied());
    for (k, &power) in spectrum.iter().enumerate() {
        check::range(argument, power, power >= 0.0, "0 or more in every bin")?;
        let gap = (power - spectrum[(bins - k) % bins]).abs();
        let symmetric = T::PARTS == 2 || gap <= SLACK * power + rounding;
        check::range(
            argument,
            power,
            symmetric,
            "the same in bins k and n − k, for a real signal",
        )?;
    }
    Ok(())
}
