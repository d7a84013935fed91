//! The posterior under a learnt prior. It is worked out once for each bin that is asked for, and
//! interpolated between bins, so a row costs the same few operations whatever the prior.
//!
//! Estimates come from the best guess at the prior. Errors, intervals and probabilities come from a
//! cautious one, as wide as the data allows, because a prior's width is the hardest thing to learn.

use super::bayes::{Around, Learnt};
use super::grid::Grid;
use super::knots::{self, Knots, PriorFreeTable};
use super::mixture::Mixture;
use crate::law::chi::Tail;
use crate::law::posterior::{Spread, each_centre};
use ndarray::ArrayView2;

/// A centre holds the observed length, or those inside and outside the subspace, in the data's units.
#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) mixture: Mixture,
    unit: f64,
    per_unit: f64,
    learnt: Option<Learnt>,
    prior_free: PriorFreeTable,
}

impl Table {
    /// For `dof` real parts, each in noise of standard deviation `unit`.
    pub(crate) fn new(mixture: Mixture, dof: f64, unit: f64) -> Self {
        Self {
            learnt: Learnt::new(&mixture, dof),
            mixture,
            unit,
            per_unit: unit.recip(),
            prior_free: PriorFreeTable::new(dof),
        }
    }

    /// The mean posterior variance at `centres`, in units of the noise's.
    pub(super) fn risk<const D: usize>(
        &self,
        centres: impl ExactSizeIterator<Item = [f64; D]>,
    ) -> f64 {
        let Some(learnt) = &self.learnt else {
            return f64::INFINITY;
        };
        let (rows, row_len) = (centres.len() as f64, learnt.inside.window.bins);
        let (mut counts, mut total) = (vec![0.0; learnt.laws.len()], 0.0);
        for centre in centres {
            let nearest = |grid: &Grid, length: f64| {
                grid.locate(length * self.per_unit)
                    .map(|(bin, share)| bin + usize::from(share > 0.5))
            };
            let outside = learnt
                .outside
                .as_ref()
                .map_or(Some(0), |grid| nearest(grid, centre[D - 1]));
            match nearest(&learnt.inside, centre[0]).zip(outside) {
                Some((inside, outside)) => counts[outside * row_len + inside] += 1.0,
                None => {
                    total += self
                        .prior_free
                        .rough_variance(crate::rows::norm(&centre) / self.unit)
                }
            }
        }
        let bins: Vec<_> = (0..counts.len())
            .filter(|&cell| counts[cell] > 0.0)
            .map(|cell| [cell % row_len, cell / row_len])
            .collect();
        counts.retain(|&count| count > 0.0);
        learnt
            .variances(&bins)
            .iter()
            .zip(counts)
            .fold(total, |total, (variance, count)| total + variance * count)
            / rows
    }

    /// Interpolates `N` lengths that `read` takes from a law, or gives the norm if noise is lost in it.
    #[inline(always)]
    fn blend<const N: usize>(
        &self,
        centre: &[f64],
        read: impl Fn(&Knots) -> [f64; N],
    ) -> Result<[f64; N], f64> {
        let (laws, weights) = match self
            .learnt
            .as_ref()
            .and_then(|learnt| learnt.around(centre, self.per_unit))
        {
            Some(around) => around,
            None => self.far_from_the_data(centre)?,
        };
        let mut values = [0.0; N];
        for (law, weight) in laws.into_iter().zip(weights) {
            let read = read(law);
            (0..N).for_each(|i| values[i] += weight * read[i]);
        }
        Ok(values.map(|value| value * self.unit))
    }

    fn far_from_the_data(&self, centre: &[f64]) -> Result<Around<'_>, f64> {
        let norm = centre
            .get(1)
            .map_or(centre[0], |&outside| crate::rows::hypot(centre[0], outside));
        if norm >= PriorFreeTable::LONGEST * self.unit {
            return Err(norm);
        }
        let ([low, high], share) = self.prior_free.around(norm / self.unit);
        Ok(([low, high, low, high], [1.0 - share, share, 0.0, 0.0]))
    }

    #[inline(always)]
    fn quantiles<const N: usize>(&self, centre: &[f64], places: [(usize, f64); N]) -> [f64; N] {
        let read = |law: &Knots| {
            let mut values = [0.0; N];
            for (value, (knot, share)) in values.iter_mut().zip(places) {
                let knot = knot.min(knots::KNOTS - 2);
                *value =
                    law.quantiles[knot] + share * (law.quantiles[knot + 1] - law.quantiles[knot]);
            }
            values
        };
        self.blend(centre, read).map_or_else(
            |norm| [norm; N],
            |values| values.map(|value| value.max(0.0)),
        )
    }

    #[inline(always)]
    pub(super) fn mean(&self, centre: &[f64]) -> f64 {
        self.blend(centre, |law| [law.mean])
            .map_or_else(|norm| norm, |[mean]| mean)
    }
}

impl Spread for Table {
    fn moments(&self, centre: &[f64]) -> (f64, f64) {
        self.blend(centre, |law| [law.mean, law.std_dev])
            .map_or_else(|norm| (norm, self.unit), Into::into)
    }

    fn probability(&self, centre: &[f64], tail: Tail, x: f64) -> f64 {
        match self.blend(centre, |law| [law.mean]) {
            Err(norm) => tail.of_point(norm, x),
            Ok(mean) if x < 0.0 => tail.of_point(mean[0], x),
            Ok(_) => knots::probability(
                |knot| {
                    self.blend(centre, |law| [law.quantiles[knot]])
                        .map_or(x, |[value]| value)
                },
                tail,
                x,
            ),
        }
    }

    fn quantile(&self, centre: &[f64], tail: Tail, p: f64) -> f64 {
        match p {
            0.0 | 1.0 => {
                if (p == 0.0) == (tail == Tail::Lower) {
                    0.0
                } else {
                    f64::INFINITY
                }
            }
            _ => self.quantiles(centre, [knots::place(tail, p)])[0],
        }
    }

    fn means(&self, centres: ArrayView2<f64>, out: &mut [f64]) {
        each_centre(centres, out, |centre| self.mean(centre));
    }

    fn intervals(&self, centres: ArrayView2<f64>, outside: f64, out: &mut [(f64, f64)]) {
        let places = [Tail::Lower, Tail::Upper].map(|tail| knots::place(tail, outside));
        each_centre(centres, out, |centre| self.quantiles(centre, places).into());
    }
}
