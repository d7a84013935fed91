//! A filter's state: a plain covariance while that is safe, and otherwise a mix of sources.

use nalgebra::{DMatrix, DVector};

use super::guard::{CANCELLATION, Probe};
use super::plain::{self, Observation, Plain, Scratch, Tally};
use super::transition::Transition;
use crate::covariance::SMALL;
use crate::linalg::{Target, Update, View, cholesky_entries, mirror, mirror_entries, target};
use crate::solve::sources::{Measurements, Sources, Workspace, is_missing};
use crate::{Covariance, Error, Result, Scalar, check};

/// Up to this many measurements, an update of a small state allocates nothing.
const FEW: usize = 8;

/// A probe has found that digits were lost, so the series must be filtered again without one.
pub const DIGITS_LOST: Error = Error::NoConvergence {
    what: "the textbook recursion",
};

#[derive(Clone, Debug)]
pub struct State<T> {
    /// Its mean is always current.
    pub plain: Plain<T>,
    sources: Sources<T>,
    pub is_plain: bool,
    pub steps: u64,
    /// How many of the steps needed the sources.
    pub careful_steps: u64,
    /// The step of the last attempt to become plain, and how many to wait before the next.
    attempt: (u64, u64),
}

/// Buffers that are kept from one step to the next.
#[derive(Clone, Debug)]
pub struct Work<T> {
    pub scratch: Scratch<T>,
    /// A careful step works on this copy, which replaces the state only on success.
    next: Sources<T>,
    sources: Workspace<T>,
    measurements: Measurements<T>,
    lower: Vec<T>,
    /// With these, the guard is a [`Probe`].
    pub floors: Option<Vec<f64>>,
}

/// Room for the sources of a small state: two sets and as many new ones, plus noise and ghosts.
fn room(n: usize) -> (usize, usize) {
    if n <= SMALL {
        (5 * n + 3 * FEW, n + FEW + 1)
    } else {
        (0, 0)
    }
}

impl<T: Scalar> Work<T> {
    pub fn new(n: usize) -> Self {
        let (count, width) = room(n);
        let (few, n) = if n <= SMALL { (FEW, n) } else { (0, 0) };
        Self {
            scratch: Scratch::with_room(few, n),
            next: Sources::known(&[], count * width),
            sources: Workspace::with_room(count, width),
            measurements: Measurements::with_room(few, count, width),
            lower: Vec::with_capacity(n * n),
            floors: None,
        }
    }
}

#[inline(always)]
fn probe(floors: &Option<Vec<f64>>, steps: u64) -> Option<Probe<'_>> {
    floors.as_deref().map(|floors| Probe { floors, steps })
}

impl<T: Scalar> State<T> {
    pub fn new(start: &Sources<T>, work: &mut Work<T>) -> Self {
        let n = start.dim();
        let (count, width) = room(n);
        let mut state = Self::zeros(0);
        state.plain.mean = DVector::from_column_slice(start.mean());
        state.plain.guard.resize(n, T::zero());
        state.plain.covariance.reserve(width * width);
        state.sources = Sources::known(&[], count * width);
        state.sources.copy_from(start);
        state.is_plain = state.become_plain(work);
        if !state.is_plain {
            state.sources.grade(&mut work.sources, |_| 1.0);
        }
        state
    }

    /// A plain state to fill in.
    pub fn zeros(n: usize) -> Self {
        let plain = Plain {
            mean: DVector::zeros(n),
            guard: vec![T::zero(); n],
            covariance: vec![T::zero(); n * n],
        };
        Self {
            plain,
            sources: Sources::known(&[], 0),
            is_plain: true,
            steps: 0,
            careful_steps: 0,
            attempt: (0, 1),
        }
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.plain.mean.len()
    }

