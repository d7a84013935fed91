//! Bins for an observed length, nodes for the true one, and the likelihood between them.

use specfun::ln_marcum_density;
use std::ops::Range;
use std::sync::OnceLock;

/// Noise alone makes a length this far below √dof less than once in 10⁹ times.
const BELOW_NOISE: f64 = 6.0;
/// The likelihood is at most 1 wide, so beyond this distance it is below 4·10⁻⁶ of its peak.
const REACH: f64 = 5.0;
/// Between nodes, in v = √(dof + λ²), where the likelihood is 0.7 to 1 wide.
pub(super) const NODE_STEP: f64 = 0.15;
/// The same for each of two lengths, whose numbers of nodes multiply.
const PAIRED_NODE_STEP: f64 = 0.25;
/// How far the prior is trusted beyond the data that it was learnt from; and data is read this
/// much further again, so that the end of a window is never taken for the end of the prior.
const MARGIN: f64 = 4.0;

/// The observed length at which the first bin starts.
pub(crate) fn origin(dof: f64) -> f64 {
    (dof.sqrt() - BELOW_NOISE).max(0.0)
}

/// A run of equal bins of one observed length.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(crate) struct Window {
    pub(crate) dof: f64,
    pub(crate) width: f64,
    /// Added to a coordinate that has a sign, so that it can be treated as a length.
    pub(crate) shift: f64,
    /// Counted from the origin.
    pub(crate) first: usize,
    pub(crate) bins: usize,
}

impl Window {
    /// The run of at most `span` in length that holds the most of `counts`, with margins.
    pub(super) fn densest(dof: f64, width: f64, shift: f64, counts: &[u64], span: f64) -> Self {
        let (span, margins) = ((span / width) as usize, (2.0 * MARGIN / width) as usize);
        let (mut held, mut most, mut end) = (0, 0, 0);
        for (bin, count) in counts.iter().enumerate() {
            held += count;
            held -= bin.checked_sub(span).map_or(0, |left| counts[left]);
            if held > most {
                (most, end) = (held, bin);
            }
        }
        let start = ((end + 1).saturating_sub(span)..end)
            .find(|&bin| counts[bin] > 0)
            .unwrap_or(end);
        let first = start.saturating_sub(margins);
        Self {
            dof,
            width,
            shift,
            first,
            bins: end + 1 + margins - first,
        }
    }
}

/// Values at consecutive nodes, which are 0 at all others.
#[derive(Debug, Default)]
pub(super) struct Band {
    pub(super) first: usize,
    pub(super) values: Vec<f64>,
}

impl Band {
    pub(super) fn nodes(&self) -> Range<usize> {
        self.first..self.first + self.values.len()
    }

    pub(super) fn dot(&self, other: &Self) -> f64 {
        let (first, end) = (
            self.first.max(other.first),
            self.nodes().end.min(other.nodes().end),
        );
        if first >= end {
            return 0.0;
        }
        let [(ours, our_rest), (theirs, their_rest)] = [self, other]
            .map(|band| band.values[first - band.first..end - band.first].as_chunks::<4>());
        let sums = ours.iter().zip(theirs).fold([0.0; 4], |sums, (a, b)| {
            std::array::from_fn(|i| sums[i] + a[i] * b[i])
        });
        our_rest
            .iter()
            .zip(their_rest)
            .fold(sums.iter().sum(), |sum, (a, b)| sum + a * b)
    }
}

/// True lengths λ, evenly spaced in v but closer near 0. Each stands for the cell between two edges.
#[derive(Debug)]
pub(super) struct Nodes {
    pub(super) at: Vec<f64>,
    pub(super) ln_at: Vec<f64>,
    pub(super) edges: Vec<f64>,
}

