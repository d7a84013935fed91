//! The Bayesian linear model, and the pieces that its methods share.
//!
//! With the prior `L Lᴴ` and uncorrelated noise `R`, the blocked methods work on `A = R^(-1/2) H L`.

use std::ops::Range;

use nalgebra::DMatrix;

use super::sources::{Sources, Workspace};
use crate::Result;
use crate::covariance::Covariance;
use crate::linalg::scalar::{Scalar, largest};
use crate::linalg::{View, check, scale_rows};

/// A gain, and a factor of the error covariance.
pub type Factored<T> = (DMatrix<T>, DMatrix<T>);

/// `x = h θ + w`.
#[derive(Clone, Copy)]
pub struct Model<'a, T: Scalar> {
    pub prior: &'a Covariance<T>,
    pub h: View<'a, T>,
    pub noise: &'a Covariance<T>,
}

impl<T: Scalar> Model<'_, T> {
    pub(super) fn by_rotations(self) -> Result<Factored<T>> {
        let mut work = Workspace::with_room(0, 0);
        let mut sources = Sources::known(&vec![T::zero(); self.h.ncols()], 0);
        sources.add(self.prior)?;
        sources.grade(&mut work, |j| largest(self.h.column(j).iter().copied()));
        let gain = sources.observe_for_gain(&mut work, self.h, self.noise)?;
        Ok((gain, sources.factor(false)))
    }

    /// The inverse standard deviations of the noise in some rows.
    pub(super) fn weights(self, rows: Range<usize>) -> Vec<f64> {
        rows.map(|i| self.noise.variance(i).sqrt().recip())
            .collect()
    }

    /// Some rows of `A`.
    pub(super) fn whitened(self, rows: Range<usize>) -> Result<DMatrix<T>> {
        let mut a = self
            .prior
            .mapped_factor(self.h.rows(rows.start, rows.len()))?;
        scale_rows(&mut a, &self.weights(rows));
        Ok(a)
    }

    /// The `L` of [`Self::whitened`].
    pub(super) fn prior_factor(self) -> Result<DMatrix<T>> {
        if let Some(dense) = self.prior.as_dense() {
            return Ok(dense.factor.clone());
        }
        let mut factor = check::zeros("the error covariance", self.h.ncols(), self.h.ncols())?;
        factor.set_diagonal(&self.prior.stds().map(T::from_real));
        Ok(factor)
    }

    /// Whether a column of `A`, of length `length(k)`, is so much smaller than the terms of `H L`
    /// that their rounding could pass for information.
    pub(super) fn cancels(self, length: impl Fn(usize) -> f64) -> bool {
        /// Costs four digits at worst.
        const MOST: f64 = 1e4;
        let Some(prior) = self.prior.as_dense() else {
            return false;
        };
        let weights = self.weights(0..self.h.nrows());
        let reach = |j| {
            largest(
                self.h
                    .column(j)
                    .iter()
                    .zip(&weights)
                    .map(|(h, &weight)| h.scale(weight)),
            )
        };
        let reaches: Vec<f64> = (0..self.h.ncols()).map(reach).collect();
        prior.factor.column_iter().enumerate().any(|(k, source)| {
            let terms = source
                .iter()
                .zip(&reaches)
                .map(|(loading, reach)| loading.norm1() * reach);
            largest(terms) > MOST * length(k).max(1.0)
        })
    }
}
