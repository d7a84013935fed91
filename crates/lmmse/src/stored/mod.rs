//! The serialised forms. Each carries a format version, and loads through a validating constructor.

mod radio;

use std::marker::PhantomData;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::covariance::{Given, Structure};
use crate::gaussian::power_sums::PowerSums;
use crate::linalg::mirror;
use crate::linalg::semidefinite::Hermitian;
use crate::wiener::design::Design;
use crate::{
    Component, Covariance, FirWiener, Gaussian, KalmanFilter, Lmmse, MixturePrior, Moments, Result,
    Scalar, StateSpace, TruncatedNormal, UniformPrior, check,
};

const FORMAT_VERSION: u32 = 1;

/// Written first, so that a newer file is refused for its version and not for its contents.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Version(u32);

const VERSION: Version = Version(FORMAT_VERSION);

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
        impl$(<$T: Scalar>)? Serialize for $public$(<$T>)? {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $stored::save(self).serialize(serializer)
            }
        }

        impl<'de $(, $T: Scalar)?> Deserialize<'de> for $public$(<$T>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $stored::deserialize(deserializer)?.load().map_err(de::Error::custom)
            }
        }
    };
}

stored_as!(Covariance<T>, StoredCovariance);
stored_as!(Gaussian<T>, StoredGaussian);
stored_as!(Lmmse<T>, StoredLmmse);
stored_as!(Moments<T>, StoredMoments);
stored_as!(KalmanFilter<T>, StoredKalmanFilter);
stored_as!(StateSpace<T>, StoredStateSpace);
stored_as!(MixturePrior<T>, StoredMixturePrior);
stored_as!(FirWiener<T>, StoredFirWiener);
stored_as!(TruncatedNormal, StoredTruncatedNormal);
stored_as!(UniformPrior, StoredUniformPrior);

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredMatrix<T> {
    rows: usize,
    columns: usize,
    column_major: Vec<T>,
}

impl<T: Scalar> StoredMatrix<T> {
    fn save(matrix: &DMatrix<T>) -> Self {
        let (rows, columns) = matrix.shape();
        Self {
            rows,
            columns,
            column_major: matrix.as_slice().to_vec(),
        }
    }

