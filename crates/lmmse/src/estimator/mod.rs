//! The linear MMSE estimator: what it holds, and how it is applied.

mod blocked;
pub(crate) mod from_model;
mod from_moments;
mod performance;

pub use performance::Performance;

use nalgebra::{DMatrix, DVector, Dim, Matrix, Storage, Vector};

use crate::covariance::{Dense, Structure};
use crate::linalg::{Shifts, View, map_columns, with_entries};
use crate::{Covariance, Error, Gaussian, Result, Scalar, check};

/// The estimator `θ̂ = μθ + G (x − μx)` of least mean squared error, with its error covariance.
///
/// When θ and x are jointly Gaussian it is also the MMSE and the MAP estimator. The gain `G` is
/// the Wiener filter matrix `Cθx Cx⁻¹`.
///
/// Build it [from a linear model](Self::from_linear_model), [from second
/// moments](Self::from_covariances) or [from samples](Self::from_samples). Prefer the model when
/// you have one: at high SNR, forming `Cx` has already rounded the noise away.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix, dvector};
/// use lmmse::{Covariance, Gaussian, Lmmse};
///
/// // Two nearly exact looks at one parameter. The textbook formula divides by zero here.
/// let prior = Gaussian::new(dvector![0.0], Covariance::isotropic(1, 1.0)?)?;
/// let noise = Covariance::isotropic(2, 1e-16)?;
/// let estimator = Lmmse::from_linear_model(&prior, &dmatrix![1.0; 1.0], &noise)?;
/// assert!((estimator.estimate(&dvector![3.0, 5.0])?[0] - 4.0).abs() < 1e-14);
/// assert!((estimator.bmse() / 5e-17 - 1.0).abs() < 1e-14);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Lmmse<T: Scalar = f64> {
    pub(crate) gain: DMatrix<T>,
    pub(crate) error: Dense<T>,
    /// The means of θ and of x, unless both are zero.
    pub(crate) means: Option<(DVector<T>, DVector<T>)>,
}

impl<T: Scalar> Lmmse<T> {
    pub(crate) fn new(gain: DMatrix<T>, error: Dense<T>) -> Result<Self> {
        check::no_overflow("the gain", gain.as_slice())?;
        Ok(Self {
            gain,
            error,
            means: None,
        })
    }

    /// The same gain and error covariance, for a θ and an x with these means.
    ///
    /// # Errors
    /// If a mean is not finite or has the wrong length.
    pub fn with_means(mut self, theta_mean: DVector<T>, x_mean: DVector<T>) -> Result<Self> {
        check::vector("theta_mean", theta_mean.as_slice(), self.gain.nrows())?;
        check::vector("x_mean", x_mean.as_slice(), self.gain.ncols())?;
        let zero = theta_mean.iter().chain(&x_mean).all(T::is_zero);
        self.means = (!zero).then_some((theta_mean, x_mean));
        Ok(self)
    }

    /// The gain `G`, with one row for each parameter and one column for each observation.
    pub fn gain(&self) -> &DMatrix<T> {
        &self.gain
    }

    /// `μθ − G μx`, so that an estimate is `offset + gain · x`.
    pub fn offset(&self) -> DVector<T> {
        match &self.means {
            Some((theta_mean, x_mean)) => theta_mean - &self.gain * x_mean,
            None => DVector::zeros(self.gain.nrows()),
        }
    }

    /// The covariance of the error `θ̂ − θ`. It is Hermitian and positive semidefinite.
    pub fn error_covariance(&self) -> &DMatrix<T> {
        &self.error.matrix
    }

    /// The error covariance as a [`Covariance`]. In a Gaussian model it is that of θ given x.
    pub fn posterior_covariance(&self) -> Covariance<T> {
        Covariance(Structure::Dense(self.error.clone()))
    }

    /// The Bayesian mean squared error E‖θ̂ − θ‖², the trace of the error covariance.
    pub fn bmse(&self) -> f64 {
        self.error.matrix.trace().real()
    }

    /// The law of θ given `x`, in a Gaussian model.
    ///
    /// # Errors
    /// As for [`Self::estimate`].
    pub fn posterior(&self, x: &DVector<T>) -> Result<Gaussian<T>> {
        Gaussian::new(self.estimate(x)?, self.posterior_covariance())
    }

    /// The estimate of θ from one observation.
    ///
    /// # Errors
    /// If `x` has the wrong length or is not finite, or the estimate overflows.
    pub fn estimate<R: Dim>(&self, x: &Vector<T, R, impl Storage<T, R>>) -> Result<DVector<T>> {
        check::length("x", x.len(), self.gain.ncols())?;
        let estimate = with_entries(x, |x| self.apply(x, 1, || check::finite("x", x)))?;
        Ok(Vec::from(estimate.data).into())
    }

    /// The estimates from a batch with one observation in each column, as a matrix or any view.
    ///
    /// # Errors
    /// If `xs` has the wrong number of rows or is not finite, an estimate overflows, or the result
    /// would be larger than both `xs` and [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn estimate_columns<R: Dim, C: Dim>(
        &self,
        xs: &Matrix<T, R, C, impl Storage<T, R, C>>,
    ) -> Result<DMatrix<T>> {
        let (rows, count) = (self.gain.ncols(), xs.ncols());
        check::shape("xs", xs.shape(), (rows, count))?;
        with_entries(xs, |xs| {
            self.apply(xs, count, || check::finite_columns("xs", xs, rows))
        })
    }

    /// Bad input always spoils its estimate, so it is looked for only then.
    fn apply(
        &self,
        xs: &[T],
        count: usize,
        check_input: impl Fn() -> Result<()>,
    ) -> Result<DMatrix<T>> {
        let means = self.means.as_ref();
        let shifts = means.map(|(theta, x)| Shifts {
            before: x.as_slice(),
            after: theta.as_slice(),
        });
        match map_columns(View::of(&self.gain), shifts, xs, count)? {
            (estimates, true) => Ok(estimates),
            _ => check_input().and(Err(Error::Overflow {
                what: "the estimate",
            })),
        }
    }
}
