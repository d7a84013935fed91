//! What all stored forms share.

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// It comes first, so that a newer file is refused for its version and not for its contents.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct Version(u32);

pub(super) const VERSION: Version = Version(1);

impl Version {
    /// Version 2 is version 1 with one more field at the end, written only where it is needed.
    pub(super) fn holding<X>(last: &Option<X>) -> Self {
        Self(1 + u32::from(last.is_some()))
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(found: u32) -> std::result::Result<Self, String> {
        matches!(found, 1 | 2)
            .then_some(Self(found))
            .ok_or_else(|| format!("format version is {found}, expected 1 or 2"))
    }
}

/// Reads a form with this many fields in version 2. A format without names cannot tell where one
/// ends, so the version says it.
pub(super) struct Extended<Form>(pub usize, pub PhantomData<Form>);

impl<'de, Form: Deserialize<'de>> Visitor<'de> for Extended<Form> {
    type Value = Form;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a stored model or summary")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Form, A::Error> {
        Form::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rest: A) -> Result<Form, A::Error> {
        let version = rest
            .next_element()?
            .ok_or(de::Error::missing_field("version"))?;
        let left = self.0 - 1 - usize::from(version == 1);
        Form::deserialize(SeqAccessDeserializer::new(Fields {
            version: Some(version),
            left,
            rest,
        }))
    }
}

struct Fields<A> {
    version: Option<u32>,
    left: usize,
    rest: A,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        if let Some(version) = self.version.take() {
            return seed.deserialize(version.into_deserializer()).map(Some);
        }
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(None);
        };
        self.left = left;
        self.rest.next_element_seed(seed)
    }
}

/// Implements serde's traits for a type through its stored form. One that has a version 2 also gives
/// its name and its fields.
macro_rules! store_as {
    ([$($generics:tt)*] $value:ty, $stored:ty) => {
        store_as!(@[$($generics)*] $value, $stored, <$stored>::deserialize);
    };
    ([$($generics:tt)*] $value:ty, $stored:ty, $name:ident { $($field:ident),+ }) => {
        store_as!(@[$($generics)*] $value, $stored, |deserializer: D| {
            let fields = &[$(stringify!($field)),+];
            let visitor = $crate::stored::format::Extended::<$stored>(fields.len(), std::marker::PhantomData);
            deserializer.deserialize_struct(stringify!($name), fields, visitor)
        });
    };
    (@[$($generics:tt)*] $value:ty, $stored:ty, $read:expr) => {
        impl<$($generics)*> Serialize for $value {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                <$stored>::save(self).serialize(serializer)
            }
        }

        impl<'de, $($generics)*> Deserialize<'de> for $value {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                $read(deserializer)?.load().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(super) use store_as;
