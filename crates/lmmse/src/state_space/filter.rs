//! Sequential estimation.

use nalgebra::{DMatrix, DVector};

use super::plain::{Observation, Tally};
use super::state::{State, Work};
use super::transition::Transition;
use crate::linalg::input::{Strided, entries};
use crate::linalg::{AsMatrix, AsVector, Packed};
use crate::solve::sources::Sources;
use crate::{Covariance, Gaussian, Result, Scalar, check};

/// Sequential LMMSE estimation: a Kalman filter.
///
/// [`update`](Self::update) alone is recursive least squares with a prior, and agrees with
/// [`Lmmse::from_linear_model`](crate::Lmmse::from_linear_model) on all the data. Diffuse and
/// singular priors and exact measurements need no special treatment: a step that the textbook
/// recursion would spoil is made in square-root form, in 32 digits.
///
/// With up to 16 coordinates and 8 measurements, `predict` and `update` allocate nothing. A step
/// that fails leaves the state as it was. For a whole series see [`StateSpace`](crate::StateSpace),
/// and for many targets [`Tracks`](crate::Tracks).
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix, dvector};
/// use lmmse::{Covariance, Gaussian, KalmanFilter};
///
/// // Position and velocity, of which nothing is known, from noisy positions.
/// let mut filter = KalmanFilter::new(&Gaussian::zero_mean(Covariance::isotropic(2, 1e30)?))?;
/// let (transition, h) = (dmatrix![1.0, 1.0; 0.0, 1.0], dmatrix![1.0, 0.0]);
/// let (drift, noise) = (Covariance::diagonal(vec![0.0, 1e-6])?, Covariance::isotropic(1, 0.01)?);
/// for position in [2.0, 4.0, 6.0] {
///     filter.predict(&transition, &drift)?;
///     filter.update(&h, &dvector![position], &noise)?;
/// }
/// assert!((filter.mean() - dvector![6.0, 2.0]).norm() < 1e-12);
///
/// // A reading more than 3 standard deviations off is reported, and not taken in.
/// filter.predict(&transition, &drift)?;
/// let innovation = filter.update_gated(&h, [20.0], &noise, 3.0)?;
/// assert!(!innovation.accepted && (innovation.residual[0] - 12.0).abs() < 1e-12);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KalmanFilter<T: Scalar = f64> {
    state: State<T>,
    work: Box<Work<T>>,
    /// For arguments that are strided views.
    copies: [Vec<T>; 2],
}

/// How measurements compare with what a filter expected of them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Innovation<T: Scalar = f64> {
    /// The measurements less their expected values, and NaN where one is missing.
    pub residual: DVector<T>,
    /// The covariance of the residual.
    pub covariance: DMatrix<T>,
    /// The Mahalanobis distance of the residual. For real data its square is chi-squared, with a
    /// degree of freedom for each measurement. It is infinite if exact measurements contradict
    /// what is known exactly.
    pub distance: f64,
    /// The logarithm of the density of the measurements, given all earlier ones.
    pub ln_likelihood: f64,
    /// Whether the filter took them in.
    pub accepted: bool,
}

impl<T: Scalar> KalmanFilter<T> {
    /// A filter whose state starts as `prior`.
    ///
    /// # Errors
    /// If the state has more than about 11,500 coordinates.
    pub fn new(prior: &Gaussian<T>) -> Result<Self> {
        Ok(Self::starting(&start(prior)?))
    }

    fn starting(sources: &Sources<T>) -> Self {
        /// Enough for the strided views of a step that allocates nothing.
        const ROOM: usize = 256;
        let mut work = Box::new(Work::new(sources.dim()));
        Self {
            state: State::new(sources, &mut work),
            work,
            copies: [(); 2].map(|()| vec![T::zero(); ROOM]),
        }
    }

    #[cfg(feature = "serde")]
    pub(crate) fn from_factor(mean: &[T], factor: &DMatrix<T>) -> Result<Self> {
        check::fits("the state", 2 * mean.len(), mean.len())?;
        let mut sources = Sources::known(mean, 0);
        for loadings in factor.as_slice().chunks(mean.len()) {
            sources.add_source().copy_from_slice(loadings);
        }
        Ok(Self::starting(&sources))
    }

    pub(crate) fn factor(&self) -> DMatrix<T> {
        self.state.factor()
    }

    /// The current estimate.
    pub fn mean(&self) -> &DVector<T> {
        &self.state.plain.mean
    }

    /// The covariance of its error.
    ///
    /// # Errors
    /// If a variance overflows.
    pub fn covariance(&self) -> Result<Covariance<T>> {
        Covariance::of_factor(self.factor())
    }

    /// The law of the state given the measurements so far. [`Self::new`] resumes from it.
    ///
    /// # Errors
    /// If a variance overflows.
    pub fn posterior(&self) -> Result<Gaussian<T>> {
        Gaussian::new(self.mean(), self.covariance()?)
    }

