//! Noise levels by maximum likelihood.
//!
//! There are few levels and the likelihood is cheap, so Newton's method on their logarithms serves.
//! A level near 0 leaves the likelihood flat, where any local method stalls, so each is also tried
//! across the decades.

use nalgebra::{DMatrix, DVector};

use super::model::StateSpace;
use crate::covariance::Structure;
use crate::linalg::{AsMatrix, AsVector, hermitian_eigen, input};
use crate::{Covariance, Error, Result, Scalar, check};

/// The outcome of [`StateSpace::fit`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fitted<T: Scalar = f64> {
    /// The model at the best levels.
    pub model: StateSpace<T>,
    /// Those levels.
    pub levels: DVector<f64>,
    /// The logarithm of the likelihood there.
    pub ln_likelihood: f64,
}

/// Each Newton step takes the square of this in likelihoods.
const MOST_LEVELS: usize = 64;

impl<T: Scalar> StateSpace<T> {
    /// The model with the noise levels that make a series likeliest.
    ///
    /// Each variance of a diagonal covariance is a level. A dense or isotropic covariance has one,
    /// which scales it, and so do all that vary in time together. A variance of 0 stays 0. The
    /// present values are only a start, and may be off by many decades.
    ///
    /// # Errors
    /// As for [`Self::fit`].
    pub fn fit_noise(&self, xs: impl AsMatrix<T>) -> Result<Self> {
        let count = |noise: &Covariance<T>, varies: bool| match &noise.0 {
            Structure::Diagonal(variances) if !varies => variances.len() - noise.exact_count(),
            _ => usize::from(varies || noise.exact_count() < noise.dim()),
        };
        let process = count(self.process_noise(), self.motions.len() > 1);
        let start = vec![1.0; process + count(self.noise(), self.sensors.len() > 1)];
        let fitted = Self::fit(xs, start, |levels| {
            let (mut model, (process, sensors)) = (self.clone(), levels.split_at(process));
            model
                .motions
                .iter_mut()
                .try_for_each(|motion| rescale(&mut motion.noise, process))?;
            model
                .sensors
                .iter_mut()
                .try_for_each(|sensor| rescale(&mut sensor.noise, sensors))?;
            Ok(model)
        });
        Ok(fitted?.model)
    }

    /// Finds the positive levels, from `start` on, for which `build` gives the model that makes a
    /// series likeliest. Levels at which `build` fails count as impossible.
    ///
    /// # Errors
    /// If a start is not positive, there are none or over 64, or the model at the start refuses the
    /// series. If the likelihood has no maximum, as for a series without noise, or the series is too
    /// short to say anything of the levels.
    ///
    /// ```
    /// use lmmse::StateSpace;
    /// use lmmse::nalgebra::{self, dmatrix};
    ///
    /// // For a constant level, the likeliest noise variance is the sample variance.
    /// let xs = dmatrix![1.0, 2.0, 6.0];
    /// let fitted = StateSpace::fit(&xs, [1.0], |levels| StateSpace::local_level(0.0, levels[0]))?;
    /// assert!((fitted.levels[0] - 7.0).abs() < 1e-5);
    /// # Ok::<(), lmmse::Error>(())
    /// ```
    pub fn fit(
        xs: impl AsMatrix<T>,
        start: impl AsVector<f64>,
        build: impl Fn(&[f64]) -> Result<Self>,
    ) -> Result<Fitted<T>> {
        let start = input::vector("start", &start, start.as_column().len())?;
        check::at_least("start", start.len(), 1)?;
        check::at_most("start", start.len() as u128, MOST_LEVELS)?;
        check::positive("the least of the start", start.min())?;
        let height = build(start.as_slice())?.ln_likelihood(&xs)?;
        let at = |logs: &DVector<f64>| build(logs.map(f64::exp).as_slice())?.ln_likelihood(&xs);
        let mut climb = Climb {
            at: |logs: &DVector<f64>| at(logs).unwrap_or(f64::NEG_INFINITY),
            logs: start.map(f64::ln),
            height,
        };
        climb.run()?;
        let levels = climb.logs.map(f64::exp);
        Ok(Fitted {
            model: build(levels.as_slice())?,
            levels,
            ln_likelihood: climb.height,
        })
    }
}

/// Scales the variances that are not 0 by the `levels` in turn, or all by the only one.
fn rescale<T: Scalar>(noise: &mut Covariance<T>, levels: &[f64]) -> Result<()> {
    let mut levels = levels.iter().cycle();
    let mut scaled = |variance: f64| {
        if variance > 0.0 {
            variance * levels.next().unwrap_or(&1.0)
        } else {
            0.0
        }
    };
    *noise = match &noise.0 {
        &Structure::Isotropic { dim, variance } => Covariance::isotropic(dim, scaled(variance))?,
        Structure::Diagonal(variances) => Covariance::diagonal(variances.map(scaled))?,
        Structure::Dense(dense) => Covariance::of_factor(dense.factor.scale(scaled(1.0).sqrt()))?,
    };
    Ok(())
}

