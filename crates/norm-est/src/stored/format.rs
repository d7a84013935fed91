//! What all stored forms share.

use serde::{Deserialize, Serialize};

/// It comes first, so that a newer file is refused for its version and not for its contents.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct Version(u32);

pub(super) const VERSION: Version = Version(1);

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(found: u32) -> std::result::Result<Self, String> {
        (found == VERSION.0)
            .then_some(VERSION)
            .ok_or_else(|| format!("format version is {found}, expected {}", VERSION.0))
    }
}

/// Implements serde's traits for a type through its stored form.
macro_rules! store_as {
    ([$($generics:tt)*] $value:ty, $stored:ty) => {
        impl<$($generics)*> Serialize for $value {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                <$stored>::save(self).serialize(serializer)
            }
        }

        impl<'de, $($generics)*> Deserialize<'de> for $value {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                <$stored>::deserialize(deserializer)?.load().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(super) use store_as;
