//! The equaliser's public types, and the checks of its arguments.

use std::marker::PhantomData;

use num_complex::Complex;

use super::batch::{self, Background, Groups};
use super::job::{Job, Output};
use crate::radio::sample::{Parts, PartsMut, Sample};
use crate::{Covariance, Result, Scalar, check};

/// The LMMSE equaliser for many independent problems `y = H s + w`, such as one for each subcarrier.
///
/// The symbols `s` are uncorrelated and have unit power; fold any other powers into `H`. The problems
/// are solved side by side in vector lanes. One that would lose too many digits that way is solved
/// again by [`Lmmse`](crate::Lmmse), which takes some microseconds.
///
/// ```
/// use lmmse::{Complex, Covariance, Equaliser};
///
/// // One antenna and one stream, on two subcarriers. The second has faded away.
/// let equaliser = Equaliser::new(1, &Covariance::isotropic(1, 0.25)?)?.unbiased();
/// let channels = [Complex::new(0.0_f32, 2.0), Complex::ZERO];
/// let out = equaliser.equalise(&channels, &[Complex::new(-2.0, 0.0), Complex::ONE])?;
/// assert!((out.symbols[0] - Complex::I).norm() < 1e-6 && (out.sinr[0] - 16.0).abs() < 1e-5);
/// assert_eq!((out.symbols[1], out.sinr[1]), (Complex::ZERO, 0.0));
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Equaliser<T: Sample = Complex<f64>> {
    streams: usize,
    unbiased: bool,
    noise: Background<T::Wide>,
}

/// The output of an [`Equaliser`]: for each problem in turn, one entry for each stream.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Equalised<T: Sample = Complex<f64>> {
    /// The estimates of the symbols.
    pub symbols: Vec<T>,
    /// The signal to interference and noise ratios, linear. The error variance of an estimate is
    /// `1 / (1 + sinr)`, or `1 / sinr` once unbiased. It is infinite only if the error is 0, or too
    /// small for the type.
    pub sinr: Vec<T::Real>,
}

impl<T: Sample> Equalised<T> {
    /// Room for `len` symbols, which is problems × streams, for [`Equaliser::equalise_into`].
    ///
    /// # Errors
    /// If the memory is not there.
    pub fn zeros(len: usize) -> Result<Self> {
        Ok(Self {
            symbols: check::buffer("the list of symbols", len)?,
            sinr: check::buffer("the list of SINRs", len)?,
        })
    }
}

/// What differs from problem to problem in a batch: the noise, and how well the channel is known.
///
/// ```
/// use lmmse::{Covariance, Equaliser, Impairments};
///
/// // One antenna and one stream, with an interferer on the second subcarrier.
/// let equaliser = Equaliser::<f64>::new(1, &Covariance::isotropic(1, 0.1)?)?;
/// let impairments = Impairments::new()
///     .noise_covariances(&[0.1, 0.9], 1)
///     .channel_error_variances(&[0.1]);
/// let out = equaliser.equalise_with(&[1.0, 1.0], &[1.0, -1.0], impairments)?;
/// assert!((out.sinr[0] - 5.0).abs() < 1e-14 && (out.sinr[1] - 1.0).abs() < 1e-14);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Impairments<'a, W: Scalar = Complex<f64>> {
    groups: Groups<'a>,
    error_variances: Option<&'a [f64]>,
    kind: PhantomData<W>,
}

impl<'a, W: Scalar> Impairments<'a, W> {
    /// None: the equaliser's own noise, and channels that are known exactly.
    pub fn new() -> Self {
        Self {
            groups: None,
            error_variances: None,
            kind: PhantomData,
        }
    }

    /// Covariances of the noise and interference together, in place of the equaliser's own: one
    /// column-major antennas × antennas matrix for each run of `group_size` problems. The last run
    /// may be shorter.
    ///
    /// They may be of either precision, whatever that of the samples. Single precision rounds away
    /// noise that lies some 60 dB under the interference, and that rounding then counts as noise.
    pub fn noise_covariances<C: Sample<Wide = W>>(
        self,
        covariances: &'a [C],
        group_size: usize,
    ) -> Self {
        Self {
            groups: Some((Parts::of::<C::Real>(covariances), group_size)),
            ..self
        }
    }

    /// The error variance of an entry of `H`, as
    /// [`ChannelEstimator::error_variances`](crate::ChannelEstimator::error_variances) gives it.
    /// There is one for the whole batch, for each problem, for each stream of each problem, or for
    /// each entry of the channels.
    ///
    /// The channels are taken for LMMSE estimates whose errors are uncorrelated between antennas.
    pub fn channel_error_variances(self, variances: &'a [f64]) -> Self {
        Self {
            error_variances: Some(variances),
            ..self
        }
    }
}

impl<T: Sample> Equaliser<T> {
    /// An equaliser of `streams` transmitted streams. The covariance of the noise, white or coloured,
    /// sets the number of receive antennas, which may be less than `streams`.
    ///
    /// # Errors
    /// If `streams` is 0 or above 16,384.
    pub fn new(streams: usize, noise: &Covariance<T::Wide>) -> Result<Self> {
        check::at_least("streams", streams, 1)?;
        check::fits("the error covariance", streams, streams)?;
        Ok(Self {
            streams,
            unbiased: false,
            noise: Background::new(noise),
        })
    }

