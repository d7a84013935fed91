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
use super::state::{State, Work};
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{AsMatrix, Update, View, target};
use crate::solve::sources::{Event, Hindsight, Measurements, Sources, Workspace};
use crate::{Result, Scalar, check};

/// Steps in a block. Its tape stays in the cache, and a failed guard gives up little.
const BLOCK: usize = 64;
/// About this many numbers from the end are taped as they come. Fresh memory for more would cost
/// as much as replaying them.
const TAPED: usize = 1 << 19;
/// As [`BLOCK`] for the careful filter, whose last block need not be replayed.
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
        let (mut blocks, mut careful_steps) = (Vec::<Block<T>>::new(), 0);
        let taped_from = xs
            .ncols()
            .saturating_sub(TAPED / (self.dim() + 2 * xs.nrows()) / self.dim());
        out.ln_likelihood = series.filter(xs.ncols(), |step, state, work| {
            if step == 0 || state.careful_steps != careful_steps {
                (careful_steps, work.scratch.tape) = (state.careful_steps, None);
                blocks.clear();
            }
            if let Some(block) = blocks.last_mut().filter(|_| work.scratch.tape.is_some()) {
                block.tape.push(state, work);
            }
            if state.is_plain
                && blocks
                    .last()
                    .is_none_or(|block| step == block.tape.first + BLOCK)
            {
                blocks
                    .last_mut()
                    .into_iter()
                    .for_each(|block| block.tape.close(work));
                blocks.push(Block::new(step, state));
                if let Some(block) = blocks.last_mut().filter(|_| step >= taped_from) {
                    block.tape.open(state, work);
                }
            }
            Ok(())
        })?;
        blocks
            .last_mut()
            .into_iter()
            .for_each(|block| block.tape.close(&mut series.work));
        let junctions = series.smooth_plainly(blocks, out)?;
        if junctions.last().is_none_or(|junction| junction.step > 0) && xs.ncols() > 0 {
            series.smooth_carefully(&junctions, out)?;
        }
        Ok(())
    }
}

/// [`BLOCK`] plain steps, after which all steps were plain.
struct Block<T> {
    /// Empty unless the block is near the end.
    tape: Tape<T>,
    /// The filter's count of steps at the first, and its mean, guard and covariance there.
    steps: u64,
    entries: Vec<T>,
}

impl<T: Scalar> Block<T> {
    fn new(first: usize, state: &State<T>) -> Self {
        let plain = &state.plain;
        Self {
            tape: Tape::empty(first),
            steps: state.steps,
            entries: [plain.mean.as_slice(), &plain.guard, &plain.covariance].concat(),
        }
    }

    fn start(&self, n: usize) -> State<T> {
        let mut state = State::zeros(n);
        state.steps = self.steps;
        state.plain.mean.copy_from_slice(&self.entries[..n]);
        state.plain.guard.copy_from_slice(&self.entries[n..2 * n]);
        state
            .plain
            .covariance
            .copy_from_slice(&self.entries[2 * n..]);
        state
    }
}

impl<T: Scalar> Tape<T> {
    fn empty(first: usize) -> Self {
        Self {
            first,
            states: Vec::new(),
            rows: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// Starts again from `state`, and lends the rows to the filter.
    fn open(&mut self, state: &State<T>, work: &mut Work<T>) {
        let n = state.dim();
        for (entries, each) in [(&mut self.states, n + n * n), (&mut self.rows, 4 * n + 4)] {
            entries.clear();
            entries.reserve((BLOCK + 1) * each);
        }
        self.ends = Vec::with_capacity(BLOCK + 1);
        work.scratch.tape = Some(std::mem::take(&mut self.rows));
        self.push(state, work);
    }

    #[inline]
    fn push(&mut self, state: &State<T>, work: &Work<T>) {
        self.states.extend_from_slice(state.plain.mean.as_slice());
        self.states.extend_from_slice(&state.plain.covariance);
        self.ends
            .push(work.scratch.tape.as_ref().map_or(0, Vec::len));
    }

    fn close(&mut self, work: &mut Work<T>) {
        self.rows = work.scratch.tape.take().unwrap_or_default();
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
        blocks: Vec<Block<T>>,
        out: &mut Estimates<T>,
    ) -> Result<Vec<Junction<T>>> {
        let (model, n, mut junctions) = (self.model, self.model.dim(), Vec::new());
        let (floors, mut adjoint) = (
            self.work.floors.clone().unwrap_or(vec![0.0; n]),
            vec![T::zero(); n + n * n],
        );
        let mut replayed = Tape::empty(0);
        for block in blocks.iter().rev() {
            let mut tape = &block.tape;
            if tape.states.is_empty() {
                let mut state = block.start(n);
                replayed.first = tape.first;
                replayed.open(&state, &mut self.work);
                for step in tape.first + 1..self.len().min(tape.first + BLOCK + 1) {
                    self.advance(&mut state, step)?;
                    replayed.push(&state, &self.work);
                }
                replayed.close(&mut self.work);
                tape = &replayed;
            }
            if !rewind(
                Rewind {
                    model,
                    tape,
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
