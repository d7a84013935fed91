//! Taking a measurement of the diffuse sources.
//!
//! They start with one infinite variance for all coordinates, whatever the units. Rotating them
//! would leave traces as small as the square of a ratio of units, which pass for rounding and yet
//! decide what stays unknown. So they are eliminated instead, and the correlation that this gives
//! them is kept apart. It bears only on what the data have not bounded.

use fearless_simd::Simd;
use nalgebra::DMatrix;

use super::Sources;
use super::rotation::{Event, Kind, Rotations, Turn};
use crate::Result;
use crate::linalg::View;
use crate::linalg::scalar::Scalar;
use crate::linalg::simd::{add_scaled, dotc};
use crate::linalg::wide::{self, Wide};

/// The diffuse source in `row`, as a mix of the independent ones that there were at the start.
#[derive(Clone, Debug)]
pub struct Mix<T> {
    pub row: usize,
    pub weights: Vec<T>,
}

impl<T: Scalar> Sources<T> {
    /// Gives some coordinates an infinite variance, beside which their other loadings mean nothing.
    /// There must be no diffuse source yet.
    pub fn add_diffuse(&mut self, coordinates: &[usize]) {
        for (index, &coordinate) in coordinates.iter().enumerate() {
            let row = self.kinds.len();
            (1..row).for_each(|k| self.rows.set(k, coordinate, Wide::zero()));
            self.push(Kind::Diffuse)[coordinate] = T::one();
            let mut weights = vec![T::zero(); coordinates.len()];
            weights[index] = T::one();
            self.mixes.push(Mix { row, weights });
        }
    }

    /// A factor of the covariance's diffuse part. A smoother's sources have no mixes, and count as
    /// independent.
    pub(super) fn diffuse_factor(&self) -> Result<DMatrix<T>> {
        let Some(first) = self.mixes.first() else {
            return Ok(self.factor(true));
        };
        let loadings = DMatrix::from_fn(self.dim(), self.mixes.len(), |j, k| {
            self.rows.high(self.mixes[k].row)[j]
        });
        let weights = DMatrix::from_fn(self.mixes.len(), first.weights.len(), |k, i| {
            self.mixes[k].weights[i]
        });
        View::of(&loadings).times(View::of(&weights))
    }

    /// Leaves at most one diffuse source among the `loadings` of a measurement, independent of the
    /// others. Returns its standard deviation, in units of those at the start.
    #[inline(always)]
    pub(super) fn isolate_diffuse(
        &mut self,
        simd: impl Simd,
        rotations: &mut Rotations<T>,
        loadings: &mut [(Wide<T>, f64)],
    ) -> f64 {
        rotations.select(self.mixes.iter().map(|mix| (mix.row, loadings[mix.row].0)));
        let Some(pivot) = self.rotate(rotations, self.rounding()) else {
            return 1.0;
        };
        let mut seen = vec![T::zero(); self.mixes[0].weights.len()];
        for mix in &self.mixes {
            add_scaled(
                simd,
                &mut seen,
                &mix.weights,
                loadings[mix.row].0.over(pivot.value).high,
            );
        }
        let variance = dotc(simd, &seen, &seen).real();
        for mix in self.mixes.iter_mut().filter(|mix| mix.row != pivot.row) {
            loadings[mix.row].0 = Wide::zero();
            let share = dotc(simd, &seen, &mix.weights).unscale(variance);
            if share.is_zero() {
                continue;
            }
            add_scaled(simd, &mut mix.weights, &seen, -share);
            let ([to, from], weight) = (self.rows.pair(pivot.row, mix.row), Wide::new(share));
            wide::add_scaled(simd, to, from, weight, 0.0);
            rotations.note(Event::Turned(Turn {
                row: mix.row,
                pivot: pivot.row,
                keep: Wide::new(1.0),
                pull: Wide::zero(),
                weight,
            }));
        }
        variance.sqrt()
    }
}
