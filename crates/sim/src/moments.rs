//! Mergeable central moments. A batch is summed about its own mean, and merging moves both sides
//! to their common mean, so an offset costs no accuracy. No power of a value is stored in the
//! value's own unit, so its size costs none either.

use ndarray::Array2;

/// Sums of squares in this range lost nothing to underflow, and did not overflow.
const SAFE_SQUARES: std::ops::Range<f64> = 1e-280..f64::INFINITY;

/// A simulated figure and its standard error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Measured {
    /// The figure.
    pub value: f64,
    /// Its standard error, which is infinite with fewer than two trials.
    ///
    /// If all n trials gave the same value, an event of probability near 1/n may yet be unseen. The
    /// standard error is then that of one such event: |value|/n, or 1/n for a value of 0.
    pub std_error: f64,
}

impl Measured {
    /// Whether `exact` is within this many standard errors.
    pub fn agrees_with(&self, exact: f64, std_errors: f64) -> bool {
        (self.value - exact).abs() <= std_errors * self.std_error
    }
}

impl std::fmt::Display for Measured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = f.precision().unwrap_or(5);
        write!(f, "{:.digits$e} ± {:.1e}", self.value, self.std_error)
    }
}

/// The share of the second sample size in the total.
fn share(counts: [f64; 2]) -> f64 {
    counts[1] / (counts[0] + counts[1]).max(1.0)
}

/// A sum in independent lanes, which vectorises.
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |lanes, chunk| {
        std::array::from_fn(|i| lanes[i] + term(chunk[i]))
    });
    lanes.iter().sum::<f64>() + rest.iter().map(|&x| term(x)).sum::<f64>()
}

/// √Σ(x − centre)².
fn distance(values: &[f64], centre: f64) -> f64 {
    let squares = sum(values, |x| (x - centre) * (x - centre));
    if SAFE_SQUARES.contains(&squares) {
        return squares.sqrt();
    }
    let gaps = values.iter().map(|x| (x - centre).abs());
    let unit = gaps.fold(f64::MIN_POSITIVE, f64::max);
    unit * sum(values, |x| ((x - centre) / unit).powi(2)).sqrt()
}

/// The mean of a sample, whose count is kept by the owner.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(into = "(f64, f64)", from = "(f64, f64)")
)]
pub(crate) struct Mean {
    pub(crate) value: f64,
    /// The root of the sum of squared deviations.
    pub(crate) spread: f64,
}

impl From<(f64, f64)> for Mean {
    fn from((value, spread): (f64, f64)) -> Self {
        Self { value, spread }
    }
}

impl From<Mean> for (f64, f64) {
    fn from(mean: Mean) -> Self {
        (mean.value, mean.spread)
    }
}

impl Mean {
    pub(crate) fn of(sample: &[f64]) -> Self {
        // Starting from the first value makes the mean of a constant exact.
        let first = sample.first().copied().unwrap_or(0.0);
        let value = first + sum(sample, |x| x - first) / sample.len().max(1) as f64;
        let spread = distance(sample, value);
        Self { value, spread }
    }

    pub(crate) fn merge(&mut self, other: &Self, counts: [f64; 2]) {
        let (gap, share) = (other.value - self.value, share(counts));
        let between = gap * (counts[0] * share).sqrt();
        self.spread = distance(&[self.spread, other.spread, between], 0.0);
        self.value += gap * share;
    }

    pub(crate) fn measured(&self, count: u64) -> Measured {
        self.measured_in(1.0, count)
    }

