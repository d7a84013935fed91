//! Runs trials on rayon's threads.
//!
//! Trials are cut into batches by their count alone, and summaries merge in order, so neither the
//! number of threads nor their timing reaches the result.

use crate::comparison::Comparison;
use crate::error::{Error, Result, require};
use crate::moments::Measured;
use crate::scenario::{Contender, Scenario};
use crate::trial::{Batch, Streams, Trial, TrialRng};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::ops::Range;
use std::time::{Duration, Instant};

const LARGEST_BATCH: u64 = 1024;
/// A standard error from fewer trials is not trusted to end a run.
const FEWEST_FOR_PRECISION: u64 = 1000;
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
/// wrong shape, or with [`Error::FailedTrials`] if any gives a NaN.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    seed: u64,
    first: u64,
    trials: u64,
    target: Option<f64>,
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
            on_progress: &|_| {},
        }
    }

    /// Numbers the trials from `first`, to run one part of a larger run.
    pub fn starting_at(self, first: u64) -> Self {
        Self { first, ..self }
    }

    /// Stops early, after at least 1,000 trials, once the standard error of every MSE (or of the
    /// [`mean`](Self::mean)) is at most `target`. The trial count remains as the limit.
    ///
    /// While all trials give the same value, a rare event may yet be unseen, so the run goes on
    /// until one with probability `target` would have shown: 3/`target` trials.
    pub fn until_std_error(self, target: f64) -> Self {
        Self {
            target: Some(target),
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
        let batch = |streams, trials: Range<u64>| {
            let values = trials.map(|trial| value(&mut Streams::of_trial(streams, trial)));
            Ok(Batch::of_values(values.collect()))
        };
        let mean = |result: &Comparison| result.estimators()[0].bias()[0];
        Ok(mean(&self.run(
            &[Contender::new("value", None)],
            &batch,
            |result| mean(result).std_error,
        )?))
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
        self.run(
            &contenders,
            &|streams, trials| Batch::collect(streams, trials, &trial),
            worst_std_error,
        )
    }

    /// Runs a scenario's own estimators.
    ///
    /// # Errors
    /// See [`Runner`].
    pub fn simulate(&self, scenario: &impl Scenario) -> Result<Comparison> {
        self.run(
            &scenario.contenders(),
            &|streams, trials| scenario.batch(streams, trials),
            worst_std_error,
        )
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
        self.run(
            &contenders,
            &|streams, trials| Batch::collect(streams, trials, trial),
            worst_std_error,
        )
    }

    /// Simulates one scenario for each parameter. All use the same random streams, so that curves
    /// come out smooth.
    ///
    /// ```
    /// use sim::{Runner, scenario::LetterNorms};
    ///
    /// let sweep = Runner::new(1, 10_000).sweep([0.5, 2.0], |&noise_std| LetterNorms::new(8, noise_std))?;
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

    fn check(&self, contenders: &[Contender]) -> Result<()> {
        let fits = self.trials > 0 && self.first.checked_add(self.trials).is_some();
        require(
            fits,
            "trials",
            self.trials as f64,
            "at least 1, and the last below 2⁶⁴",
        )?;
        let target = self.target.unwrap_or(1.0);
        require(target > 0.0, "the target std_error", target, "a number > 0")?;
        let names: std::collections::HashSet<_> = contenders.iter().map(|c| &c.name).collect();
        let distinct = names.len() == contenders.len().max(1);
        require(
            distinct,
            "the number of distinct names",
            names.len() as f64,
            "one for each estimator, and at least 1",
        )
    }

    fn run(
        &self,
        contenders: &[Contender],
        batch: &(dyn Fn(Streams, Range<u64>) -> Result<Batch> + Sync),
        std_error: impl Fn(&Comparison) -> f64,
    ) -> Result<Comparison> {
        self.check(contenders)?;
        let (streams, end) = (Streams::new(self.seed), self.first + self.trials);
        // A short run may have slow trials, so it is cut finely enough to keep the threads busy.
        let size = (self.trials / 64).clamp(1, LARGEST_BATCH);
        let summarise = |start: u64| {
            let trials = start..start + size.min(end - start);
            let mut batch = batch(streams, trials.clone())?;
            let failures = batch.remove_failures();
            let first_failure = failures.first().map(|&place| start + place as u64);
            Ok((
                Comparison::of(&batch, contenders, self.seed, trials)?,
                failures.len() as u64,
                first_failure,
            ))
        };
        let mut starts = (self.first..end).step_by(size as usize);
        let mut round_size = rayon::current_num_threads();
        let (mut total, mut failures, mut first_failure) = (None::<Comparison>, 0, None);
        let mut progress = Progress {
            done: 0,
            total: self.trials,
            std_error: f64::INFINITY,
        };
        let is_finished = |progress: &Progress, failures: u64| {
            // With no sound trial, a run would never reach its precision.
            let std_error = if progress.std_error > 0.0 {
                progress.std_error
            } else {
                3.0 / progress.done as f64
            };
            let settled = |target| std_error <= target || failures == progress.done;
            progress.done == self.trials
                || (progress.done >= FEWEST_FOR_PRECISION && self.target.is_some_and(settled))
        };
        while !is_finished(&progress, failures) {
            let (began, round): (_, Vec<u64>) =
                (Instant::now(), starts.by_ref().take(round_size).collect());
            let summaries: Vec<Result<_>> = round.into_par_iter().map(summarise).collect();
            for summary in summaries {
                let (summary, failed, first_failed) = summary?;
                (failures, first_failure) = (failures + failed, first_failure.or(first_failed));
                let total = match &mut total {
                    Some(total) if !total.has_shape_of(&summary) => {
                        return Err(Error::Shape {
                            trial: self.first + progress.done,
                            reason: "it differs from the trials before it".into(),
                        });
                    }
                    Some(total) => total.merge(&summary).map(|()| total)?,
                    None => total.insert(summary),
                };
                (progress.done, progress.std_error) = (total.trials() + failures, std_error(total));
                if is_finished(&progress, failures) {
                    break;
                }
            }
            (self.on_progress)(progress);
            round_size *= if began.elapsed() < ROUND { 4 } else { 1 };
        }
        let total = total.expect("there is at least one trial");
        if total
            .estimators()
            .iter()
            .any(|errors| (f64::from_bits(1)..1e-140).contains(&errors.mse().value))
        {
            return Err(Error::Overflow);
        }
        match first_failure {
            Some(first) => Err(Error::FailedTrials {
                count: failures,
                first,
                rest: Box::new(total),
            }),
            None => Ok(total),
        }
    }
}

fn worst_std_error(result: &Comparison) -> f64 {
    result
        .estimators()
        .iter()
        .map(|errors| errors.mse().std_error)
        .fold(0.0, f64::max)
}
