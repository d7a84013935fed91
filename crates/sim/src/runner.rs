//! Runs trials on rayon's threads.
//!
//! Trials are cut into batches by their count alone, and summaries merge in order, so neither the
//! number of threads nor their timing reaches the result.

use crate::comparison::Comparison;
use crate::error::{Result, require};
use crate::moments::Measured;
use crate::scenario::{Contender, Scenario};
use crate::tally::{Average, Summary, Tally};
use crate::trial::{Batch, Streams, Trial, TrialRng};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::ops::Range;
use std::time::{Duration, Instant};

/// Enough trials that merging their summary costs little beside them.
const LARGEST_BATCH: u64 = 1024;
/// Enough pieces to share a short run evenly between threads.
const FEWEST_BATCHES: u64 = 64;
/// An event of probability 10⁻⁴, which the standard error knows nothing of until it happens, stays
/// unseen for this long in one run of 22,000.
const DEFAULT_LEAST_TRIALS: u64 = 100_000;
/// Trials that are all alike say that whatever matters is rarer still, so the search is this many
/// times as long.
const LONGER_WHILE_CONSTANT: u64 = 100;
/// Threads meet, and progress is reported, about this often.
const ROUND: Duration = Duration::from_millis(25);

/// How far a run has come.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Trials run so far.
    pub done: u64,
    /// Trials in the whole run, unless it reaches its precision sooner.
    pub total: u64,
    /// The figure that [`Runner::until_std_error`] watches.
    pub std_error: f64,
}

/// A seed, a range of trials and a rule for stopping.
///
/// Every method that runs trials fails if there are none, if a trial returns an error or has the
/// wrong shape, or with [`Error::FailedTrials`](crate::Error::FailedTrials) if any gives a NaN.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    seed: u64,
    first: u64,
    trials: u64,
    target: Option<f64>,
    least_trials: u64,
    matrices: bool,
    on_progress: &'a (dyn Fn(Progress) + Sync),
}

impl std::fmt::Debug for Runner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Runner of {} trials from {} with seed {}",
            self.trials, self.first, self.seed
        )
    }
}

impl<'a> Runner<'a> {
    /// Runs `trials` trials, numbered from 0.
    pub fn new(seed: u64, trials: u64) -> Self {
        Self {
            seed,
            first: 0,
            trials,
            target: None,
            least_trials: DEFAULT_LEAST_TRIALS,
            matrices: false,
            on_progress: &|_| {},
        }
    }

    /// Numbers the trials from `first`, to run one part of a larger run.
    pub fn starting_at(self, first: u64) -> Self {
        Self { first, ..self }
    }

    /// Stops early once the standard error of every MSE (or of the [`mean`](Self::mean)) is at most
    /// `target`. The trial count remains as the limit.
    ///
    /// A standard error cannot know of an event that has not happened yet. So a run never stops
    /// before 100,000 trials, which finds events of probability 10⁻⁴, nor before 100 times as many
    /// while all trials give the same value. [`at_least`](Self::at_least) sets another number.
    pub fn until_std_error(self, target: f64) -> Self {
        Self {
            target: Some(target),
            ..self
        }
    }

    /// Sets the fewest trials after which [`until_std_error`](Self::until_std_error) may stop. Take
    /// 10/p, where p is the probability of the rarest event that could matter.
    pub fn at_least(self, trials: u64) -> Self {
        Self {
            least_trials: trials,
            ..self
        }
    }

    /// Measures [`covariance`](crate::Errors::covariance) and
    /// [`orthogonality_residual`](crate::Errors::orthogonality_residual) even where the truth has
    /// more than 64 numbers.
    ///
    /// For k estimators of p numbers from m data, they take k·p·(3p + m) statistics, and as many
    /// operations in each trial. A run of more than 2²⁶ statistics is refused.
    pub fn with_matrices(self) -> Self {
        Self {
            matrices: true,
            ..self
        }
    }

    /// Calls `callback` on the calling thread, up to about 40 times a second, and at the end.
    pub fn on_progress(self, callback: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self {
            on_progress: callback,
            ..self
        }
    }

    /// The generator that trial number `trial` gets, to replay it.
    pub fn rng_for(&self, trial: u64) -> TrialRng {
        Streams::new(self.seed).of_trial(trial)
    }

