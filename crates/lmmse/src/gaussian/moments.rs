//! Streaming, mergeable sample moments.

use std::marker::PhantomData;

use nalgebra::{DMatrix, DVector};

use crate::covariance::Origin;
use crate::gaussian::power_sums::PowerSums;
use crate::linalg::input::entries;
use crate::linalg::scalar::reals;
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{AsMatrix, AsVector, mirror};
use crate::{Covariance, Gaussian, Result, Scalar, check};

/// The mean and covariance of a stream of vectors, in memory that does not grow with the count.
///
/// Sums are taken about the running mean, so a large offset costs no accuracy. Accumulators that
/// were filled apart, on other threads or machines, can be [merged](Self::merge).
///
/// ```
/// use lmmse::Moments;
/// use lmmse::nalgebra::{self, dmatrix, dvector};
///
/// let mut moments = Moments::new(1)?;
/// moments.push_columns(&dmatrix![1e15 + 1.0, 1e15 + 2.0])?;
/// moments.push(&dvector![1e15 + 3.0])?;
/// assert_eq!(moments.mean()?[0], 1e15 + 2.0);
/// assert_eq!(moments.variances()?[0], 1.0);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Moments<T: Scalar = f64> {
    /// A complex vector is summed as a real one of twice the length.
    pub(crate) sums: PowerSums,
    pub(crate) scalar: PhantomData<T>,
}

impl<T: Scalar> Moments<T> {
    /// An empty accumulator for vectors of length `dim`.
    ///
    /// # Errors
    /// If `dim` is 0 or above 16,384 (8,192 for complex vectors).
    pub fn new(dim: usize) -> Result<Self> {
        check::at_least("dim", dim, 1)?;
        Ok(Self {
            sums: PowerSums::new(dim.saturating_mul(T::PARTS))?,
            scalar: PhantomData,
        })
    }

    /// The length of each sample.
    pub fn dim(&self) -> usize {
        self.sums.origin.len() / T::PARTS
    }

    /// The number of samples so far.
    pub fn count(&self) -> u64 {
        self.sums.count
    }

    /// Adds one sample. [`Self::push_columns`] is several times faster for each sample.
    ///
    /// # Errors
    /// If it has the wrong length, is not finite, or overflows the sums. Nothing is then added.
    pub fn push(&mut self, sample: impl AsVector<T>) -> Result<()> {
        check::length("sample", sample.as_column().len(), self.dim())?;
        self.push_columns(sample.as_column())
    }

    /// Adds a batch with one sample in each column, as a matrix or any view.
    ///
    /// # Errors
    /// If it has the wrong number of rows, is not finite, or overflows the sums. None of the batch
    /// is then added.
    pub fn push_columns(&mut self, samples: impl AsMatrix<T>) -> Result<()> {
        let samples = samples.as_strided();
        check::shape("samples", samples.shape(), (self.dim(), samples.ncols()))?;
        self.push_entries(entries(&samples, &mut Vec::new())?)
    }

    pub(crate) fn push_entries(&mut self, samples: &[T]) -> Result<()> {
        let pushed = self.sums.push(reals(samples));
        pushed.or_else(|e| check::finite_columns("samples", samples, self.dim()).and(Err(e)))
    }

    /// Adds all the samples that `other` has seen.
    ///
    /// # Errors
    /// If the dimensions differ or the sums overflow. Nothing is then added.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check::length("other", other.dim(), self.dim())?;
        self.sums.merge(&other.sums)
    }

    pub(super) fn count_at_least(&self, minimum: usize) -> Result<f64> {
        check::at_least(
            "the sample",
            self.count().try_into().unwrap_or(usize::MAX),
            minimum,
        )?;
        Ok(self.count() as f64)
    }

    /// The sample mean.
    ///
    /// # Errors
    /// If there are no samples.
    pub fn mean(&self) -> Result<DVector<T>> {
        self.count_at_least(1)?;
        let mean = &self.sums.origin + &self.sums.mean;
        Ok(DVector::from_column_slice(bytemuck::cast_slice(
            mean.as_slice(),
        )))
    }

    /// The diagonal of [`Self::covariance`].
    ///
    /// # Errors
    /// If there are fewer than two samples.
    pub fn variances(&self) -> Result<DVector<f64>> {
        let divisor = self.count_at_least(2)? - 1.0;
        Ok(DVector::from_fn(self.dim(), |i, _| {
            self.scatter(i, i).real() / divisor
        }))
    }

    /// The sample covariance, with divisor n − 1. It may be singular.
    ///
    /// # Errors
    /// If there are fewer than two samples.
    pub fn covariance(&self) -> Result<Covariance<T>> {
        let sample = self.scatter_over(self.count_at_least(2)? - 1.0);
        Covariance::from_hermitian(Hermitian::trusted(sample), Origin::Validated)
    }

    /// The Gaussian law with the sample mean and covariance.
    ///
    /// # Errors
    /// If there are fewer than two samples.
    pub fn to_gaussian(&self) -> Result<Gaussian<T>> {
        Gaussian::new(self.mean()?, self.covariance()?)
    }

    /// Entry (i, j) of Σ (x − mean)(x − mean)ᴴ.
    fn scatter(&self, i: usize, j: usize) -> T {
        let real = |i: usize, j: usize| self.sums.scatter[(i.max(j), i.min(j))];
        if T::PARTS == 1 {
            return T::from_real(real(i, j));
        }
        let (i, j) = (2 * i, 2 * j);
        T::from_parts(
            real(i, j) + real(i + 1, j + 1),
            real(i + 1, j) - real(i, j + 1),
        )
    }

    pub(crate) fn scatter_over(&self, divisor: f64) -> DMatrix<T> {
        let entry = |i, j| {
            if i < j {
                T::zero()
            } else {
                self.scatter(i, j).unscale(divisor)
            }
        };
        let mut matrix = DMatrix::from_fn(self.dim(), self.dim(), entry);
        mirror(&mut matrix);
        matrix
    }
}
