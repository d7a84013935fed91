//! Measurements with correlated noise, rewritten as independent ones for the textbook recursion.

use super::direct::Rows;
use super::element::Element;
use crate::covariance::Structure;
use crate::{Covariance, Scalar};

#[derive(Clone, Debug)]
pub struct Independent<T> {
    /// For each measurement, a row of the noise covariance and then one of `h`, after elimination.
    block: Vec<T>,
    variances: Vec<f64>,
}

/// The rows as they are, if their noise is independent.
#[inline(always)]
pub fn as_rows<'a, T: Scalar, E>(
    h: &'a [T],
    x: &'a [E],
    noise: &'a Covariance<T>,
) -> Option<Rows<'a, T, E>> {
    let variances = match &noise.0 {
        Structure::Isotropic { variance, .. } => std::slice::from_ref(variance),
        Structure::Diagonal(variances) => variances.as_slice(),
        Structure::Dense(dense) if x.len() == 1 => bytemuck::cast_slice(dense.matrix.as_slice()),
        Structure::Dense(_) => return None,
    };
    Some(Rows {
        h,
        steps: (1, x.len()),
        x,
        variances,
    })
}

impl<T: Scalar> Independent<T> {
    pub fn with_room(count: usize, n: usize) -> Self {
        Self {
            block: Vec::with_capacity(count * (count + n)),
            variances: Vec::with_capacity(count),
        }
    }

    /// Takes from each row the noise that it shares with the earlier ones that are not `missing`.
    /// Returns whether that kept enough digits.
    #[inline(always)]
    pub fn eliminate(
        &mut self,
        (m, n): (usize, usize),
        h: &[T],
        noise: &Covariance<T>,
        missing: impl Fn(usize) -> bool,
    ) -> bool {
        /// The least share of a sensor's noise variance that must be its own.
        const LEAST_OWN: f64 = 1e-4;
        let Some(dense) = noise.as_dense() else {
            return false;
        };
        let (matrix, h) = (&dense.matrix.as_slice()[..m * m], &h[..m * n]);
        self.block.resize(m * (m + n), T::zero());
        self.variances.resize(m, 0.0);
        let (block, variances) = (&mut self.block[..m * (m + n)], &mut self.variances[..m]);
        for i in 0..m {
            let (correlations, weights) = block[i * (m + n)..][..m + n].split_at_mut(m);
            (i..m).for_each(|j| correlations[j] = matrix[i * m + j].conjugate());
            (0..n).for_each(|j| weights[j] = h[j * m + i]);
        }
        let mut safe = true;
        for k in 0..m {
            if missing(k) {
                continue;
            }
            let (row, later) = block[k * (m + n)..].split_at_mut(m + n);
            variances[k] = row[k].real();
            safe &= row[k].real() > LEAST_OWN * matrix[k * m + k].real();
            for i in k + 1..m {
                let (other, multiplier) = (
                    &mut later[(i - k - 1) * (m + n)..][..m + n],
                    row[i].conjugate().unscale(row[k].real()),
                );
                (i..m).for_each(|j| other[j] -= multiplier * row[j]);
                let (to, from) = (&mut other[m..][..n], &row[m..][..n]);
                (0..n).for_each(|j| to[j] -= multiplier * from[j]);
                row[i] = multiplier;
            }
        }
        safe
    }

    /// Does the same to the `values`, in `x`.
    #[inline(always)]
    pub fn rows<'a, E: Element<T>>(
        &'a self,
        n: usize,
        values: impl Fn(usize) -> E,
        x: &'a mut [E],
        missing: impl Fn(usize) -> bool,
    ) -> Rows<'a, T, E> {
        let m = x.len();
        for i in 0..m {
            let earlier = x[..i].iter().enumerate().filter(|(k, _)| !missing(*k));
            x[i] = earlier.fold(
                values(i),
                #[inline(always)]
                |sum, (k, &value)| sum.plus(value, -self.block[k * (m + n) + i]),
            );
        }
        Rows {
            h: &self.block[m..],
            steps: (m + n, 1),
            x,
            variances: &self.variances,
        }
    }
}
