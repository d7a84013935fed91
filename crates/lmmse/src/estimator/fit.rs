//! The estimator fitted to paired samples.

use nalgebra::DMatrix;

use crate::gaussian::shrinkage;
use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::{WELL_CONDITIONED, cholesky_of_square, entry_noise};
use crate::linalg::{AsMatrix, Packed, RowQr, View, gram, scale_columns, scale_rows};
use crate::solve::regression::Samples;
use crate::{Lmmse, Moments, Result, Scalar, check};

impl<T: Scalar> Lmmse<T> {
    /// Fits the estimator to paired samples, one in each column: least squares with an intercept.
    ///
    /// Its error covariance is the one to expect on fresh samples, so it includes the error of the
    /// fit. Features that say the same share their weight. With few samples for the number of
    /// features, [`Self::from_samples_shrunk`] predicts better.
    ///
    /// # Errors
    /// If there are fewer than two samples, the counts differ, or an entry is not finite.
    ///
    /// ```
    /// use lmmse::nalgebra::{self, dmatrix};
    ///
    /// let fit = lmmse::Lmmse::from_samples(dmatrix![1.1, 2.9, 5.1, 6.9], dmatrix![0.0, 1.0, 2.0, 3.0])?;
    /// assert!((fit.gain()[0] - 1.96_f64).abs() < 1e-14);
    /// # Ok::<(), lmmse::Error>(())
    /// ```
    pub fn from_samples(thetas: impl AsMatrix<T>, xs: impl AsMatrix<T>) -> Result<Self> {
        let (thetas, xs) = (thetas.as_strided(), xs.as_strided());
        let pairs = Pairs::checked(Packed::new(&thetas)?, Packed::new(&xs)?)?;
        pairs
            .by_moments()?
            .map_or_else(|| pairs.by_reflections(false), Ok)
    }

    /// As [`Self::from_samples`], with Ledoit-Wolf shrinkage, which does better when the samples
    /// are few. It shrinks the correlations, so the units of the coordinates do not matter.
    ///
    /// # Errors
    /// As for [`Self::from_samples`].
    pub fn from_samples_shrunk(thetas: impl AsMatrix<T>, xs: impl AsMatrix<T>) -> Result<Self> {
        let (thetas, xs) = (thetas.as_strided(), xs.as_strided());
        Pairs::checked(Packed::new(&thetas)?, Packed::new(&xs)?)?.by_reflections(true)
    }

    /// As [`Self::from_samples`], from a stream of vectors that hold θ in their first `parameters`
    /// coordinates and x in the others. Sums of squares resolve features down to 1e-7 of their
    /// spread, where the samples themselves resolve 1e-14.
    ///
    /// # Errors
    /// If θ or x would be empty, or there are fewer than two samples.
    pub fn from_moments(moments: &Moments<T>, parameters: usize) -> Result<Self> {
        check::at_least("parameters", parameters, 1)?;
        check::at_least("moments", moments.dim(), parameters.saturating_add(1))?;
        let (count, features) = (moments.count() as f64, moments.dim() - parameters);
        let (covariance, mean) = (moments.covariance()?, moments.mean()?);
        let order: Vec<usize> = (parameters..moments.dim()).chain(0..parameters).collect();
        let rows = covariance
            .factor()?
            .select_rows(&order)
            .transpose()
            .scale((count - 1.0).sqrt());
        let floors = rows
            .column_iter()
            .take(features)
            .map(|column| entry_noise(features).sqrt() * column.norm());
        let floors: Vec<f64> = floors.collect();
        let (gain, factor) = Samples {
            rows,
            features,
            count,
        }
        .solve(&floors, 0.0)?;
        let (theta_mean, x_mean) = mean.as_slice().split_at(parameters);
        Self::factored(gain, factor)?.with_means(theta_mean, x_mean)
    }
}

struct Pairs<'a, T: Scalar> {
    thetas: Packed<'a, T>,
    xs: Packed<'a, T>,
}

