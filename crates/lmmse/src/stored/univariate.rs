//! The stored forms of priors on one parameter.

use serde::{Deserialize, Serialize};

use super::format::{VERSION, Version, stored_as};
use crate::{Component, MixturePrior, Result, Scalar, TruncatedNormal, UniformPrior};

stored_as!(MixturePrior<T>, StoredMixturePrior);
stored_as!(TruncatedNormal, StoredTruncatedNormal);
stored_as!(UniformPrior, StoredUniformPrior);

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredMixturePrior<T: Scalar> {
    version: Version,
    components: Vec<Component<T>>,
}

impl<T: Scalar> StoredMixturePrior<T> {
    fn save(prior: &MixturePrior<T>) -> Self {
        Self {
            version: VERSION,
            components: prior.components().to_vec(),
        }
    }

    fn load(self) -> Result<MixturePrior<T>> {
        MixturePrior::new(self.components)
    }
}

/// An infinite end is absent, as many formats cannot hold an infinity.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Interval {
    low: Option<f64>,
    high: Option<f64>,
}

impl Interval {
    fn save(low: f64, high: f64) -> Self {
        Self {
            low: low.is_finite().then_some(low),
            high: high.is_finite().then_some(high),
        }
    }

    fn load(self) -> (f64, f64) {
        (
            self.low.unwrap_or(f64::NEG_INFINITY),
            self.high.unwrap_or(f64::INFINITY),
        )
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredTruncatedNormal {
    version: Version,
    mean: f64,
    std_dev: f64,
    support: Interval,
}

impl StoredTruncatedNormal {
    fn save(law: &TruncatedNormal) -> Self {
        let [mean, std_dev, low, high] = law.parameters;
        Self {
            version: VERSION,
            mean,
            std_dev,
            support: Interval::save(low, high),
        }
    }

    fn load(self) -> Result<TruncatedNormal> {
        let (low, high) = self.support.load();
        TruncatedNormal::new(self.mean, self.std_dev, low, high)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredUniformPrior {
    version: Version,
    support: Interval,
}

impl StoredUniformPrior {
    fn save(prior: &UniformPrior) -> Self {
        Self {
            version: VERSION,
            support: Interval::save(prior.low, prior.high),
        }
    }

    fn load(self) -> Result<UniformPrior> {
        let (low, high) = self.support.load();
        UniformPrior::new(low, high)
    }
}
