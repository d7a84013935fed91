//! The multivariate Gaussian law.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use crate::linalg::{Qr, View, scale_rows, target};
use crate::{Covariance, Error, Lmmse, Result, Scalar, check};

/// A Gaussian random vector, real or circular complex. Its covariance may be singular.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix, dvector};
/// use lmmse::{Covariance, Gaussian};
///
/// let joint = Gaussian::new(dvector![0.0, 1.0], Covariance::dense(dmatrix![2.0, 1.0; 1.0, 4.0])?)?;
/// let first = joint.condition(&[1], &dvector![5.0])?;
/// assert_eq!(first.mean()[0], 1.0);
/// assert!((first.covariance().variances()[0] - 1.75).abs() < 1e-15);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gaussian<T: Scalar = f64> {
    mean: DVector<T>,
    covariance: Covariance<T>,
    /// Made by the first call for a density.
    triangular: OnceLock<Result<Triangular<T>>>,
}

/// A lower triangular factor of a dense covariance, with its coordinates taken in `order`.
#[derive(Clone, Debug)]
struct Triangular<T> {
    order: Vec<usize>,
    lower: DMatrix<T>,
}

const SINGULAR: Error = Error::Singular {
    argument: "covariance",
};

impl<T: Scalar> Triangular<T> {
    fn new(factor: &DMatrix<T>, stds: &[f64]) -> Result<Self> {
        let dim = stds.len();
        let ends_at_diagonal =
            |j: usize| factor.column(j).iter().position(|x| !x.is_zero()) == Some(j);
        if factor.is_square() && (0..dim).all(ends_at_diagonal) {
            return Ok(Self {
                order: (0..dim).collect(),
                lower: factor.clone(),
            });
        }
        let qr = Qr::of(View::of(factor).transpose(), |j| stds[j])?;
        if qr.rank() < dim {
            return Err(SINGULAR);
        }
        Ok(Self {
            order: qr.pivots().collect(),
            lower: qr.r(qr.pivots()).transpose(),
        })
    }
}

impl<T: Scalar> PartialEq for Gaussian<T> {
    fn eq(&self, other: &Self) -> bool {
        self.mean == other.mean && self.covariance == other.covariance
    }
}

impl<T: Scalar> Gaussian<T> {
    /// The law with this mean and covariance.
    ///
    /// # Errors
    /// If the mean is not finite or its length is not the covariance's dimension.
    pub fn new(mean: DVector<T>, covariance: Covariance<T>) -> Result<Self> {
        check::vector("mean", mean.as_slice(), covariance.dim())?;
        Ok(Self {
            mean,
            covariance,
            triangular: OnceLock::new(),
        })
    }

    /// The law with mean zero and this covariance.
    pub fn zero_mean(covariance: Covariance<T>) -> Self {
        Self {
            mean: DVector::zeros(covariance.dim()),
            covariance,
            triangular: OnceLock::new(),
        }
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.mean.len()
    }

    /// The mean.
    pub fn mean(&self) -> &DVector<T> {
        &self.mean
    }

    /// The covariance.
    pub fn covariance(&self) -> &Covariance<T> {
        &self.covariance
    }

    /// The law of the coordinates `indices`, in that order.
    ///
    /// # Errors
    /// If `indices` is empty, or one is repeated or out of range.
    pub fn marginal(&self, indices: &[usize]) -> Result<Self> {
        check::at_least("indices", indices.len(), 1)?;
        self.complement(indices)?;
        Self::new(
            self.mean.select_rows(indices),
            self.covariance.select(indices)?,
        )
    }

    /// The law of the other coordinates, in their original order, given that the coordinates
    /// `observed` have these `values`.
    ///
    /// Values that a singular covariance rules out, such as two copies of one sensor that
    /// disagree, are reconciled by least squares.
    ///
    /// # Errors
    /// If an index is repeated or out of range, no coordinate is left, or `values` is not finite or
    /// has the wrong length.
    pub fn condition(&self, observed: &[usize], values: &DVector<T>) -> Result<Self> {
        let hidden = self.complement(observed)?;
        check::at_least("the set of unobserved coordinates", hidden.len(), 1)?;
        check::vector("values", values.as_slice(), observed.len())?;
        if observed.is_empty() || self.covariance.as_dense().is_none() {
            return self.marginal(&hidden);
        }
        Lmmse::from_partition(self, &hidden, observed)?.posterior(values)
    }

