//! Least squares on the lags of a series, with the conditioning of the data and not its square.

use nalgebra::DMatrix;

use super::convolution::Convolver;
use super::design::Design;
use super::series::{Centred, Windows, correlate, sum};
use crate::linalg::cholesky_entries;
use crate::linalg::{Householder, RowQr, View, target};
use crate::{Result, Scalar};

/// The normal equations run only if their least eigenvalue is above this share of their trace. They
/// then give 6 digits or more, and one correction from the true residuals gives the rest.
const SAFE_EIGENVALUE: f64 = 1e-9;
/// What is left of a column is rounding once it is within this many roundings of each sample.
const ROUNDINGS: f64 = 8.0;
/// Residuals with less than this share of the power disturb the weights less than QR's rounding may.
const NEARLY_EXACT: f64 = 1e-24;

/// Weights on the lags, with the constant taken out.
struct Solution<T> {
    weights: Vec<T>,
    squared_residual: f64,
    rank: usize,
}

/// The rows `(x[n], x[n − 1], …)` that lie inside `x`, and the value `d` that each should give.
struct Rows<'a, T> {
    x: &'a [T],
    d: &'a [T],
    taps: usize,
}

fn power<T: Scalar>(values: &[T]) -> f64 {
    values.iter().map(|value| value.modulus_squared()).sum()
}

fn less_mean<T: Scalar>(mut values: Vec<T>) -> (Vec<T>, T) {
    let mean = sum(&values).unscale(values.len() as f64);
    values.iter_mut().for_each(|value| *value -= mean);
    (values, mean)
}

impl<T: Scalar> Rows<'_, T> {
    /// What the weights leave of `d`, about its mean, and that mean.
    fn residuals(&self, weights: &[T]) -> Result<(Vec<T>, T)> {
        let mut misses = Convolver::new(weights).inside(self.x)?;
        misses
            .iter_mut()
            .zip(self.d)
            .for_each(|(y, &d)| *y = d - *y);
        Ok(less_mean(misses))
    }

    /// In time linear in the taps for each row, where it is safe.
    fn by_normal_equations(&self) -> Result<Option<Solution<T>>> {
        let Windows {
            count,
            means,
            mut products,
        } = Windows::new(self.x, self.taps)?;
        let floor = SAFE_EIGENVALUE * products.trace().real();
        for (j, mut column) in products.column_iter_mut().enumerate() {
            for (entry, mean) in column.iter_mut().zip(&means) {
                *entry -= means[j] * mean.conjugate();
            }
        }
        let mut lowered = products.clone();
        (0..self.taps).for_each(|k| lowered[(k, k)] -= T::from_real(floor));
        let dim = products.nrows();
        let cholesky = |matrix: &mut DMatrix<T>| cholesky_entries(matrix.as_mut_slice(), dim);
        if !(floor > 0.0 && cholesky(&mut lowered) && cholesky(&mut products)) {
            return Ok(None);
        }
        // The weights that best explain `values`, whose mean is 0, and the sum of squares explained.
        let solve = |values: &[T]| {
            let mut weights = DMatrix::from_vec(self.taps, 1, correlate(values, self.x, self.taps));
            weights.unscale_mut(count as f64);
            View::of(&products).solve_lower(target(&mut weights));
            let explained = weights.norm_squared() * count as f64;
            View::of(&products)
                .adjoint()
                .solve_upper(target(&mut weights));
            (weights, explained)
        };
        let (first, _) = solve(&less_mean(self.d.to_vec()).0);
        let (residuals, _) = self.residuals(first.as_slice())?;
        let (correction, explained) = solve(&residuals);
        Ok(Some(Solution {
            weights: (first + correction).data.into(),
            squared_residual: power(&residuals) - explained,
            rank: self.taps,
        }))
    }

    /// The triangular factor of the columns: a constant, each lag, and `d`. It is square.
    fn factor(&self) -> Result<DMatrix<T>> {
        let columns = self.taps + 2;
        let mut qr = RowQr::new(columns);
        for start in (0..self.d.len()).step_by(qr.block()) {
            let count = qr.block().min(self.d.len() - start);
            qr.push(count, |j, column| match j {
                0 => column.fill(T::one()),
                _ if j > self.taps => column.copy_from_slice(&self.d[start..][..count]),
                _ => column.copy_from_slice(&self.x[start + self.taps - j..][..count]),
            })?;
        }
        Ok(qr.into_r().resize_vertically(columns, T::zero()))
    }

    /// As `by_reflections`, whose own rounding is corrected where the data is exact enough to show it.
    fn by_corrected_reflections(&self, rounding: f64) -> Result<Solution<T>> {
        let first = self.by_reflections(rounding)?;
        if first.squared_residual > NEARLY_EXACT * power(self.d) {
            return Ok(first);
        }
        let d = &self.residuals(&first.weights)?.0;
        let mut second = Rows { d, ..*self }.by_reflections(rounding)?;
        for (correction, weight) in second.weights.iter_mut().zip(first.weights) {
            *correction += weight;
        }
        Ok(second)
    }

    /// The weights of least norm, where each sample of `x` is rounded by `rounding`.
    fn by_reflections(&self, rounding: f64) -> Result<Solution<T>> {
        let (taps, r) = (self.taps, self.factor()?);
        let floor = ROUNDINGS * rounding * (self.d.len() as f64).sqrt();
        let qr = Householder::pivoted(
            r.view((1, 1), (taps, taps)).into_owned(),
            &vec![floor; taps],
        )?;
        let (mut rotated, rank) = (r.view((1, taps + 1), (taps, 1)).into_owned(), qr.rank());
        qr.apply_adjoint(&mut rotated)?;
        let squared_residual =
            r[(taps + 1, taps + 1)].modulus_squared() + power(&rotated.as_slice()[rank..]);
        let mut weights = vec![T::zero(); taps];
        if rank > 0 {
            // With Rᴴ = Z U, the solution of least norm is Z U⁻ᴴ times the right side.
            let rows = Householder::new(qr.r.adjoint())?;
            let mut solution = rotated.resize_vertically(rank, T::zero());
            View::of(&rows.r)
                .adjoint()
                .solve_lower(target(&mut solution));
            let mut solution = solution.resize_vertically(taps, T::zero());
            rows.apply(&mut solution)?;
            for (&column, &weight) in qr.order.iter().zip(solution.iter()) {
                weights[column] = weight;
            }
        }
        Ok(Solution {
            weights,
            squared_residual,
            rank,
        })
    }
}

