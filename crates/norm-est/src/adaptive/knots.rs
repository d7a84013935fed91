//! A law held as its quantiles at fixed normal scores. Such laws interpolate: a weighted mean of
//! quantile functions is a quantile function, whose mean is the weighted mean.

use super::grid::{Nodes, origin};
use crate::law::chi::Tail;
use crate::law::prior_free::{confidence_limit, moments_from_quantiles};
use specfun::{gaussian_q, gaussian_q_inv, marcum_q};
use std::sync::{LazyLock, OnceLock};

/// One more than a power of two, for bisection.
pub(super) const KNOTS: usize = 33;
/// Between normal scores, which thus run from −4 to 4. Beyond them the tails go on as normal ones.
const SCORE_STEP: f64 = 0.25;

fn score(knot: f64) -> f64 {
    (knot - (KNOTS / 2) as f64) * SCORE_STEP
}

static BELOW: LazyLock<[f64; KNOTS]> =
    LazyLock::new(|| std::array::from_fn(|knot| gaussian_q(-score(knot as f64))));

/// Where the quantile at `p` lies: the knot below it, and the share of the way to the next.
pub(super) fn place(tail: Tail, p: f64) -> (usize, f64) {
    let score = gaussian_q_inv(p) * if tail == Tail::Upper { 1.0 } else { -1.0 };
    let position = score / SCORE_STEP + (KNOTS / 2) as f64;
    let knot = (position as usize).min(KNOTS - 2);
    (knot, position - knot as f64)
}

/// The mass of `tail` at `x`, for the law whose quantile at each knot is `quantile`.
pub(super) fn probability(quantile: impl Fn(usize) -> f64, tail: Tail, x: f64) -> f64 {
    let (mut knot, mut span) = (0, KNOTS - 1);
    while span > 1 {
        span /= 2;
        knot += if quantile(knot + span) <= x { span } else { 0 };
    }
    let (low, high) = (quantile(knot), quantile(knot + 1));
    let score = score(knot as f64 + (x - low) / (high - low).max(f64::MIN_POSITIVE));
    gaussian_q(if tail == Tail::Upper { score } else { -score })
}

#[derive(Debug)]
pub(super) struct Knots {
    pub(super) mean: f64,
    pub(super) std_dev: f64,
    /// A mass at 0 is held as quantiles that go on below 0, so that it survives interpolation.
    pub(super) quantiles: [f64; KNOTS],
}

impl Knots {
    /// From the `masses` of the cells of `nodes`, from `first` on, with errors taken about `mean`.
    pub(super) fn from_masses(mean: f64, nodes: &Nodes, first: usize, masses: &[f64]) -> Self {
        let total: f64 = masses.iter().sum();
        let square: f64 = masses
            .iter()
            .zip(&nodes.at[first..])
            .map(|(mass, at)| mass * (at - mean).powi(2))
            .sum();
        // The cell at 0 cannot tell 0 from nearly 0, so each has half of it.
        let at_zero = if nodes.at[first] == 0.0 {
            masses[0] / 2.0
        } else {
            0.0
        };
        let (mut cell, mut below, mut mass) = (0, at_zero, masses[0] - at_zero);
        let quantiles = BELOW.map(|p| {
            while below + mass < p * total && cell + 1 < masses.len() {
                (cell, below, mass) = (cell + 1, below + mass, masses[cell + 1]);
            }
            nodes.edges[first + cell] + nodes.cell(first + cell) * (p * total - below) / mass
        });
        Self {
            mean,
            std_dev: (square / total).sqrt(),
            quantiles,
        }
        .with_mass_at_zero(at_zero / total)
    }

    fn with_mass_at_zero(mut self, mass: f64) -> Self {
        if mass > BELOW[0] {
            let end = -gaussian_q_inv(mass.min(BELOW[KNOTS - 1]));
            for knot in (0..KNOTS).take_while(|&knot| BELOW[knot] <= mass) {
                self.quantiles[knot] = score(knot as f64) - end;
            }
        }
        self
    }

    fn prior_free(dof: f64, seen: f64) -> Self {
        let quantiles = BELOW.map(|p| confidence_limit(dof, seen, Tail::Lower, p));
        let (mean, std_dev) = moments_from_quantiles(&quantiles, SCORE_STEP);
        Self {
            mean,
            std_dev,
            quantiles,
        }
        .with_mass_at_zero(marcum_q(dof / 2.0, 0.0, seen))
    }
}

/// Laws that are worked out when first asked for.
pub(super) type Lazy = Vec<OnceLock<Box<Knots>>>;

/// The prior-free law at lengths that are evenly spaced near the noise floor, and geometrically
/// beyond: the index is the leading bits of a floating-point number.
#[derive(Debug)]
pub(super) struct PriorFreeTable {
    dof: f64,
    /// The length whose key is 0.
    base: f64,
    laws: OnceLock<Lazy>,
}

impl PriorFreeTable {
    /// The first key. With 32 lengths to an octave, they start ¼ apart.
    const FIRST_KEY: f64 = 8.0;
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - 5;
    /// Beyond this length, noise is lost in rounding.
    pub(super) const LONGEST: f64 = 1e15;

    pub(super) fn new(dof: f64) -> Self {
        Self {
            dof,
            base: origin(dof) - Self::FIRST_KEY,
            laws: OnceLock::new(),
        }
    }

    /// The variance by the delta method, kept finite at the noise floor.
    pub(super) fn rough_variance(&self, seen: f64) -> f64 {
        1.0 + 0.5 * self.dof / (seen * seen - self.dof).max(2.0 * self.dof.sqrt())
    }

    /// The two laws to interpolate, and the weight of the second.
    pub(super) fn around(&self, seen: f64) -> ([&Knots; 2], f64) {
        let bits = |key: f64| key.to_bits() >> Self::DROPPED_BITS;
        let index = |key: f64| (bits(key) - bits(Self::FIRST_KEY)) as usize;
        let laws = self.laws.get_or_init(|| {
            (0..index(4.0 * Self::LONGEST))
                .map(|_| OnceLock::new())
                .collect()
        });
        let key = (seen - self.base).max(Self::FIRST_KEY);
        let ends =
            [0, 1].map(|step| self.base + f64::from_bits((bits(key) + step) << Self::DROPPED_BITS));
        let law = |step: usize| {
            &**laws[index(key) + step]
                .get_or_init(|| Box::new(Knots::prior_free(self.dof, ends[step])))
        };
        // Clear of the noise floor, the quantiles are nearly linear in √(seen² − dof).
        let is_clear = key > 3.0 * Self::FIRST_KEY;
        let [low, here, high] = [ends[0], self.base + key, ends[1]].map(|x| {
            if is_clear {
                (x * x - self.dof).sqrt()
            } else {
                x
            }
        });
        ([law(0), law(1)], (here - low) / (high - low))
    }
}
