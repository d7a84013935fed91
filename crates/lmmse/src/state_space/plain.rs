//! One track's mean and covariance matrix, stepped by the textbook recursion.

use nalgebra::DVector;

use super::direct::{Belief, Guard, Taken};
use super::guard::{Probe, Strict};
use super::independent::{Independent, as_rows};
use super::transition::{Transition, UNROLLED, by_size};
use crate::linalg::scalar::compiled_once;
use crate::linalg::semidefinite::SQUARABLE;
use crate::linalg::simd::vectorised;
use crate::solve::sources::{Evidence, is_missing};
use crate::{Covariance, Scalar};

#[derive(Clone, Debug)]
pub struct Plain<T> {
    pub mean: DVector<T>,
    pub guard: Vec<T>,
    pub covariance: Vec<T>,
}

/// Buffers that are kept from one step to the next.
#[derive(Clone, Debug)]
pub struct Scratch<T> {
    /// A copy of a large state to work on, and then the spare vectors and matrix.
    large: Vec<T>,
    independent: Independent<T>,
    values: Vec<T>,
    /// If wanted, each measurement's weights, covariance with the state, innovation and inverse
    /// variance.
    pub tape: Option<Vec<T>>,
}

impl<T: Scalar> Scratch<T> {
    pub fn with_room(count: usize, n: usize) -> Self {
        Self {
            large: Vec::with_capacity(Self::len(n)),
            independent: Independent::with_room(count, n),
            values: Vec::with_capacity(count),
            tape: None,
        }
    }

    fn len(n: usize) -> usize {
        2 * n * n + 5 * n + 8 * LINE
    }
}

/// Entries in a cache line. Vectors that straddle lines would slow a large step by a third.
const LINE: usize = 8;

/// `x = h θ + w`, with `h` in column-major order.
#[derive(Clone, Copy)]
pub struct Observation<'a, T: Scalar> {
    pub h: &'a [T],
    pub x: &'a [T],
    pub noise: &'a Covariance<T>,
    /// The largest squared Mahalanobis distance at which it is taken in.
    pub gate: f64,
}

/// Evidence whose logarithm is put off, as that would cost as much as a small step.
#[derive(Clone, Copy)]
pub struct Tally {
    evidence: Evidence,
    inverse_determinant: f64,
}

impl Tally {
    pub const EMPTY: Self = Self {
        evidence: Evidence {
            distance: 0.0,
            ln_scale: 0.0,
            count: 0,
        },
        inverse_determinant: 1.0,
    };

    #[inline(always)]
    fn multiply(&mut self, inverse: f64) {
        let product = self.inverse_determinant * inverse;
        if SQUARABLE.contains(&product) {
            self.inverse_determinant = product;
        } else {
            *self = self.evidence().into();
            self.evidence.ln_scale -= 0.5 * inverse.ln();
        }
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.evidence.distance += other.evidence.distance;
        self.evidence.ln_scale += other.evidence.ln_scale;
        self.evidence.count += other.evidence.count;
        self.multiply(other.inverse_determinant);
    }

    #[inline(always)]
    pub fn distance(&self) -> f64 {
        self.evidence.distance
    }

    pub fn evidence(&self) -> Evidence {
        Evidence {
            ln_scale: self.evidence.ln_scale - 0.5 * self.inverse_determinant.ln(),
            ..self.evidence
        }
    }
}

impl From<Evidence> for Tally {
    fn from(evidence: Evidence) -> Self {
        Self {
            evidence,
            ..Self::EMPTY
        }
    }
}

/// A step on a copy of the state, which is kept if this returns true.
trait Step<T> {
    fn run(self, belief: &mut Belief<T>, row: &mut [T]) -> bool;
}

struct Predict<'a, T: Scalar, G>(Transition<'a, T>, &'a Covariance<T>, G);

