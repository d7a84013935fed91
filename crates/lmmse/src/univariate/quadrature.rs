//! Adaptive quadrature of the first three moments of a density.
//!
//! The rule is Clenshaw-Curtis, which samples the ends of each panel. An open rule can miss a jump
//! or a peak near an end at every level of refinement, and then reports a small error.

use std::f64::consts::PI;
use std::sync::LazyLock;

use crate::{Error, Result};

const ORDER: usize = 32;
const GOAL: f64 = 1e-13;
/// What is still accepted when noise in the density keeps the goal out of reach.
const TOLERANCE: f64 = 1e-8;
/// Over this many panels, noise averages out to a few hundredths of its size.
const AVERAGING_PANELS: usize = 4000;
/// A jump takes 40 halvings, so this resolves a histogram of some thousands of bins.
const MAX_PANELS: usize = 1 << 17;

pub const NO_CONVERGENCE: Error = Error::NoConvergence {
    what: "the quadrature of the posterior",
};

/// The nodes on [0, 1], with the weights of the rule and of the nested rule of half the order.
static RULE: LazyLock<[[f64; 3]; ORDER + 1]> = LazyLock::new(|| {
    // Integrates, term by term, the cosine series that interpolates at the nodes.
    let weight = |k: usize, order: usize| {
        let halved_at =
            |index: usize, end: usize| if index == 0 || index == end { 1.0 } else { 2.0 };
        let term = |j: usize| {
            let angle = PI * (2 * j * k) as f64 / order as f64;
            halved_at(j, order / 2) * angle.cos() / (1.0 - (4 * j * j) as f64)
        };
        halved_at(k, order) * (0..=order / 2).map(term).sum::<f64>() / (2 * order) as f64
    };
    std::array::from_fn(|k| {
        let coarse = if k % 2 == 0 {
            weight(k / 2, ORDER / 2)
        } else {
            0.0
        };
        [
            (0.5 * PI * k as f64 / ORDER as f64).sin().powi(2),
            weight(k, ORDER),
            coarse,
        ]
    })
});

/// The points `anchor + t` for t from `from` to `to`. With the anchor apart, a panel can be
/// narrower than the spacing of the floats around it.
#[derive(Clone, Copy)]
pub struct Panel {
    pub anchor: f64,
    pub from: f64,
    pub to: f64,
}

struct Estimate {
    panel: Panel,
    moments: [f64; 3],
    errors: [f64; 3],
}

/// The mean and variance of a position under a density that need not be normalised.
/// `sample(anchor, t)` gives the position and the density there, to the relative error `noise`.
pub fn mean_and_variance(
    panels: &[Panel],
    noise: f64,
    sample: impl Fn(f64, f64) -> Result<(f64, f64)>,
) -> Result<(f64, f64)> {
    let estimate = |panel: Panel| {
        let (mut moments, mut errors, width) = ([0.0; 3], [0.0; 3], panel.to - panel.from);
        for &[node, fine, coarse] in RULE.iter() {
            let (position, density) = sample(panel.anchor, panel.from + width * node)?;
            let mut term = density * width.abs();
            for (moment, error) in moments.iter_mut().zip(&mut errors) {
                *moment += fine * term;
                *error += (fine - coarse) * term;
                term *= position;
            }
        }
        Ok(Estimate {
            panel,
            moments,
            errors,
        })
    };
    let mut estimates = panels
        .iter()
        .copied()
        .map(estimate)
        .collect::<Result<Vec<_>>>()?;
    loop {
        let total = |k: usize| {
            estimates
                .iter()
                .map(|estimate| estimate.moments[k])
                .sum::<f64>()
        };
        let (mass, first, second) = (total(0), total(1), total(2));
        let scales = [mass, mass.sqrt() * second.sqrt(), second];
        let error_of = |estimate: &Estimate| {
            let relative = estimate
                .errors
                .iter()
                .zip(scales)
                .map(|(error, scale)| error.abs() / scale);
            relative.fold(0.0, f64::max)
        };
        let error: f64 = estimates.iter().map(error_of).sum();
        if !(mass > 0.0 && (mass + second).is_finite()) {
            return Err(NO_CONVERGENCE);
        }
        let averaged = error <= noise && estimates.len() > AVERAGING_PANELS;
        if error <= GOAL || averaged || estimates.len() > MAX_PANELS {
            let result = (first / mass, second / mass - (first / mass).powi(2));
            return if error <= TOLERANCE || averaged {
                Ok(result)
            } else {
                Err(NO_CONVERGENCE)
            };
        }
        let share = error / (2 * estimates.len()) as f64;
        for index in 0..estimates.len() {
            if error_of(&estimates[index]) >= share {
                let panel = estimates[index].panel;
                let middle = panel.from.midpoint(panel.to);
                estimates[index] = estimate(Panel {
                    to: middle,
                    ..panel
                })?;
                estimates.push(estimate(Panel {
                    from: middle,
                    ..panel
                })?);
            }
        }
    }
}