    /// The coordinates that are not among `indices`, after checking those.
    fn complement(&self, indices: &[usize]) -> Result<Vec<usize>> {
        let mut free = vec![true; self.dim()];
        for &index in indices {
            let fresh = free.get_mut(index).is_some_and(std::mem::take);
            check::range(
                "an index",
                index as f64,
                fresh,
                "distinct indices below the dimension",
            )?;
        }
        Ok((0..self.dim()).filter(|&i| free[i]).collect())
    }

    /// The law of `map · X + shift`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or the result overflows or is too large.
    pub fn transform(&self, map: &DMatrix<T>, shift: &DVector<T>) -> Result<Self> {
        check::at_least("map", map.nrows(), 1)?;
        check::matrix("map", map, (map.nrows(), self.dim()))?;
        check::vector("shift", shift.as_slice(), map.nrows())?;
        let (mean, factor) = (
            map * &self.mean + shift,
            self.covariance.mapped_factor(View::of(map))?,
        );
        check::no_overflow("the mapped mean", mean.as_slice())?;
        check::no_overflow("the mapped covariance", factor.as_slice())?;
        Self::new(mean, Covariance::from_factor(factor)?)
    }

    /// The natural logarithm of the density at `x`.
    ///
    /// # Errors
    /// If `x` is not finite or has the wrong length, or the covariance is singular, so that there
    /// is no density.
    pub fn ln_pdf(&self, x: &DVector<T>) -> Result<f64> {
        check::vector("x", x.as_slice(), self.dim())?;
        let deviation = |i: usize| x[i] - self.mean[i];
        let (distance, ln_scale): (f64, f64) = if let Some(dense) = self.covariance.as_dense() {
            let make = || Triangular::new(&dense.factor, &self.covariance.stds());
            let Triangular { order, lower } = self
                .triangular
                .get_or_init(make)
                .as_ref()
                .map_err(Error::clone)?;
            let mut white = DMatrix::from_fn(self.dim(), 1, |i, _| deviation(order[i]));
            View::of(lower).solve_lower(target(&mut white));
            (
                white.norm_squared(),
                (0..self.dim()).map(|i| lower[(i, i)].modulus().ln()).sum(),
            )
        } else {
            let stds = self.covariance.stds();
            if stds.contains(&0.0) {
                return Err(SINGULAR);
            }
            let white = stds
                .iter()
                .enumerate()
                .map(|(i, &std)| deviation(i).unscale(std));
            (
                white.map(T::modulus_squared).sum(),
                stds.iter().map(|std| std.ln()).sum(),
            )
        };
        // Only an overflow on the way gives NaN, and the distance is then infinite.
        let distance = if distance.is_nan() {
            f64::INFINITY
        } else {
            distance
        };
        let parts = T::PARTS as f64;
        Ok(-parts * (0.5 * (distance + self.dim() as f64 * (TAU / parts).ln()) + ln_scale))
    }

    /// One draw.
    pub fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> DVector<T> {
        let mut draw = self.mean.clone();
        match self.covariance.as_dense() {
            Some(dense) => {
                for column in dense.factor.column_iter() {
                    draw.axpy(T::standard_normal(rng), &column, T::one());
                }
            }
            None => {
                for (i, entry) in draw.iter_mut().enumerate() {
                    *entry += T::standard_normal(rng).scale(self.covariance.variance(i).sqrt());
                }
            }
        }
        draw
    }

    /// `count` independent draws, one in each column.
    ///
    /// # Errors
    /// If they would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn sample_columns<R: Rng + ?Sized>(&self, rng: &mut R, count: usize) -> Result<DMatrix<T>> {
        const WHAT: &str = "the matrix of draws";
        check::fits(WHAT, self.dim(), count)?;
        let factor = self.covariance.as_dense().map(|dense| &dense.factor);
        let mut draws = check::zeros(WHAT, factor.map_or(self.dim(), DMatrix::ncols), count)?;
        draws.as_mut_slice().fill_with(|| T::standard_normal(rng));
        match factor {
            Some(factor) => draws = View::of(factor).times(View::of(&draws))?,
            None => scale_rows(&mut draws, &self.covariance.stds()),
        }
        draws
            .column_iter_mut()
            .for_each(|mut draw| draw += &self.mean);
        Ok(draws)
    }
}
