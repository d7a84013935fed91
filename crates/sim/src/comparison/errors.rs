//! The statistics of one estimator.

use crate::moments::{CoMoments, Mean, Measured};
use crate::scenario::Contender;
use crate::trial::Batch;
use ndarray::{Array1, Array2};

/// What a run measured about one estimator's error, e = estimate − truth.
#[derive(Debug, Clone, PartialEq)]
pub struct Errors {
    pub(super) contender: Contender,
    pub(super) trials: u64,
    pub(super) bias: Vec<Mean>,
    pub(super) mse: Mean,
    /// Empty unless the matrices are kept, as is `orthogonality`.
    pub(super) moments: CoMoments,
    /// Row by row, for each coordinate of the error.
    pub(super) orthogonality: Vec<Mean>,
    pub(super) coverage: Vec<Mean>,
}

pub(super) fn merged(ours: &[Mean], theirs: &[Mean], counts: [f64; 2]) -> Vec<Mean> {
    let mut means = ours.to_vec();
    for (mean, other) in means.iter_mut().zip(theirs) {
        mean.merge(other, counts);
    }
    means
}

impl Errors {
    /// Summarises the estimate that begins at row `start`. Also returns ‖e‖² for each trial.
    pub(super) fn of(
        batch: &Batch,
        (start, has_interval): (usize, bool),
        contender: &Contender,
        matrices: bool,
    ) -> (Self, Vec<f64>) {
        let (dim, count) = (batch.layout.dim, batch.values.ncols());
        let [mut loss, mut error, mut terms] = [(); 3].map(|()| vec![0.0; count]);
        let [mut bias, mut orthogonality, mut coverage] = [(); 3].map(|()| Vec::new());
        let mut errors = Vec::new();
        for i in 0..dim {
            let (truth, estimate) = (batch.row(i), batch.row(start + i));
            for (((error, loss), truth), estimate) in
                error.iter_mut().zip(&mut loss).zip(truth).zip(estimate)
            {
                *error = estimate - truth;
                *loss += *error * *error;
            }
            bias.push(Mean::of(&error));
            if has_interval {
                let ends =
                    std::iter::zip(batch.row(start + dim + i), batch.row(start + 2 * dim + i));
                for ((term, x), (low, high)) in terms.iter_mut().zip(truth).zip(ends) {
                    *term = f64::from(low <= x && x <= high);
                }
                coverage.push(Mean::of(&terms));
            }
            if matrices {
                errors.extend_from_slice(&error);
                for &j in &batch.layout.data {
                    for ((term, error), x) in terms.iter_mut().zip(&error).zip(batch.row(j)) {
                        *term = error * x;
                    }
                    orthogonality.push(Mean::of(&terms));
                }
            }
        }
        let moments = matrices.then(|| {
            let errors = Array2::from_shape_vec((dim, count), errors);
            CoMoments::of(errors.expect("each coordinate gave a row"), &bias)
        });
        let summary = Self {
            contender: contender.clone(),
            trials: count as u64,
            bias,
            mse: Mean::of(&loss),
            moments: moments.unwrap_or_default(),
            orthogonality,
            coverage,
        };
        (summary, loss)
    }

    pub(super) fn merged(&self, other: &Self) -> Self {
        let counts = [self.trials as f64, other.trials as f64];
        let bias = merged(&self.bias, &other.bias, counts);
        let sides = [self, other].map(|side| (&side.moments, &side.bias[..], side.trials as f64));
        let (mut contender, mut mse) = (self.contender.clone(), self.mse);
        contender.fingerprint = contender.fingerprint.or(other.contender.fingerprint);
        mse.merge(&other.mse, counts);
        Self {
            contender,
            trials: self.trials + other.trials,
            mse,
            moments: CoMoments::merged(sides, &bias),
            orthogonality: merged(&self.orthogonality, &other.orthogonality, counts),
            coverage: merged(&self.coverage, &other.coverage, counts),
            bias,
        }
    }

    /// The estimator's name.
    pub fn name(&self) -> &str {
        &self.contender.name
    }

    /// E‖e‖².
    pub fn mse(&self) -> Measured {
        self.mse.measured_in(self.loss_unit(), self.trials)
    }

    /// E‖e‖² in theory, where the scenario knows it.
    pub fn exact_mse(&self) -> Option<f64> {
        self.contender.exact_mse
    }

    /// E\[e\].
    pub fn bias(&self) -> Array1<Measured> {
        self.measure(&self.bias).collect()
    }

    /// The covariance of e about its mean.
    ///
    /// If e has more than 64 numbers it is empty, unless the run was made
    /// [`with_matrices`](crate::Runner::with_matrices).
    pub fn covariance(&self) -> Array2<Measured> {
        self.moments.covariance(&self.bias, self.trials)
    }

    /// E\[e xᵀ\] for the trials' data x. It is 0 for the MMSE and the LMMSE estimator.
    ///
    /// It has no columns if the trials had no data, or if [`covariance`](Self::covariance) is empty.
    pub fn orthogonality_residual(&self) -> Array2<Measured> {
        let shape = (self.bias.len(), self.orthogonality.len() / self.bias.len());
        Array2::from_shape_vec(shape, self.measure(&self.orthogonality).collect())
            .expect("each coordinate has a row")
    }

    /// How often each coordinate's interval held the truth, if the trials gave intervals.
    pub fn coverage(&self) -> Option<Array1<Measured>> {
        (!self.coverage.is_empty()).then(|| self.measure(&self.coverage).collect())
    }

    fn measure(&self, means: &[Mean]) -> impl Iterator<Item = Measured> {
        means.iter().map(|mean| mean.measured(self.trials))
    }

    /// The size of a squared error: 1 if there was no error, and 0 if its square underflows.
    pub(super) fn loss_unit(&self) -> f64 {
        let is_exact = |mean: &Mean| mean.value == 0.0 && mean.spread == 0.0;
        match self.bias.iter().all(is_exact) {
            true => 1.0,
            false => self.mse.value,
        }
    }

    pub(crate) fn varies(&self) -> bool {
        self.bias.iter().any(|mean| mean.spread > 0.0)
    }

    pub(super) fn shape(&self) -> [usize; 4] {
        [
            self.bias.len(),
            self.moments.0.len(),
            self.orthogonality.len(),
            self.coverage.len(),
        ]
    }

    pub(super) fn is_finite(&self) -> bool {
        let mut means = self
            .bias
            .iter()
            .chain(&self.orthogonality)
            .chain(&self.coverage);
        self.mse.is_valid()
            && means.all(Mean::is_valid)
            && self
                .moments
                .0
                .as_flattened()
                .iter()
                .all(|sum| sum.is_finite())
    }
}
