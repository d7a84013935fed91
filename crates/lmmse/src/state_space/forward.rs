//! Filtering a whole series: its likelihood, its estimates and its forecast.

use super::estimates::{Estimates, Forecast};
use super::model::{StateSpace, at_step};
use super::plain::{Observation, Tally};
use super::state::{DIGITS_LOST, State, Work};
use crate::linalg::input::Strided;
use crate::linalg::{AsMatrix, View, input, row_norms};
use crate::{Error, Result, Scalar, check};

/// A model with a series, one step of which is in each column.
pub struct Series<'a, T: Scalar> {
    pub model: &'a StateSpace<T>,
    xs: &'a Strided<'a, T>,
    contiguous: Option<&'a [T]>,
    /// The current column of a strided series, or the missing values beyond its end.
    column: Vec<T>,
    pub work: Work<T>,
}

impl<'a, T: Scalar> Series<'a, T> {
    pub fn new(model: &'a StateSpace<T>, xs: &'a Strided<'a, T>, beyond: usize) -> Result<Self> {
        let count = model.noise().dim();
        check::length("each column of xs", xs.nrows(), count).map_err(at_step(0))?;
        model.check_covers(xs.ncols().saturating_add(beyond))?;
        Ok(Self {
            model,
            xs,
            contiguous: input::contiguous(xs),
            column: vec![T::zero(); count],
            work: Work::new(model.dim()),
        })
    }

    pub fn len(&self) -> usize {
        self.xs.ncols()
    }

    /// The measurements of a step, and the buffers.
    #[inline(always)]
    pub fn values(&mut self, step: usize) -> (&[T], &mut Work<T>) {
        let count = self.column.len();
        if let Some(x) = self
            .contiguous
            .and_then(|xs| xs.get(step * count..(step + 1) * count))
        {
            return (x, &mut self.work);
        }
        for (i, value) in self.column.iter_mut().enumerate() {
            *value = self
                .xs
                .get((i, step))
                .copied()
                .unwrap_or(T::from_real(f64::NAN));
        }
        (&self.column, &mut self.work)
    }

    /// Brings the state from the step before, if there is one, to the end of `step`.
    #[inline(always)]
    pub fn advance(&mut self, state: &mut State<T>, step: usize) -> Result<Tally> {
        let model = self.model;
        if step > 0 {
            let (motion, input) = model.motion(step - 1);
            state.predict(&mut self.work, motion.map(), &motion.noise)?;
            if let Some(input) = input {
                state.shift(input)?;
            }
        }
        let (sensors, (x, work)) = (model.sensors(step), self.values(step));
        state.update(
            work,
            &Observation {
                h: sensors.h.as_slice(),
                x,
                noise: &sensors.noise,
                gate: f64::INFINITY,
            },
        )
    }

    /// Shows `visit` the filtered state at each of `steps`, from the first again if a probe fails.
    /// Returns the logarithm of the likelihood.
    pub fn filter(
        &mut self,
        steps: usize,
        mut visit: impl FnMut(usize, &State<T>, &mut Work<T>) -> Result<()>,
    ) -> Result<f64> {
        self.work.floors = self.model.probe_floors(steps)?;
        'attempt: loop {
            let (mut state, mut tally) = (
                State::new(&self.model.start()?, &mut self.work),
                Tally::EMPTY,
            );
            for step in 0..steps {
                let outcome = match self.advance(&mut state, step) {
                    Ok(more) => {
                        tally.add(more);
                        visit(step, &state, &mut self.work)
                    }
                    Err(error) => Err(error),
                };
                if let Err(error) = outcome {
                    if error == DIGITS_LOST && self.work.floors.take().is_some() {
                        continue 'attempt;
                    }
                    return Err(at_step(step)(error));
                }
            }
            return Ok(tally.evidence().ln_likelihood::<T>());
        }
    }
}

fn record<T: Scalar>(out: &mut Estimates<T>, step: usize, state: &State<T>) -> Result<(), Error> {
    match state.sources() {
        Some(sources) => out.set_from(step, sources)?,
        None => out.set(step, state.plain.mean.as_slice(), &state.plain.covariance),
    }
    Ok(())
}

