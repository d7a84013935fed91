//! Any prior, given by its log density.
//!
//! Quadrature is only as good as its knowledge of where the mass lies, and a posterior can be far
//! narrower than the noise and far from x. So the log posterior, which never underflows, is first
//! surveyed at every scale, and its peaks become panel ends.

use super::pole::Pole;
use super::posterior::{Posterior, check_interval, check_observation};
use super::quadrature::{NO_CONVERGENCE, Panel, mean_and_variance};
use crate::{Result, check};

/// A prior on a real parameter, given by the logarithm of its density up to a constant.
///
/// The density may have kinks, thousands of jumps, several modes, and integrable poles at 0, at the
/// ends of the support and at landmarks. It is searched at every scale around those points, x and
/// each mode. Elsewhere it finds a spike unaided down to a standard deviation of 1/2000 of the
/// noise's, and within the bulk of the posterior, 1/1000 of that bulk's. Name a narrower one with
/// [`with_landmarks`](Self::with_landmarks).
///
/// ```
/// let laplace = lmmse::DensityPrior::new(|theta: f64| -theta.abs(), f64::NEG_INFINITY, f64::INFINITY)?;
/// // Far from the kink, the estimate is x less the noise variance.
/// assert!((laplace.posterior(30.0, 2.0)?.mean - 28.0).abs() < 1e-11);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DensityPrior<F> {
    ln_density: F,
    low: f64,
    high: f64,
    landmarks: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Point {
    theta: f64,
    ln_prior: f64,
    /// Whether a panel must end here.
    landmark: bool,
}

impl<F: Fn(f64) -> f64> DensityPrior<F> {
    /// The prior with this log density on `[low, high]`, whose ends may be infinite. `ln_density`
    /// is called only between the ends, and may return minus infinity.
    ///
    /// # Errors
    /// Unless `low < high`.
    pub fn new(ln_density: F, low: f64, high: f64) -> Result<Self> {
        check_interval(low, high)?;
        let landmarks = [low, high, 0.0]
            .into_iter()
            .filter(|end| end.is_finite())
            .collect();
        Ok(Self {
            ln_density,
            low,
            high,
            landmarks,
        })
    }

    /// Names points where the density has a narrow feature.
    ///
    /// # Errors
    /// If a point is not finite, or there are more than 1,000.
    pub fn with_landmarks(mut self, points: &[f64]) -> Result<Self> {
        check::finite("points", points)?;
        check::at_most(
            "the list of landmarks",
            (self.landmarks.len() + points.len()) as u128,
            1003,
        )?;
        self.landmarks.extend(points);
        Ok(self)
    }

    /// The posterior mean and variance of θ given `x = θ + w`, by adaptive quadrature.
    ///
    /// The quadrature aims at 1e-13 of the posterior standard deviation.
    ///
    /// # Errors
    /// If `x` is not finite or `noise_variance` not positive and finite; if the log density is NaN,
    /// or is the logarithm of a density that underflows where the posterior lies; or if the
    /// quadrature finds no mass, diverges or cannot reach 1e-8.
    pub fn posterior(&self, x: f64, noise_variance: f64) -> Result<Posterior> {
        check_observation(x, noise_variance)?;
        let noise_std = noise_variance.sqrt();
        let inside =
            |theta: f64| (self.low < theta && theta < self.high).then(|| (self.ln_density)(theta));
        let sides = self
            .landmarks
            .iter()
            .flat_map(|&at| [noise_std, -noise_std].map(|side| Pole::find(inside, at, side)));
        let problem = Problem {
            prior: self,
            x,
            noise_std,
            poles: sides.flatten().collect(),
        };
        let posterior = problem.solve(&[(x, noise_std)])?;
        let bulk_std = posterior.variance.sqrt();
        if 2.0 * bulk_std > noise_std {
            return Ok(posterior);
        }
        problem.solve(&[(x, noise_std), (posterior.mean, bulk_std)])
    }
}

struct Problem<'a, F> {
    prior: &'a DensityPrior<F>,
    x: f64,
    noise_std: f64,
    poles: Vec<Pole>,
}

