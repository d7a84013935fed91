//! One parameter with a prior that is not Gaussian, where the best linear estimator loses.

use super::{Contender, Scenario};
use crate::error::{at_most, require};
use crate::{Result, Trial, TrialRng};
use lmmse::{MixturePrior, Posterior, UniformPrior};
use ndarray_rand::rand_distr::{StandardNormal, weighted::WeightedIndex};
use rand::Rng;
use specfun::gaussian_q;

/// The exact MMSE takes time that grows as the square of this.
const MOST_COMPONENTS: usize = 256;

/// x = θ + w with w Gaussian and θ uniform or a mixture. The data of a trial is x.
#[derive(Debug, Clone)]
pub struct ScalarPrior {
    prior: Prior,
    noise_std: f64,
    /// The linear estimate is mean + gain · (x − mean).
    mean: f64,
    gain: f64,
    mmse: f64,
}

#[derive(Debug, Clone)]
enum Prior {
    Uniform {
        prior: UniformPrior,
        low: f64,
        high: f64,
    },
    Mixture {
        prior: MixturePrior,
        choice: WeightedIndex<f64>,
    },
}

/// One draw of [`ScalarPrior`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScalarDraw {
    /// The truth.
    pub theta: f64,
    /// The observation.
    pub x: f64,
}

impl ScalarPrior {
    /// θ uniform on [`low`, `high`], such as a level known only to lie in a range.
    ///
    /// # Errors
    /// Unless `low` < `high`, the prior's variance is finite, and `noise_std` is positive and finite.
    pub fn uniform(low: f64, high: f64, noise_std: f64) -> Result<Self> {
        let (prior, width) = (UniformPrior::new(low, high)?, high - low);
        // The difference of two tails cancels when the prior is next to a point.
        let density = |x: f64| match width < 1e-5 * noise_std {
            true => bell((low + width / 2.0, noise_std), x),
            false => {
                (gaussian_q((low - x) / noise_std) - gaussian_q((high - x) / noise_std)) / width
            }
        };
        let moments = (low + width / 2.0, width * width / 12.0);
        Self::new(
            Prior::Uniform { prior, low, high },
            moments,
            noise_std,
            &[(low, noise_std), (high, noise_std)],
            density,
        )
    }

    /// θ from a mixture of Gaussians and points.
    ///
    /// # Errors
    /// Unless the prior has a finite variance and at most 256 components, and `noise_std` is
    /// positive and finite.
    pub fn mixture(prior: &MixturePrior, noise_std: f64) -> Result<Self> {
        let components = prior.components();
        at_most("the mixture", components.len() as u128, MOST_COMPONENTS)?;
        let heaviest = components.iter().fold(0.0, |most, c| c.weight.max(most));
        let total: f64 = components.iter().map(|c| c.weight / heaviest).sum();
        let weights: Vec<f64> = components
            .iter()
            .map(|c| c.weight / heaviest / total)
            .collect();
        let average =
            |f: &dyn Fn(usize) -> f64| (0..weights.len()).map(|k| weights[k] * f(k)).sum::<f64>();
        let mean = average(&|k| components[k].mean);
        let variance = average(&|k| components[k].variance + (components[k].mean - mean).powi(2));
        let bells: Vec<_> = components
            .iter()
            .map(|c| (c.mean, c.variance.sqrt().hypot(noise_std)))
            .collect();
        let density = |x: f64| average(&|k| bell(bells[k], x));
        let choice = WeightedIndex::new(&weights).expect("the weights are positive and sum to 1");
        Self::new(
            Prior::Mixture {
                prior: prior.clone(),
                choice,
            },
            (mean, variance),
            noise_std,
            &bells,
            density,
        )
    }

    /// `features` are the places and widths at which `density`, that of x, changes.
    fn new(
        prior: Prior,
        (mean, variance): (f64, f64),
        noise_std: f64,
        features: &[(f64, f64)],
        density: impl Fn(f64) -> f64,
    ) -> Result<Self> {
        let noise_variance = noise_std * noise_std;
        require(
            noise_std > 0.0 && noise_variance.is_normal(),
            "noise_std",
            noise_std,
            "a number from 1e-150 to 1e150",
        )?;
        require(
            variance.is_finite(),
            "the prior's variance",
            variance,
            "a finite number",
        )?;
        let mut scenario = Self {
            prior,
            noise_std,
            mean,
            gain: variance / (variance + noise_variance),
            mmse: 0.0,
        };

        // The MMSE is the mean posterior variance, by Gauss's rule on panels of half a width.
        let around = |&(place, width): &(f64, f64)| {
            (-24..=24).map(move |k| place + width * f64::from(k) / 2.0)
        };
        let mut edges: Vec<f64> = features.iter().flat_map(around).collect();
        edges.sort_by(f64::total_cmp);
        let rule = gauss_quad::GaussLegendre::new(const { std::num::NonZero::new(12).unwrap() });
        let weighted = |x: f64| {
            density(x)
                * scenario
                    .posterior(x)
                    .map_or(f64::NAN, |posterior| posterior.variance)
        };
        let mmse: f64 = edges
            .windows(2)
            .map(|panel| rule.integrate(panel[0], panel[1], weighted))
            .sum();
        require(mmse.is_finite(), "the MMSE", mmse, "a finite number")?;
        scenario.mmse = mmse;
        Ok(scenario)
    }

    fn posterior(&self, x: f64) -> lmmse::Result<Posterior> {
        match &self.prior {
            Prior::Uniform { prior, .. } => prior.posterior(x, self.noise_std.powi(2)),
            Prior::Mixture { prior, .. } => prior.posterior(x, self.noise_std.powi(2)),
        }
    }
}

impl Scenario for ScalarPrior {
    type Draw = ScalarDraw;

    fn contenders(&self) -> Vec<Contender> {
        let parameters = match &self.prior {
            &Prior::Uniform { low, high, .. } => vec![low, high],
            Prior::Mixture { prior, .. } => {
                let components = prior.components().iter();
                components
                    .flat_map(|c| [c.weight, c.mean, c.variance])
                    .collect()
            }
        };
        vec![
            Contender::new("MMSE", Some(self.mmse))
                .with_parameters(parameters)
                .with_parameters([self.noise_std]),
            Contender::new("LMMSE", Some(self.gain * self.noise_std.powi(2))),
        ]
    }

    fn draw(&self, rng: &mut TrialRng) -> ScalarDraw {
        let theta = match &self.prior {
            &Prior::Uniform { low, high, .. } => rng.random_range(low..=high),
            Prior::Mixture { prior, choice } => {
                let component = &prior.components()[rng.sample(choice)];
                component.mean + component.variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
            }
        };
        ScalarDraw {
            theta,
            x: theta + self.noise_std * rng.sample::<f64, _>(StandardNormal),
        }
    }

    fn trial(&self, &ScalarDraw { theta, x }: &ScalarDraw) -> Result<Trial> {
        let linear = self.mean + self.gain * (x - self.mean);
        Ok(Trial::new([theta])
            .data([x])
            .estimate([self.posterior(x)?.mean])
            .estimate([linear]))
    }
}

/// The normal density.
fn bell((mean, std): (f64, f64), x: f64) -> f64 {
    (-0.5 * ((x - mean) / std).powi(2)).exp() / (std * std::f64::consts::TAU.sqrt())
}
