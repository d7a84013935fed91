//! The Gaussian models, their summary and the chi law.

use super::format::{VERSION, Version, store_as};
use crate::error::{self, Result};
use crate::law::chi::NoncentralChi;
use crate::rows::Field;
use crate::white::model::NormModel;
use crate::white::summary::{NormSummary, PosteriorMean};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Model<F> {
    version: Version,
    dim: usize,
    /// 1 for real entries, 2 for complex ones.
    parts: usize,
    noise_std: f64,
    signal_std: f64,
    signal_mean: Option<Vec<F>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fitted_rows: Option<usize>,
}

impl<F: Field> Model<F> {
    fn save(model: &NormModel<F>) -> Self {
        Self {
            version: Version::holding(&model.fitted_rows),
            dim: model.dim(),
            parts: F::PARTS,
            noise_std: model.noise_std(),
            signal_std: model.signal_std(),
            signal_mean: model.signal_mean().map(<[F]>::to_vec),
            fitted_rows: model.fitted_rows,
        }
    }

    fn load(self) -> Result<NormModel<F>> {
        error::length("each entry (1 if real, 2 if complex)", self.parts, F::PARTS)?;
        NormModel::build(
            self.dim,
            self.noise_std,
            self.signal_std,
            self.signal_mean.as_deref(),
        )?
        .fitted_on(self.fitted_rows)
    }
}

store_as!([F: Field + Serialize + DeserializeOwned] NormModel<F>, Model<F>, Model { version, dim, parts, noise_std, signal_std, signal_mean, fitted_rows });

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Summary {
    version: Version,
    len: usize,
    norm: f64,
    posterior_mean: Option<PosteriorMean>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checksum: Option<f64>,
}

impl Summary {
    fn save(
        &NormSummary {
            len,
            norm,
            posterior_mean,
        }: &NormSummary,
    ) -> Self {
        let checksum = posterior_mean.and_then(|mean| mean.checksum);
        Self {
            version: Version::holding(&checksum),
            len,
            norm,
            posterior_mean,
            checksum,
        }
    }

    fn load(self) -> Result<NormSummary> {
        let check = |name, norm| {
            error::require(self.len > 0 || norm == 0.0, name, norm, "0, as len is 0")?;
            error::non_negative(name, norm)
        };
        self.posterior_mean
            .map(|mean| check("the norm of posterior_mean", mean.norm))
            .transpose()?;
        Ok(NormSummary {
            len: self.len,
            norm: check("norm", self.norm)?,
            posterior_mean: self.posterior_mean.map(|mut mean| {
                mean.checksum = self.checksum;
                mean
            }),
        })
    }
}

store_as!([] NormSummary, Summary, Summary { version, len, norm, posterior_mean, checksum });

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Chi {
    version: Version,
    dof: f64,
    lambda: f64,
}

impl Chi {
    fn save(law: &NoncentralChi) -> Self {
        Self {
            version: VERSION,
            dof: law.dof(),
            lambda: law.lambda(),
        }
    }

    fn load(self) -> Result<NoncentralChi> {
        NoncentralChi::new(self.dof, self.lambda)
    }
}

store_as!([] NoncentralChi, Chi);

#[cfg(feature = "correlated")]
mod correlated {
    use super::*;
    use crate::correlated::model::CorrelatedModel;
    use lmmse::nalgebra::DMatrix;
    use lmmse::{Covariance, Gaussian, Scalar};

    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields, bound = "")]
    struct Correlated<F: Scalar> {
        version: Version,
        prior: Gaussian<F>,
        noise: Covariance<F>,
        /// Column by column, with as many rows as the noise has.
        measurement: Option<Vec<F>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fitted_rows: Option<usize>,
    }

    impl<F: Field + Scalar> Correlated<F> {
        fn save(model: &CorrelatedModel<F>) -> Self {
            Self {
                version: Version::holding(&model.fitted_rows),
                prior: model.prior().clone(),
                noise: model.noise().clone(),
                measurement: model.measurement().map(|h| h.as_slice().to_vec()),
                fitted_rows: model.fitted_rows,
            }
        }

        fn load(self) -> Result<CorrelatedModel<F>> {
            let (rows, columns) = (self.noise.dim(), self.prior.dim());
            let h = self.measurement.map(|entries| {
                error::length("measurement", entries.len(), rows.saturating_mul(columns))
                    .map(|()| DMatrix::from_vec(rows, columns, entries))
            });
            CorrelatedModel::build(&self.prior, h.transpose()?.as_ref(), &self.noise)?
                .fitted_on(self.fitted_rows)
        }
    }

    store_as!([F: Field + Scalar] CorrelatedModel<F>, Correlated<F>, Correlated { version, prior, noise, measurement, fitted_rows });
}
