//! The Bayesian linear model.

use super::{Contender, Scenario};
use crate::{Result, Trial, TrialRng};
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Gaussian, Lmmse, Performance, Scalar};

/// x = Hθ + w with θ and w Gaussian, real or complex. The data of a trial is x.
///
/// A complex vector enters a trial as its real and imaginary parts in turn.
#[derive(Debug, Clone)]
pub struct LinearGaussian<T: Scalar = f64> {
    prior: Gaussian<T>,
    h: DMatrix<T>,
    noise: Gaussian<T>,
    estimators: Vec<(Contender, Lmmse<T>)>,
}

/// One draw of [`LinearGaussian`].
#[derive(Debug, Clone, PartialEq)]
pub struct LinearDraw<T: Scalar = f64> {
    /// The truth.
    pub theta: DVector<T>,
    /// The observation.
    pub x: DVector<T>,
}

impl<T: Scalar> LinearGaussian<T> {
    /// The model, with the estimator that is right for it.
    ///
    /// # Errors
    /// As [`Lmmse::from_linear_model`].
    pub fn new(prior: &Gaussian<T>, h: &DMatrix<T>, noise: &Covariance<T>) -> Result<Self> {
        let best = Lmmse::from_linear_model(prior, h, noise)?;
        let contender = Contender::new("LMMSE", Some(best.bmse()))
            .with_parameters(parts(prior.mean()).chain(parts(h)))
            .with_parameters(entries(prior.covariance())?)
            .with_parameters(entries(noise)?);
        Ok(Self {
            prior: prior.clone(),
            h: h.clone(),
            noise: Gaussian::zero_mean(noise.clone()),
            estimators: vec![(contender, best)],
        })
    }

    /// Adds the estimator `mismatched`, which believes `assumed` to be the prior.
    ///
    /// # Errors
    /// `assumed` has another dimension than the true prior.
    pub fn with_assumed_prior(mut self, assumed: &Gaussian<T>) -> Result<Self> {
        let noise = self.noise.covariance();
        let wrong = Lmmse::from_linear_model(assumed, &self.h, noise)?;
        let actual = Performance::under_linear_model(
            wrong.gain(),
            wrong.offset(),
            &self.prior,
            &self.h,
            noise,
        )?;
        self.estimators.truncate(1);
        let contender = Contender::new("mismatched", Some(actual.bmse))
            .with_parameters(parts(assumed.mean()))
            .with_parameters(entries(assumed.covariance())?);
        self.estimators.push((contender, wrong));
        Ok(self)
    }
}

/// The numbers that tell one covariance from another.
fn entries<T: Scalar>(covariance: &Covariance<T>) -> Result<Vec<f64>> {
    // Above this, writing out a diagonal covariance would cost more than most runs.
    const LARGEST_DENSE: usize = 2048;
    Ok(match covariance.dim() <= LARGEST_DENSE {
        true => parts(&covariance.to_dense()?).collect(),
        false => covariance.variances().data.into(),
    })
}

pub(super) fn parts<'a, T: Scalar>(
    values: impl IntoIterator<Item = &'a T>,
) -> impl Iterator<Item = f64> {
    values
        .into_iter()
        .flat_map(|entry| [entry.real(), entry.imaginary()].into_iter().take(T::PARTS))
}

impl<T: Scalar> Scenario for LinearGaussian<T> {
    type Draw = LinearDraw<T>;

    fn contenders(&self) -> Vec<Contender> {
        self.estimators
            .iter()
            .map(|(contender, _)| contender.clone())
            .collect()
    }

    fn draw(&self, rng: &mut TrialRng) -> LinearDraw<T> {
        let (theta, mut x) = (self.prior.sample(rng), self.noise.sample(rng));
        x.gemv(T::one(), &self.h, &theta, T::one());
        LinearDraw { theta, x }
    }

    fn trial(&self, draw: &LinearDraw<T>) -> Result<Trial> {
        let trial = Trial::new(parts(&draw.theta)).data(parts(&draw.x));
        self.estimators
            .iter()
            .try_fold(trial, |trial, (_, estimator)| {
                Ok(trial.estimate(parts(&estimator.estimate(&draw.x)?)))
            })
    }
}