    /// `unit` is the size of an event that a sample of zeros may have missed.
    pub(crate) fn measured_in(&self, unit: f64, count: u64) -> Measured {
        let n = count as f64;
        let std_error = match count {
            0 | 1 => f64::INFINITY,
            _ if self.spread > 0.0 => self.spread / (n * (n - 1.0)).sqrt(),
            _ if self.value != 0.0 => self.value.abs() / n,
            _ => unit / n,
        };
        Measured {
            value: if count > 0 { self.value } else { f64::NAN },
            std_error: std_error.max(0f64.next_up()),
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.value.is_finite() && (0.0..f64::INFINITY).contains(&self.spread)
    }
}

/// The moments of a vector that give its covariance and the standard errors of that.
///
/// It holds Σdᵢdⱼ, Σdᵢ²dⱼ and Σdᵢ²dⱼ² at index i·dim + j, for deviations d from the mean in units
/// of each coordinate's spread. The owner keeps those means.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct CoMoments(pub(crate) Vec<[f64; 3]>);

/// `value` in units of a mean's spread.
pub(crate) fn standardised(value: f64, mean: &Mean) -> f64 {
    if mean.spread > 0.0 {
        value / mean.spread
    } else {
        0.0
    }
}

impl CoMoments {
    /// `sample` has a row for each coordinate.
    pub(crate) fn of(mut sample: Array2<f64>, means: &[Mean]) -> Self {
        for (mut row, mean) in sample.outer_iter_mut().zip(means) {
            row.mapv_inplace(|x| standardised(x - mean.value, mean));
        }
        let squares = sample.pow2();
        let pairs = [
            (&sample, &sample),
            (&squares, &sample),
            (&squares, &squares),
        ];
        // A matrix product pays for its packing only from about this many rows.
        const FEWEST_FOR_PRODUCT: usize = 8;
        let dim = means.len();
        let products = pairs.map(|(a, b)| match dim < FEWEST_FOR_PRODUCT {
            true => Array2::from_shape_fn((dim, dim), |(i, j)| a.row(i).dot(&b.row(j))),
            false => a.dot(&b.t()),
        });
        let [second, third, fourth] = &products;
        let sums = second.iter().zip(third).zip(fourth);
        Self(sums.map(|((&a, &b), &c)| [a, b, c]).collect())
    }

    /// Adds to `total` these sums, moved from the means `own` to `common` by the binomial theorem.
    fn add_to(&self, total: &mut Self, own: &[Mean], common: &[Mean], count: f64) {
        let dim = own.len();
        let moves: Vec<_> = std::iter::zip(own, common)
            .map(|(own, common)| {
                [own.value - common.value, own.spread].map(|size| standardised(size, common))
            })
            .collect();
        for (i, row) in total.0.chunks_mut(dim).enumerate() {
            for (j, sums) in row.iter_mut().enumerate() {
                let ([a, u], [b, v]) = (moves[i], moves[j]);
                let [s11, s21, s22] = self.0[i * dim + j];
                let (s11, s21, s22) = (s11 * u * v, s21 * u * u * v, s22 * u * u * v * v);
                let s12 = self.0[j * dim + i][1] * u * v * v;
                sums[0] += s11 + count * a * b;
                sums[1] += s21 + b * u * u + 2.0 * a * s11 + count * a * a * b;
                sums[2] += s22
                    + 2.0 * (b * s21 + a * s12)
                    + (b * u).powi(2)
                    + (a * v).powi(2)
                    + a * b * (4.0 * s11 + count * a * b);
            }
        }
    }

    /// The moments of two samples together, whose means are `common`.
    pub(crate) fn merged(sides: [(&Self, &[Mean], f64); 2], common: &[Mean]) -> Self {
        let mut total = Self(vec![[0.0; 3]; sides[0].0.0.len()]);
        for (moments, own, count) in sides {
            moments.add_to(&mut total, own, common, count);
        }
        total
    }

    pub(crate) fn covariance(&self, means: &[Mean], count: u64) -> Array2<Measured> {
        let (dim, n) = (self.0.len().isqrt(), count as f64);
        Array2::from_shape_fn((dim, dim), |(i, j)| {
            let [product, _, square] = self.0[i * dim + j];
            let in_units = |value: f64| value * means[i].spread * means[j].spread;
            let spread = (square - product * product / n).max(0.0).sqrt();
            let value = product / (n - 1.0).max(1.0);
            let varies = means[i].spread > 0.0 && means[j].spread > 0.0;
            Mean::from((in_units(value), in_units(spread))).measured_in(f64::from(!varies), count)
        })
    }
}
