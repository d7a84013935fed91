//! Pilot-based estimation of a multipath channel.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector, DVectorView, Dim, Matrix, Storage};
use num_complex::Complex;

use crate::{Covariance, Gaussian, Lmmse, Result, check, product};

type C64 = Complex<f64>;

/// A channel of independent Rayleigh paths: `H(f) = Σₗ aₗ exp(−2πi f τₗ)`, with E|aₗ|² the power of
/// path `l`.
///
/// Delays and frequencies are in any reciprocal units: seconds and hertz, or samples and cycles per
/// sample. Delays need not be whole samples.
#[derive(Clone, Debug, PartialEq)]
pub struct DelayProfile {
    pub(crate) delays: Vec<f64>,
    pub(crate) powers: Covariance<C64>,
}

impl DelayProfile {
    /// Paths with these delays and mean powers (linear, not in dB).
    ///
    /// # Errors
    /// If there are no paths, the lengths differ, a number is not finite, or a power is negative.
    pub fn new(delays: &[f64], powers: &[f64]) -> Result<Self> {
        check::at_least("delays", delays.len(), 1)?;
        check::finite("delays", delays)?;
        check::vector("powers", powers, delays.len())?;
        powers
            .iter()
            .try_for_each(|&power| check::non_negative("a power", power))?;
        Ok(Self {
            delays: delays.to_vec(),
            powers: Covariance::diagonal(powers.to_vec())?,
        })
    }

    /// The law of the channel at these frequencies, to draw channels from. Its rank is at most the
    /// number of paths.
    ///
    /// # Errors
    /// If there are no frequencies or more than 16,384, or one is not finite.
    pub fn response(&self, frequencies: &[f64]) -> Result<Gaussian<C64>> {
        let steering = self.steering("frequencies", frequencies)?;
        Gaussian::zero_mean(self.powers.clone())
            .transform(&steering, DVector::zeros(frequencies.len()))
    }

    /// The matrix that takes path gains to the response.
    fn steering(&self, argument: &'static str, frequencies: &[f64]) -> Result<DMatrix<C64>> {
        check::at_least(argument, frequencies.len(), 1)?;
        check::finite(argument, frequencies)?;
        let mut steering = check::zeros(
            "the matrix of path phases",
            frequencies.len(),
            self.delays.len(),
        )?;
        for (mut column, delay) in steering.column_iter_mut().zip(&self.delays) {
            let phases = frequencies
                .iter()
                .map(|frequency| -TAU * (frequency * delay).fract());
            column
                .iter_mut()
                .zip(phases)
                .for_each(|(entry, phase)| *entry = Complex::cis(phase));
        }
        check::no_overflow("a frequency times a delay", steering.as_slice()).map(|()| steering)
    }
}

/// A known symbol on one subcarrier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pilot {
    /// The frequency of the subcarrier.
    pub frequency: f64,
    /// What is sent on it.
    pub symbol: Complex<f64>,
}

/// The LMMSE estimator of a channel's frequency response from received pilots.
///
/// It estimates the path gains, so the rank-deficient covariance of the response is never formed,
/// and the cost is linear in the number of subcarriers.
///
/// ```
/// use lmmse::{ChannelEstimator, Complex, DelayProfile, Pilot};
///
/// let subcarriers: Vec<f64> = (-32..32).map(|k| f64::from(k) / 64.0).collect();
/// let pilot = |&frequency| Pilot { frequency, symbol: Complex::ONE };
/// let pilots: Vec<Pilot> = subcarriers.iter().step_by(8).map(pilot).collect();
/// let profile = DelayProfile::new(&[0.0, 1.5, 4.0], &[0.6, 0.3, 0.1])?;
/// let estimator = ChannelEstimator::new(&profile, &pilots, 0.01, &subcarriers)?;
/// assert!(estimator.mse() < 0.005);
/// assert_eq!(estimator.estimate(&[Complex::ONE; 8])?.len(), 64);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ChannelEstimator {
    paths: Lmmse<C64>,
    steering: DMatrix<C64>,
    error_variances: Vec<f64>,
}

impl ChannelEstimator {
    /// The estimator of the response at `frequencies`, from pilots received in white noise. A
    /// frequency may carry several pilots.
    ///
    /// # Errors
    /// If there are no pilots or no frequencies, a number is not finite, the noise variance is
    /// negative, or a matrix would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn new(
        profile: &DelayProfile,
        pilots: &[Pilot],
        noise_variance: f64,
        frequencies: &[f64],
    ) -> Result<Self> {
        check::non_negative("noise_variance", noise_variance)?;
        let (at, symbols): (Vec<f64>, Vec<C64>) = pilots
            .iter()
            .map(|pilot| (pilot.frequency, pilot.symbol))
            .unzip();
        check::finite("pilots", &symbols)?;
        let (mut h, steering) = (
            profile.steering("pilots", &at)?,
            profile.steering("frequencies", frequencies)?,
        );
        h.row_iter_mut()
            .zip(symbols)
            .for_each(|(mut row, symbol)| row *= symbol);
        let noise = Covariance::isotropic(pilots.len(), noise_variance)?;
        let paths =
            Lmmse::from_linear_model(&Gaussian::zero_mean(profile.powers.clone()), &h, &noise)?;
        let error_factor = product(&steering, &paths.error.factor)?;
        let error_variances: Vec<f64> = error_factor
            .row_iter()
            .map(|row| row.norm_squared())
            .collect();
        check::no_overflow("the error variance", &error_variances)?;
        Ok(Self {
            paths,
            steering,
            error_variances,
        })
    }

    /// The variance of the error at each frequency.
    pub fn error_variances(&self) -> &[f64] {
        &self.error_variances
    }

    /// The mean of [`Self::error_variances`].
    pub fn mse(&self) -> f64 {
        self.error_variances
            .iter()
            .map(|variance| variance / self.error_variances.len() as f64)
            .sum()
    }

    /// The response at each frequency, from what was received on each pilot.
    ///
    /// # Errors
    /// If `received` has the wrong length or is not finite, or the estimate overflows.
    pub fn estimate(&self, received: &[C64]) -> Result<Vec<C64>> {
        check::vector("received", received, self.paths.gain().ncols())?;
        Ok(self
            .estimate_columns(&DVectorView::from_slice(received, received.len()))?
            .data
            .into())
    }

    /// The same for a batch, such as all antenna pairs, with one reception in each column.
    ///
    /// # Errors
    /// As for [`Lmmse::estimate_columns`].
    pub fn estimate_columns<R: Dim, C: Dim>(
        &self,
        received: &Matrix<C64, R, C, impl Storage<C64, R, C>>,
    ) -> Result<DMatrix<C64>> {
        let responses = product(&self.steering, &self.paths.estimate_columns(received)?)?;
        check::no_overflow("the estimate", responses.as_slice()).map(|()| responses)
    }
}