    /// The mean of any function of random draws.
    ///
    /// ```
    /// use sim::{ndarray::Array1, ndarray_rand::{RandomExt, rand_distr::StandardNormal}};
    ///
    /// let mean = sim::Runner::new(1, 1_000_000).until_std_error(0.01).mean(|rng| {
    ///     Array1::<f64>::random_using(3, StandardNormal, rng).pow2().sum()
    /// })?;
    /// assert!(mean.std_error <= 0.01 && mean.agrees_with(3.0, 4.0));
    /// # Ok::<(), sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// See [`Runner`].
    pub fn mean(&self, value: impl Fn(&mut TrialRng) -> f64 + Sync) -> Result<Measured> {
        let streams = Streams::new(self.seed);
        let tally = self.run(&|trials: Range<u64>| {
            let values = trials.clone().map(|i| value(&mut streams.of_trial(i)));
            Average::tally(values.collect(), trials.start)
        })?;
        if tally.failures == 0 {
            return Ok(tally.summary.measured());
        }
        // The error offers the sound trials as a comparison, so they are run again as one.
        let again = Runner::new(self.seed, tally.done()).starting_at(self.first);
        let result = again.compare(&["value"], |rng| {
            Ok(Trial::new([0.0]).estimate([value(rng)]))
        })?;
        Ok(result.estimators()[0].bias()[0])
    }

    /// Compares estimators in any model. Each trial gives one estimate for each of `names`.
    ///
    /// ```
    /// use sim::{Runner, Trial, rand::Rng};
    ///
    /// let result = Runner::new(1, 10_000).compare(&["raw", "clipped"], |rng| {
    ///     let theta: f64 = rng.random_range(0.0..1.0);
    ///     let x = theta + rng.random_range(-1.0..1.0);
    ///     Ok(Trial::new([theta]).estimate([x]).estimate([x.clamp(0.0, 1.0)]))
    /// })?;
    /// assert!(result.estimator("raw")?.mse().agrees_with(1.0 / 3.0, 4.0));
    /// assert!(result.mse_difference("raw", "clipped")?.value > 0.0);
    /// # Ok::<(), sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// See [`Runner`]; also if the names are not distinct, or there are none.
    pub fn compare(
        &self,
        names: &[&str],
        trial: impl Fn(&mut TrialRng) -> Result<Trial> + Sync,
    ) -> Result<Comparison> {
        let contenders: Vec<_> = names
            .iter()
            .map(|name| Contender::new(name, None))
            .collect();
        self.run_contenders(&contenders, &|streams, trials| {
            Batch::collect(streams, trials, &trial)
        })
    }

    /// Runs a scenario's own estimators.
    ///
    /// # Errors
    /// See [`Runner`].
    pub fn simulate(&self, scenario: &impl Scenario) -> Result<Comparison> {
        self.run_contenders(&scenario.contenders(), &|streams, trials| {
            scenario.batch(streams, trials)
        })
    }

    /// Runs a scenario's estimators and one of yours, on the draws that
    /// [`simulate`](Self::simulate) would use.
    ///
    /// # Errors
    /// See [`Runner`]; also if `name` is one of the scenario's.
    pub fn challenge<S: Scenario, E: IntoIterator<Item: Borrow<f64>>>(
        &self,
        scenario: &S,
        name: &str,
        estimator: impl Fn(&S::Draw) -> E + Sync,
    ) -> Result<Comparison> {
        let contenders = [scenario.contenders(), vec![Contender::new(name, None)]].concat();
        let trial = |rng: &mut TrialRng| {
            let draw = scenario.draw(rng);
            Ok(scenario.trial(&draw)?.estimate(estimator(&draw)))
        };
        self.run_contenders(&contenders, &|streams, trials| {
            Batch::collect(streams, trials, trial)
        })
    }

