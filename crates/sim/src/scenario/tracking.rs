//! A state-space model, whose reported variances are set against its real errors.

use lmmse::nalgebra::DMatrix;
use lmmse::{Estimates, Scalar, StateSpace};

use super::linear::parts;
use super::{Contender, Scenario};
use crate::error::require;
use crate::{Result, Trial, TrialRng};

/// A series from a [`StateSpace`], with gaps. The truth of a trial is the state at one step.
///
/// The exact MSEs are the sums of the variances that the filter and the smoother report there.
///
/// ```
/// use sim::lmmse::StateSpace;
/// use sim::lmmse::nalgebra::DMatrix;
///
/// // Twenty steps, of which the middle four are missing.
/// let model = StateSpace::<f64>::constant_velocity(1, &[1.0], 0.1, 4.0)?;
/// let present = DMatrix::from_fn(1, 20, |_, step| !(8..12).contains(&step));
/// let result = sim::Runner::new(1, 2000).simulate(&sim::scenario::Tracking::new(&model, &present, 10)?)?;
/// let smoother = result.estimator("smoother")?;
/// assert!(smoother.mse().agrees_with(smoother.exact_mse().unwrap(), 4.0));
/// # Ok::<(), sim::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Tracking<T: Scalar = f64> {
    model: StateSpace<T>,
    /// 0 where a value is present, and NaN where it is missing.
    gaps: DMatrix<T>,
    step: usize,
    contenders: Vec<Contender>,
}

/// One draw of [`Tracking`], with a column for each step.
#[derive(Debug, Clone, PartialEq)]
pub struct TrackingDraw<T: Scalar = f64> {
    /// The true states.
    pub states: DMatrix<T>,
    /// The measurements, with NaN in the gaps.
    pub xs: DMatrix<T>,
}

impl<T: Scalar> Tracking<T> {
    /// `present` has the shape of the series, and says which values are seen.
    ///
    /// # Errors
    /// The model refuses such a series, `step` is beyond it, or the state is still diffuse there.
    pub fn new(model: &StateSpace<T>, present: &DMatrix<bool>, step: usize) -> Result<Self> {
        require(
            step < present.ncols(),
            "step",
            step as f64,
            "a step of the series",
        )?;
        let gaps = present.map(|seen| T::from_real(if seen { 0.0 } else { f64::NAN }));
        // One fixed draw tells this model from another, and shows that it can be drawn from.
        let (states, xs) = model.sample(
            &mut <TrialRng as rand::SeedableRng>::seed_from_u64(0),
            gaps.ncols(),
        )?;
        let contender = |name, found: Estimates<T>| {
            let mse = found.variances().column(step).sum();
            require(
                mse.is_finite(),
                "step",
                step as f64,
                "a step by which the data bound the state",
            )?;
            Result::Ok(
                Contender::new(name, Some(mse))
                    .with_setting(step)
                    .with_parameters(parts(&states).chain(parts(&xs))),
            )
        };
        let contenders = vec![
            contender("filter", model.filter(&gaps)?)?,
            contender("smoother", model.smooth(&gaps)?)?,
        ];
        Ok(Self {
            model: model.clone(),
            gaps,
            step,
            contenders,
        })
    }
}

impl<T: Scalar> Scenario for Tracking<T> {
    type Draw = TrackingDraw<T>;

    fn contenders(&self) -> Vec<Contender> {
        self.contenders.clone()
    }

    fn draw(&self, rng: &mut TrialRng) -> TrackingDraw<T> {
        // A series that overflows becomes one that the trial refuses.
        let spoilt = |rows| DMatrix::repeat(rows, self.gaps.ncols(), T::from_real(f64::INFINITY));
        let (states, xs) = self
            .model
            .sample(rng, self.gaps.ncols())
            .unwrap_or_else(|_| (spoilt(self.model.dim()), spoilt(self.gaps.nrows())));
        TrackingDraw {
            states,
            xs: xs + &self.gaps,
        }
    }

    fn trial(&self, draw: &TrackingDraw<T>) -> Result<Trial> {
        let (filtered, smoothed) = (
            self.model.filter(draw.xs.columns(0, self.step + 1))?,
            self.model.smooth(&draw.xs)?,
        );
        Ok(Trial::new(parts(draw.states.column(self.step)))
            .estimate(parts(filtered.means().column(self.step)))
            .estimate(parts(smoothed.means().column(self.step))))
    }
}