impl Nodes {
    /// From `low` to beyond `high`.
    pub(super) fn new(dof: f64, low: f64, high: f64, step: f64) -> Self {
        let step = |at: f64| step * ((dof + at * at) / (0.5 * dof.sqrt() + at * at)).sqrt();
        let (mut at, mut edges) = (vec![low], vec![(low - step(low) / 2.0).max(0.0)]);
        let mut last = low;
        while last <= high {
            edges.push(last + step(last) / 2.0);
            last += step(last);
            at.push(last);
        }
        edges.push(last + step(last) / 2.0);
        Self {
            ln_at: at.iter().map(|at| at.ln()).collect(),
            at,
            edges,
        }
    }

    pub(super) fn cell(&self, node: usize) -> f64 {
        self.edges[node + 1] - self.edges[node]
    }
}

#[derive(Debug)]
pub(super) struct Grid {
    pub(super) window: Window,
    pub(super) nodes: Nodes,
    /// The observed length at the middle of the first bin.
    start: f64,
    bins_per_unit: f64,
    /// Positions, in bins, at which the prior is trusted.
    trusted: Range<f64>,
    likelihoods: Vec<OnceLock<Band>>,
}

/// The true length that is typically seen as `seen`.
fn typical(dof: f64, seen: f64) -> f64 {
    (seen.max(0.0).powi(2) - dof).max(0.0).sqrt()
}

impl Grid {
    /// For a prior on this many `lengths`.
    pub(super) fn new(window: Window, lengths: usize) -> Self {
        let Window {
            dof,
            width,
            first,
            bins,
            ..
        } = window;
        let start = origin(dof) + (first as f64 + 0.5) * width;
        let end = (start + bins as f64 * width).max(dof.sqrt());
        let step = if lengths == 1 {
            NODE_STEP
        } else {
            PAIRED_NODE_STEP
        };
        let margin = MARGIN / width;
        Self {
            window,
            nodes: Nodes::new(
                dof,
                typical(dof, start - REACH),
                typical(dof, end + REACH),
                step,
            ),
            start,
            bins_per_unit: width.recip(),
            trusted: if first == 0 {
                f64::NEG_INFINITY
            } else {
                margin
            }..bins as f64 - margin,
            likelihoods: (0..bins).map(|_| OnceLock::new()).collect(),
        }
    }

    /// The observed length at the middle of `bin`.
    pub(super) fn middle(&self, bin: usize) -> f64 {
        self.start + bin as f64 * self.window.width
    }

    /// The bin whose middle is next below `seen`, and the share of the way to the following one.
    #[inline(always)]
    pub(super) fn locate(&self, seen: f64) -> Option<(usize, f64)> {
        let position = (seen + self.window.shift - self.start) * self.bins_per_unit;
        self.trusted.contains(&position).then(|| {
            let bin = position as i32;
            (
                bin.max(0) as usize,
                if position > 0.0 {
                    position - f64::from(bin)
                } else {
                    0.0
                },
            )
        })
    }

    /// The density of the middle of `bin` under each node.
    pub(super) fn likelihood(&self, bin: usize) -> &Band {
        self.likelihoods[bin].get_or_init(|| {
            let (dof, seen, at) = (self.window.dof, self.middle(bin), &self.nodes.at);
            let (low, high) = (
                typical(dof, seen - REACH),
                typical(dof, seen.max(dof.sqrt()) + REACH),
            );
            let nodes = at.partition_point(|&at| at < low)..at.partition_point(|&at| at <= high);
            let density = |&at: &f64| ln_marcum_density(dof / 2.0, at, seen).exp();
            Band {
                first: nodes.start,
                values: at[nodes].iter().map(density).collect(),
            }
        })
    }

    /// The prior that knows nothing: even in v over the window, with the weight at 0 that makes its
    /// intervals close to the prior-free ones.
    pub(super) fn flat(&self) -> Band {
        let v = |edge: f64| (self.window.dof + edge * edge).sqrt();
        let span = self.window.bins as f64 * self.window.width;
        let mut values: Vec<f64> = self
            .nodes
            .edges
            .windows(2)
            .map(|cell| (v(cell[1]) - v(cell[0])) / span)
            .collect();
        values[0] += f64::from(self.nodes.at[0] == 0.0) / span;
        Band { first: 0, values }
    }
}