    /// Takes in the measurements `x = h θ + w`, where `w` has covariance `noise`. A NaN in `x` is a
    /// missing measurement. Exact ones that disagree with each other are reconciled by least squares.
    ///
    /// # Errors
    /// If the shapes do not agree, `x` is infinite, `h` is not finite, or the result overflows.
    #[inline]
    pub fn update(
        &mut self,
        h: impl AsMatrix<T>,
        x: impl AsVector<T>,
        noise: &Covariance<T>,
    ) -> Result<()> {
        self.observe(&h.as_strided(), &x.as_column(), noise, f64::INFINITY)
            .map(drop)
    }

    #[inline(always)]
    fn observe(
        &mut self,
        h: &Strided<T>,
        x: &Strided<T>,
        noise: &Covariance<T>,
        gate: f64,
    ) -> Result<Tally> {
        check::shape("h", h.shape(), (noise.dim(), self.state.dim()))?;
        check::length("x", x.len(), noise.dim())?;
        let [h_copy, x_copy] = &mut self.copies;
        let observation = Observation {
            h: entries(h, h_copy)?,
            x: entries(x, x_copy)?,
            noise,
            gate,
        };
        self.state.update(&mut self.work, &observation)
    }

    /// As [`Self::update`], but reports on the measurements, and takes them in only if their
    /// Mahalanobis distance is at most `gate`. An infinite gate takes all.
    ///
    /// # Errors
    /// As for [`Self::update`], or if `gate` is negative or NaN.
    pub fn update_gated(
        &mut self,
        h: impl AsMatrix<T>,
        x: impl AsVector<T>,
        noise: &Covariance<T>,
        gate: f64,
    ) -> Result<Innovation<T>> {
        self.report(&h.as_strided(), &x.as_column(), noise, squared_gate(gate)?)
    }

    /// The report of [`Self::update_gated`] alone, to compare candidates. The state stays as it is.
    ///
    /// # Errors
    /// As for [`Self::update`].
    pub fn innovation(
        &mut self,
        h: impl AsMatrix<T>,
        x: impl AsVector<T>,
        noise: &Covariance<T>,
    ) -> Result<Innovation<T>> {
        self.report(&h.as_strided(), &x.as_column(), noise, f64::NEG_INFINITY)
    }

    fn report(
        &mut self,
        h: &Strided<T>,
        x: &Strided<T>,
        noise: &Covariance<T>,
        gate: f64,
    ) -> Result<Innovation<T>> {
        let weights = Packed::checked("h", h, (noise.dim(), self.state.dim()))?;
        let (mut residual, covariance) =
            self.state.expect(&mut self.work, weights.view(), noise)?;
        let evidence = self.observe(h, x, noise, gate)?.evidence();
        residual
            .iter_mut()
            .zip(x)
            .for_each(|(expected, &x)| *expected = x - *expected);
        Ok(Innovation {
            residual,
            covariance,
            distance: evidence.distance.sqrt(),
            ln_likelihood: evidence.ln_likelihood::<T>(),
            accepted: evidence.distance <= gate,
        })
    }

    /// Moves the state one step on: `θ ← transition · θ + u`, where `u` has mean zero and covariance
    /// `process_noise`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or the result overflows.
    #[inline]
    pub fn predict(
        &mut self,
        transition: impl AsMatrix<T>,
        process_noise: &Covariance<T>,
    ) -> Result<()> {
        let (dim, transition) = (self.state.dim(), transition.as_strided());
        check::shape("transition", transition.shape(), (dim, dim))?;
        check::length("process_noise", process_noise.dim(), dim)?;
        let map = Transition::dense(entries(&transition, &mut self.copies[0])?);
        self.state.predict(&mut self.work, map, process_noise)
    }

    /// Adds a known input, such as a control, to the state.
    ///
    /// # Errors
    /// If `input` has the wrong length or is not finite, or the result overflows.
    pub fn shift(&mut self, input: impl AsVector<T>) -> Result<()> {
        let input = input.as_column();
        let input = entries(&input, &mut self.copies[0])?;
        check::vector("input", input, self.state.dim())?;
        self.state.shift(input)
    }
}

pub(super) fn start<T: Scalar>(prior: &Gaussian<T>) -> Result<Sources<T>> {
    check::fits("the state", prior.dim().saturating_mul(2), prior.dim())?;
    let mut sources = Sources::known(prior.mean().as_slice(), 0);
    sources.add(prior.covariance())?;
    Ok(sources)
}

pub(super) fn squared_gate(gate: f64) -> Result<f64> {
    check::range(
        "gate",
        gate,
        gate >= 0.0,
        "a distance of 0 or more, or infinity",
    )?;
    Ok(gate * gate)
}
