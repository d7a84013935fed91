//! The FIR Wiener filter: its design from correlations, and its use.

use super::convolution::{Buffers, Convolver};
use super::design::{Design, MAX_FITTED_TAPS, MAX_TAPS, check_shape};
use super::eigenfilter::Eigenfilter;
use super::toeplitz::{self, at_lag};
use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::{NEGATIVE_MARGIN, SLACK, toeplitz_noise};
use crate::{Error, Result, Scalar, check};

/// The causal filter `y[n] = offset + Σₖ taps[k] · x[n − k]` whose output is closest to a desired
/// signal `d` in mean square.
///
/// Correlations follow `auto[k] = E[x[n] · conj(x[n − k])]` and
/// `cross[k] = E[d[n] · conj(x[n − k])]`. The offset is zero for a filter designed from them.
///
/// ```
/// use lmmse::FirWiener;
///
/// // Predicting an AR(1) process one step ahead takes one tap.
/// let fir = FirWiener::from_correlations(&[1.0, 0.5, 0.25], &[0.5, 0.25, 0.125])?;
/// assert_eq!(fir.taps(), [0.5, 0.0, 0.0]);
/// assert_eq!(fir.filter(&[2.0, 4.0])?, [1.0, 2.0]);
/// assert_eq!(fir.with_desired_power(1.0)?.mse(), Some(0.75));
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FirWiener<T: Scalar = f64> {
    pub(crate) design: Design<T>,
    convolver: Convolver<T>,
}

impl<T: Scalar> PartialEq for FirWiener<T> {
    fn eq(&self, other: &Self) -> bool {
        self.design == other.design
    }
}

impl<T: Scalar> FirWiener<T> {
    pub(crate) fn new(design: Design<T>) -> Result<Self> {
        check::no_overflow("a tap", &design.taps)?;
        check::no_overflow("the offset", &[design.rest.0, design.rest.1])?;
        check::no_overflow(
            "the power",
            &[design.explained_power, design.mse.unwrap_or(0.0)],
        )?;
        Ok(Self {
            convolver: Convolver::new(&design.taps),
            design,
        })
    }

    /// Solves the Wiener-Hopf equations by the Levinson recursion, for as many taps as there are
    /// lags. Both slices start at lag 0.
    ///
    /// A singular autocorrelation, as of a constant or a few tones, gives the taps of least norm
    /// (above 512 taps, close to those).
    ///
    /// # Errors
    /// If the slices are empty, longer than [`MAX_TAPS`], of different lengths or not finite, or no
    /// signals have these correlations.
    pub fn from_correlations(auto: &[T], cross: &[T]) -> Result<Self> {
        let (auto, power) = normalised("auto", auto)?;
        check::vector("cross", cross, auto.len())?;
        let size = largest(cross.iter().copied()).clamp(f64::MIN_POSITIVE, f64::MAX);
        let cross: Vec<T> = cross.iter().map(|lag| lag.unscale(size)).collect();
        let mut taps = toeplitz::solve(&auto, &cross)?;
        let explained: f64 = taps
            .iter()
            .zip(&cross)
            .map(|(&tap, lag)| (tap * lag.conjugate()).real())
            .sum();
        taps.iter_mut()
            .for_each(|tap| *tap = tap.scale(size / power));
        let explained_power = explained.max(0.0) * (size / power) * size;
        Self::new(Design {
            taps,
            rest: (T::zero(), T::zero()),
            explained_power,
            mse: None,
        })
    }

    /// Gives a filter from [`Self::from_correlations`] the power E|d|² that [`Self::mse`] needs.
    ///
    /// # Errors
    /// If it is not finite, or is less than the power that the filter explains.
    pub fn with_desired_power(mut self, power: f64) -> Result<Self> {
        check::non_negative("power", power)?;
        let mse = power - self.design.explained_power;
        let rounding = NEGATIVE_MARGIN * toeplitz_noise(self.taps().len(), power);
        let expected = "at least the power that the filter explains";
        check::range(
            "power",
            power,
            mse >= -rounding.max(SLACK * power),
            expected,
        )?;
        self.design.mse = Some(mse.max(0.0));
        Ok(self)
    }

    /// The estimator of `s[n − delay]` from `x = s + w`, where `w` is white. A delay of 0 filters, a
    /// positive one smooths, and a negative one predicts.
    ///
    /// `signal_auto` is the autocorrelation of `s` from lag 0, with `taps + max(0, −delay)` lags or
    /// more. When filtering or smoothing it may be indefinite, as a sample autocorrelation less the
    /// noise usually is: directions of negative power then count as having none.
    ///
    /// # Errors
    /// If a number is not finite, the noise variance is negative, `taps` is 0, `delay` is not under
    /// `taps`, or there are too few lags; if a predictor's correlations are inconsistent; or if an
    /// indefinite autocorrelation comes with more than [`MAX_FITTED_TAPS`].
    pub fn for_signal_in_noise(
        signal_auto: &[T],
        noise_variance: f64,
        taps: usize,
        delay: isize,
    ) -> Result<Self> {
        check_shape(taps, delay.max(0) as usize, MAX_TAPS)?;
        check::non_negative("noise_variance", noise_variance)?;
        check::at_least(
            "signal_auto",
            signal_auto.len(),
            taps + delay.min(0).unsigned_abs(),
        )?;
        check::finite("signal_auto", signal_auto)?;
        let mut auto = signal_auto[..taps].to_vec();
        auto[0] += T::from_real(noise_variance);
        let cross: Vec<T> = (0..taps as isize)
            .map(|k| at_lag(signal_auto, k - delay))
            .collect();
        if delay < 0 {
            return Self::from_correlations(&auto, &cross)?
                .with_desired_power(signal_auto[0].real());
        }
        let ((noisy, power), delay) = (normalised("signal_auto", &auto)?, delay as usize);
        let mut signal: Vec<T> = signal_auto[..taps]
            .iter()
            .map(|lag| lag.unscale(power))
            .collect();
        signal[0] += T::from_real(toeplitz_noise(taps, taps as f64));
        let mut design = if toeplitz::levinson(&signal, &signal, 0.0).taps.is_some() {
            Self::from_correlations(&auto, &cross)?.design
        } else {
            check::at_most("the number of taps", taps as u128, MAX_FITTED_TAPS)?;
            let filter = Eigenfilter::new(&toeplitz::matrix(&noisy))?;
            filter.design(noise_variance / power, delay, T::zero(), power.sqrt())
        };
        // By orthogonality, and with no subtraction to cancel at high SNR.
        design.mse = Some(noise_variance * design.taps[delay].real().max(0.0));
        Self::new(design)
    }