    fn load(self, argument: &'static str) -> Result<DMatrix<T>> {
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

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredCovariance<T> {
    version: Version,
    form: Form<T>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", rename_all = "snake_case", deny_unknown_fields)]
enum Form<T> {
    Isotropic { dim: usize, variance: f64 },
    Diagonal(Vec<f64>),
    Dense(StoredMatrix<T>),
    Factor(StoredMatrix<T>),
}

impl<T: Scalar> StoredCovariance<T> {
    fn save(covariance: &Covariance<T>) -> Self {
        let form = match &covariance.0 {
            &Structure::Isotropic { dim, variance } => Form::Isotropic { dim, variance },
            Structure::Diagonal(variances) => Form::Diagonal(variances.as_slice().to_vec()),
            Structure::Dense(dense) if dense.given == Given::Factor => {
                Form::Factor(StoredMatrix::save(&dense.factor))
            }
            Structure::Dense(dense) => Form::Dense(StoredMatrix::save(&dense.matrix)),
        };
        Self {
            version: VERSION,
            form,
        }
    }

    /// Checks the size first: a factor of no columns claims one that the file does not pay for.
    fn load_sized(self, dim: usize) -> Result<Covariance<T>> {
        if let Form::Factor(factor) = &self.form {
            check::shape(
                "factor",
                (factor.rows, factor.columns),
                (dim, factor.columns),
            )?;
        }
        self.load()
    }

    fn load(self) -> Result<Covariance<T>> {
        match self.form {
            Form::Isotropic { dim, variance } => Covariance::isotropic(dim, variance),
            Form::Diagonal(variances) => Covariance::diagonal(variances),
            Form::Dense(matrix) => Covariance::dense(matrix.load("covariance")?),
            Form::Factor(factor) => Covariance::from_factor(factor.load("factor")?),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredGaussian<T: Scalar> {
    version: Version,
    mean: Vec<T>,
    covariance: StoredCovariance<T>,
}

impl<T: Scalar> StoredGaussian<T> {
    fn save(law: &Gaussian<T>) -> Self {
        let covariance = StoredCovariance::save(law.covariance());
        Self {
            version: VERSION,
            mean: law.mean().as_slice().to_vec(),
            covariance,
        }
    }

    fn load(self) -> Result<Gaussian<T>> {
        Gaussian::new(&self.mean, self.covariance.load_sized(self.mean.len())?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredLmmse<T> {
    version: Version,
    gain: StoredMatrix<T>,
    error_factor: StoredMatrix<T>,
    means: Option<(Vec<T>, Vec<T>)>,
}

impl<T: Scalar> StoredLmmse<T> {
    fn save(estimator: &Lmmse<T>) -> Self {
        let entries = |mean: &DVector<T>| mean.as_slice().to_vec();
        Self {
            version: VERSION,
            gain: StoredMatrix::save(&estimator.gain),
            error_factor: StoredMatrix::save(&estimator.error.factor),
            means: estimator
                .means
                .as_ref()
                .map(|(theta, x)| (entries(theta), entries(x))),
        }
    }

    fn load(self) -> Result<Lmmse<T>> {
        let (gain, factor) = (
            self.gain.load("gain")?,
            self.error_factor.load("error_factor")?,
        );
        check::at_least("gain", gain.len(), 1)?;
        check::shape(
            "error_factor",
            factor.shape(),
            (gain.nrows(), factor.ncols()),
        )?;
        let estimator = Lmmse::factored(gain, factor)?;
        match self.means {
            Some((theta_mean, x_mean)) => estimator.with_means(theta_mean, x_mean),
            None => Ok(estimator),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredMoments {
    version: Version,
    complex: bool,
    count: u64,
    origin: Vec<f64>,
    mean: Vec<f64>,
    scatter: StoredMatrix<f64>,
    /// Absent once they have overflowed, as many formats cannot hold an infinity.
    third_and_fourth: Option<(Vec<f64>, f64)>,
}

impl StoredMoments {
    fn save<T: Scalar>(Moments { sums, .. }: &Moments<T>) -> Self {
        let mut scatter = sums.scatter.clone();
        mirror(&mut scatter);
        let higher = (sums.third.as_slice().to_vec(), sums.fourth);
        Self {
            version: VERSION,
            complex: T::PARTS == 2,
            count: sums.count,
            origin: sums.origin.as_slice().to_vec(),
            mean: sums.mean.as_slice().to_vec(),
            scatter: StoredMatrix::save(&scatter),
            third_and_fourth: sums.fourth.is_finite().then_some(higher),
        }
    }

    fn load<T: Scalar>(self) -> Result<Moments<T>> {
        let parts = 1 + usize::from(self.complex);
        check::length("each stored scalar", parts, T::PARTS)?;
        let dim = self.origin.len().next_multiple_of(parts);
        let (third, fourth) = self
            .third_and_fourth
            .unwrap_or((vec![0.0; dim], f64::INFINITY));
        check::vector("origin", &self.origin, dim)?;
        check::vector("mean", &self.mean, dim)?;
        check::vector("third", &third, dim)?;
        check::range("fourth", fourth, fourth >= 0.0, "0 or more")?;
        let scatter = self.scatter.load("scatter")?;
        check::shape("scatter", scatter.shape(), (dim, dim))?;
        let lower = Hermitian::checked("scatter", &scatter.clone().into())?.lower;
        Covariance::dense(scatter)?;
        let spread = self.count >= 2 || lower.trace() == 0.0;
        check::range(
            "count",
            self.count as f64,
            spread,
            "2 or more for a scatter that is not 0",
        )?;
        let sums = PowerSums {
            count: self.count,
            origin: self.origin.into(),
            mean: self.mean.into(),
            scatter: lower,
            third: third.into(),
            fourth,
        };
        Ok(Moments {
            sums,
            scalar: PhantomData,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredKalmanFilter<T> {
    version: Version,
    mean: Vec<T>,
    factor: StoredMatrix<T>,
}

impl<T: Scalar> StoredKalmanFilter<T> {
    fn save(filter: &KalmanFilter<T>) -> Self {
        let factor = StoredMatrix::save(&filter.factor());
        Self {
            version: VERSION,
            mean: filter.mean().as_slice().to_vec(),
            factor,
        }
    }

    fn load(self) -> Result<KalmanFilter<T>> {
        let factor = self.factor.load("factor")?;
        check::vector("mean", &self.mean, factor.nrows())?;
        KalmanFilter::from_factor(&self.mean, &factor)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
struct StoredStateSpace<T: Scalar> {
    version: Version,
    prior: Gaussian<T>,
    diffuse: Vec<usize>,
    transitions: Vec<(StoredMatrix<T>, StoredCovariance<T>)>,
    observations: Vec<(StoredMatrix<T>, StoredCovariance<T>)>,
    inputs: Option<StoredMatrix<T>>,
    keeps_covariances: bool,
}

impl<T: Scalar> StoredStateSpace<T> {
    fn save(model: &StateSpace<T>) -> Self {
        let pair = |matrix, noise| (StoredMatrix::save(matrix), StoredCovariance::save(noise));
        Self {
            version: VERSION,
            prior: model.prior.clone(),
            diffuse: model.diffuse.clone(),
            transitions: model
                .motions
                .iter()
                .map(|motion| pair(&motion.transition, &motion.noise))
                .collect(),
            observations: model
                .sensors
                .iter()
                .map(|sensors| pair(&sensors.h, &sensors.noise))
                .collect(),
            inputs: model.inputs.as_ref().map(StoredMatrix::save),
            keeps_covariances: model.keeps_covariances,
        }
    }

    fn load(self) -> Result<StateSpace<T>> {
        let pairs = |argument, stored: Vec<(StoredMatrix<T>, StoredCovariance<T>)>| {
            check::at_least(argument, stored.len(), 1)?;
            let pair = |(matrix, noise): (StoredMatrix<T>, StoredCovariance<T>)| {
                check::at_least(argument, matrix.columns, 1)?;
                let matrix = matrix.load(argument)?;
                noise
                    .load_sized(matrix.nrows())
                    .map(|noise| (matrix, noise))
            };
            stored.into_iter().map(pair).collect::<Result<Vec<_>>>()
        };
        let (motions, sensors) = (
            pairs("transitions", self.transitions)?,
            pairs("observations", self.observations)?,
        );
        let mut model = StateSpace::new(
            &self.prior,
            &motions[0].0,
            &motions[0].1,
            &sensors[0].0,
            &sensors[0].1,
        )?
        .with_diffuse(self.diffuse)?
        .with_transitions(motions)?
        .with_observations(sensors)?;
        if let Some(inputs) = self.inputs {
            model = model.with_controls(
                DMatrix::identity(self.prior.dim(), self.prior.dim()),
                inputs.load("inputs")?,
            )?;
        }
        model.keeps_covariances = self.keeps_covariances;
        Ok(model)
    }
}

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
