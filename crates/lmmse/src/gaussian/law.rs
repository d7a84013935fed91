//! The multivariate Gaussian law.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector, Dim, Matrix, StorageMut};
use rand::Rng;
use rand::distr::Distribution;

use crate::linalg::semidefinite::entry_noise;
use crate::linalg::{
    AsMatrix, AsVector, Householder, Packed, View, descending, input, row_norms, scale_rows, target,
};
use crate::{Covariance, Error, Result, Scalar, check, solve};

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
        if factor.ncols() < dim || stds.contains(&0.0) {
            return Err(SINGULAR);
        }
        // With the sources sorted, the rounding of each pivot is small against its own source.
        let mut scaled = factor.clone();
        scale_rows(
            &mut scaled,
            &stds.iter().map(|std| std.recip()).collect::<Vec<_>>(),
        );
        let scaled = scaled.adjoint();
        let sizes = row_norms(View::of(&scaled));
        let sources = descending(&sizes);
        let Householder { r, order, .. } =
            Householder::pivoted(scaled.select_rows(&sources), &vec![0.0; dim])?;
        if r.nrows() < dim
            || (0..dim).any(|k| r[(k, k)].modulus() <= entry_noise(dim) * sizes[sources[k]])
        {
            return Err(SINGULAR);
        }
        let mut lower = r.adjoint();
        scale_rows(
            &mut lower,
            &order.iter().map(|&j| stds[j]).collect::<Vec<_>>(),
        );
        Ok(Self { order, lower })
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
    pub fn new(mean: impl AsVector<T>, covariance: Covariance<T>) -> Result<Self> {
        Ok(Self {
            mean: input::vector("mean", mean, covariance.dim())?,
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
    pub fn condition(&self, observed: &[usize], values: impl AsVector<T>) -> Result<Self> {
        let hidden = self.complement(observed)?;
        check::at_least("the set of unobserved coordinates", hidden.len(), 1)?;
        let values = input::vector("values", values, observed.len())?;
        let Some(dense) = self.covariance.as_dense().filter(|_| !observed.is_empty()) else {
            return self.marginal(&hidden);
        };
        let solution = solve::from_joint(dense, &hidden, observed)?;
        let mean = self.mean.select_rows(&hidden)
            + solution.gain * (values - self.mean.select_rows(observed));
        check::no_overflow("the estimate", mean.as_slice())?;
        Self::new(mean, solution.error.into())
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
    pub fn transform(&self, map: impl AsMatrix<T>, shift: impl AsVector<T>) -> Result<Self> {
        let map = map.as_strided();
        check::at_least("map", map.nrows(), 1)?;
        let factor = self
            .covariance
            .mapped_factor(Packed::checked("map", &map, (map.nrows(), self.dim()))?.view())?;
        let mean = map * &self.mean + input::vector("shift", shift, map.nrows())?;
        check::no_overflow("the mapped mean", mean.as_slice())?;
        check::no_overflow("the mapped covariance", factor.as_slice())?;
        Self::new(mean, Covariance::of_factor(factor)?)
    }

    /// The natural logarithm of the density at `x`.
    ///
    /// # Errors
    /// If `x` is not finite or has the wrong length, or the covariance is singular, so that there
    /// is no density.
    pub fn ln_pdf(&self, x: impl AsVector<T>) -> Result<f64> {
        let x = input::vector("x", x, self.dim())?;
        let deviation = |i: usize| x[i] - self.mean[i];
        let (distance, ln_scale): (f64, f64) = if let Some(dense) = self.covariance.as_dense() {
            let make = || Triangular::new(&dense.factor, self.covariance.stds().as_slice());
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
            if stds.as_slice().contains(&0.0) {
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
        self.covariance.add_draw(rng, &mut draw);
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
            None => scale_rows(&mut draws, self.covariance.stds().as_slice()),
        }
        draws
            .column_iter_mut()
            .for_each(|mut draw| draw += &self.mean);
        Ok(draws)
    }

    /// Overwrites each column of `out` with an independent draw.
    ///
    /// # Errors
    /// If `out` is not `dim` by `count`.
    pub fn sample_columns_into<R: Rng + ?Sized, D: Dim, C: Dim>(
        &self,
        rng: &mut R,
        count: usize,
        out: &mut Matrix<T, D, C, impl StorageMut<T, D, C>>,
    ) -> Result<()> {
        /// Draws to make at a time, enough for a fast product.
        const BLOCK: usize = 256;
        check::shape("out", out.shape(), (self.dim(), count))?;
        for first in (0..count).step_by(BLOCK) {
            let draws = self.sample_columns(rng, BLOCK.min(count - first))?;
            out.view_mut((0, first), draws.shape()).copy_from(&draws);
        }
        Ok(())
    }
}

impl<T: Scalar> Distribution<DVector<T>> for Gaussian<T> {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> DVector<T> {
        Gaussian::sample(self, rng)
    }
}
