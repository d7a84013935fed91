//! What the stored forms share.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::{Result, Scalar, check};

const FORMAT_VERSION: u32 = 1;

/// Written first, so that a newer file is refused for its version and not for its contents.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Version(u32);

pub const VERSION: Version = Version(FORMAT_VERSION);

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        if found == FORMAT_VERSION {
            Ok(VERSION)
        } else {
            Err(format!(
                "the format version is {found}; expected {FORMAT_VERSION}"
            ))
        }
    }
}

/// Serialises a public type as its stored form, which has `save` and `load`.
macro_rules! stored_as {
    ($public:ident $(<$T:ident>)?, $stored:ident) => {
        impl$(<$T: Scalar>)? serde::Serialize for $public$(<$T>)? {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $stored::save(self).serialize(serializer)
            }
        }

        impl<'de $(, $T: Scalar)?> serde::Deserialize<'de> for $public$(<$T>)? {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $stored::deserialize(deserializer)?.load().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use stored_as;

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
pub struct StoredMatrix<T> {
    pub rows: usize,
    pub columns: usize,
    column_major: Vec<T>,
}

impl<T: Scalar> StoredMatrix<T> {
    pub fn save(matrix: &DMatrix<T>) -> Self {
        let (rows, columns) = matrix.shape();
        Self {
            rows,
            columns,
            column_major: matrix.as_slice().to_vec(),
        }
    }

    pub fn load(self, argument: &'static str) -> Result<DMatrix<T>> {
        check::at_least(argument, self.rows, 1)?;
        check::length(
            argument,
            self.column_major.len(),
            self.rows.saturating_mul(self.columns),
        )?;
        check::finite_columns(argument, &self.column_major, self.rows)?;
        Ok(DMatrix::from_vec(
            self.rows,
            self.columns,
            self.column_major,
        ))
    }
}
