//! Smoothing a whole series.
//!
//! The end of the series is smoothed by the textbook recursions for as far back as they are safe,
//! and the rest by undoing the rotations of a careful filter. Both replay their steps in blocks
//! from checkpoints, which costs less than the memory to keep them all.

use nalgebra::DMatrix;

use super::adjoint::{Rewind, Tape, rewind};
use super::estimates::Estimates;
use super::forward::Series;
use super::model::{StateSpace, at_step};
use super::state::State;
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{AsMatrix, Update, View, target};
use crate::solve::sources::{Event, Hindsight, Measurements, Sources, Workspace};
use crate::{Result, Scalar, check};

/// Steps in a block. Its tape stays in the cache, and a failed guard gives up little.
const BLOCK: usize = 64;
/// The same for the careful filter, whose last block need not be replayed.
const CAREFUL_BLOCK: usize = 256;

impl<T: Scalar> StateSpace<T> {
    /// The state at each step, given the whole series.
    ///
    /// # Errors
    /// As for [`Self::filter`].
    pub fn smooth(&self, xs: impl AsMatrix<T>) -> Result<Estimates<T>> {
        let mut out = self.room(xs.as_strided().ncols())?;
        self.smooth_into(xs, &mut out).map(|()| out)
    }

    /// As [`Self::smooth`], but overwrites the result of an earlier call.
    ///
    /// # Errors
    /// As there, or if `out` has another shape.
    pub fn smooth_into(&self, xs: impl AsMatrix<T>, out: &mut Estimates<T>) -> Result<()> {
        let xs = xs.as_strided();
        check::shape("out", out.means().shape(), (self.dim(), xs.ncols()))?;
        let mut series = Series::new(self, &xs, 0)?;
        let (mut checkpoints, mut careful_steps) = (
            Checkpoints {
                first: 0,
                entries: Vec::new(),
            },
            0,
        );
        out.ln_likelihood = series.filter(xs.ncols(), |step, state, _| {
            if step == 0 || state.careful_steps != careful_steps {
                checkpoints.entries.clear();
                (checkpoints.first, careful_steps) =
                    (step + usize::from(!state.is_plain), state.careful_steps);
            }
            if state.is_plain && (step - checkpoints.first).is_multiple_of(BLOCK) {
                checkpoints.push(state);
            }
            Ok(())
        })?;
        let junctions = series.smooth_plainly(&checkpoints, out)?;
        if junctions.last().is_none_or(|junction| junction.step > 0) && xs.ncols() > 0 {
            series.smooth_carefully(&junctions, out)?;
        }
        Ok(())
    }
}

/// The plain state at every [`BLOCK`] steps from `first` on, after which all steps were plain.
struct Checkpoints<T> {
    first: usize,
    entries: Vec<(u64, Vec<T>)>,
}

impl<T: Scalar> Checkpoints<T> {
    fn push(&mut self, state: &State<T>) {
        let plain = &state.plain;
        self.entries.push((
            state.steps,
            [plain.mean.as_slice(), &plain.guard, &plain.covariance].concat(),
        ));
    }
}

/// What the steps after `step` say of it, as [`rewind`] holds it.
struct Junction<T> {
    step: usize,
    adjoint: Vec<T>,
}

impl<T: Scalar> Junction<T> {
    /// The law of the filter's sources `U`: mean `Uᴴ r` and covariance `I − Uᴴ N U`. Unless there are
    /// floors, that difference must keep its digits.
    fn hindsight(&self, filtered: &Sources<T>, floored: bool) -> Result<Option<Hindsight<T>>> {
        /// The rounding of `N` may already be some thousand ε, so few more digits can be spared.
        const LEAST_KEPT: f64 = 1.0 / 256.0;
        let (n, factor) = (filtered.dim(), filtered.high_factor());
        let weighted = factor
            .adjoint()
            .times(View::new(&self.adjoint, (n, n + 1)))?;
        let mut lower = DMatrix::identity(factor.ncols(), factor.ncols());
        View::of(&weighted)
            .columns(1, n)
            .times_into(factor, target(&mut lower), Update::Subtract);
        let covariance = Hermitian {
            lower,
            stds: vec![1.0; factor.ncols()],
        };
        let root = match covariance.clone().cholesky_above(LEAST_KEPT) {
            None if floored => covariance
                .spectrum("the smoothed covariance")?
                .factor(0.0)
                .map(Some)?,
            root => root,
        };
        Ok(root.map(|root| Hindsight::new(View::of(&weighted).column(0), &root)))
    }
}

