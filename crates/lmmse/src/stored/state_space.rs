//! The stored forms of filters and their models.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::format::{StoredMatrix, VERSION, Version, stored_as};
use super::linear::StoredCovariance;
use crate::{Gaussian, KalmanFilter, Result, Scalar, StateSpace, check};

stored_as!(KalmanFilter<T>, StoredKalmanFilter);
stored_as!(StateSpace<T>, StoredStateSpace);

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
