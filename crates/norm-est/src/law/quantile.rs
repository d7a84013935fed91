//! Quantiles of a norm, from its tails.

use crate::root::increasing_root;

/// One side of a distribution: P(R ≤ x) or P(R > x).
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    Lower,
    Upper,
}

impl Tail {
    /// This tail at `x` of a law with all its mass at `point`.
    pub(crate) fn of_point(self, point: f64, x: f64) -> f64 {
        f64::from((point > x) == (self == Self::Upper))
    }

    pub(crate) fn other(self) -> Self {
        if self == Self::Lower {
            Self::Upper
        } else {
            Self::Lower
        }
    }
}

/// A law at one point x.
pub(crate) struct Local {
    /// The mass of the tail asked for.
    pub(crate) mass: f64,
    pub(crate) ln_density: f64,
    /// d ln(density)/d ln x.
    pub(crate) elasticity: f64,
}

/// The x at which `tail` has mass `p`; NaN unless `p` is in [0, 1].
///
/// The start is Wilson and Hilferty's: the
/// cube root of R², whose mean is `rms`² and whose standard deviation is `variation` times that,
/// is nearly normal.
pub(crate) fn invert_tail(
    evaluate: impl Fn(Tail, f64) -> Local,
    tail: Tail,
    p: f64,
    rms: f64,
    variation: f64,
) -> f64 {
    if !(0.0..=1.0).contains(&p) {
        return f64::NAN;
    }
    // The smaller tail is the one known to full relative accuracy.
    let (tail, p) = if p > 0.5 {
        (tail.other(), 1.0 - p)
    } else {
        (tail, p)
    };
    let sign = if tail == Tail::Lower { 1.0 } else { -1.0 };
    if p == 0.0 {
        return if tail == Tail::Lower {
            0.0
        } else {
            f64::INFINITY
        };
    }
    let third = variation / 3.0;
    let root = (1.0 - third * third - sign * specfun::gaussian_q_inv(p) * third).max(0.1);
    let gap = |x: f64| {
        let Local {
            mass,
            ln_density,
            elasticity,
        } = evaluate(tail, x);
        let (value, slope) = (sign * (mass / p).ln(), (ln_density + (x / mass).ln()).exp());
        // Bending the slope like this turns Newton's step into Halley's, whose error is cubic.
        let bend = value * (1.0 + elasticity - sign * slope) / (2.0 * slope);
        (
            value,
            if bend.abs() < 0.5 {
                slope * (1.0 - bend)
            } else {
                slope
            },
        )
    };
    increasing_root(gap, rms * root * root.sqrt(), f64::INFINITY, 2e-5)
}
