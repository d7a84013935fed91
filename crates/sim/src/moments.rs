//! Mergeable central moments. A batch is summed about its own mean, and merging moves both sides
//! to their common mean, so an offset costs no accuracy.

use ndarray::{Array1, Array2};

/// A simulated figure and its standard error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Measured {
    /// The figure.
    pub value: f64,
    /// Its standard error; infinite with fewer than two trials.
    pub std_error: f64,
}

impl Measured {
    /// Whether `exact` is within this many standard errors.
    pub fn agrees_with(&self, exact: f64, std_errors: f64) -> bool {
        (self.value - exact).abs() <= std_errors * self.std_error
    }

    /// `squares` is the sum of squared deviations of the averaged quantity.
    fn new(value: f64, squares: f64, count: f64) -> Self {
        let std_error = if count > 1.0 {
            (squares / (count * (count - 1.0))).sqrt()
        } else {
            f64::INFINITY
        };
        Self {
            value: if count > 0.0 { value } else { f64::NAN },
            std_error,
        }
    }
}

impl std::fmt::Display for Measured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = f.precision().unwrap_or(5);
        write!(f, "{:.digits$e} ± {:.1e}", self.value, self.std_error)
    }
}

/// The shares of two sample sizes in their total.
fn shares(counts: [f64; 2]) -> [f64; 2] {
    counts.map(|count| count / (counts[0] + counts[1]).max(1.0))
}

/// A mean and the sum of squared deviations from it. The count is kept by the owner.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Mean(f64, f64);

impl Mean {
    pub(crate) fn of(mut sample: Array1<f64>) -> Self {
        let mean = sample.mean().unwrap_or(0.0);
        sample -= mean;
        Self(mean, sample.dot(&sample))
    }

    pub(crate) fn merge(&mut self, other: &Self, counts: [f64; 2]) {
        let (gap, share) = (other.0 - self.0, shares(counts)[1]);
        *self = Self(
            self.0 + gap * share,
            self.1 + other.1 + gap * counts[0] * share * gap,
        );
    }

    pub(crate) fn measured(&self, count: f64) -> Measured {
        Measured::new(self.0, self.1, count)
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.0.is_finite() && (0.0..f64::INFINITY).contains(&self.1)
    }
}

/// The moments of a vector that give its mean and covariance, and their standard errors.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct CoMoments {
    mean: Vec<f64>,
    /// Σdᵢdⱼ, Σdᵢ²dⱼ and Σdᵢ²dⱼ² at index i·dim + j, for deviations d from the mean.
    sums: Vec<[f64; 3]>,
}

impl CoMoments {
    /// `sample` has a row for each coordinate.
    pub(crate) fn of(mut sample: Array2<f64>) -> Self {
        let mean: Vec<f64> = sample
            .outer_iter()
            .map(|row| row.mean().unwrap_or(0.0))
            .collect();
        sample
            .outer_iter_mut()
            .zip(&mean)
            .for_each(|(mut row, &mean)| row -= mean);
        let (squares, dim) = (sample.pow2(), mean.len());
        let sums = |(i, j)| {
            let dot = |a: &Array2<f64>, b: &Array2<f64>| -> f64 { a.row(i).dot(&b.row(j)) };
            [
                dot(&sample, &sample),
                dot(&squares, &sample),
                dot(&squares, &squares),
            ]
        };
        Self {
            mean,
            sums: (0..dim * dim)
                .map(|at| sums((at / dim, at % dim)))
                .collect(),
        }
    }

    pub(crate) fn dim(&self) -> usize {
        self.mean.len()
    }

    /// The sums at (i, j) about `centre`, by the binomial theorem.
    fn sums_about(&self, centre: &[f64], i: usize, j: usize, count: f64) -> [f64; 3] {
        let at = |i, j| self.sums[i * self.dim() + j];
        let (a, b) = (self.mean[i] - centre[i], self.mean[j] - centre[j]);
        let ([s11, s21, s22], s12, s20, s02) = (at(i, j), at(j, i)[1], at(i, i)[0], at(j, j)[0]);
        [
            s11 + count * a * b,
            s21 + b * s20 + 2.0 * a * s11 + count * a * a * b,
            s22 + 2.0 * (b * s21 + a * s12)
                + b * b * s20
                + a * a * s02
                + a * b * (4.0 * s11 + count * a * b),
        ]
    }

    pub(crate) fn merge(&mut self, other: &Self, counts: [f64; 2]) {
        let (dim, share) = (self.dim(), shares(counts)[1]);
        let mean: Vec<f64> = self
            .mean
            .iter()
            .zip(&other.mean)
            .map(|(a, b)| a + (b - a) * share)
            .collect();
        let sums = |at: usize| {
            let [a, b] = [(&*self, counts[0]), (other, counts[1])]
                .map(|(side, n)| side.sums_about(&mean, at / dim, at % dim, n));
            [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
        };
        *self = Self {
            sums: (0..dim * dim).map(sums).collect(),
            mean,
        };
    }

    pub(crate) fn mean(&self, count: f64) -> Array1<Measured> {
        Array1::from_shape_fn(self.dim(), |i| {
            Measured::new(self.mean[i], self.sums[i * self.dim() + i][0], count)
        })
    }

    pub(crate) fn covariance(&self, count: f64) -> Array2<Measured> {
        Array2::from_shape_fn((self.dim(), self.dim()), |(i, j)| {
            let [product, _, square] = self.sums[i * self.dim() + j];
            Measured::new(
                product / (count - 1.0).max(1.0),
                (square - product * (product / count)).max(0.0),
                count,
            )
        })
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.sums.len() == self.dim() * self.dim()
            && self
                .mean
                .iter()
                .chain(self.sums.as_flattened())
                .all(|value| value.is_finite())
            && self
                .sums
                .iter()
                .step_by(self.dim() + 1)
                .all(|sums| sums[0] >= 0.0)
    }
}