    fn become_plain(&mut self, work: &mut Work<T>) -> bool {
        let n = self.dim();
        let floors = work
            .floors
            .as_deref()
            .filter(|floors| floors.iter().any(|&floor| floor > 0.0));
        let factor = self.sources.high_factor();
        if self.sources.is_diffuse() || (factor.ncols() < n && floors.is_none()) {
            return false;
        }
        let covariance = &mut self.plain.covariance;
        covariance.resize(n * n, T::zero());
        if n > SMALL {
            factor.gram_into(
                Target::from_column_major_slice_mut(covariance, n, n),
                Update::Replace,
            );
        } else {
            // Unlike faer, these loops allocate nothing.
            for (j, column) in covariance.chunks_mut(n).enumerate() {
                column.fill(T::zero());
                for source in self.sources.loadings(false) {
                    (j..n).for_each(|i| column[i] += source[i] * source[j].conjugate());
                }
            }
        }
        mirror_entries(covariance, n);
        let safe = match floors {
            // What no noise reaches has no floor to compare with, so it is given time to be seen.
            Some(floors) => (0..n).all(|j| match floors[j] {
                0.0 => self.steps > 4 * n as u64,
                floor => covariance[j * (n + 1)].real() < CANCELLATION.sqrt() * floor,
            }),
            None => plain::is_well_conditioned(&mut self.plain, &mut work.scratch),
        };
        if work.floors.is_some() {
            self.plain.guard.fill(T::zero());
        }
        safe
    }

    /// Writes the state into `work.next`.
    fn copy_sources(&self, work: &mut Work<T>) -> Result<()> {
        if !self.is_plain {
            work.next.copy_from(&self.sources);
            return Ok(());
        }
        let n = self.dim();
        work.lower.clone_from(&self.plain.covariance);
        if !cholesky(&mut work.lower, n) {
            return Err(DIGITS_LOST);
        }
        work.next.restart(self.plain.mean.as_slice());
        for (j, column) in work.lower.chunks(n).enumerate() {
            work.next.add_source()[j..].copy_from_slice(&column[j..]);
        }
        Ok(())
    }

    fn begin_careful_step(&mut self, work: &mut Work<T>) -> Result<()> {
        if self.is_plain
            && work.floors.is_some()
            && !plain::is_well_conditioned(&mut self.plain, &mut work.scratch)
        {
            return Err(DIGITS_LOST);
        }
        self.copy_sources(work)?;
        if self.is_plain {
            work.next.grade(&mut work.sources, |_| 1.0);
        }
        Ok(())
    }

    /// An attempt costs as much as a step, so they grow rarer while they fail or do not last.
    fn commit_careful_step(&mut self, work: &mut Work<T>) {
        /// Attempts then cost a few percent at most.
        const LONGEST_WAIT: u64 = 32;
        std::mem::swap(&mut self.sources, &mut work.next);
        self.plain.mean.copy_from_slice(self.sources.mean());
        self.careful_steps += 1;
        let (since, wait) = (self.steps - self.attempt.0, self.attempt.1);
        if std::mem::replace(&mut self.is_plain, false) {
            self.attempt = (self.steps, if since > LONGEST_WAIT { 1 } else { wait });
        } else if since >= wait {
            self.attempt = (
                self.steps,
                (2 * wait).min(LONGEST_WAIT.max(self.dim() as u64 / 4)),
            );
            self.is_plain = self.become_plain(work);
        }
    }

    #[inline]
    pub fn predict(
        &mut self,
        work: &mut Work<T>,
        map: Transition<T>,
        noise: &Covariance<T>,
    ) -> Result<()> {
        self.steps += 1;
        if self.is_plain
            && plain::predict(
                &mut self.plain,
                &mut work.scratch,
                map,
                noise,
                probe(&work.floors, self.steps),
            )
        {
            return Ok(());
        }
        self.predict_carefully(work, map.column_major, noise)
    }

    #[cold]
    fn predict_carefully(
        &mut self,
        work: &mut Work<T>,
        map: &[T],
        noise: &Covariance<T>,
    ) -> Result<()> {
        let n = self.dim();
        check::finite_columns("transition", map, n)?;
        self.begin_careful_step(work)?;
        work.next
            .propagate(&mut work.sources, View::new(map, (n, n)), noise)?;
        self.commit_careful_step(work);
        Ok(())
    }

    #[inline]
    pub fn update(&mut self, work: &mut Work<T>, observation: &Observation<T>) -> Result<Tally> {
        self.steps += 1;
        if self.is_plain
            && let Some(tally) = plain::update(
                &mut self.plain,
                &mut work.scratch,
                observation,
                probe(&work.floors, self.steps),
            )
        {
            return Ok(tally);
        }
        self.update_carefully(work, observation)
    }

