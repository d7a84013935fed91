//! The stored forms of Gaussian laws, their estimators and sample moments.

use std::marker::PhantomData;

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::format::{StoredMatrix, VERSION, Version, stored_as};
use crate::covariance::{Given, Structure};
use crate::gaussian::power_sums::PowerSums;
use crate::linalg::mirror;
use crate::linalg::semidefinite::Hermitian;
use crate::{Covariance, Gaussian, Lmmse, Moments, Result, Scalar, check};

stored_as!(Covariance<T>, StoredCovariance);
stored_as!(Gaussian<T>, StoredGaussian);
stored_as!(Lmmse<T>, StoredLmmse);
stored_as!(Moments<T>, StoredMoments);

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Scalar", deny_unknown_fields)]
pub struct StoredCovariance<T> {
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
    pub fn save(covariance: &Covariance<T>) -> Self {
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
    pub fn load_sized(self, dim: usize) -> Result<Covariance<T>> {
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