    /// The taps, lag 0 first.
    pub fn taps(&self) -> &[T] {
        &self.design.taps
    }

    /// The constant in the output, which restores the mean of a filter fitted to samples.
    pub fn offset(&self) -> T {
        let (input, output) = self.design.rest;
        self.taps()
            .iter()
            .fold(output, |offset, &tap| offset - tap * input)
    }

    /// The predicted mean squared error. It is `None` only for a filter from
    /// [`Self::from_correlations`] that has not been [given](Self::with_desired_power) E|d|².
    pub fn mse(&self) -> Option<f64> {
        self.design.mse
    }

    /// Filters a whole signal from rest, giving as many samples as it takes. At rest the input is 0,
    /// or for a predictor or smoother the mean of the series that it was fitted to.
    ///
    /// Long filters go by FFT, whose rounding error is relative to the largest sample nearby.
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
        let (history, mut buffers) = (self.history_at_rest(), Buffers::default());
        self.convolver
            .run(&history, signal, self.design.rest, &mut buffers, out)
    }

    /// A filter at rest, for a signal that arrives in chunks.
    pub fn stream(&self) -> FirStream<T> {
        FirStream {
            fir: self.clone(),
            history: self.history_at_rest(),
            buffers: Buffers::default(),
        }
    }

    fn history_at_rest(&self) -> Vec<T> {
        vec![self.design.rest.0; self.taps().len() - 1]
    }
}

/// A checked autocorrelation divided by its lag 0, and that divisor.
fn normalised<T: Scalar>(argument: &'static str, auto: &[T]) -> Result<(Vec<T>, f64)> {
    check::at_least(argument, auto.len(), 1)?;
    check_shape(auto.len(), 0, MAX_TAPS)?;
    check::finite(argument, auto)?;
    let variance = auto[0].real();
    if variance < 0.0 {
        return Err(Error::NotPositiveSemidefinite { argument, variance });
    }
    if auto[0].imaginary().abs() > SLACK * variance {
        return Err(Error::NotHermitian {
            argument,
            row: 0,
            column: 0,
        });
    }
    let power = if variance > 0.0 { variance } else { 1.0 };
    let mut scaled: Vec<T> = auto.iter().map(|lag| lag.unscale(power)).collect();
    scaled[0] = T::from_real(scaled[0].real());
    Ok((scaled, power))
}

/// A [`FirWiener`] with its recent input. Chunks of any sizes give the output of
/// [`FirWiener::filter`] to rounding, with no added latency, in memory that does not grow.
///
/// ```
/// let fir = lmmse::FirWiener::from_correlations(&[1.0, 0.0], &[1.0, 0.5])?;
/// let mut stream = fir.stream();
/// assert_eq!(stream.process(&[2.0])?, [2.0]);
/// assert_eq!(stream.process(&[4.0, 0.0])?, [5.0, 2.0]);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FirStream<T: Scalar = f64> {
    fir: FirWiener<T>,
    history: Vec<T>,
    buffers: Buffers,
}

impl<T: Scalar> FirStream<T> {
    /// The output for the next chunk.
    ///
    /// # Errors
    /// If the chunk is not finite, or the output overflows. The stream is then as it was.
    pub fn process(&mut self, chunk: &[T]) -> Result<Vec<T>> {
        let mut out = check::buffer("the filtered signal", chunk.len())?;
        self.filter_into(chunk, &mut out).map(|()| out)
    }

    /// As [`Self::process`], but appends to `out`, which collects a whole signal.
    ///
    /// # Errors
    /// As for [`Self::process`]; `out` is then as it was too.
    pub fn process_into(&mut self, chunk: &[T], out: &mut Vec<T>) -> Result<()> {
        let len = out.len();
        out.resize(len + chunk.len(), T::zero());
        let done = self.filter_into(chunk, &mut out[len..]);
        done.inspect_err(|_| out.truncate(len))
    }

    /// As [`Self::process`], but overwrites `out`, so that a loop need not allocate.
    ///
    /// # Errors
    /// As for [`Self::process`], or if `out` is not as long as the chunk.
    pub fn filter_into(&mut self, chunk: &[T], out: &mut [T]) -> Result<()> {
        check::length("out", out.len(), chunk.len())?;
        let Self {
            fir,
            history,
            buffers,
        } = self;
        fir.convolver
            .run(history, chunk, fir.design.rest, buffers, out)?;
        let fresh = chunk.len().min(history.len());
        history.drain(..fresh);
        history.extend_from_slice(&chunk[chunk.len() - fresh..]);
        Ok(())
    }
}
