//! The non-causal Wiener filter, from spectra.

use num_complex::Complex;

use super::convolution::{Convolver, Transform};
use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::ASYMMETRY;
use crate::{Result, Scalar, check};

/// The most frequencies in a spectrum.
const MAX_BINS: usize = 1 << 24;

/// The non-causal Wiener filter `conj(G) S / (|G|² S + N)`, which estimates `s` from `g * s + w`.
///
/// Spectra are sampled at the `n` frequencies `k / n` cycles per sample, in FFT order, and their
/// mean is the power: white noise of variance σ² is σ² in every bin. For real signals they are
/// two-sided, so bin `n − k` equals bin `k`.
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
    transform: Transform,
    /// The impulse response from lag −n/2 to lag n/2.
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
        check::at_most("signal_spectrum", bins as u128, MAX_BINS)?;
        check_spectrum::<T>("signal_spectrum", signal_spectrum, bins)?;
        check_spectrum::<T>("noise_spectrum", noise_spectrum, bins)?;

        let transform = Transform::new(bins);
        let mut response = transform.of(impulse_response);
        check::no_overflow("the frequency response", &response)?;
        let null = 16.0 * f64::EPSILON * largest(response.iter().copied());
        let mut mse = 0.0;
        for ((bin, &signal), &noise) in response.iter_mut().zip(signal_spectrum).zip(noise_spectrum)
        {
            let gain = bin.norm();
            if gain <= null || signal == 0.0 {
                (*bin, mse) = (Complex::ZERO, mse + signal / bins as f64);
                continue;
            }
            // The noise as it would be at the input, and its ratio to the signal, as amplitudes.
            let noise_std = noise.sqrt() / gain;
            let ratio = noise_std / signal.sqrt();
            let least = noise_std.min(signal.sqrt()) / ratio.min(ratio.recip()).hypot(1.0);
            mse += least * least / bins as f64;
            *bin = bin
                .conj()
                .unscale(gain)
                .unscale(gain * (1.0 + ratio * ratio));
        }
        check::no_overflow("the gain", &response)?;
        check::no_overflow("the mean squared error", &[mse])?;

        let mut taps: Vec<T> = transform.invert(response.clone());
        taps.rotate_right(bins / 2);
        if bins.is_multiple_of(2) {
            taps[0] = taps[0].scale(0.5);
            taps.push(taps[0]);
        }
        Ok(Self {
            response,
            mse,
            transform,
            convolver: Convolver::new(&taps),
        })
    }

    /// The gain of the filter in each bin.
    pub fn frequency_response(&self) -> &[Complex<f64>] {
        &self.response
    }

    /// The predicted mean squared error.
    pub fn mse(&self) -> f64 {
        self.mse
    }

    /// Filters a zero-mean signal of any length, taken as zero beyond its ends. The output is aligned
    /// with the input. The spectra must be fine enough for the filter to die out within `n / 2` lags.
    ///
    /// # Errors
    /// If the signal is not finite, or the output overflows.
    pub fn filter(&self, signal: &[T]) -> Result<Vec<T>> {
        check::finite("signal", signal)?;
        self.convolver.centred(signal)
    }

    /// Filters one period of a periodic signal, which is exact for a circular convolution.
    ///
    /// # Errors
    /// If the signal is not finite or not as long as the spectra, or the output overflows.
    pub fn filter_periodic(&self, period: &[T]) -> Result<Vec<T>> {
        check::vector("period", period, self.response.len())?;
        let mut spectrum = self.transform.of(period);
        spectrum
            .iter_mut()
            .zip(&self.response)
            .for_each(|(bin, gain)| *bin *= gain);
        let out = self.transform.invert(spectrum);
        check::no_overflow("the filtered signal", &out).map(|()| out)
    }
}

fn check_spectrum<T: Scalar>(argument: &'static str, spectrum: &[f64], bins: usize) -> Result<()> {
    check::vector(argument, spectrum, bins)?;
    let rounding = 16.0 * f64::EPSILON * largest(spectrum.iter().copied());
    for (k, &power) in spectrum.iter().enumerate() {
        check::range(argument, power, power >= 0.0, "0 or more in every bin")?;
        let gap = (power - spectrum[(bins - k) % bins]).abs();
        let symmetric = T::PARTS == 2 || gap <= ASYMMETRY * power + rounding;
        check::range(
            argument,
            power,
            symmetric,
            "the same in bins k and n − k, for a real signal",
        )?;
    }
    Ok(())
}
