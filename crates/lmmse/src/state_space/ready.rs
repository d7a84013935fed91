//! Models that are ready to use. Each starts diffuse; `with_prior` changes that.

use nalgebra::{DMatrix, DVector};

use super::model::{StateSpace, at_step};
use crate::{Covariance, Gaussian, Result, Scalar, check};

impl<T: Scalar> StateSpace<T> {
    /// A random walk, whose steps have `level_variance`, seen in noise.
    ///
    /// # Errors
    /// If a variance is negative or not finite.
    pub fn local_level(level_variance: f64, noise_variance: f64) -> Result<Self> {
        check::non_negative("level_variance", level_variance)?;
        Self::polynomial(&[level_variance], noise_variance)
    }

    /// A level and its slope, each a random walk. The level is seen in noise.
    ///
    /// # Errors
    /// If a variance is negative or not finite.
    pub fn local_trend(
        level_variance: f64,
        slope_variance: f64,
        noise_variance: f64,
    ) -> Result<Self> {
        check::non_negative("level_variance", level_variance)?;
        check::non_negative("slope_variance", slope_variance)?;
        Self::polynomial(&[level_variance, slope_variance], noise_variance)
    }

    fn polynomial(variances: &[f64], noise_variance: f64) -> Result<Self> {
        check::non_negative("noise_variance", noise_variance)?;
        let n = variances.len();
        let transition = DMatrix::from_fn(n, n, |i, j| T::from_real(f64::from(i <= j)));
        Self::diffuse(
            transition,
            &Covariance::diagonal(variances)?,
            DMatrix::identity(1, n),
            &Covariance::isotropic(1, noise_variance)?,
        )
    }

    /// Adds a season to a model with one measurement: effects whose sum over any `period` steps has
    /// mean 0 and this `variance`. They are `period − 1` more coordinates, the current effect first.
    ///
    /// # Errors
    /// If the model has several measurements, controls or matrices that vary, `period` is under 2
    /// or makes the state too large, or `variance` is negative or not finite.
    pub fn with_season(self, period: usize, variance: f64) -> Result<Self> {
        check::at_least("period", period, 2)?;
        check::non_negative("variance", variance)?;
        check::length("the model's list of measurements", self.noise().dim(), 1)?;
        check::length(
            "the model's list of matrices",
            self.motions.len() * self.sensors.len() + usize::from(self.inputs.is_some()),
            1,
        )?;
        let (old, n) = (self.dim(), self.dim().saturating_add(period - 1));
        check::fits("the state", n.saturating_mul(2), n)?;
        let mut transition = self.transition().clone().resize(n, n, T::zero());
        transition.view_range_mut(old, old..).fill(-T::one());
        (old + 1..n).for_each(|i| transition[(i, i - 1)] = T::one());
        let mut h = self.h().clone().resize_horizontally(n, T::zero());
        h[old] = T::one();
        let prior = Gaussian::new(
            self.prior.mean().clone().resize_vertically(n, T::zero()),
            extended(self.prior.covariance(), n, 0.0)?,
        )?;
        let model = Self::new(
            &prior,
            transition,
            &extended(self.process_noise(), n, variance)?,
            h,
            self.noise(),
        )?;
        Self {
            keeps_covariances: self.keeps_covariances,
            ..model
        }
        .with_diffuse(self.diffuse.into_iter().chain(old..n))
    }

    /// A target whose acceleration is white noise, and whose position on each of `axes` is seen in
    /// noise. The state is all the positions, and then all the velocities.
    ///
    /// Over a unit of time, each velocity gains `drift_variance`. `intervals` are the times from each
    /// step to the next, or one time for all.
    ///
    /// # Errors
    /// If `axes` is 0 or makes the state too large, there are no intervals, or an interval or a
    /// variance is negative or not finite.
    pub fn constant_velocity(
        axes: usize,
        intervals: &[f64],
        drift_variance: f64,
        noise_variance: f64,
    ) -> Result<Self> {
        Self::kinematic(2, axes, intervals, drift_variance, noise_variance)
    }

    /// As [`Self::constant_velocity`], with the accelerations last in the state. It is they that
    /// gain `drift_variance` over a unit of time.
    ///
    /// # Errors
    /// As there.
    pub fn constant_acceleration(
        axes: usize,
        intervals: &[f64],
        drift_variance: f64,
        noise_variance: f64,
    ) -> Result<Self> {
        Self::kinematic(3, axes, intervals, drift_variance, noise_variance)
    }

    /// White noise integrated `order` times, exactly over each interval.
    fn kinematic(
        order: usize,
        axes: usize,
        intervals: &[f64],
        drift_variance: f64,
        noise_variance: f64,
    ) -> Result<Self> {
        check::at_least("axes", axes, 1)?;
        check::at_least("intervals", intervals.len(), 1)?;
        check::non_negative("drift_variance", drift_variance)?;
        check::non_negative("noise_variance", noise_variance)?;
        let n = axes.saturating_mul(order);
        check::fits(
            "the model",
            n.saturating_mul(2),
            n.saturating_mul(intervals.len()),
        )?;
        let on_each_axis = |entry: &dyn Fn(usize, usize) -> f64| {
            DMatrix::from_fn(n, n, |i, j| {
                T::from_real(if i % axes == j % axes {
                    entry(i / axes, j / axes)
                } else {
                    0.0
                })
            })
        };
        let motion = |time: f64| {
            check::non_negative("the interval", time)?;
            let taylor = |power: usize| (1..=power).map(|k| time / k as f64).product::<f64>();
            let transition = on_each_axis(&|i, j| j.checked_sub(i).map_or(0.0, taylor));
            let (top, gained) = (order - 1, drift_variance * time);
            let noise = on_each_axis(&|i, j| {
                gained * (taylor(top - i) * taylor(top - j)) / (2 * top + 1 - i - j) as f64
            });
            Ok((transition, Covariance::dense(noise)?))
        };
        let motions = intervals
            .iter()
            .enumerate()
            .map(|(step, &time)| motion(time).map_err(at_step(step)));
        let motions: Vec<_> = motions.collect::<Result<_>>()?;
        Self::diffuse(
            &motions[0].0,
            &motions[0].1,
            DMatrix::identity(axes, n),
            &Covariance::isotropic(axes, noise_variance)?,
        )?
        .with_transitions(motions)
    }
}

/// With more coordinates, up to `dim`, of which only the first has a variance.
fn extended<T: Scalar>(
    covariance: &Covariance<T>,
    dim: usize,
    variance: f64,
) -> Result<Covariance<T>> {
    let old = covariance.dim();
    let Some(dense) = covariance.as_dense() else {
        let mut variances: DVector<f64> = covariance.variances().resize_vertically(dim, 0.0);
        variances[old] = variance;
        return Covariance::diagonal(variances);
    };
    let mut factor = dense
        .factor
        .clone()
        .resize(dim, dense.factor.ncols() + 1, T::zero());
    factor[(old, dense.factor.ncols())] = T::from_real(variance.sqrt());
    Covariance::of_factor(factor)
}
