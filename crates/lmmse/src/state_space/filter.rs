//! Sequential estimation.

use nalgebra::{DMatrix, DVector, Dim, Matrix, Storage, Vector};

use crate::estimator::from_model::solve;
use crate::linalg::scalar::divide;
use crate::linalg::{View, with_entries};
use crate::solve::square_root::{SquareRoot, Workspace};
use crate::{Covariance, Gaussian, Result, Scalar, check};

/// Sequential LMMSE estimation in square-root form: a Kalman filter.
///
/// [`update`](Self::update) alone is recursive least squares with a prior, and agrees with
/// [`Lmmse::from_linear_model`](crate::Lmmse::from_linear_model) on all the data. The covariance is
/// held as a factor and only ever rotated, so it cannot become indefinite. Diffuse and singular
/// priors and exact measurements need no special treatment.
///
/// Updates with up to 8 measurements, and predictions of up to 16 coordinates, allocate nothing.
/// A step that fails leaves the state as it was.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix, dvector};
/// use lmmse::{Covariance, Gaussian, KalmanFilter};
///
/// // Position and velocity, of which nothing is known, from noisy positions.
/// let mut filter = KalmanFilter::new(&Gaussian::zero_mean(Covariance::isotropic(2, 1e30)?))?;
/// let (transition, h) = (dmatrix![1.0, 1.0; 0.0, 1.0], dmatrix![1.0, 0.0]);
/// let (drift, noise) = (Covariance::diagonal(vec![0.0, 1e-6])?, Covariance::isotropic(1, 0.01)?);
/// for position in [2.0, 4.0, 6.0] {
///     filter.predict(&transition, &drift)?;
///     filter.update(&h, &dvector![position], &noise)?;
/// }
/// assert!((filter.mean() - dvector![6.0, 2.0]).norm() < 1e-12);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KalmanFilter<T: Scalar = f64> {
    state: State<T>,
    /// Each step works on this copy, which replaces `state` only on success.
    next: State<T>,
    work: Workspace<T>,
}

#[derive(Clone, Debug)]
struct State<T> {
    mean: DVector<T>,
    root: SquareRoot<T>,
    /// The values of the sources that the last measurements revealed.
    innovations: Vec<T>,
}

/// Up to this many measurements are taken in place. More go faster through the batch estimator.
const FEW: usize = 8;

impl<T: Scalar> KalmanFilter<T> {
    /// A filter whose state starts as `prior`.
    ///
    /// # Errors
    /// If the state has more than about 11,500 coordinates.
    pub fn new(prior: &Gaussian<T>) -> Result<Self> {
        let mut work = Workspace::with_room(prior.dim(), FEW)?;
        let mut root = SquareRoot::from_factor(prior.covariance().factor()?);
        root.compress(&mut work.qr)?;
        let [state, next] = [root.clone(), root].map(|mut root| {
            root.reserve(prior.dim() + FEW);
            State {
                mean: prior.mean().clone(),
                root,
                innovations: Vec::with_capacity(FEW),
            }
        });
        Ok(Self { state, next, work })
    }

    /// The current estimate.
    pub fn mean(&self) -> &DVector<T> {
        &self.state.mean
    }

    /// The covariance of its error.
    ///
    /// # Errors
    /// If a variance overflows.
    pub fn covariance(&self) -> Result<Covariance<T>> {
        Covariance::from_factor(self.state.root.factor())
    }

    #[cfg(feature = "serde")]
    pub(crate) fn factor(&self) -> DMatrix<T> {
        self.state.root.factor()
    }

    /// The law of the state given the measurements so far. [`Self::new`] resumes from it.
    ///
    /// # Errors
    /// If a variance overflows.
    pub fn posterior(&self) -> Result<Gaussian<T>> {
        Gaussian::new(self.state.mean.clone(), self.covariance()?)
    }

    /// Takes in the measurements `x = h θ + w`, where `w` has covariance `noise`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or the result overflows.
    pub fn update<R: Dim, C: Dim, D: Dim>(
        &mut self,
        h: &Matrix<T, R, C, impl Storage<T, R, C>>,
        x: &Vector<T, D, impl Storage<T, D>>,
        noise: &Covariance<T>,
    ) -> Result<()> {
        check::shape("h", h.shape(), (noise.dim(), self.mean().len()))?;
        with_entries(h, |h| {
            with_entries(x, |x| self.update_from_entries(h, x, noise))
        })
    }