    /// Divides each estimate by its gain `sinr / (1 + sinr)`, so that a symbol comes out at its own
    /// size, as a demapper expects. A stream with no gain still gives 0.
    #[must_use]
    pub fn unbiased(self) -> Self {
        Self {
            unbiased: true,
            ..self
        }
    }

    /// Equalises a batch of any length.
    ///
    /// `channels` holds one antennas × streams matrix for each problem, each in column-major order:
    /// index `(problem · streams + stream) · antennas + antenna`. `received` holds one vector for each
    /// problem.
    ///
    /// # Errors
    /// If the lengths do not describe the same whole number of problems, an entry is not finite, or
    /// an estimate overflows.
    pub fn equalise(&self, channels: &[T], received: &[T]) -> Result<Equalised<T>> {
        self.equalise_with(channels, received, Impairments::new())
    }

    /// As [`Self::equalise`], with estimated channels, or noise that differs between problems.
    ///
    /// # Errors
    /// Also if an impairment has the wrong length or is not finite, an error variance is negative, or
    /// a covariance is not Hermitian or not positive semidefinite.
    pub fn equalise_with(
        &self,
        channels: &[T],
        received: &[T],
        impairments: Impairments<T::Wide>,
    ) -> Result<Equalised<T>> {
        let mut out = Equalised::zeros(self.problems(channels, received)? * self.streams)?;
        self.equalise_with_into(channels, received, impairments, &mut out)
            .map(|()| out)
    }

    /// As [`Self::equalise`], into an earlier result or [`Equalised::zeros`].
    ///
    /// # Errors
    /// Also if `out` has another length than the result.
    pub fn equalise_into(
        &self,
        channels: &[T],
        received: &[T],
        out: &mut Equalised<T>,
    ) -> Result<()> {
        self.equalise_with_into(channels, received, Impairments::new(), out)
    }

    /// As [`Self::equalise_with`], into an earlier result or [`Equalised::zeros`].
    ///
    /// # Errors
    /// Also if `out` has another length than the result.
    pub fn equalise_with_into(
        &self,
        channels: &[T],
        received: &[T],
        impairments: Impairments<T::Wide>,
        out: &mut Equalised<T>,
    ) -> Result<()> {
        let (antennas, streams) = (self.noise.covariance.dim(), self.streams);
        let problems = self.problems(channels, received)?;
        check::length("out.symbols", out.symbols.len(), problems * streams)?;
        check::length("out.sinr", out.sinr.len(), problems * streams)?;
        if let Some((matrices, size)) = impairments.groups {
            check::at_least("group_size", size, 1)?;
            let expected = (problems.div_ceil(size) * antennas).saturating_mul(antennas);
            check::length("covariances", matrices.len() / T::Wide::PARTS, expected)?;
        }
        let added = impairments
            .error_variances
            .map(|variances| added_noise(variances, problems, streams, antennas));
        let job = Job {
            antennas,
            streams,
            problems,
            unbiased: self.unbiased,
            channels: Parts::of::<T::Real>(channels),
            received: Parts::of::<T::Real>(received),
            added: &added.transpose()?.unwrap_or_default(),
        };
        let out = Output {
            symbols: PartsMut::of::<T::Real>(&mut out.symbols),
            sinr: PartsMut::of::<T::Real>(&mut out.sinr),
        };
        batch::run(&job, &self.noise, impairments.groups, out)
    }

    fn problems(&self, channels: &[T], received: &[T]) -> Result<usize> {
        let antennas = self.noise.covariance.dim();
        check::length(
            "received",
            received.len(),
            received.len().next_multiple_of(antennas),
        )?;
        check::length(
            "channels",
            channels.len(),
            received.len().saturating_mul(self.streams),
        )?;
        Ok(received.len() / antennas)
    }
}

/// Each stream has power 1, so at each antenna the errors of all streams add to the noise.
fn added_noise(
    variances: &[f64],
    problems: usize,
    streams: usize,
    antennas: usize,
) -> Result<Vec<f64>> {
    const ARGUMENT: &str = "channel_error_variances";
    check::finite(ARGUMENT, variances)?;
    if let Some(&negative) = variances.iter().find(|&&variance| variance < 0.0) {
        check::non_negative("one of the channel_error_variances", negative)?;
    }
    let added: Vec<f64> = match variances.len() {
        1 => vec![variances[0] * streams as f64; problems],
        len if len == problems * streams => variances
            .chunks(streams)
            .map(|own| own.iter().sum())
            .collect(),
        len if len == problems * streams * antennas => {
            let at = |own: &[f64], antenna| own[antenna..].iter().step_by(antennas).sum();
            let problems = variances.chunks(streams * antennas);
            problems
                .flat_map(|own| (0..antennas).map(move |antenna| at(own, antenna)))
                .collect()
        }
        len => {
            check::length(ARGUMENT, len, problems)?;
            variances
                .iter()
                .map(|variance| variance * streams as f64)
                .collect()
        }
    };
    check::no_overflow("the noise", &added).map(|()| added)
}
