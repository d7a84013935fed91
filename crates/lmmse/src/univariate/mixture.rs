//! Gaussian, discrete and Gaussian-mixture priors.

use super::posterior::{Posterior, check_observation};
use crate::{Result, Scalar, check};

/// One Gaussian in a [`MixturePrior`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(bound = "")
)]
pub struct Component<T: Scalar = f64> {
    /// Its probability, up to a factor common to all components.
    pub weight: f64,
    /// Its mean.
    pub mean: T,
    /// Its variance; 0 makes it a point mass.
    pub variance: f64,
}

/// A prior that is one Gaussian, a set of points, or any mixture of them; real or complex.
///
/// ```
/// // The soft decision on a BPSK symbol is tanh(x / σ²).
/// let bpsk = lmmse::MixturePrior::discrete(&[-1.0, 1.0], &[0.5, 0.5])?;
/// assert!((bpsk.posterior(0.3, 0.5)?.mean - f64::tanh(0.6)).abs() < 1e-15);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MixturePrior<T: Scalar = f64> {
    components: Vec<Component<T>>,
}

impl<T: Scalar> MixturePrior<T> {
    /// A mixture. The weights need not add up to 1.
    ///
    /// # Errors
    /// If a number is not finite, a weight or a variance is negative, or no weight is positive.
    pub fn new(mut components: Vec<Component<T>>) -> Result<Self> {
        for component in &components {
            check::non_negative("weight", component.weight)?;
            check::number("mean", component.mean)?;
            check::non_negative("variance", component.variance)?;
        }
        components.retain(|component| component.weight > 0.0);
        check::at_least(
            "the set of components with positive weight",
            components.len(),
            1,
        )?;
        Ok(Self { components })
    }

    /// One Gaussian.
    ///
    /// # Errors
    /// If a number is not finite or the variance is negative.
    pub fn gaussian(mean: T, variance: f64) -> Result<Self> {
        Self::new(vec![Component {
            weight: 1.0,
            mean,
            variance,
        }])
    }

    /// A prior on the points `values`, such as a constellation. The weights need not add up to 1.
    ///
    /// # Errors
    /// If the lengths differ, a number is not finite, a weight is negative, or none is positive.
    pub fn discrete(values: &[T], weights: &[f64]) -> Result<Self> {
        check::length("weights", weights.len(), values.len())?;
        let point = |(&mean, &weight)| Component {
            weight,
            mean,
            variance: 0.0,
        };
        Self::new(values.iter().zip(weights).map(point).collect())
    }

    /// The components that have positive weight.
    pub fn components(&self) -> &[Component<T>] {
        &self.components
    }

    /// The posterior mean and variance of θ given `x = θ + w`.
    ///
    /// # Errors
    /// If `x` is not finite, `noise_variance` is not positive and finite, or a result overflows.
    pub fn posterior(&self, x: T, noise_variance: f64) -> Result<Posterior<T>> {
        check_observation(x, noise_variance)?;
        let ln_odds = |a: &Component<T>, b: &Component<T>| {
            if a.variance >= b.variance {
                ln_odds(a, b, x, noise_variance)
            } else {
                -ln_odds(b, a, x, noise_variance)
            }
        };
        let rest = self.components[1..].iter();
        let best = rest.fold(&self.components[0], |best, c| {
            if ln_odds(c, best) > 0.0 { c } else { best }
        });
        // Sums about the likeliest component keep a tiny variance from cancelling.
        let centre = best.posterior(x, noise_variance).mean;
        let (mut mass, mut first, mut second) = (0.0, T::zero(), 0.0);
        for component in &self.components {
            let odds = if std::ptr::eq(component, best) {
                1.0
            } else {
                ln_odds(component, best).exp()
            };
            if odds != 0.0 {
                let Posterior { mean, variance } = component.posterior(x, noise_variance);
                mass += odds;
                first += (mean - centre).scale(odds);
                second += odds * (variance + (mean - centre).modulus_squared());
            }
        }
        let shift = first.unscale(mass);
        let variance = second / mass - shift.modulus_squared();
        check::no_overflow("the posterior variance", &[variance])?;
        Ok(Posterior {
            mean: centre + shift,
            variance,
        })
    }
}

impl<T: Scalar> Component<T> {
    fn posterior(&self, x: T, noise_variance: f64) -> Posterior<T> {
        let trust = 1.0 / (1.0 + noise_variance / self.variance);
        let doubt = 1.0 / (1.0 + self.variance / noise_variance);
        let variance = self.variance.min(noise_variance) * trust.max(doubt);
        Posterior {
            mean: x.scale(trust) + self.mean.scale(doubt),
            variance,
        }
    }
}

/// ln P(wide | x) − ln P(narrow | x), where `wide` has the greater variance. The squared distances
/// are subtracted in factored form, which stays accurate when x is far from both means.
fn ln_odds<T: Scalar>(
    wide: &Component<T>,
    narrow: &Component<T>,
    x: T,
    noise_variance: f64,
) -> f64 {
    let (wide_total, narrow_total) = (
        wide.variance + noise_variance,
        narrow.variance + noise_variance,
    );
    let from_midpoint = x - (wide.mean.scale(0.5) + narrow.mean.scale(0.5));
    let mut exponent =
        2.0 * ((narrow.mean - wide.mean).conjugate() * from_midpoint).real() / wide_total;
    if wide.variance != narrow.variance {
        let excess = (wide.variance - narrow.variance) / wide_total;
        exponent += wide_total.ln() - narrow_total.ln();
        exponent -= excess
            * (x - narrow.mean)
                .unscale(narrow_total.sqrt())
                .modulus_squared();
    }
    let prior = if wide.weight == narrow.weight {
        0.0
    } else {
        wide.weight.ln() - narrow.weight.ln()
    };
    prior - 0.5 * T::PARTS as f64 * exponent
}
