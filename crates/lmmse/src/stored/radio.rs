//! The stored forms of a channel's statistics.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::radio::channel::band::Band;
use crate::{DelayProfile, DopplerSpectrum, Error, Result};

/// A profile of paths alone is written as version 1. Version 2 ends with a continuous part.
const PATHS_ALONE: u32 = 1;
const WITH_DIFFUSE: u32 = 2;
const DOPPLER_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Version<const NEWEST: u32>(u32);

impl<const NEWEST: u32> TryFrom<u32> for Version<NEWEST> {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        let refusal = || format!("the format version is {found}; expected 1 to {NEWEST}");
        (1..=NEWEST)
            .contains(&found)
            .then_some(Self(found))
            .ok_or_else(refusal)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredDelayProfile {
    version: Version<WITH_DIFFUSE>,
    delays: Vec<f64>,
    powers: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    diffuse: Option<(Band, f64)>,
}

impl StoredDelayProfile {
    fn load(self) -> Result<DelayProfile> {
        match self.diffuse {
            None => return DelayProfile::new(&self.delays, &self.powers),
            Some((Band::Uniform { first, last }, _)) => DelayProfile::uniform(first, last),
            Some((Band::Exponential { first, spread }, _)) => {
                DelayProfile::exponential(first, spread)
            }
            Some((Band::Jakes { max_shift }, _)) => Err(Error::OutOfRange {
                argument: "max_shift",
                value: max_shift,
                expected: "a band of delays",
            }),
        }?;
        DelayProfile::of_parts(&self.delays, &self.powers, self.diffuse)
    }
}

/// A format that names no fields does not say where they end, so there the version decides.
struct ByVersion;

impl<'de> Visitor<'de> for ByVersion {
    type Value = StoredDelayProfile;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a delay profile")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        StoredDelayProfile::deserialize(MapAccessDeserializer::new(fields))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let missing = de::Error::missing_field;
        let version: Version<WITH_DIFFUSE> =
            fields.next_element()?.ok_or_else(|| missing("version"))?;
        Ok(StoredDelayProfile {
            delays: fields.next_element()?.ok_or_else(|| missing("delays"))?,
            powers: fields.next_element()?.ok_or_else(|| missing("powers"))?,
            diffuse: match version.0 {
                PATHS_ALONE => None,
                _ => fields.next_element()?.ok_or_else(|| missing("diffuse"))?,
            },
            version,
        })
    }
}

impl Serialize for DelayProfile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = StoredDelayProfile {
            version: Version(self.diffuse.map_or(PATHS_ALONE, |_| WITH_DIFFUSE)),
            delays: self.delays.clone(),
            powers: self.powers.clone(),
            diffuse: self.diffuse,
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DelayProfile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const FIELDS: &[&str] = &["version", "delays", "powers", "diffuse"];
        let stored = deserializer.deserialize_struct("StoredDelayProfile", FIELDS, ByVersion)?;
        stored.load().map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredDopplerSpectrum {
    version: Version<DOPPLER_VERSION>,
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Shape {
    Jakes {
        max_shift: f64,
    },
    Uniform {
        least_shift: f64,
        greatest_shift: f64,
    },
}

impl Serialize for DopplerSpectrum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shape = match self.0 {
            Band::Jakes { max_shift } => Shape::Jakes { max_shift },
            Band::Uniform { first, last } => Shape::Uniform {
                least_shift: -last,
                greatest_shift: -first,
            },
            Band::Exponential { .. } => unreachable!("no Doppler spectrum is built so"),
        };
        let version = Version(DOPPLER_VERSION);
        StoredDopplerSpectrum { version, shape }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DopplerSpectrum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let loaded = match StoredDopplerSpectrum::deserialize(deserializer)?.shape {
            Shape::Jakes { max_shift } => Self::jakes(max_shift),
            Shape::Uniform {
                least_shift,
                greatest_shift,
            } => Self::uniform(least_shift, greatest_shift),
        };
        loaded.map_err(de::Error::custom)
    }
}
