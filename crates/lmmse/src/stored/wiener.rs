//! The stored form of a FIR filter.

use serde::{Deserialize, Serialize};

use super::format::{VERSION, Version, stored_as};
use crate::wiener::design::Design;
use crate::{FirWiener, Result, Scalar, check};

stored_as!(FirWiener<T>, StoredFirWiener);

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredFirWiener<T: Scalar> {
    version: Version,
    design: Design<T>,
}

impl<T: Scalar> StoredFirWiener<T> {
    fn save(fir: &FirWiener<T>) -> Self {
        Self {
            version: VERSION,
            design: fir.design.clone(),
        }
    }

    fn load(self) -> Result<FirWiener<T>> {
        check::at_least("taps", self.design.taps.len(), 1)?;
        check::non_negative("explained_power", self.design.explained_power)?;
        check::non_negative("mse", self.design.mse.unwrap_or(0.0))?;
        FirWiener::new(self.design)
    }
}
