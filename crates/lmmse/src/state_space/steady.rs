//! The steady state of a filter.

use nalgebra::DMatrix;

use super::model::StateSpace;
use crate::covariance::Origin;
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{View, gram, product};
use crate::solve::Model;
use crate::solve::sources::Workspace;
use crate::{Covariance, Error, Result, Scalar, check};

/// What a filter settles to when nothing varies and nothing is missing: the causal Wiener filter
/// `θ̂ ← F θ̂ + gain · (x − h F θ̂)`, for the transition `F`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SteadyState<T: Scalar = f64> {
    /// The Kalman gain.
    pub gain: DMatrix<T>,
    /// The covariance of the error before an update.
    pub predicted: Covariance<T>,
    /// The covariance of the error after it.
    pub filtered: Covariance<T>,
}

const UNSETTLED: Error = Error::NoConvergence {
    what: "the variance of a part of the state that the sensors do not see",
};

impl<T: Scalar> StateSpace<T> {
    /// The steady state, by Newton's method on the Riccati equation (Hewer, 1971).
    ///
    /// # Errors
    /// If the matrices vary in time, or a variance grows without bound.
    ///
    /// ```
    /// // For a random walk in noise of the same variance, the gain is the golden section.
    /// let steady = lmmse::StateSpace::<f64>::local_level(1.0, 1.0)?.steady_state()?;
    /// assert!((steady.gain[0] - (5_f64.sqrt() - 1.0) / 2.0).abs() < 1e-14);
    /// # Ok::<(), lmmse::Error>(())
    /// ```
    pub fn steady_state(&self) -> Result<SteadyState<T>> {
        /// Far from the solution a step halves the error, and 100 halvings pass any ratio of noises.
        const MOST_STEPS: usize = 200;
        /// Each step lowers the variances, until rounding stops it.
        const PROGRESS: f64 = 1.0 - 1e-13;
        check::length("the list of transitions", self.motions.len(), 1)?;
        check::length("the list of observation models", self.sensors.len(), 1)?;
        let mut best = self.improved(&self.stable_gain()?)?.ok_or(UNSETTLED)?;
        for _ in 0..MOST_STEPS {
            // A gain that tends to 0, for a part without noise, ends by rounding to none.
            let Some(next) = self.improved(&best.gain)? else {
                return Ok(best);
            };
            let falls = (0..self.dim())
                .any(|j| next.predicted.variance(j) < PROGRESS * best.predicted.variance(j));
            if !falls {
                return Ok(next);
            }
            best = next;
        }
        Err(Error::NoConvergence {
            what: "the steady state",
        })
    }

    /// From a diffuse start the variances only fall, and then each gain on the way is stable.
    fn stable_gain(&self) -> Result<DMatrix<T>> {
        let (mut sources, mut work) = (
            self.clone().with_diffuse(0..self.dim())?.start()?,
            Workspace::with_room(0, 0),
        );
        for _ in 0..=2 * self.dim() {
            sources.observe_for_gain(&mut work, View::of(self.h()), self.noise())?;
            sources.propagate(&mut work, View::of(self.transition()), self.process_noise())?;
        }
        sources.observe_for_gain(&mut work, View::of(self.h()), self.noise())
    }

    /// The error that a fixed gain leaves, and the best gain for that error, unless it is unbounded.
    fn improved(&self, gain: &DMatrix<T>) -> Result<Option<SteadyState<T>>> {
        /// The sum then runs over more steps than a decay of ε needs.
        const MOST_DOUBLINGS: usize = 60;
        let pull = product(self.transition(), gain)?;
        let mut carry = self.transition() - product(&pull, self.h())?;
        let mut sum = self.process_noise().to_dense()?
            + gram(View::of(&self.noise().mapped_factor(View::of(&pull))?))?;
        for doubling in 0..MOST_DOUBLINGS {
            let more = product(product(&carry, &sum)?, carry.adjoint())?;
            sum += &more;
            if !check::all_finite(sum.as_slice()) {
                break;
            }
            if 1 << doubling >= self.dim()
                && (0..self.dim())
                    .all(|j| more[(j, j)].real() <= f64::EPSILON * sum[(j, j)].real().abs())
            {
                (0..self.dim()).for_each(|j| sum[(j, j)] = T::from_real(sum[(j, j)].real().abs()));
                let predicted =
                    Covariance::from_hermitian(Hermitian::trusted(sum), Origin::Validated)?;
                let best = Model {
                    prior: &predicted,
                    h: View::of(self.h()),
                    noise: self.noise(),
                }
                .solve()?;
                return Ok(Some(SteadyState {
                    gain: best.gain,
                    predicted,
                    filtered: best.error.into(),
                }));
            }
            carry = product(&carry, &carry)?;
        }
        Ok(None)
    }
}