struct Climb<F> {
    at: F,
    logs: DVector<f64>,
    height: f64,
}

impl<F: Fn(&DVector<f64>) -> f64> Climb<F> {
    /// A rise below this is rounding, or moves the levels by under 1e-4 of their standard errors.
    fn negligible(&self) -> f64 {
        1e-9 + 1e-13 * self.height.abs()
    }

    fn try_move(&mut self, logs: DVector<f64>) -> f64 {
        let height = (self.at)(&logs);
        let rise = height - self.height;
        if rise > 0.0 {
            (self.logs, self.height) = (logs, height);
        }
        rise
    }

    fn run(&mut self) -> Result<()> {
        /// Fits take 10 to 40, the most when a level tends to 0.
        const MOST_STEPS: usize = 300;
        let count = self.logs.len();
        self.scan(&DVector::repeat(count, 1.0))?;
        for _ in 0..MOST_STEPS {
            let before = self.height;
            let curved = self.newton()?;
            if self.height - before <= self.negligible() {
                (0..count).try_for_each(|j| {
                    self.scan(&DVector::from_fn(count, |i, _| f64::from(i == j)))
                })?;
            }
            if self.height - before <= self.negligible() {
                return check::at_least(
                    "the set of measurements that depend on the levels",
                    usize::from(curved),
                    1,
                );
            }
        }
        Err(Error::NoConvergence {
            what: "the fit of the noise levels",
        })
    }

    /// Walks both ways along `direction` by decades. Upwards it crosses plateaus too.
    fn scan(&mut self, direction: &DVector<f64>) -> Result<()> {
        /// Beyond this logarithm the square of a variance leaves the range of `f64`.
        const FARTHEST: f64 = 600.0;
        /// A level that far below the others is lost in their rounding.
        const WIDEST_PLATEAU: u32 = 40;
        for sign in [1.0, -1.0] {
            let (mut logs, mut flat) = (self.logs.clone(), 0);
            while flat < if sign > 0.0 { WIDEST_PLATEAU } else { 1 } {
                logs += direction * (sign * std::f64::consts::LN_10);
                let (best, rise) = (self.logs.clone(), self.try_move(logs.clone()));
                if rise > self.negligible() && logs.amax() > FARTHEST {
                    return Err(Error::NoConvergence {
                        what: "the fit of the noise levels, whose likelihood has no maximum,",
                    });
                } else if rise < -self.negligible().sqrt() {
                    break;
                } else if rise <= self.negligible() || rise.is_nan() {
                    (self.logs, self.height, flat) = (best, self.height - rise.max(0.0), flat + 1);
                }
            }
        }
        Ok(())
    }

    /// One step, by central differences. Returns whether the likelihood has any curvature.
    fn newton(&mut self) -> Result<bool> {
        /// Its square is the relative error of the derivatives, far above that of the likelihood.
        const DIFFERENCE: f64 = 1e-3;
        /// The likelihood is far from quadratic over more than a factor e² in a level.
        const LONGEST: f64 = 2.0;
        const HALVINGS: usize = 20;
        let count = self.logs.len();
        let rise = |i: usize, j: usize, sign: f64| {
            let nudge = DVector::from_fn(count, |k, _| {
                f64::from(k == i || k == j) * sign * DIFFERENCE
            });
            (self.at)(&(&self.logs + nudge)) - self.height
        };
        let sides: Vec<[f64; 2]> = (0..count)
            .map(|i| [rise(i, i, 1.0), rise(i, i, -1.0)])
            .collect();
        let mut bends =
            DMatrix::from_diagonal(&DVector::from_fn(count, |i, _| sides[i][0] + sides[i][1]));
        for (i, j) in (0..count).flat_map(|i| (0..i).map(move |j| (i, j))) {
            bends[(i, j)] =
                0.5 * (rise(i, j, 1.0) + rise(i, j, -1.0) - bends[(i, i)] - bends[(j, j)]);
            bends[(j, i)] = bends[(i, j)];
        }
        let slopes = DVector::from_fn(count, |i, _| 0.5 * (sides[i][0] - sides[i][1]));
        let at_edge = |_| Error::NoConvergence {
            what: "the fit of the noise levels, which reached the edge of what the model allows,",
        };
        let (curvatures, axes) = hermitian_eigen(&bends).map_err(at_edge)?;
        let rounding = 16.0 * f64::EPSILON * self.height.abs().max(1.0);
        let length = |slope: f64, curvature: f64| {
            (DIFFERENCE * slope / curvature.abs().max(rounding)).clamp(-LONGEST, LONGEST)
        };
        let mut step = &axes * axes.tr_mul(&slopes).zip_map(&curvatures, length);
        for _ in 0..HALVINGS {
            if self.try_move(&self.logs + &step) > -rounding {
                break;
            }
            step *= 0.5;
        }
        Ok(curvatures.amax() > 16.0 * rounding)
    }
}