impl<'a, T: Scalar> Pairs<'a, T> {
    fn checked(thetas: Packed<'a, T>, xs: Packed<'a, T>) -> Result<Self> {
        let (parameters, count) = thetas.shape;
        check::at_least("thetas", parameters, 1)?;
        check::at_least("xs", xs.shape.0, 1)?;
        check::shape("xs", xs.shape, (xs.shape.0, count))?;
        check::at_least("the sample", count, 2)?;
        check::fits("the gain", parameters, parameters.max(xs.shape.0))?;
        check::finite_columns("thetas", &thetas.entries, parameters)?;
        check::finite_columns("xs", &xs.entries, xs.shape.0)?;
        Ok(Self { thetas, xs })
    }

    fn features(&self) -> usize {
        self.xs.shape.0
    }

    fn dim(&self) -> usize {
        self.features() + self.thetas.shape.0
    }

    /// The features of a sample, and then its targets.
    fn sample(&self, index: usize) -> impl Iterator<Item = T> {
        self.xs
            .view()
            .column(index)
            .iter()
            .chain(self.thetas.view().column(index))
            .copied()
    }

    fn estimator(&self, (gain, factor): (DMatrix<T>, DMatrix<T>), mean: &[T]) -> Result<Lmmse<T>> {
        let (x_mean, theta_mean) = mean.split_at(self.features());
        Lmmse::factored(gain, factor)?.with_means(theta_mean, x_mean)
    }

    /// The normal equations, if they prove well-conditioned.
    fn by_moments(&self) -> Result<Option<Lmmse<T>>> {
        /// Samples to copy at a time, which stay in the cache.
        const BLOCK: usize = 1024;
        let count = self.xs.shape.1;
        if count <= self.dim() {
            return Ok(None);
        }
        let (mut moments, mut block) = (Moments::new(self.dim())?, Vec::new());
        for first in (0..count).step_by(BLOCK) {
            block.clear();
            (first..count.min(first + BLOCK)).for_each(|index| block.extend(self.sample(index)));
            if moments.push_entries(&block).is_err() {
                return Ok(None);
            }
        }
        let Some(lower) = cholesky_of_square(moments.scatter_over(1.0), WELL_CONDITIONED) else {
            return Ok(None);
        };
        let samples = Samples {
            rows: lower.transpose(),
            features: self.features(),
            count: count as f64,
        };
        self.estimator(samples.solve_triangular()?, moments.mean()?.as_slice())
            .map(Some)
    }

    fn by_reflections(&self, shrunk: bool) -> Result<Lmmse<T>> {
        let (count, features) = (self.xs.shape.1, self.features());
        let centred = Centred::new(self)?;
        let rows = centred.reduce()?;
        let lengths: Vec<f64> = rows.column_iter().map(|column| column.norm()).collect();
        // A feature was rounded with its offset, and then again in the reflections.
        let floor = |j: usize| {
            let offset = centred.mean(j).modulus() * centred.scales[j] * (count as f64).sqrt();
            f64::EPSILON * offset + entry_noise(features.min(count)) * lengths[j]
        };
        let floors: Vec<f64> = (0..features).map(floor).collect();
        let ridge = if shrunk {
            centred.ridge(&rows, &lengths)?
        } else {
            0.0
        };
        let (mut gain, mut factor) = Samples {
            rows,
            features,
            count: count as f64,
        }
        .solve(&floors, ridge)?;
        let (x_scales, theta_scales) = centred.scales.split_at(features);
        for (j, mut column) in gain.column_iter_mut().enumerate() {
            column
                .iter_mut()
                .zip(theta_scales)
                .for_each(|(entry, scale)| *entry = entry.scale(x_scales[j] / scale));
        }
        scale_rows(
            &mut factor,
            &theta_scales
                .iter()
                .map(|scale| scale.recip())
                .collect::<Vec<_>>(),
        );
        self.estimator(
            (gain, factor),
            &(0..self.dim()).map(|j| centred.mean(j)).collect::<Vec<_>>(),
        )
    }
}