    /// Simulates one scenario for each parameter. All use the same random streams, so that curves
    /// come out smooth.
    ///
    /// ```
    /// use sim::{Runner, scenario::NormsOnly};
    ///
    /// let sweep = Runner::new(1, 10_000).sweep([0.5, 2.0], |&noise_std| NormsOnly::new(8, noise_std))?;
    /// for (noise_std, result) in &sweep {
    ///     println!("{noise_std}: {}", result.estimator("optimal")?.mse());
    /// }
    /// # Ok::<(), sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// See [`Runner`]; also, before any trial runs, if a scenario cannot be built.
    pub fn sweep<P, S: Scenario>(
        &self,
        parameters: impl IntoIterator<Item = P>,
        scenario: impl Fn(&P) -> Result<S>,
    ) -> Result<Vec<(P, Comparison)>> {
        let built: Result<Vec<_>> = parameters
            .into_iter()
            .map(|p| Ok((scenario(&p)?, p)))
            .collect();
        built?
            .into_iter()
            .map(|(scenario, p)| Ok((p, self.simulate(&scenario)?)))
            .collect()
    }

    fn run_contenders(
        &self,
        contenders: &[Contender],
        batch: &(dyn Fn(Streams, Range<u64>) -> Result<Batch> + Sync),
    ) -> Result<Comparison> {
        let names: std::collections::HashSet<_> = contenders.iter().map(|c| &c.name).collect();
        require(
            names.len() == contenders.len().max(1),
            "the number of distinct names",
            names.len() as f64,
            "one for each estimator, and at least 1",
        )?;
        let streams = Streams::new(self.seed);
        let summarise = |trials: Range<u64>| {
            let mut batch = batch(streams, trials.clone())?;
            let trials = trials.start..trials.start + batch.values.ncols() as u64;
            let failures = batch.remove_failures();
            let run = (self.seed, trials.clone());
            let summary = Comparison::of(&batch, contenders, run, self.matrices)?;
            Ok(Tally::new(summary, trials, &failures))
        };
        self.run(&summarise)?.finish()
    }

    fn is_finished(&self, tally: &Tally<impl Summary>) -> bool {
        let (done, summary) = (tally.done(), &tally.summary);
        let is_precise = |target| {
            let patience = if summary.varies() {
                1
            } else {
                LONGER_WHILE_CONSTANT
            };
            done >= self.least_trials.saturating_mul(patience) && summary.std_error() <= target
        };
        // With no sound trial, a run would never reach its precision.
        let is_hopeless = done >= self.least_trials && tally.failures == done;
        done == self.trials
            || self
                .target
                .is_some_and(|target| is_hopeless || is_precise(target))
    }

    /// `summarise` runs the first of the trials that it is given, and any number that follow.
    fn run<S: Summary>(
        &self,
        summarise: &(dyn Fn(Range<u64>) -> Result<Tally<S>> + Sync),
    ) -> Result<Tally<S>> {
        let fits = self.trials > 0 && self.first.checked_add(self.trials).is_some();
        let expected = "at least 1, and the last below 2⁶⁴";
        require(fits, "trials", self.trials as f64, expected)?;
        let target = self.target.unwrap_or(1.0);
        require(target > 0.0, "the target std_error", target, "a number > 0")?;

        // A short run may have slow trials, so it is cut finely enough to keep the threads busy.
        let size = (self.trials / FEWEST_BATCHES).clamp(1, LARGEST_BATCH);
        let end = self.first + self.trials;
        let batch = |start: u64| {
            let end = start + size.min(end - start);
            let mut tally = summarise(start..end)?;
            while tally.trials.end < end {
                tally.extend(&summarise(tally.trials.end..end)?)?;
            }
            Ok(tally)
        };
        let mut starts = (self.first..end).step_by(size as usize);
        let (mut total, mut round_size) = (None::<Tally<S>>, rayon::current_num_threads());
        loop {
            let began = Instant::now();
            let round: Vec<u64> = starts.by_ref().take(round_size).collect();
            let tallies: Vec<Result<_>> = round.into_par_iter().map(batch).collect();
            for tally in tallies {
                let total = match &mut total {
                    Some(total) => total.extend(&tally?).map(|()| total)?,
                    None => total.insert(tally?),
                };
                if self.is_finished(total) {
                    break;
                }
            }
            let so_far = total.take().expect("a round has at least one trial");
            (self.on_progress)(Progress {
                done: so_far.done(),
                total: self.trials,
                std_error: so_far.summary.std_error(),
            });
            if self.is_finished(&so_far) {
                return Ok(so_far);
            }
            total = Some(so_far);
            round_size *= if began.elapsed() < ROUND { 4 } else { 1 };
        }
    }
}