impl<F: Fn(f64) -> f64> Problem<'_, F> {
    /// The posterior after a fine search around each of `regions`, given
    /// by a centre and a scale.
    fn solve(&self, regions: &[(f64, f64)]) -> Result<Posterior> {
        /// Rounding in the log density beyond this would not average out to the tolerance.
        const MOST_NOISE: f64 = 1e-5;
        let points = self.survey(regions)?;
        let finite = points
            .iter()
            .copied()
            .filter(|point| point.ln_prior.is_finite());
        let peak = finite.reduce(|a, b| if self.rise(a, b) > 0.0 { b } else { a });
        let peak = peak.ok_or(NO_CONVERGENCE)?;
        self.check_underflow(&points, peak)?;
        let (panels, noise) = (
            self.panels(&points, peak)?,
            MOST_NOISE.min(4.0 * f64::EPSILON * peak.ln_prior.abs()),
        );

        // The variance cancels if the mean is far from the centre of the sums; then go round again.
        let mut centre = 0.0;
        for _ in 0..3 {
            let (shift, variance) = mean_and_variance(&panels, noise, |anchor, t| {
                let (offset, ln_prior) = ((anchor - peak.theta) + t, self.ln_prior(anchor, t)?);
                let height =
                    ln_prior - peak.ln_prior + self.ln_likelihood_ratio(peak.theta, offset);
                // A pole has no mass of its own. Refinement towards it finds what lies beside it.
                Ok((
                    offset - centre,
                    if ln_prior == f64::INFINITY {
                        0.0
                    } else {
                        height.exp()
                    },
                ))
            })?;
            centre += shift;
            if shift * shift <= 100.0 * variance {
                return Ok(Posterior {
                    mean: peak.theta + centre,
                    variance,
                });
            }
        }
        Err(NO_CONVERGENCE)
    }

    /// Refuses a density that ends where its exponential would underflow, under the posterior.
    fn check_underflow(&self, points: &[Point], peak: Point) -> Result<()> {
        /// The logarithm of the least float, give or take a normalising constant.
        const UNDERFLOWING: std::ops::Range<f64> = -800.0..-680.0;
        const NEGLIGIBLE: f64 = -40.0;
        for (last, next) in points
            .windows(2)
            .flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])])
        {
            let ends = next.ln_prior == f64::NEG_INFINITY && UNDERFLOWING.contains(&last.ln_prior);
            let expected =
                "a log density that does not underflow there; compute it without the exponential";
            check::range(
                "theta",
                next.theta,
                !(ends && self.rise(peak, last) > NEGLIGIBLE),
                expected,
            )?;
        }
        Ok(())
    }

    fn ln_prior(&self, anchor: f64, offset: f64) -> Result<f64> {
        let DensityPrior {
            ln_density,
            low,
            high,
            ..
        } = self.prior;
        let theta = (anchor + offset).clamp(*low, *high);
        let mut ln_prior = ln_density(theta);
        if ln_prior.is_nan() {
            // Formulas such as 0 · ln 0 are undefined just at the end of their support.
            check::range(
                "theta",
                theta,
                theta == *low || theta == *high,
                "a log density that is not NaN there",
            )?;
            ln_prior = f64::NEG_INFINITY;
        }
        Ok(self
            .poles
            .iter()
            .fold(ln_prior, |value, pole| pole.adjust(anchor, offset, value)))
    }

    fn at(&self, theta: f64) -> Result<Point> {
        let theta = theta.clamp(self.prior.low, self.prior.high);
        Ok(Point {
            theta,
            ln_prior: self.ln_prior(theta, 0.0)?,
            landmark: false,
        })
    }

    /// ln p(x | from + offset) − ln p(x | from), in a form that does not cancel.
    fn ln_likelihood_ratio(&self, from: f64, offset: f64) -> f64 {
        -(offset / self.noise_std) * (((from - self.x) + 0.5 * offset) / self.noise_std)
    }

    /// How much higher the log posterior is at `to` than at `from`.
    fn rise(&self, from: Point, to: Point) -> f64 {
        if from.ln_prior == to.ln_prior && from.ln_prior.is_infinite() {
            return 0.0;
        }
        to.ln_prior - from.ln_prior + self.ln_likelihood_ratio(from.theta, to.theta - from.theta)
    }

    /// Samples at every scale around the landmarks, then around the peaks that this shows.
    fn survey(&self, regions: &[(f64, f64)]) -> Result<Vec<Point>> {
        const ROUNDS: usize = 4;
        const MAX_NEW_PEAKS: usize = 64;
        /// Points to a scale, out to ten scales. A spike shows four of its widths away.
        const FINE: i32 = 256;
        let grid = regions.iter().flat_map(|&(centre, scale)| {
            (-10 * FINE..=10 * FINE).map(move |k| centre + f64::from(k) / f64::from(FINE) * scale)
        });
        let mut points = grid
            .map(|theta| self.at(theta))
            .collect::<Result<Vec<_>>>()?;
        let mut centres = [self.prior.landmarks.as_slice(), &[self.x]].concat();
        for _ in 0..ROUNDS {
            for &centre in &centres {
                points.push(Point {
                    landmark: true,
                    ..self.at(centre)?
                });
                let mut step = 1e4
                    * self
                        .noise_std
                        .max((centre - self.x).abs())
                        .max(1e-15 * centre.abs());
                while step.is_finite() && step > 1e-18 * self.noise_std && centre + step != centre {
                    points.extend([self.at(centre - step)?, self.at(centre + step)?]);
                    step *= 0.5;
                }
            }
            points.sort_by(|a, b| {
                a.theta
                    .total_cmp(&b.theta)
                    .then(b.landmark.cmp(&a.landmark))
            });
            points.dedup_by(|later, earlier| later.theta == earlier.theta);
            let is_new_peak = |&[left, middle, right]: &[Point; 3]| {
                let (up, down) = (self.rise(left, middle), self.rise(right, middle));
                !middle.landmark && up.min(down) >= 0.0 && up.max(down) > 0.1
            };
            let peaks = points
                .windows(3)
                .map(|three| [three[0], three[1], three[2]])
                .filter(is_new_peak)
                .take(MAX_NEW_PEAKS);
            centres = peaks
                .map(|bracket| self.climb(bracket))
                .collect::<Result<_>>()?;
        }
        Ok(points)
    }

    /// Narrows a bracket, whose middle is its highest point, by golden sections until it is flat.
    fn climb(&self, [mut near, mut best, mut far]: [Point; 3]) -> Result<f64> {
        for _ in 0..200 {
            if self.rise(near, best).max(self.rise(far, best)) < 1e-3 {
                break;
            }
            if (near.theta - best.theta).abs() > (far.theta - best.theta).abs() {
                (near, far) = (far, near);
            }
            let trial = self.at(best.theta + 0.382 * (far.theta - best.theta))?;
            if self.rise(best, trial) > 0.0 {
                (near, best) = (best, trial);
            } else {
                far = trial;
            }
        }
        Ok(best.theta)
    }

    /// Panels over all but a negligible part of the posterior, each anchored at its higher end.
    fn panels(&self, points: &[Point], peak: Point) -> Result<Vec<Panel>> {
        const NEGLIGIBLE: f64 = -200.0;
        let height = |point: Point| self.rise(peak, point).max(NEGLIGIBLE);
        let open = |point: Point, end: f64| point.theta != end && height(point) > NEGLIGIBLE;
        if open(points[0], self.prior.low) || open(points[points.len() - 1], self.prior.high) {
            return Err(NO_CONVERGENCE);
        }
        let (mut panels, mut start) = (Vec::new(), points[0]);
        for (index, &point) in points.iter().enumerate().skip(1) {
            let level = |next: &Point| (height(*next) - height(start)).abs() < 2.0;
            if !point.landmark && points.get(index + 1).is_some_and(level) && level(&point) {
                continue;
            }
            let (high, low) = if height(start) > height(point) {
                (start, point)
            } else {
                (point, start)
            };
            if height(high) > NEGLIGIBLE {
                panels.push(Panel {
                    anchor: high.theta,
                    from: 0.0,
                    to: low.theta - high.theta,
                });
            }
            start = point;
        }
        Ok(panels)
    }
}
