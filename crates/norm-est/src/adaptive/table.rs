//! The posterior under a learnt prior. It is worked out once for each bin that is asked for, and
//! interpolated between bins, so a row costs the same few operations whatever the prior.
//!
//! Estimates come from the best guess at the prior. Errors, intervals and probabilities come from a
//! cautious one, as wide as the data allows, because a prior's width is the hardest thing to learn.

use super::grid::{Band, Grid, NODE_STEP, Nodes};
use super::knots::{self, Knots, Lazy, PriorFreeTable};
use super::mixture::Mixture;
use crate::law::chi::Tail;
use crate::law::posterior::{Spread, each_centre};
use ndarray::ArrayView2;
use std::sync::OnceLock;

/// A pair of nodes whose likelihood and prior together are below this share of the largest is skipped.
const NEGLIGIBLE: f64 = 1e-6;

/// A node of each length.
#[derive(Debug, Clone, Copy, Default)]
struct Pair {
    /// Under the best guess and under the cautious prior.
    weights: [f64; 2],
    norm: f64,
    /// The node of the norm next below `norm`, and the share of the way to the following one.
    node: u32,
    share: f32,
}

#[derive(Debug)]
struct Learnt {
    inside: Grid,
    /// Where the prior is on two lengths.
    outside: Option<Grid>,
    norms: Nodes,
    /// A row for each node outside.
    pairs: Vec<Pair>,
    /// The largest weight in each of those rows.
    peaks: Vec<f64>,
    laws: Lazy,
}

impl Learnt {
    fn new(mixture: &Mixture, dof: f64) -> Option<Self> {
        let mut grids = mixture
            .windows
            .iter()
            .map(|&window| Grid::new(window, mixture.windows.len()));
        let (inside, outside) = (grids.next()?, grids.next());
        let (along, across) = (
            &inside.nodes.at,
            outside.as_ref().map_or(&[0.0][..], |grid| &grid.nodes.at),
        );
        let along: Vec<f64> = along
            .iter()
            .map(|at| (at - inside.window.shift).abs())
            .collect();
        let (least, most) = along
            .iter()
            .fold((f64::INFINITY, 0.0), |(least, most), &at| {
                (at.min(least), at.max(most))
            });
        // A coordinate with a sign passes through 0 between two nodes.
        let least = if least < inside.nodes.cell(1) {
            0.0
        } else {
            least
        };
        let norms = Nodes::new(
            dof,
            least.hypot(across[0]),
            most.hypot(across[across.len() - 1]),
            if outside.is_some() {
                NODE_STEP / 2.0
            } else {
                NODE_STEP
            },
        );
        let mut pairs = Vec::with_capacity(along.len() * across.len());
        for across in across {
            let mut node = 0;
            pairs.extend(along.iter().map(|along| {
                let norm = (along * along + across * across).sqrt();
                while node > 0 && norms.at[node] > norm {
                    node -= 1;
                }
                while node + 2 < norms.at.len() && norms.at[node + 1] <= norm {
                    node += 1;
                }
                let share = ((norm - norms.at[node]) / (norms.at[node + 1] - norms.at[node]))
                    .clamp(0.0, 1.0);
                Pair {
                    weights: [0.0; 2],
                    norm,
                    node: node as u32,
                    share: share as f32,
                }
            }));
        }
        let mut add = |prior: usize, weight: f64, first: Band, second: Option<Band>| {
            let second = second.unwrap_or_else(only_node);
            for (row, across) in second.nodes().zip(&second.values) {
                let pairs = &mut pairs[row * along.len()..][first.nodes()];
                pairs
                    .iter_mut()
                    .zip(&first.values)
                    .for_each(|(pair, along)| pair.weights[prior] += weight * across * along);
            }
        };
        for prior in [0, 1] {
            let mut flat = 1.0;
            for class in mixture
                .classes
                .iter()
                .filter(|class| class.weights[prior] > 0.0)
            {
                let on = |axis: usize, grid: &Grid| {
                    [class.squares[axis], class.squares[axis].widened()][prior].on(&grid.nodes)
                };
                add(
                    prior,
                    class.weights[prior],
                    on(0, &inside),
                    outside.as_ref().map(|grid| on(1, grid)),
                );
                flat -= class.weights[prior];
            }
            add(
                prior,
                flat.max(f64::EPSILON),
                inside.flat(),
                outside.as_ref().map(Grid::flat),
            );
        }
        let peak = |row: &[Pair]| {
            row.iter().fold(0.0, |peak: f64, pair| {
                peak.max(pair.weights[0] + pair.weights[1])
            })
        };
        Some(Self {
            peaks: pairs.chunks(along.len()).map(peak).collect(),
            laws: (0..mixture.windows.iter().map(|window| window.bins).product())
                .map(|_| OnceLock::new())
                .collect(),
            inside,
            outside,
            norms,
            pairs,
        })
    }

    #[inline]
    fn law(&self, inside: usize, outside: usize) -> &Knots {
        self.laws[outside * self.inside.window.bins + inside]
            .get_or_init(|| Box::new(self.posterior(inside, outside)))
    }

