//! A learnt prior on its nodes, and Bayes' rule for each bin.

use super::grid::{Band, Grid, NODE_STEP, Nodes};
use super::knots::{Knots, Lazy};
use super::mixture::Mixture;
use std::sync::OnceLock;

/// A pair of nodes whose likelihood and prior together are below this share of the largest is skipped.
const NEGLIGIBLE: f64 = 1e-6;

/// The laws to interpolate, and their weights.
pub(super) type Around<'a> = ([&'a Knots; 4], [f64; 4]);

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
pub(super) struct Learnt {
    pub(super) inside: Grid,
    /// Where the prior is on two lengths.
    pub(super) outside: Option<Grid>,
    norms: Nodes,
    /// A row for each node outside.
    pairs: Vec<Pair>,
    /// The largest weight in each of those rows.
    peaks: Vec<f64>,
    pub(super) laws: Lazy,
}

impl Learnt {
    pub(super) fn new(mixture: &Mixture, dof: f64) -> Option<Self> {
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
                NODE_STEP / 3.0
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

    #[inline(always)]
    pub(super) fn around(&self, centre: &[f64], per_unit: f64) -> Option<Around<'_>> {
        let (bin, along) = self.inside.locate(centre[0] * per_unit)?;
        let Some(grid) = &self.outside else {
            let (low, high) = (self.law(bin, 0), self.law(bin + 1, 0));
            return Some(([low, high, low, high], [1.0 - along, along, 0.0, 0.0]));
        };
        let (row, across) = grid.locate(centre[1] * per_unit)?;
        Some((
            [
                self.law(bin, row),
                self.law(bin + 1, row),
                self.law(bin, row + 1),
                self.law(bin + 1, row + 1),
            ],
            [
                (1.0 - along) * (1.0 - across),
                along * (1.0 - across),
                (1.0 - along) * across,
                along * across,
            ],
        ))
    }

    #[inline(always)]
    fn law(&self, inside: usize, outside: usize) -> &Knots {
        self.laws[outside * self.inside.window.bins + inside]
            .get_or_init(|| Box::new(self.posterior(inside, outside)))
    }

    /// The cautious posterior variance for each of `bins`, which are in order of the second. The sums
    /// over the second length are shared, so this costs far less than the laws.
    pub(super) fn variances(&self, bins: &[[usize; 2]]) -> Vec<f64> {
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
