//! The stored form of a comparison, which is checked as it loads.
//!
//! Version 1 holds sums of squares where version 2 holds their roots, and has the bias and the
//! moments in one field and in the errors' own units.

use super::{Comparison, Errors, Runs, check_finite};
use crate::moments::{CoMoments, Mean, standardised};
use crate::scenario::Contender;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ops::Range;

const VERSION: u32 = 2;

/// Both versions have the same fields in the same order, as formats without names need.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    version: u32,
    runs: Vec<(u64, Range<u64>)>,
    estimators: Vec<StoredErrors>,
    differences: Vec<Mean>,
}

#[derive(Serialize, Deserialize)]
struct StoredErrors {
    contender: StoredContender,
    trials: u64,
    moments: StoredMoments,
    mse: Mean,
    orthogonality: Vec<Mean>,
    coverage: Vec<Mean>,
}

#[derive(Serialize, Deserialize)]
struct StoredContender {
    name: String,
    exact_mse: Option<f64>,
    /// In version 2, the fingerprint or nothing, a colon, and the setting.
    setting: String,
}

#[derive(Serialize, Deserialize)]
struct StoredMoments {
    /// In version 2, each coordinate's mean and then its spread.
    mean: Vec<f64>,
    sums: Vec<[f64; 3]>,
}

impl From<Errors> for StoredErrors {
    fn from(errors: Errors) -> Self {
        let Contender {
            name,
            exact_mse,
            setting,
            fingerprint,
        } = errors.contender;
        let fingerprint = fingerprint.map(|hash| hash.to_string()).unwrap_or_default();
        let mean = errors.bias.iter().flat_map(|m| [m.value, m.spread]);
        Self {
            contender: StoredContender {
                name,
                exact_mse,
                setting: format!("{fingerprint}:{setting}"),
            },
            trials: errors.trials,
            moments: StoredMoments {
                mean: mean.collect(),
                sums: errors.moments.0,
            },
            mse: errors.mse,
            orthogonality: errors.orthogonality,
            coverage: errors.coverage,
        }
    }
}

impl StoredErrors {
    fn upgrade(&mut self) -> Option<()> {
        let StoredMoments { mean, sums } = &mut self.moments;
        let dim = mean.len();
        (dim.checked_mul(dim)? == sums.len()).then_some(())?;
        let bias: Vec<Mean> = (0..dim)
            .map(|i| (mean[i], sums[i * dim + i][0].sqrt()).into())
            .collect();
        for (at, sums) in sums.iter_mut().enumerate() {
            let (i, j) = (&bias[at / dim], &bias[at % dim]);
            for (sum, units) in sums
                .iter_mut()
                .zip([&[i, j][..], &[i, j, i], &[i, j, i, j]])
            {
                *sum = units.iter().fold(*sum, |sum, unit| standardised(sum, unit));
            }
        }
        *mean = bias.iter().flat_map(|m| [m.value, m.spread]).collect();
        take_roots(
            self.orthogonality
                .iter_mut()
                .chain(&mut self.coverage)
                .chain([&mut self.mse]),
        );
        self.contender.setting.insert(0, ':');
        Some(())
    }

    fn load(self) -> Option<Errors> {
        let StoredContender {
            name,
            exact_mse,
            setting,
        } = self.contender;
        let (fingerprint, setting) = setting.split_once(':')?;
        let fingerprint = (!fingerprint.is_empty()).then(|| fingerprint.parse());
        let (bias, []) = self.moments.mean.as_chunks() else {
            return None;
        };
        let errors = Errors {
            contender: Contender {
                name,
                exact_mse,
                setting: setting.into(),
                fingerprint: fingerprint.transpose().ok()?,
            },
            trials: self.trials,
            bias: bias
                .iter()
                .map(|&[value, spread]| Mean { value, spread })
                .collect(),
            mse: self.mse,
            moments: CoMoments(self.moments.sums),
            orthogonality: self.orthogonality,
            coverage: self.coverage,
        };
        let [dim, moments, orthogonality, coverage] = errors.shape();
        let is_whole = dim > 0
            && (moments == dim.checked_mul(dim)? || moments + orthogonality == 0)
            && orthogonality % dim == 0
            && (coverage == 0 || coverage == dim);
        let is_share = |share: &Mean| (0.0..=1.0).contains(&share.value);
        let mut diagonal = errors.moments.0.iter().step_by(dim + 1);
        let is_possible = errors.mse.value >= 0.0
            && errors.coverage.iter().all(is_share)
            && diagonal.all(|sums| sums[0] >= 0.0);
        (is_whole && is_possible).then_some(errors)
    }
}

fn take_roots<'a>(means: impl IntoIterator<Item = &'a mut Mean>) {
    for mean in means {
        mean.spread = mean.spread.sqrt();
    }
}

impl From<Comparison> for Stored {
    fn from(comparison: Comparison) -> Self {
        Self {
            version: VERSION,
            runs: comparison.runs.iter().collect(),
            estimators: comparison.estimators.into_iter().map(Into::into).collect(),
            differences: comparison.differences,
        }
    }
}

impl TryFrom<Stored> for Comparison {
    type Error = String;

    fn try_from(mut stored: Stored) -> Result<Self, String> {
        const DAMAGED: &str = "the statistics have inconsistent sizes or impossible values";
        match stored.version {
            VERSION => {}
            1 => {
                let upgraded = stored
                    .estimators
                    .iter_mut()
                    .try_for_each(StoredErrors::upgrade);
                upgraded.ok_or(DAMAGED)?;
                take_roots(&mut stored.differences);
            }
            other => {
                return Err(format!(
                    "format version is {other}; expected 1 or {VERSION}"
                ));
            }
        }
        let (mut runs, mut room) = (Runs::default(), 0);
        for run in stored.runs {
            if run.1.is_empty() || runs.holds_any(&run) {
                return Err(format!(
                    "runs holds {run:?}, which is empty or overlaps another"
                ));
            }
            room += u128::from(run.1.end - run.1.start);
            runs.insert(run);
        }
        let estimators: Option<Vec<_>> = stored
            .estimators
            .into_iter()
            .map(StoredErrors::load)
            .collect();
        let (estimators, differences) = (estimators.ok_or(DAMAGED)?, stored.differences);
        let first = estimators.first().ok_or("there is no estimator")?;
        // Failed trials are in the runs but not in the count.
        if first.trials == 0 || u128::from(first.trials) > room {
            return Err(format!(
                "trials is {}; expected at least 1, and at most the {room} in runs",
                first.trials
            ));
        }
        let names: HashSet<_> = estimators.iter().map(Errors::name).collect();
        let is_like_first =
            |e: &Errors| e.trials == first.trials && e.shape()[..3] == first.shape()[..3];
        let is_consistent = names.len() == estimators.len()
            && differences.len() == names.len() * (names.len() - 1) / 2
            && estimators.iter().all(is_like_first)
            && check_finite(&estimators, &differences).is_ok();
        is_consistent
            .then_some(Self {
                runs,
                estimators,
                differences,
            })
            .ok_or_else(|| DAMAGED.into())
    }
}