impl<T: Scalar> Series<'_, T> {
    /// Returns a junction for each block that was safe, the latest first.
    fn smooth_plainly(
        &mut self,
        checkpoints: &Checkpoints<T>,
        out: &mut Estimates<T>,
    ) -> Result<Vec<Junction<T>>> {
        let (model, n, mut junctions) = (self.model, self.model.dim(), Vec::new());
        if checkpoints.entries.is_empty() {
            return Ok(junctions);
        }
        let (floors, mut adjoint) = (
            self.work.floors.clone().unwrap_or(vec![0.0; n]),
            vec![T::zero(); n + n * n],
        );
        let mut tape = Tape {
            first: 0,
            states: Vec::new(),
            rows: Vec::new(),
            ends: Vec::new(),
        };
        let mut state = State::zeros(n);
        for (block, (steps, entries)) in checkpoints.entries.iter().enumerate().rev() {
            state.steps = *steps;
            state.plain.mean.copy_from_slice(&entries[..n]);
            state.plain.guard.copy_from_slice(&entries[n..2 * n]);
            state.plain.covariance.copy_from_slice(&entries[2 * n..]);
            tape.first = checkpoints.first + block * BLOCK;
            self.replay(&mut state, &mut tape)?;
            if !rewind(
                Rewind {
                    model,
                    tape: &tape,
                    floors: &floors,
                    out,
                },
                &mut adjoint,
            ) {
                break;
            }
            junctions.push(Junction {
                step: tape.first,
                adjoint: adjoint.clone(),
            });
        }
        Ok(junctions)
    }

    fn replay(&mut self, state: &mut State<T>, tape: &mut Tape<T>) -> Result<()> {
        tape.states.clear();
        tape.rows.clear();
        tape.ends.clear();
        self.work.scratch.tape = Some(std::mem::take(&mut tape.rows));
        for step in tape.first..self.len().min(tape.first + BLOCK + 1) {
            if step > tape.first {
                self.advance(state, step)?;
            }
            tape.states.extend_from_slice(state.plain.mean.as_slice());
            tape.states.extend_from_slice(&state.plain.covariance);
            tape.ends
                .push(self.work.scratch.tape.as_ref().map_or(0, Vec::len));
        }
        tape.rows = self.work.scratch.tape.take().unwrap_or_default();
        Ok(())
    }

    /// Smooths the steps up to the first of the `junctions` that is safe, or else all.
    fn smooth_carefully(
        &mut self,
        junctions: &[Junction<T>],
        out: &mut Estimates<T>,
    ) -> Result<()> {
        let floored = self.work.floors.iter().flatten().any(|&floor| floor > 0.0);
        let mut careful = Careful {
            sources: self.model.start()?,
            work: Workspace::with_room(0, 0),
            measurements: Measurements::with_room(0, 0, 0),
            tape: Vec::new(),
        };
        careful.sources.grade(&mut careful.work, |_| 1.0);
        let (mut checkpoints, mut junctions, mut found) =
            (Vec::new(), junctions.iter().rev().peekable(), None);
        for step in 0..self.len() {
            if step.is_multiple_of(CAREFUL_BLOCK) {
                checkpoints.push(careful.sources.clone());
                careful.tape.clear();
            }
            careful.advance(self, step).map_err(at_step(step))?;
            if let Some(junction) = junctions.next_if(|junction| junction.step == step) {
                found = junction.hindsight(&careful.sources, floored)?;
            }
            if found.is_some() {
                break;
            }
        }
        let mut hindsight = found.unwrap_or_else(|| Hindsight::at_end(&careful.sources));
        let mut smoothed = careful.sources.clone();
        for (block, checkpoint) in checkpoints.into_iter().enumerate().rev() {
            let first = block * CAREFUL_BLOCK;
            if careful.tape.is_empty() {
                careful.sources = checkpoint;
                (first..first + CAREFUL_BLOCK).try_for_each(|step| careful.advance(self, step))?;
            }
            for (place, (filtered, events)) in careful.tape.drain(..).enumerate().rev() {
                hindsight.smooth(&filtered, &mut smoothed)?;
                out.set_from(first + place, &smoothed)
                    .map_err(at_step(first + place))?;
                hindsight.undo(&events, &filtered);
            }
        }
        Ok(())
    }
}

/// A filter that keeps, for each step, its sources and what happened to them.
struct Careful<T> {
    sources: Sources<T>,
    work: Workspace<T>,
    measurements: Measurements<T>,
    tape: Vec<(Sources<T>, Vec<Event<T>>)>,
}

impl<T: Scalar> Careful<T> {
    fn advance(&mut self, series: &mut Series<T>, step: usize) -> Result<()> {
        let (model, sensors) = (series.model, series.model.sensors(step));
        self.work.rotations.journal = Some(Vec::new());
        if step > 0 {
            let (motion, input) = model.motion(step - 1);
            self.sources
                .propagate(&mut self.work, View::of(&motion.transition), &motion.noise)?;
            self.sources.shift(input.unwrap_or_default())?;
        }
        self.sources.observe(
            &mut self.work,
            &mut self.measurements,
            View::of(&sensors.h),
            series.values(step).0,
            &sensors.noise,
        )?;
        self.tape.push((
            self.sources.clone(),
            self.work.rotations.journal.take().unwrap_or_default(),
        ));
        Ok(())
    }
}