/// The mean squared error on fresh data of a fit of `rank` weights and a constant to `rows` rows.
///
/// The residuals fall short of the noise by the weights fitted, and the weights' own error adds about
/// as much again. For Gaussian rows this is unbiased.
pub fn fresh_error(squared_residual: f64, rows: usize, rank: usize) -> f64 {
    let (n, spare) = (rows as f64, rows as f64 - rank as f64 - 1.0);
    let growth = (1.0 + 1.0 / n) * (n - 2.0).max(1.0) / (spare - 1.0).max(1.0);
    squared_residual.max(0.0) / spare * growth
}

/// Regresses `desired[n + lead]` on the latest `taps` inputs and a constant, from `taps + 2` rows or more.
///
/// Also returns the error in the units of the desired values, where it cannot underflow.
pub fn least_squares<T: Scalar>(
    input: &Centred<T>,
    desired: &Centred<T>,
    taps: usize,
    lead: usize,
) -> Result<(Design<T>, f64)> {
    let rows = Rows {
        x: &input.values[..input.values.len() - lead],
        d: &desired.values[taps - 1 + lead..],
        taps,
    };
    let Solution {
        weights,
        squared_residual,
        rank,
    } = match rows.by_normal_equations()? {
        Some(solution) => solution,
        None => rows.by_corrected_reflections(input.rounding())?,
    };
    let count = rows.d.len();
    let (deviations, mut level) = less_mean(rows.d.to_vec());
    // The sum of each lag's column is that of the one before, moved back by a sample.
    let mut total = sum(&rows.x[taps - 1..]);
    for (lag, &weight) in weights.iter().enumerate() {
        if lag > 0 {
            total += rows.x[taps - 1 - lag] - rows.x[rows.x.len() - lag];
        }
        level -= weight * total.unscale(count as f64);
    }
    let rounding = desired.rounding().powi(2) + input.rounding().powi(2) * power(&weights);
    let in_units = |weight: &T| weight.scale(desired.scale).unscale(input.scale);
    let error = fresh_error(squared_residual, count, rank).max(rounding);
    let design = Design {
        taps: weights.iter().map(in_units).collect(),
        rest: (input.mean, desired.mean + level.scale(desired.scale)),
        explained_power: desired.power((power(&deviations) - squared_residual) / count as f64),
        mse: Some(desired.power(error)),
    };
    Ok((design, error))
}

/// The sum of the squared residuals of one-step prediction at each order from 0 to `max_order`, all
/// on the rows that the highest order can use.
pub fn residuals_by_order<T: Scalar>(series: &Centred<T>, max_order: usize) -> Result<Vec<f64>> {
    let values = &series.values;
    let rows = Rows {
        x: &values[..values.len() - 1],
        d: &values[max_order..],
        taps: max_order,
    };
    let r = rows.factor()?;
    let last = &r.as_slice()[r.len() - r.nrows()..];
    let floor = (ROUNDINGS * series.rounding()).powi(2) * rows.d.len() as f64;
    Ok((0..=max_order)
        .map(|order| power(&last[order + 1..]).max(floor))
        .collect())
}
