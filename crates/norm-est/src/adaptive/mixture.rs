//! The learnt prior: a mixture in whose every class the squared lengths are independent gamma
//! variables. That family runs from a spike at 0 through heavy tails to a single sharp length.

use super::grid::{Band, Nodes, Window};
use specfun::{gamma_p, ln_gamma};

/// A density below the exponential of this, against its peak, is left out.
const NEGLIGIBLE_LN: f64 = -20.0;
/// No law is narrower than this share of a cell, so that the nodes keep its mean.
const LEAST_WIDTH: f64 = 0.55;

/// The law of one squared length in one class.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(crate) struct Square {
    pub(crate) mean: f64,
    pub(crate) variance: f64,
    /// What the variance may be larger by, for all that the data shows.
    pub(crate) doubt: f64,
}

#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(crate) struct Class {
    /// The share of rows in the best guess at the prior, and in the cautious one.
    pub(crate) weights: [f64; 2],
    /// One for each window.
    pub(crate) squares: Vec<Square>,
}

/// The weight that the classes leave goes to a flat prior. Without windows, nothing was learnt.
#[derive(Debug, Clone, PartialEq, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(crate) struct Mixture {
    pub(crate) windows: Vec<Window>,
    pub(crate) classes: Vec<Class>,
}

impl Square {
    pub(super) fn widened(self) -> Self {
        Self {
            variance: self.variance + self.doubt,
            ..self
        }
    }

    /// The probability of each node's cell.
    pub(super) fn on(self, nodes: &Nodes) -> Band {
        let has_zero = nodes.at[0] == 0.0;
        if self.mean == 0.0 {
            return Band {
                first: 0,
                values: vec![f64::from(has_zero)],
            };
        }
        let centre = nodes
            .at
            .partition_point(|at| at * at < self.mean)
            .clamp(1, nodes.at.len() - 1);
        let least = (2.0 * LEAST_WIDTH * nodes.cell(centre)).powi(2) * self.mean;
        let shape = self.mean * self.mean / self.variance.max(least);
        let rate = shape / self.mean;
        let ln_front = std::f64::consts::LN_2 + shape * rate.ln() - ln_gamma(shape);
        let ln_density = |node: usize| {
            ln_front + (2.0 * shape - 1.0) * nodes.ln_at[node] - rate * nodes.at[node].powi(2)
        };
        let cut = ln_density(centre) + NEGLIGIBLE_LN;
        let first = (1..centre)
            .rfind(|&node| ln_density(node) < cut)
            .unwrap_or(0);
        let mass = |node: usize| match node {
            0 if has_zero => gamma_p(shape, rate * nodes.edges[1].powi(2)),
            _ => ln_density(node).exp() * nodes.cell(node),
        };
        let held =
            (first..nodes.at.len()).take_while(|&node| node <= centre || ln_density(node) > cut);
        let mut values: Vec<f64> = held.map(mass).collect();
        // The midpoint rule is rough near a pole at 0, so the total is put right.
        let below = |node: usize| gamma_p(shape, rate * nodes.edges[node].powi(2));
        let scale = (below(first + values.len()) - below(first))
            / values.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        values.iter_mut().for_each(|value| *value *= scale);
        Band { first, values }
    }
}
