//! The linear model by blocked products and Cholesky factors, where those prove safe.
//!
//! With the prior `L Lᴴ` and uncorrelated noise `R`, all of them work on `A = R^(-1/2) H L`.

use std::ops::Range;

use nalgebra::DMatrix;

use super::from_model::{Solution, weights};
use crate::linalg::semidefinite::{WELL_CONDITIONED, cholesky_of_square};
use crate::linalg::{Target, Update, View, gram, scale_columns, scale_rows, target};
use crate::{Covariance, Result, Scalar, check};

/// `A` is made this many rows at a time, which stay in the cache.
const BLOCK: usize = 1000;

pub struct Model<'a, T: Scalar> {
    pub prior: &'a Covariance<T>,
    pub h: &'a DMatrix<T>,
    pub noise: &'a Covariance<T>,
}

impl<T: Scalar> Model<'_, T> {
    /// The solution, unless the model needs rotations.
    pub fn solve(&self) -> Result<Option<Solution<T>>> {
        // Under this many multiply-adds, rotations are quick enough to take all doubtful cases.
        const LARGE: usize = 1 << 18;
        let (measurements, parameters) = self.h.shape();
        let large = self.h.len() * parameters >= LARGE;
        if large
            && measurements < parameters
            && let Some(solution) = self.by_innovations()?
        {
            return Ok(Some(solution));
        }
        // Rotating in a few measurements costs less than a factorisation of the prior's size.
        if 32 * measurements < parameters {
            Ok(None)
        } else {
            self.by_normal_equations(large)
        }
    }

    fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.h.nrows())
            .step_by(BLOCK)
            .map(|i| i..self.h.nrows().min(i + BLOCK))
    }

    /// Some rows of `A`, or of `A U⁻ᴴ` for a lower triangular `U`.
    fn whitened(&self, rows: Range<usize>, lower: Option<&DMatrix<T>>) -> Result<DMatrix<T>> {
        let mut a = self
            .prior
            .mapped_factor(View::of(self.h).rows(rows.start, rows.len()))?;
        scale_rows(&mut a, &weights(self.noise, rows, 1.0));
        if let Some(lower) = lower {
            View::of(lower).adjoint().divide_by_upper(target(&mut a));
        }
        Ok(a)
    }

    fn prior_factor(&self) -> Result<DMatrix<T>> {
        let dim = self.prior.dim();
        match self.prior.as_dense() {
            Some(dense) => Ok(dense.factor.clone()),
            None => self
                .prior
                .mapped_factor(View::of(&DMatrix::identity(dim, dim))),
        }
    }

    /// With `AᴴA + I = U Uᴴ`, the error factor is `F = L U⁻ᴴ` and the gain `F U⁻¹ Aᴴ R^(-1/2)`.
    ///
    /// A moderately ill-conditioned `U` may serve as a change of variables instead, after which the
    /// equations are formed again and are well-conditioned (as in CholeskyQR2).
    fn by_normal_equations(&self, may_repeat: bool) -> Result<Option<Solution<T>>> {
        const REPAIRABLE: f64 = 1e-7;
        let mut factor = self.prior_factor()?;
        let identity = |factor: &DMatrix<T>| DMatrix::identity(factor.ncols(), factor.ncols());
        let information = |mut sum: DMatrix<T>, change: Option<&DMatrix<T>>| {
            for rows in self.blocks() {
                View::of(&self.whitened(rows, change)?)
                    .adjoint()
                    .gram_into(target(&mut sum), Update::Add);
            }
            Ok(sum)
        };
        let first = information(identity(&factor), None)?;
        let spare = may_repeat.then(|| first.clone());
        let (mut lower, mut change) = (cholesky_of_square(first, WELL_CONDITIONED), None);
        if lower.is_none()
            && let Some(rough) = spare.and_then(|first| cholesky_of_square(first, REPAIRABLE))
        {
            let mut inverse = identity(&factor);
            for matrix in [&mut inverse, &mut factor] {
                View::of(&rough).adjoint().divide_by_upper(target(matrix));
            }
            let second = information(gram(View::of(&inverse).adjoint())?, Some(&rough))?;
            (lower, change) = (cholesky_of_square(second, WELL_CONDITIONED), Some(rough));
        }
        let Some(lower) = lower else { return Ok(None) };
        View::of(&lower)
            .adjoint()
            .divide_by_upper(target(&mut factor));
        let mut mixing = factor.clone();
        View::of(&lower).divide_by_lower(target(&mut mixing));

        let (measurements, parameters) = self.h.shape();
        let mut gain = check::buffer("the gain", self.h.len())?;
        for (rows, out) in self.blocks().zip(gain.chunks_mut(BLOCK * parameters)) {
            let mut a = self.whitened(rows.clone(), change.as_ref())?;
            scale_rows(&mut a, &weights(self.noise, rows, 1.0));
            let out = Target::from_column_major_slice_mut(out, parameters, a.nrows());
            View::of(&mixing).times_into(View::of(&a).adjoint(), out, Update::Replace);
        }
        Ok(Some((
            DMatrix::from_vec(parameters, measurements, gain),
            factor,
        )))
    }

    /// With `A Aᴴ + I = U Uᴴ` and `W = L Aᴴ U⁻ᴴ`, the gain is `W U⁻¹ R^(-1/2)` and the error factor
    /// `L − W (U + I)⁻¹ A`. That subtraction is accepted only if every coordinate keeps most digits.
    fn by_innovations(&self) -> Result<Option<Solution<T>>> {
        const LEAST_KEPT_STD: f64 = 1e-2;
        let count = self.h.nrows();
        let (a, identity) = (
            self.whitened(0..count, None)?,
            DMatrix::identity(count, count),
        );
        let mut innovations = identity.clone();
        View::of(&a).gram_into(target(&mut innovations), Update::Add);
        let Some(lower) = cholesky_of_square(innovations, WELL_CONDITIONED) else {
            return Ok(None);
        };
        let mut factor = self.prior_factor()?;
        let mut gain = View::of(&factor).times(View::of(&a).adjoint())?;
        View::of(&lower)
            .adjoint()
            .divide_by_upper(target(&mut gain));
        let mut pull = gain.clone();
        View::of(&(&lower + identity)).divide_by_lower(target(&mut pull));
        View::of(&pull).times_into(View::of(&a), target(&mut factor), Update::Subtract);

        let mut variances = vec![0.0; factor.nrows()];
        for source in factor.column_iter() {
            variances
                .iter_mut()
                .zip(&source)
                .for_each(|(sum, loading)| *sum += loading.modulus_squared());
        }
        let kept = |(variance, std): (&f64, f64)| variance.sqrt() >= LEAST_KEPT_STD * std;
        if !variances.iter().zip(self.prior.stds()).all(kept) {
            return Ok(None);
        }
        View::of(&lower).divide_by_lower(target(&mut gain));
        scale_columns(&mut gain, &weights(self.noise, 0..count, 1.0));
        Ok(Some((gain, factor)))
    }
}
