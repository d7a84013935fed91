//! The linear Gaussian state-space model.

use nalgebra::DMatrix;

use super::filter::start;
use super::transition::{Entry, Transition, sparse_entries};
use crate::linalg::{AsMatrix, Packed, product};
use crate::solve::sources::Sources;
use crate::{Covariance, Error, Gaussian, Result, Scalar, check};

/// A state that moves as `θ ← transition · θ + u` and is seen as `x = h θ + w`, with independent
/// Gaussian noises `u` and `w`.
///
/// A series is a matrix with one column for each step, in which NaN is a missing value. Exact
/// sensors, singular noise, diffuse priors and mixed units need no special treatment.
///
/// ```
/// use lmmse::StateSpace;
/// use lmmse::nalgebra::{self, dmatrix};
///
/// // A straight line is found exactly, across its gap and beyond its end.
/// let (model, xs) = (StateSpace::local_trend(0.0, 0.0, 0.25)?, dmatrix![1.0, 2.0, f64::NAN, 4.0]);
/// let smoothed = model.smooth(&xs)?;
/// assert!((smoothed.means()[(0, 2)] - 3.0).abs() < 1e-14);
/// assert!((model.forecast(&xs, 2)?.observations.means()[1] - 6.0).abs() < 1e-14);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct StateSpace<T: Scalar = f64> {
    pub(crate) prior: Gaussian<T>,
    /// The coordinates whose prior variance is infinite.
    pub(crate) diffuse: Vec<usize>,
    /// This and the next two hold one for all steps, or one for each.
    pub(crate) motions: Vec<Motion<T>>,
    pub(crate) sensors: Vec<Sensors<T>>,
    pub(crate) inputs: Option<DMatrix<T>>,
    pub(crate) keeps_covariances: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Motion<T: Scalar> {
    pub transition: DMatrix<T>,
    pub sparse: Option<Vec<Entry<T>>>,
    pub noise: Covariance<T>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sensors<T: Scalar> {
    pub h: DMatrix<T>,
    pub noise: Covariance<T>,
}

impl<T: Scalar> Motion<T> {
    fn new(dim: usize, transition: impl AsMatrix<T>, noise: Covariance<T>) -> Result<Self> {
        let transition = Packed::checked("transition", &transition.as_strided(), (dim, dim))?
            .view()
            .to_matrix()?;
        check::length("process_noise", noise.dim(), dim)?;
        Ok(Self {
            sparse: sparse_entries(transition.as_slice(), dim),
            transition,
            noise,
        })
    }

    #[inline]
    pub(super) fn map(&self) -> Transition<'_, T> {
        Transition {
            sparse: self.sparse.as_deref(),
            ..Transition::dense(self.transition.as_slice())
        }
    }
}

impl<T: Scalar> Sensors<T> {
    fn new(shape: (usize, usize), h: impl AsMatrix<T>, noise: Covariance<T>) -> Result<Self> {
        check::length("noise", noise.dim(), shape.0)?;
        Ok(Self {
            h: Packed::checked("h", &h.as_strided(), shape)?
                .view()
                .to_matrix()?,
            noise,
        })
    }
}

pub(super) fn at_step(step: usize) -> impl Fn(Error) -> Error {
    move |cause| Error::At {
        place: "step",
        index: step,
        cause: Box::new(cause),
    }
}

#[inline(always)]
fn pick<X>(schedule: &[X], step: usize) -> &X {
    &schedule[step.min(schedule.len() - 1)]
}

impl<T: Scalar> StateSpace<T> {
    /// The model whose state has the law `prior` at the first observation.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or the state has more than about 11,500
    /// coordinates.
    pub fn new(
        prior: &Gaussian<T>,
        transition: impl AsMatrix<T>,
        process_noise: &Covariance<T>,
        h: impl AsMatrix<T>,
        noise: &Covariance<T>,
    ) -> Result<Self> {
        let dim = prior.dim();
        check::fits("the state", dim.saturating_mul(2), dim)?;
        Ok(Self {
            motions: vec![Motion::new(dim, transition, process_noise.clone())?],
            sensors: vec![Sensors::new((noise.dim(), dim), h, noise.clone())?],
            prior: prior.clone(),
            diffuse: Vec::new(),
            inputs: None,
            keeps_covariances: false,
        })
    }

    /// The model of whose first state nothing is known. See [`Self::with_diffuse`].
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub fn diffuse(
        transition: impl AsMatrix<T>,
        process_noise: &Covariance<T>,
        h: impl AsMatrix<T>,
        noise: &Covariance<T>,
    ) -> Result<Self> {
        let dim = process_noise.dim();
        let prior = Gaussian::zero_mean(Covariance::isotropic(dim, 0.0)?);
        Self::new(&prior, transition, process_noise, h, noise)?.with_diffuse(0..dim)
    }

    /// Gives these coordinates of the first state an infinite variance, exactly.
    ///
    /// A variance is infinite until the data bound it. The likelihood is the diffuse one of Durbin
    /// and Koopman: the limit, for a prior variance κ, once the terms in ln κ are left out.
    ///
    /// # Errors
    /// If a coordinate is out of range.
    pub fn with_diffuse(mut self, coordinates: impl IntoIterator<Item = usize>) -> Result<Self> {
        for coordinate in coordinates {
            check::range(
                "a coordinate",
                coordinate as f64,
                coordinate < self.dim(),
                "an index below the dimension",
            )?;
            self.diffuse.push(coordinate);
        }
        self.diffuse.sort_unstable();
        self.diffuse.dedup();
        Ok(self)
    }