impl<T: Scalar, G: Guard<T, T>> Step<T> for Predict<'_, T, G> {
    #[inline(always)]
    fn run(self, belief: &mut Belief<T>, _: &mut [T]) -> bool {
        let map = Transition {
            column_major: &self.0.column_major[..belief.covariance.len()],
            adjoint: false,
            ..self.0
        };
        belief.predict(map, self.1, self.2).is_zero()
    }
}

struct Update<'a, T: Scalar, G> {
    observation: &'a Observation<'a, T>,
    guard: G,
    independent: &'a mut Independent<T>,
    values: &'a mut Vec<T>,
    tape: &'a mut Option<Vec<T>>,
    /// Set unless the guard fails.
    tally: &'a mut Option<Tally>,
}

impl<T: Scalar, G: Guard<T, T>> Step<T> for Update<'_, T, G> {
    #[inline(always)]
    fn run(self, belief: &mut Belief<T>, row: &mut [T]) -> bool {
        let (n, &Observation { h, x, noise, gate }) = (belief.mean.len(), self.observation);
        let rows = match as_rows(h, x, noise) {
            Some(rows) => rows,
            None => {
                let missing = |i: usize| is_missing(x[i]);
                // Two and three sensors are common, and their loops too short to pay unless unrolled.
                let safe = match x.len() {
                    2 if n <= UNROLLED => self.independent.eliminate((2, n), h, noise, missing),
                    3 if n <= UNROLLED => self.independent.eliminate((3, n), h, noise, missing),
                    m => self.independent.eliminate((m, n), h, noise, missing),
                };
                if !safe {
                    return false;
                }
                self.values.resize(x.len(), T::zero());
                self.independent.rows(n, |i| x[i], self.values, missing)
            }
        };
        let mut tally = Tally::EMPTY;
        let faults = belief.update(
            rows,
            row,
            self.guard,
            #[inline(always)]
            |Taken {
                 h,
                 innovation,
                 inverse,
                 ..
             }: Taken<T, T>,
             cross: &[T]| {
                tally.evidence.distance += innovation.modulus_squared() * inverse.real();
                tally.evidence.count += 1;
                tally.multiply(inverse.real());
                if let Some(tape) = self.tape {
                    tape.extend_from_slice(h);
                    tape.extend_from_slice(cross);
                    tape.extend([innovation, inverse]);
                }
            },
        );
        *self.tally = faults.is_zero().then_some(tally);
        faults.is_zero() && tally.distance() <= gate
    }
}

struct Check;

impl<T: Scalar> Step<T> for Check {
    #[inline(always)]
    fn run(self, belief: &mut Belief<T>, _: &mut [T]) -> bool {
        Strict::check(belief).is_zero()
    }
}

impl<T: Scalar> Plain<T> {
    #[inline(always)]
    fn step(&mut self, large: &mut Vec<T>, step: impl Step<T>) -> bool {
        by_size!(T, self.mean.len(), N => self.step_small::<N>(step), self.step_large(large, step))
    }

    #[inline(never)]
    fn step_small<const N: usize>(&mut self, step: impl Step<T>) -> bool {
        let ([mut mean, mut guard, mut terms, mut vector, mut row], [mut covariance, mut matrix]) =
            ([[T::zero(); N]; 5], [[[T::zero(); N]; N]; 2]);
        self.step_in(
            N,
            [&mut mean, &mut guard, &mut terms, &mut vector, &mut row],
            [covariance.as_flattened_mut(), matrix.as_flattened_mut()],
            step,
        )
    }

    #[inline(never)]
    fn step_large(&mut self, large: &mut Vec<T>, step: impl Step<T>) -> bool {
        let n = self.mean.len();
        large.resize(Scratch::<T>::len(n), T::zero());
        let skip = large
            .as_ptr()
            .align_offset(LINE * size_of::<f64>())
            .min(LINE);
        let mut rest = &mut large[skip..];
        let mut take = |len: usize| {
            rest.split_off_mut(..len.next_multiple_of(LINE))
                .expect("room for all")
        };
        let (matrices, vectors) = ([n * n; 2].map(&mut take), [n; 5].map(take));
        vectorised!(_ => self.step_in(n, vectors, matrices, step))
    }

