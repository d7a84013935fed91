//! The linear MMSE estimator: what it holds, and how it is applied.

use nalgebra::{DMatrix, DVector, Dim, Matrix, StorageMut};

use crate::covariance::Dense;
use crate::linalg::input::{self, Strided};
use crate::linalg::{Affine, AsMatrix, AsVector, Shifts, View};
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

    /// From a factor of the error covariance.
    pub(crate) fn factored(gain: DMatrix<T>, factor: DMatrix<T>) -> Result<Self> {
        Self::new(gain, Dense::from_factor(factor)?)
    }

    /// The same gain and error covariance, for a θ and an x with these means.
    ///
    /// # Errors
    /// If a mean is not finite or has the wrong length.
    pub fn with_means(
        mut self,
        theta_mean: impl AsVector<T>,
        x_mean: impl AsVector<T>,
    ) -> Result<Self> {
        let theta_mean = input::vector("theta_mean", theta_mean, self.gain.nrows())?;
        let x_mean = input::vector("x_mean", x_mean, self.gain.ncols())?;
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
        self.error.clone().into()
    }

    /// The Bayesian mean squared error E‖θ̂ − θ‖², the trace of the error covariance.
    pub fn bmse(&self) -> f64 {
        self.error.matrix.trace().real()
    }

    /// The law of θ given `x`, in a Gaussian model.
    ///
    /// # Errors
    /// As for [`Self::estimate`].
    pub fn posterior(&self, x: impl AsVector<T>) -> Result<Gaussian<T>> {
        Gaussian::new(self.estimate(x)?, self.posterior_covariance())
    }

    /// The estimate of θ from one observation.
    ///
    /// # Errors
    /// If `x` has the wrong length or is not finite, or the estimate overflows.
    pub fn estimate(&self, x: impl AsVector<T>) -> Result<DVector<T>> {
        let x = x.as_column();
        check::length("x", x.len(), self.gain.ncols())?;
        match self.affine().map(&x)? {
            (estimate, true) => Ok(Vec::from(estimate.data).into()),
            _ => check::finite("x", input::entries(&x, &mut Vec::new())?).and(Err(OVERFLOW)),
        }
    }

    /// The estimates from a batch with one observation in each column, as a matrix or any view.
    ///
    /// # Errors
    /// If `xs` has the wrong number of rows or is not finite, an estimate overflows, or the result
    /// would be larger than both `xs` and [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn estimate_columns(&self, xs: impl AsMatrix<T>) -> Result<DMatrix<T>> {
        let xs = xs.as_strided();
        check::shape("xs", xs.shape(), (self.gain.ncols(), xs.ncols()))?;
        let (estimates, finite) = self.affine().map(&xs)?;
        explain(finite, &xs).map(|()| estimates)
    }

    /// As [`Self::estimate_columns`], but overwrites `out`, which may be a view.
    ///
    /// # Errors
    /// As there, or if `out` does not have the shape of the result.
    pub fn estimate_columns_into<R: Dim, C: Dim>(
        &self,
        xs: impl AsMatrix<T>,
        out: &mut Matrix<T, R, C, impl StorageMut<T, R, C>>,
    ) -> Result<()> {
        let xs = xs.as_strided();
        check::shape("xs", xs.shape(), (self.gain.ncols(), xs.ncols()))?;
        explain(self.affine().map_into(&xs, out)?, &xs)
    }

    fn affine(&self) -> Affine<'_, T> {
        let shifts = self.means.as_ref().map(|(theta, x)| Shifts {
            before: x.as_slice(),
            after: theta.as_slice(),
        });
        Affine {
            matrix: View::of(&self.gain),
            shifts,
        }
    }
}

const OVERFLOW: Error = Error::Overflow {
    what: "the estimate",
};

/// Bad input always spoils its estimate, so it is looked for only then.
fn explain<T: Scalar>(finite: bool, xs: &Strided<T>) -> Result<()> {
    if finite {
        return Ok(());
    }
    check::finite_columns("xs", input::entries(xs, &mut Vec::new())?, xs.nrows()).and(Err(OVERFLOW))
}