    /// Replaces the law of the first state, and its diffuse part too.
    ///
    /// # Errors
    /// If its dimension is another.
    pub fn with_prior(self, prior: &Gaussian<T>) -> Result<Self> {
        check::length("prior", prior.dim(), self.dim())?;
        Ok(Self {
            prior: prior.clone(),
            diffuse: Vec::new(),
            ..self
        })
    }

    /// Gives each step its own transition and process noise, as irregular times need. Pair `t` moves
    /// the state from step `t` to the next. A single pair serves all steps.
    ///
    /// # Errors
    /// If there is none, or one is refused as in [`Self::new`]. The error names the step.
    pub fn with_transitions<M: AsMatrix<T>>(
        self,
        pairs: impl IntoIterator<Item = (M, Covariance<T>)>,
    ) -> Result<Self> {
        let motion = |(step, (transition, noise))| {
            Motion::new(self.dim(), transition, noise).map_err(at_step(step))
        };
        let motions: Vec<_> = pairs
            .into_iter()
            .enumerate()
            .map(motion)
            .collect::<Result<_>>()?;
        check::at_least("the list of transitions", motions.len(), 1)?;
        Ok(Self { motions, ..self })
    }

    /// Gives each step its own `h` and noise, with as many measurements as before. A single pair
    /// serves all steps.
    ///
    /// # Errors
    /// As for [`Self::with_transitions`].
    pub fn with_observations<M: AsMatrix<T>>(
        self,
        pairs: impl IntoIterator<Item = (M, Covariance<T>)>,
    ) -> Result<Self> {
        let sensors =
            |(step, (h, noise))| Sensors::new(self.h().shape(), h, noise).map_err(at_step(step));
        let sensors: Vec<_> = pairs
            .into_iter()
            .enumerate()
            .map(sensors)
            .collect::<Result<_>>()?;
        check::at_least("the list of observation models", sensors.len(), 1)?;
        Ok(Self { sensors, ..self })
    }

    /// Adds `control` times column `t` of `inputs` to the state as it moves from step `t` to the
    /// next. A single column serves all steps.
    ///
    /// # Errors
    /// If the shapes do not agree, or an entry is not finite.
    pub fn with_controls(
        self,
        control: impl AsMatrix<T>,
        inputs: impl AsMatrix<T>,
    ) -> Result<Self> {
        let (control, inputs) = (control.as_strided(), inputs.as_strided());
        check::at_least("inputs", inputs.len(), 1)?;
        Packed::checked("control", &control, (self.dim(), inputs.nrows()))?;
        let inputs = product(control, inputs)?;
        for (step, input) in inputs.as_slice().chunks(self.dim()).enumerate() {
            check::finite("the controlled input", input).map_err(at_step(step))?;
        }
        Ok(Self {
            inputs: Some(inputs),
            ..self
        })
    }

    /// Makes every result hold each step's whole covariance, and not only its variances.
    #[must_use]
    pub fn keeping_covariances(self) -> Self {
        Self {
            keeps_covariances: true,
            ..self
        }
    }

    /// The number of coordinates of the state.
    pub fn dim(&self) -> usize {
        self.prior.dim()
    }

    /// The transition, of the first step if it varies.
    pub fn transition(&self) -> &DMatrix<T> {
        &self.motions[0].transition
    }

    /// The covariance of `u`, of the first step if it varies.
    pub fn process_noise(&self) -> &Covariance<T> {
        &self.motions[0].noise
    }

    /// The map from the state to the measurements, of the first step if it varies.
    pub fn h(&self) -> &DMatrix<T> {
        &self.sensors[0].h
    }

    /// The covariance of `w`, of the first step if it varies.
    pub fn noise(&self) -> &Covariance<T> {
        &self.sensors[0].noise
    }

    /// The motion from `step` to the next, and its input.
    #[inline(always)]
    pub(super) fn motion(&self, step: usize) -> (&Motion<T>, Option<&[T]>) {
        let input = self.inputs.as_ref().map(|inputs| {
            &inputs.as_slice()[step.min(inputs.ncols() - 1) * self.dim()..][..self.dim()]
        });
        (pick(&self.motions, step), input)
    }

    #[inline(always)]
    pub(super) fn sensors(&self, step: usize) -> &Sensors<T> {
        pick(&self.sensors, step)
    }

    pub(super) fn start(&self) -> Result<Sources<T>> {
        let mut sources = start(&self.prior)?;
        sources.add_diffuse(&self.diffuse);
        Ok(sources)
    }

    /// Checks that what varies in time lasts for `steps`.
    pub(super) fn check_covers(&self, steps: usize) -> Result<()> {
        let inputs = self.inputs.as_ref().map_or(1, DMatrix::ncols);
        for (argument, found, lead) in [
            ("the list of transitions", self.motions.len(), 1),
            ("the list of observation models", self.sensors.len(), 0),
            ("the list of inputs", inputs, 1),
        ] {
            if found > 1 {
                check::at_least(argument, found, steps.saturating_sub(lead))
                    .map_err(at_step(found + lead))?;
            }
        }
        Ok(())
    }
}
