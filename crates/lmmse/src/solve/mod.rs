//! The gain and the error of a linear estimator, and the choice of the method that finds them.
//!
//! A fast method checks that it was safe, and otherwise passes the problem on to the next.

mod blocked;
mod model;
mod moments;
mod partition;
mod reflections;
pub(crate) mod regression;
pub(crate) mod sources;
mod stages;
#[cfg(test)]
mod tests;

use nalgebra::DMatrix;

use crate::Result;
use crate::covariance::{Covariance, Dense, Given, Origin};
use crate::linalg::scalar::Scalar;
use crate::linalg::{Packed, View, check};
use model::Factored;
pub use model::Model;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The normal equations, for a well-conditioned model.
    Information,
    /// The covariance of the measurements, if they are few and well-conditioned.
    Innovations,
    /// Householder QR with pivoting, for a large ill-conditioned model.
    Reflections,
    /// A triangular factor of the joint covariance, for many exact measurements.
    Triangular,
    /// Rotations in wide arithmetic, which are always safe.
    Rotations,
    /// Removes the correlation of the noise, and then chooses again.
    Whitening,
    /// Solves for the exact measurements, and then for the others.
    ExactFirst,
    /// From second moments of full rank.
    Cholesky,
    /// From singular second moments.
    Eigenvalues,
}

pub struct Solution<T: Scalar> {
    pub gain: DMatrix<T>,
    pub error: Dense<T>,
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "the tests assert which method ran")
    )]
    pub method: Method,
}

/// From this many multiply-adds on, rotations take over 0.1 ms, and blocked methods are tried first.
const LARGE: usize = 1 << 14;
/// With this many parameters to a measurement, the normal equations cost more than any other method.
const WIDE: usize = 32;

impl<T: Scalar> Model<'_, T> {
    /// The methods to try before [`Method::Rotations`].
    fn methods(self) -> &'static [Method] {
        use Method::*;
        let (m, p) = (self.h.nrows(), self.h.ncols());
        let correlated = self.noise.as_dense().is_some();
        let large =
            (m * p).saturating_mul(p) >= LARGE || (correlated && m.saturating_pow(3) >= LARGE);
        match (correlated, self.noise.exact_count(), large) {
            (true, _, true) => &[Whitening, Triangular],
            (true, _, false) => &[Whitening],
            (false, 0, true) if p > WIDE * m => &[Innovations],
            (false, 0, true) if p > m => &[Innovations, Information, Reflections],
            (false, 0, true) => &[Information, Reflections],
            (false, 0, false) => &[Information],
            (false, exact, true) if exact < m => &[ExactFirst],
            (false, _, true) => &[Triangular],
            (false, _, false) => &[],
        }
    }

    fn factored(self) -> Result<(Factored<T>, Method)> {
        for &method in self.methods() {
            let attempt = match method {
                Method::Information => self.by_information(),
                Method::Innovations => self.by_innovations(),
                Method::Reflections => self.by_reflections(),
                Method::Triangular => self.by_triangle(),
                Method::Whitening => self.by_whitening(|white| Ok(white.factored()?.0)),
                _ => self.exact_first(|part| Ok(part.factored()?.0)).map(Some),
            };
            if let Some(solved) = attempt? {
                return Ok((solved, method));
            }
        }
        Ok((self.by_rotations()?, Method::Rotations))
    }

    pub fn solve(self) -> Result<Solution<T>> {
        let (solved, method) = self.factored()?;
        Solution::new(solved, method)
    }
}

impl<T: Scalar> Solution<T> {
    fn new((gain, factor): Factored<T>, method: Method) -> Result<Self> {
        Ok(Self {
            gain,
            error: Dense::from_factor(factor)?,
            method,
        })
    }
}

/// The estimator for θ and x with these covariances.
pub fn from_moments<T: Scalar>(
    c_theta: &Packed<T>,
    c_theta_x: &Packed<T>,
    c_x: &Packed<T>,
    origin: Origin,
) -> Result<Solution<T>> {
    let mut blocks = moments::Blocks::checked(c_theta, c_theta_x, c_x, origin)?;
    let (gain, method) = match blocks.by_cholesky()? {
        Some(gain) => (gain, Method::Cholesky),
        None => (blocks.by_eigenvalues()?, Method::Eigenvalues),
    };
    Ok(Solution {
        error: blocks.into_error(&gain)?,
        gain,
        method,
    })
}

/// The estimator of the coordinates `hidden` from the coordinates `observed`.
pub fn from_joint<T: Scalar>(
    joint: &Dense<T>,
    hidden: &[usize],
    observed: &[usize],
) -> Result<Solution<T>> {
    if joint.given == Given::Matrix {
        let block = |rows, columns| {
            View::of(&joint.matrix)
                .select(rows, columns)
                .map(Packed::from)
        };
        return from_moments(
            &block(hidden, hidden)?,
            &block(hidden, observed)?,
            &block(observed, observed)?,
            Origin::Validated,
        );
    }
    let (factor, dim) = (View::of(&joint.factor), joint.factor.nrows());
    if observed.len().saturating_mul(dim * dim) >= LARGE
        && let Some(solved) =
            partition::condition(factor.select_rows(hidden)?, factor.select_rows(observed)?)?
    {
        return Solution::new(solved, Method::Triangular);
    }
    let mut selection = check::zeros("the selection", observed.len(), dim)?;
    observed
        .iter()
        .enumerate()
        .for_each(|(i, &j)| selection[(i, j)] = T::one());
    let (prior, noise) = (
        &joint.clone().into(),
        &Covariance::isotropic(observed.len(), 0.0)?,
    );
    let (gain, factor) = Model {
        prior,
        h: View::of(&selection),
        noise,
    }
    .by_rotations()?;
    Solution::new(
        (gain.select_rows(hidden), factor.select_rows(hidden)),
        Method::Rotations,
    )
}