    fn update_from_entries(&mut self, h: &[T], x: &[T], noise: &Covariance<T>) -> Result<()> {
        check::vector("x", x, noise.dim())?;
        check::finite_columns("h", h, x.len())?;
        let (count, dim) = (x.len(), self.mean().len());
        self.next.mean.copy_from(&self.state.mean);
        self.next.root.copy_from(&self.state.root);
        if count > FEW {
            self.next
                .observe_many(&DMatrix::from_column_slice(count, dim, h), x, noise)?;
            self.next.root.compress(&mut self.work.qr)?;
            return self.commit();
        }
        let mut diagonal = [T::zero(); FEW * FEW];
        (0..count).for_each(|i| diagonal[i * (count + 1)] = T::from_real(noise.variance(i).sqrt()));
        let diagonal = View::new(&diagonal[..count * count], (count, count));
        let factor = noise
            .as_dense()
            .map_or(diagonal, |dense| View::of(&dense.factor));
        self.next
            .observe_few(&mut self.work, View::new(h, (count, dim)), x, factor)?;
        self.commit()
    }

    /// Moves the state one step on: `θ ← transition · θ + u`, where `u` has mean zero and covariance
    /// `process_noise`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or the result overflows.
    pub fn predict(
        &mut self,
        transition: &DMatrix<T>,
        process_noise: &Covariance<T>,
    ) -> Result<()> {
        let dim = self.mean().len();
        check::matrix("transition", transition, (dim, dim))?;
        check::length("process_noise", process_noise.dim(), dim)?;
        transition.mul_to(&self.state.mean, &mut self.next.mean);
        self.next.root.copy_from(&self.state.root);
        self.next
            .root
            .propagate(&mut self.work.qr, View::of(transition), process_noise)?;
        self.commit()
    }

    /// Adds a known input, such as a control, to the state.
    ///
    /// # Errors
    /// If `input` has the wrong length or is not finite, or the result overflows.
    pub fn shift(&mut self, input: &DVector<T>) -> Result<()> {
        check::vector("input", input.as_slice(), self.mean().len())?;
        self.state.mean.add_to(input, &mut self.next.mean);
        self.next.root.copy_from(&self.state.root);
        self.commit()
    }

    fn commit(&mut self) -> Result<()> {
        check::no_overflow("the state", self.next.mean.as_slice())?;
        std::mem::swap(&mut self.state, &mut self.next);
        Ok(())
    }
}

impl<T: Scalar> State<T> {
    fn observe_many(&mut self, h: &DMatrix<T>, x: &[T], noise: &Covariance<T>) -> Result<()> {
        let (gain, factor) = solve(&Covariance::from_factor(self.root.factor())?, h, noise)?;
        check::no_overflow("the state", factor.as_slice())?;
        self.mean += gain * (DVector::from_column_slice(x) - h * &self.mean);
        self.root = SquareRoot::from_factor(factor);
        Ok(())
    }

    fn observe_few(
        &mut self,
        work: &mut Workspace<T>,
        h: View<T>,
        x: &[T],
        noise: View<T>,
    ) -> Result<()> {
        self.root.observe(work, h, noise)?;
        let (qr, innovations) = (&work.qr, &mut self.innovations);
        let revealed = |column: usize| (0..qr.rank()).map(move |k| qr.get(k, column));
        innovations.clear();
        for (k, i) in qr.pivots().enumerate() {
            let (expected, explained) = (
                mix(h.row(i), self.mean.as_slice()),
                mix(revealed(i), innovations),
            );
            innovations.push(divide(x[i] - expected - explained, qr.get(k, i)));
        }
        for (j, mean) in self.mean.iter_mut().enumerate() {
            *mean += mix(revealed(x.len() + j), innovations);
        }
        self.root.compress(&mut work.qr)
    }
}

fn mix<T: Scalar>(weights: impl Iterator<Item = T>, values: &[T]) -> T {
    weights
        .zip(values)
        .fold(T::zero(), |sum, (weight, &value)| sum + weight * value)
}