    /// The cautious posterior variance for each of `bins`, which are in order of the second. The sums
    /// over the second length are shared, so this costs far less than the laws.
    fn variances(&self, bins: &[[usize; 2]]) -> Vec<f64> {
        let (only, row_len) = (only_node(), self.inside.nodes.at.len());
        let mut variances = Vec::new();
        for bins in bins.chunk_by(|a, b| a[1] == b[1]) {
            let across = self
                .outside
                .as_ref()
                .map_or(&only, |grid| grid.likelihood(bins[0][1]));
            let first = self.inside.likelihood(bins[0][0]).first;
            let len = self.inside.likelihood(bins[bins.len() - 1][0]).nodes().end - first;
            let [mut mass, mut sum, mut square] = [(); 3].map(|()| vec![0.0; len]);
            for (node, across) in across.nodes().zip(&across.values) {
                for (i, pair) in self.pairs[node * row_len + first..][..len]
                    .iter()
                    .enumerate()
                {
                    let weight = across * pair.weights[1];
                    (mass[i], sum[i], square[i]) = (
                        mass[i] + weight,
                        sum[i] + weight * pair.norm,
                        square[i] + weight * pair.norm.powi(2),
                    );
                }
            }
            let sums = [mass, sum, square].map(|values| Band { first, values });
            variances.extend(bins.iter().map(|bin| {
                let [mass, sum, square] = sums
                    .each_ref()
                    .map(|sums| self.inside.likelihood(bin[0]).dot(sums));
                square / mass - (sum / mass).powi(2)
            }));
        }
        variances
    }

    fn posterior(&self, inside: usize, outside: usize) -> Knots {
        let (only, row_len) = (only_node(), self.inside.nodes.at.len());
        let (along, across) = (
            self.inside.likelihood(inside),
            self.outside
                .as_ref()
                .map_or(&only, |grid| grid.likelihood(outside)),
        );
        let row = |node: usize| &self.pairs[node * row_len..][along.nodes()];
        let ends = || {
            [across.first, across.nodes().end - 1]
                .into_iter()
                .flat_map(row)
                .map(|pair| pair.node as usize)
        };
        let (first, last) = ends().fold((usize::MAX, 0), |(first, last), node| {
            (node.min(first), node.max(last))
        });
        let mut masses = vec![0.0; last + 2 - first];
        let bounds = || {
            across
                .nodes()
                .zip(&across.values)
                .map(|(node, likelihood)| likelihood * self.peaks[node])
        };
        let cut = NEGLIGIBLE * bounds().fold(0.0, f64::max);
        let (mut total, mut sum) = (0.0, 0.0);
        for ((node, across), _) in across
            .nodes()
            .zip(&across.values)
            .zip(bounds())
            .filter(|&(_, bound)| bound >= cut)
        {
            for (pair, along) in row(node).iter().zip(&along.values) {
                let [best, cautious] = pair.weights.map(|weight| weight * along * across);
                (total, sum) = (total + best, sum + best * pair.norm);
                let (above, cells) = (
                    cautious * f64::from(pair.share),
                    &mut masses[pair.node as usize - first..][..2],
                );
                cells[0] += cautious - above;
                cells[1] += above;
            }
        }
        Knots::from_masses(sum / total, &self.norms, first, &masses)
    }
}

/// The second length of a prior that has only one.
fn only_node() -> Band {
    Band {
        first: 0,
        values: vec![1.0],
    }
}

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
        let between = |low: [f64; N], high: [f64; N], share: f64| {
            std::array::from_fn(|i| low[i] + share * (high[i] - low[i]))
        };
        let learnt = self.learnt.as_ref().and_then(|learnt| {
            let (bin, share) = learnt.inside.locate(centre[0] * self.per_unit)?;
            let along = |outside| {
                between(
                    read(learnt.law(bin, outside)),
                    read(learnt.law(bin + 1, outside)),
                    share,
                )
            };
            let Some(grid) = &learnt.outside else {
                return Some(along(0));
            };
            let (outside, share) = grid.locate(centre[1] * self.per_unit)?;
            Some(between(along(outside), along(outside + 1), share))
        });
        let values = match learnt {
            Some(values) => values,
            None => {
                let norm = centre
                    .get(1)
                    .map_or(centre[0], |&outside| crate::rows::hypot(centre[0], outside));
                if norm >= PriorFreeTable::LONGEST * self.unit {
                    return Err(norm);
                }
                let ([low, high], share) = self.prior_free.around(norm / self.unit);
                between(read(low), read(high), share)
            }
        };
        Ok(values.map(|value| value * self.unit))
    }

    #[inline(always)]
    fn quantiles<const N: usize>(&self, centre: &[f64], places: [(usize, f64); N]) -> [f64; N] {
        let read = |law: &Knots| {
            places.map(|(knot, share)| {
                law.quantiles[knot] + share * (law.quantiles[knot + 1] - law.quantiles[knot])
            })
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