/// The samples less their mean, and scaled by powers of two to a size near 1.
struct Centred<'a, T: Scalar> {
    pairs: &'a Pairs<'a, T>,
    /// The first sample. Kept apart from `shift`, it takes up a large offset exactly.
    origin: Vec<T>,
    shift: Vec<T>,
    scales: Vec<f64>,
}

impl<'a, T: Scalar> Centred<'a, T> {
    fn new(pairs: &'a Pairs<'a, T>) -> Result<Self> {
        let (count, origin) = (pairs.xs.shape.1, pairs.sample(0).collect::<Vec<T>>());
        let (mut shift, mut sizes) = (vec![T::zero(); origin.len()], vec![0.0; origin.len()]);
        for index in 0..count {
            for (j, value) in pairs.sample(index).enumerate() {
                shift[j] += value - origin[j];
                sizes[j] = largest([sizes[j], (value - origin[j]).norm1()]);
            }
        }
        check::no_overflow("the sum over the samples", &shift)?;
        shift
            .iter_mut()
            .for_each(|sum| *sum = sum.unscale(count as f64));
        let scale = |size: f64| {
            if size.is_normal() {
                (-size.log2().floor()).exp2()
            } else {
                1.0
            }
        };
        Ok(Self {
            pairs,
            origin,
            shift,
            scales: sizes.into_iter().map(scale).collect(),
        })
    }

    fn mean(&self, j: usize) -> T {
        self.origin[j] + self.shift[j]
    }

    fn get(&self, index: usize, j: usize) -> T {
        let (Pairs { thetas, xs }, features) = (self.pairs, self.pairs.features());
        let value = match j.checked_sub(features) {
            None => xs.entries[index * features + j],
            Some(j) => thetas.entries[index * thetas.shape.0 + j],
        };
        (value - self.origin[j] - self.shift[j]).scale(self.scales[j])
    }

    /// At most n − 1 rows with the Gram matrix of the n samples. As those sum to zero, a reflection
    /// can spread the first over the others.
    fn reduce(&self) -> Result<DMatrix<T>> {
        let (count, mut qr) = (self.pairs.xs.shape.1, RowQr::new(self.origin.len()));
        let share = 1.0 / (1.0 + (count as f64).sqrt());
        for first in (1..count).step_by(qr.block()) {
            qr.push(qr.block().min(count - first), |j, column| {
                let spread = self.get(0, j).scale(share);
                column
                    .iter_mut()
                    .zip(first..)
                    .for_each(|(entry, index)| *entry = self.get(index, j) - spread);
            })?;
        }
        Ok(qr.into_r())
    }

    /// The penalty that shrinking the correlations of all coordinates amounts to.
    fn ridge(&self, rows: &DMatrix<T>, lengths: &[f64]) -> Result<f64> {
        let (count, dim) = (self.pairs.xs.shape.1, lengths.len() as f64);
        let units: Vec<f64> = lengths
            .iter()
            .map(|&length| if length > 0.0 { length.recip() } else { 0.0 })
            .collect();
        let square = |index| {
            units
                .iter()
                .enumerate()
                .map(|(j, &unit)| self.get(index, j).scale(unit).modulus_squared())
                .sum::<f64>()
        };
        let fourth = count as f64 * (0..count).map(|index| square(index).powi(2)).sum::<f64>();
        let mut rows = rows.clone();
        scale_columns(&mut rows, &units);
        let (trace, squares) = (rows.norm_squared(), gram(View::of(&rows))?.norm_squared());
        let intensity =
            shrinkage::intensity(count as f64, fourth, squares, squares - trace * trace / dim);
        Ok(trace / dim * intensity / (1.0 - intensity).max(f64::EPSILON))
    }
}