    #[inline(always)]
    fn step_in(
        &mut self,
        n: usize,
        [mean, guard, terms, vector, row]: [&mut [T]; 5],
        [covariance, matrix]: [&mut [T]; 2],
        step: impl Step<T>,
    ) -> bool {
        // Lengths that the compiler can see spare the loops their bounds checks.
        let mut belief = Belief {
            mean: &mut mean[..n],
            guard: &mut guard[..n],
            covariance: &mut covariance[..n * n],
            terms: &mut terms[..n],
            vector: &mut vector[..n],
            matrix: &mut matrix[..n * n],
        };
        let (mean, guard, covariance) = (
            &mut self.mean.as_mut_slice()[..n],
            &mut self.guard[..n],
            &mut self.covariance[..n * n],
        );
        if n <= UNROLLED {
            // The last step has only just stored these. A load that spans two of its stores would
            // wait for it to finish, so an index that the compiler cannot see keeps the loads single.
            let one = std::hint::black_box(1) & 1;
            for j in 0..n {
                (belief.mean[j], belief.guard[j]) = (mean[j * one], guard[j * one]);
                for i in j..n {
                    belief.covariance[i * n + j] = covariance[(j * n + i) * one].conjugate();
                    belief.covariance[j * n + i] = covariance[(j * n + i) * one];
                }
            }
        } else {
            belief.mean.copy_from_slice(mean);
            belief.guard.copy_from_slice(guard);
            belief.covariance.copy_from_slice(covariance);
        }
        let kept = step.run(&mut belief, row);
        if kept {
            mean.copy_from_slice(belief.mean);
            guard.copy_from_slice(belief.guard);
            covariance.copy_from_slice(belief.covariance);
        }
        kept
    }

    fn predict(
        &mut self,
        scratch: &mut Scratch<T>,
        map: Transition<T>,
        noise: &Covariance<T>,
        probe: Option<Probe>,
    ) -> bool {
        match probe {
            None => self.step(&mut scratch.large, Predict(map, noise, Strict)),
            Some(probe) => self.step(&mut scratch.large, Predict(map, noise, probe)),
        }
    }

    fn update(
        &mut self,
        scratch: &mut Scratch<T>,
        observation: &Observation<T>,
        probe: Option<Probe>,
    ) -> Option<Tally> {
        let (
            Scratch {
                large,
                independent,
                values,
                tape,
            },
            tally,
        ) = (scratch, &mut None);
        match probe {
            None => self.step(
                large,
                Update {
                    observation,
                    guard: Strict,
                    independent,
                    values,
                    tape,
                    tally,
                },
            ),
            Some(guard) => self.step(
                large,
                Update {
                    observation,
                    guard,
                    independent,
                    values,
                    tape,
                    tally,
                },
            ),
        };
        *tally
    }

    fn check(&mut self, scratch: &mut Scratch<T>) -> bool {
        self.step(&mut scratch.large, Check)
    }
}

compiled_once! {
    /// Makes the step if it is safe, and says whether it was.
    pub fn predict(plain: &mut Plain<T>, scratch: &mut Scratch<T>, map: Transition<T>, noise: &Covariance<T>, probe: Option<Probe>) -> bool = Plain::predict
}

compiled_once! {
    /// Makes the step if it is safe and within the gate. Returns its evidence if it was safe.
    pub fn update(plain: &mut Plain<T>, scratch: &mut Scratch<T>, observation: &Observation<T>, probe: Option<Probe>) -> Option<Tally> = Plain::update
}

compiled_once! {
    /// Sets the strict guard if the covariance is well-conditioned, and says whether it is.
    pub fn is_well_conditioned(plain: &mut Plain<T>, scratch: &mut Scratch<T>) -> bool = Plain::check
}