    #[cold]
    fn update_carefully(
        &mut self,
        work: &mut Work<T>,
        observation: &Observation<T>,
    ) -> Result<Tally> {
        let &Observation { h, x, noise, gate } = observation;
        check_observation(h, x)?;
        self.begin_careful_step(work)?;
        let h = View::new(h, (x.len(), self.dim()));
        let evidence = work
            .next
            .observe(&mut work.sources, &mut work.measurements, h, x, noise)?;
        if evidence.distance <= gate {
            self.commit_careful_step(work);
        }
        Ok(evidence.into())
    }

    /// Adds a finite `input` to the mean.
    #[inline]
    pub fn shift(&mut self, input: &[T]) -> Result<()> {
        let mean = self.plain.mean.as_mut_slice();
        if !mean
            .iter()
            .zip(input)
            .all(|(&mean, &term)| (mean + term).is_finite())
        {
            return Err(Error::Overflow { what: "the state" });
        }
        if self.is_plain {
            mean.iter_mut()
                .zip(input)
                .for_each(|(mean, &term)| *mean += term);
        } else {
            self.sources.shift(input)?;
            mean.copy_from_slice(self.sources.mean());
        }
        Ok(())
    }

    /// A factor of the covariance.
    pub fn factor(&self) -> DMatrix<T> {
        if !self.is_plain {
            return self.sources.factor(false);
        }
        let mut lower = DMatrix::from_column_slice(self.dim(), self.dim(), &self.plain.covariance);
        cholesky(lower.as_mut_slice(), self.dim());
        lower.lower_triangle()
    }

    /// The sources, unless the state is plain.
    pub fn sources(&self) -> Option<&Sources<T>> {
        (!self.is_plain).then_some(&self.sources)
    }

    /// The mean and covariance of `h θ + w`.
    pub fn expect(
        &self,
        work: &mut Work<T>,
        h: View<T>,
        noise: &Covariance<T>,
    ) -> Result<(DVector<T>, DMatrix<T>)> {
        if !self.is_plain {
            self.copy_sources(work)?;
            work.next.map(&mut work.sources, h);
            work.next.add(noise)?;
            return Ok((
                DVector::from_column_slice(work.next.mean()),
                work.next.covariance()?,
            ));
        }
        let n = self.dim();
        let (cross, mut covariance) = (
            h.times(View::new(&self.plain.covariance, (n, n)))?,
            noise.to_dense()?,
        );
        View::of(&cross).times_into(h.adjoint(), target(&mut covariance), Update::Add);
        mirror(&mut covariance);
        let mean = h.times(View::new(self.plain.mean.as_slice(), (n, 1)))?;
        Ok((Vec::from(mean.data).into(), covariance))
    }
}

/// Replaces the lower triangle by its Cholesky factor, with no allocation if it is small.
fn cholesky<T: Scalar>(matrix: &mut [T], n: usize) -> bool {
    if n > SMALL {
        return cholesky_entries(matrix, n);
    }
    (0..n).all(|k| {
        let (column, later) = matrix[k * n..].split_at_mut(n);
        let pivot = column[k].real().sqrt();
        column[k..]
            .iter_mut()
            .for_each(|entry| *entry = entry.unscale(pivot));
        for (other, j) in later.chunks_mut(n).zip(k + 1..) {
            (j..n).for_each(|i| other[i] -= column[i] * column[j].conjugate());
        }
        pivot > 0.0
    })
}

/// Refuses an infinite value, and a weight of a present value that is not finite.
fn check_observation<T: Scalar>(h: &[T], x: &[T]) -> Result<()> {
    for (index, &value) in x
        .iter()
        .enumerate()
        .filter(|(_, value)| !is_missing(**value))
    {
        if !value.is_finite() {
            return Err(Error::NotFiniteAt {
                argument: "x",
                index,
                value: value.real() + value.imaginary(),
            });
        }
        let mut weights = h[index..].iter().step_by(x.len()).enumerate();
        if let Some((column, weight)) = weights.find(|(_, weight)| !weight.is_finite()) {
            return Err(Error::NotFinite {
                argument: "h",
                row: index,
                column,
                value: weight.real() + weight.imaginary(),
            });
        }
    }
    Ok(())
}
