//! The stored form of a comparison, which is checked as it loads.

use super::{CoMoments, Comparison, Contender, Errors, Mean};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    version: u32,
    runs: Vec<(u64, Range<u64>)>,
    estimators: Vec<StoredErrors>,
    differences: Vec<Mean>,
}

/// Keeps `Errors` from being loaded alone, and so unchecked.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct StoredErrors(#[serde(with = "ErrorsFields")] Errors);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Errors")]
struct ErrorsFields {
    contender: Contender,
    trials: u64,
    moments: CoMoments,
    mse: Mean,
    orthogonality: Vec<Mean>,
    coverage: Vec<Mean>,
}

impl From<Comparison> for Stored {
    fn from(
        Comparison {
            runs,
            estimators,
            differences,
        }: Comparison,
    ) -> Self {
        Self {
            version: VERSION,
            runs,
            estimators: estimators.into_iter().map(StoredErrors).collect(),
            differences,
        }
    }
}

impl TryFrom<Stored> for Comparison {
    type Error = String;

    fn try_from(
        Stored {
            version,
            runs,
            estimators,
            differences,
        }: Stored,
    ) -> Result<Self, String> {
        let loaded = Self {
            runs,
            estimators: estimators.into_iter().map(|stored| stored.0).collect(),
            differences,
        };
        match version {
            VERSION if loaded.is_valid() => Ok(loaded),
            VERSION => Err("the statistics have inconsistent sizes or impossible values".into()),
            _ => Err(format!("format version is {version}, expected {VERSION}")),
        }
    }
}
