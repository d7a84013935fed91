//! The LMMSE equaliser for a batch of small channels.

use bytemuck::Pod;
use nalgebra::{ComplexField, DMatrix, DVector};
use num_complex::Complex;

use super::lanes::{self, Real};
use crate::linalg::scalar::Sealed as _;
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{View, target};
use crate::{Covariance, Error, Gaussian, Lmmse, Result, Scalar, check};

/// What an [`Equaliser`] works on: `f32`, `f64`, `Complex<f32>` or `Complex<f64>`. The trait is
/// sealed.
pub trait Sample: Pod + Sealed {
    /// `f32` or `f64`.
    type Real: Real;
    /// The same kind of number in double precision.
    type Wide: Scalar;
}

pub trait Sealed: Sized {
    /// Not generic, so that the vector code is compiled once, in this crate.
    fn equalise(
        equaliser: &Equaliser<Self>,
        channels: &[Self],
        received: &[Self],
    ) -> Result<Equalised<Self>>
    where
        Self: Sample;
}

macro_rules! samples {
    ($($sample:ty: $real:ty, $wide:ty;)+) => {$(
        impl Sample for $sample {
            type Real = $real;
            type Wide = $wide;
        }

        impl Sealed for $sample {
            fn equalise(of: &Equaliser<Self>, h: &[Self], y: &[Self]) -> Result<Equalised<Self>> {
                of.equalise_checked(h, y)
            }
        }
    )+};
}

samples! {
    f32: f32, f64;
    f64: f64, f64;
    Complex<f32>: f32, Complex<f64>;
    Complex<f64>: f64, Complex<f64>;
}

/// The LMMSE equaliser for many independent problems `y = H s + w`, such as one for each subcarrier.
///
/// The symbols `s` are uncorrelated and have unit power; fold any other powers into `H`. The problems
/// are solved side by side in vector lanes, by orthogonalisation. One that would lose too many
/// digits that way is solved again by [`Lmmse`] in double precision, which takes some microseconds.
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
    pub(super) streams: usize,
    pub(super) unbiased: bool,
    pub(super) noise: Covariance<T::Wide>,
    /// Absent if the noise is singular, or the problems too large for the lanes.
    whitener: Option<Whitener<T::Wide>>,
}

#[derive(Clone, Debug)]
pub(super) enum Whitener<T> {
    Diagonal(Vec<f64>),
    /// The inverse of the Cholesky factor.
    Lower(DMatrix<T>),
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

impl<T: Sample> Equaliser<T> {
    /// An equaliser of `streams` transmitted streams. The covariance of the noise, white or coloured,
    /// sets the number of receive antennas, which may be less than `streams`.
    ///
    /// # Errors
    /// If `streams` is 0 or above 16,384.
    pub fn new(streams: usize, noise: &Covariance<T::Wide>) -> Result<Self> {
        /// Larger problems overflow the cache in the lanes, and suit blocked routines.
        const MOST_IN_LANES: usize = 8192;
        check::at_least("streams", streams, 1)?;
        check::fits("the error covariance", streams, streams)?;
        let antennas = noise.dim();
        let whitener = if (antennas + streams).saturating_mul(streams) > MOST_IN_LANES {
            None
        } else if let Some(dense) = noise.as_dense() {
            Hermitian::trusted(dense.matrix.clone())
                .cholesky_above(1e-5)
                .map(|lower| {
                    let mut inverse = DMatrix::identity(antennas, antennas);
                    View::of(&lower).solve_lower(target(&mut inverse));
                    Whitener::Lower(inverse)
                })
        } else {
            let weights: Vec<f64> = noise.stds().iter().map(|std| std.recip()).collect();
            check::all_finite(&weights).then_some(Whitener::Diagonal(weights))
        };
        let whitener =
            whitener.filter(|_| noise.stds().iter().all(|&std| std < T::Real::LARGEST_STD));
        Ok(Self {
            streams,
            unbiased: false,
            noise: noise.clone(),
            whitener,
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
        let antennas = self.noise.dim();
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
        T::equalise(self, channels, received)
    }

    fn equalise_checked(&self, channels: &[T], received: &[T]) -> Result<Equalised<T>> {
        let (antennas, streams) = (self.noise.dim(), self.streams);
        let problems = received.len() / antennas;
        let symbols = check::buffer("the list of symbols", problems * streams)?;
        let mut out = Equalised {
            symbols,
            sinr: check::buffer("the list of SINRs", problems * streams)?,
        };
        let doubtful = match &self.whitener {
            Some(whitener) => lanes::equalise(self, whitener, channels, received, &mut out),
            None => (0..problems).collect(),
        };
        let prior = Gaussian::zero_mean(Covariance::isotropic(streams, 1.0)?);
        for problem in doubtful {
            let h = DMatrix::from_vec(
                antennas,
                streams,
                widen("channels", channels, problem, antennas * streams)?,
            );
            let y = DVector::from_vec(widen("received", received, problem, antennas)?);
            let estimator = Lmmse::from_linear_model(&prior, &h, &self.noise)?;
            let estimate = estimator.estimate(&y)?;
            for i in 0..streams {
                let error = estimator.error_covariance()[(i, i)].real();
                // The two are equal, but the first cancels for a weak stream.
                let gain = if error < 0.5 {
                    1.0 - error
                } else {
                    estimator.gain().row(i).tr_dot(&h.column(i)).real().max(0.0)
                };
                let symbol = if self.unbiased && gain > 0.0 {
                    estimate[i].unscale(gain)
                } else {
                    estimate[i]
                };
                let parts = [symbol.real(), symbol.imaginary()].map(T::Real::narrow);
                if !parts.iter().all(|part| part.widen().is_finite()) {
                    return Err(Error::Overflow {
                        what: "the estimate",
                    });
                }
                out.symbols[problem * streams + i] = bytemuck::cast_slice(&parts)[0];

                out.sinr[problem * streams + i] = T::Real::narrow(gain / error);
            }
        }
        Ok(out)
    }
}

/// The `len` entries of one problem, checked and in double precision.
fn widen<T: Sample>(
    argument: &'static str,
    batch: &[T],
    problem: usize,
    len: usize,
) -> Result<Vec<T::Wide>> {
    let parts: &[T::Real] = bytemuck::cast_slice(&batch[problem * len..][..len]);
    if let Some(at) = parts.iter().position(|part| !part.widen().is_finite()) {
        let (index, value) = (problem * len + at / T::Wide::PARTS, parts[at].widen());
        return Err(Error::NotFiniteAt {
            argument,
            index,
            value,
        });
    }
    let entry =
        |parts: &[T::Real]| T::Wide::from_parts(parts[0].widen(), parts[parts.len() - 1].widen());
    Ok(parts.chunks(T::Wide::PARTS).map(entry).collect())
}