impl<T: Scalar> StateSpace<T> {
    /// The floors of a probe, for the models on which the strict guard is slow: it refuses exact
    /// sensors, and its inverse would cost several sparse steps.
    fn probe_floors(&self, steps: usize) -> Result<Option<Vec<f64>>> {
        /// A shorter series takes under a millisecond in wide arithmetic, where even variances that
        /// decay to nothing keep their digits.
        const LONG: usize = 128;
        if self
            .sensors
            .iter()
            .any(|sensors| sensors.noise.exact_count() < sensors.noise.dim())
        {
            let noisy = self
                .sensors
                .iter()
                .all(|sensors| sensors.noise.exact_count() == 0);
            return Ok((noisy && self.motions[0].sparse.is_some()).then(|| vec![0.0; self.dim()]));
        }
        if steps < LONG || self.motions.len() > 1 {
            return Ok(None);
        }
        // Each coordinate's floor is the variance that the process noise has when it first gets there.
        let (mut reach, mut floors) = (self.process_noise().factor()?, vec![0.0; self.dim()]);
        for _ in 0..self.dim() {
            for (floor, std) in floors.iter_mut().zip(row_norms(View::of(&reach))) {
                *floor = if *floor > 0.0 { *floor } else { std * std };
            }
            if !floors.contains(&0.0) {
                break;
            }
            reach = View::of(self.transition()).times(View::of(&reach))?;
        }
        Ok(Some(floors))
    }

    /// The logarithm of the density of a series, in memory that does not grow with its length. It
    /// is minus infinity if exact measurements contradict the model.
    ///
    /// # Errors
    /// If `xs` has the wrong number of rows or an infinite value, outlasts the matrices that vary
    /// in time, or makes the state overflow. The error names the step.
    pub fn ln_likelihood(&self, xs: impl AsMatrix<T>) -> Result<f64> {
        let xs = xs.as_strided();
        Series::new(self, &xs, 0)?.filter(xs.ncols(), |_, _, _| Ok(()))
    }

    /// The state at each step, given the series up to that step.
    ///
    /// # Errors
    /// As for [`Self::ln_likelihood`], or if the result is too large.
    pub fn filter(&self, xs: impl AsMatrix<T>) -> Result<Estimates<T>> {
        let mut out = self.room(xs.as_strided().ncols())?;
        self.filter_into(xs, &mut out).map(|()| out)
    }

    /// As [`Self::filter`], but overwrites the result of an earlier call.
    ///
    /// # Errors
    /// As there, or if `out` has another shape.
    pub fn filter_into(&self, xs: impl AsMatrix<T>, out: &mut Estimates<T>) -> Result<()> {
        let xs = xs.as_strided();
        check::shape("out", out.means().shape(), (self.dim(), xs.ncols()))?;
        out.ln_likelihood = Series::new(self, &xs, 0)?
            .filter(xs.ncols(), |step, state, _| record(out, step, state))?;
        Ok(())
    }

    /// The states and measurements of the `horizon` steps after a series.
    ///
    /// # Errors
    /// As for [`Self::filter`]. Matrices that vary in time must cover those steps too.
    pub fn forecast(&self, xs: impl AsMatrix<T>, horizon: usize) -> Result<Forecast<T>> {
        let xs = xs.as_strided();
        let mut series = Series::new(self, &xs, horizon)?;
        let (mut states, mut observations) = (
            self.room(horizon)?,
            Estimates::zeros(xs.nrows(), horizon, self.keeps_covariances)?,
        );
        states.ln_likelihood = series.filter(xs.ncols() + horizon, |step, state, work| {
            let Some(ahead) = step.checked_sub(xs.ncols()) else {
                return Ok(());
            };
            let sensors = self.sensors(step);
            let (mean, covariance) = state.expect(work, View::of(&sensors.h), &sensors.noise)?;
            observations.set(ahead, mean.as_slice(), covariance.as_slice());
            record(&mut states, ahead, state)
        })?;
        observations.ln_likelihood = states.ln_likelihood;
        Ok(Forecast {
            states,
            observations,
        })
    }

    pub(super) fn room(&self, steps: usize) -> Result<Estimates<T>> {
        Estimates::zeros(self.dim(), steps, self.keeps_covariances)
    }
}
