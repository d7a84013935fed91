//! Expansions of M for one argument much larger than the others.

use super::Problem;
use super::estimate::Real;
use crate::arithmetic::elementary::{NEGLIGIBLE, cos_pi};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::bessel::scaled_bessel_j;
use crate::gamma::scaled_gamma;
use crate::pochhammer::gamma_ratio;

/// Beyond this, a phase is rounded by more than a correction of first order can put back.
const MOST_PHASE: f64 = 1e13;

/// DLMF 13.7.2: an exponential part and an algebraic one.
pub fn large_x(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    let gap = -a + b;
    if x < 2.0 * a.hi.abs().max(gap.hi.abs()) + 40.0 {
        return None;
    }
    // x⁻ᵖ Γ(b)/Γ(b - p).
    let lead = |p: Wide, rest: Wide| {
        let ratio = || gamma_ratio(b.into(), -p);
        if rest.is_pole() {
            0.0.into()
        } else {
            Scaled::power(x, -p.hi) / ratio()
        }
    };
    let exponential = if a.is_pole() {
        0.0.into()
    } else {
        let sum = falling_sum(-a + 1.0, gap, x)?;
        (lead(gap, a) * sum).times_exp(x - shift)
    };
    let algebraic = (lead(a, gap) * cos_pi(a.hi)).times_exp(-shift);
    let growth = 2.0 * (a.hi / x * (1.0 - gap.hi)).abs();
    if algebraic.abs().ln() + growth < exponential.abs().ln() - 40.0 {
        return Some(exponential);
    }
    Some(exponential + algebraic * falling_sum(a, -gap + 1.0, -x)?)
}

/// Σ (p)ₖ (q)ₖ/(k! xᵏ), if its terms fall until they are negligible.
fn falling_sum(p: Wide, q: Wide, x: f64) -> Option<f64> {
    let (mut term, mut tail, mut k) = (1.0f64, 0.0, 0.0);
    while term.abs() > 0.25 * NEGLIGIBLE {
        let ratio = f64::shifted(p, k) / x * (f64::shifted(q, k) / (k + 1.0));
        if ratio.abs() > 0.8 {
            return None;
        }
        term *= ratio;
        tail += term;
        k += 1.0;
    }
    Some(1.0 + tail)
}

/// The limit (1 - x/b)⁻ᵃ as b and x grow together, where its first correction is negligible.
pub fn large_b(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    if b < 1e12 || x >= b || shift != 0.0 {
        return None;
    }
    let (a, half_width) = (a.hi, 0.5 * b - 0.5 * x);
    let spread = (a.abs() + 1.0) * (0.5 * x / half_width).abs();
    let ln_base = if x > 0.5 * b {
        ((b - x) / b).ln()
    } else {
        (-x / b).ln_1p()
    };
    (spread * (spread / b) < NEGLIGIBLE).then(|| Scaled::new(1.0, -a * ln_base))
}

/// Tricomi's series in Bessel functions (Abramowitz and Stegun 13.3.7), if its terms fall quickly.
///
/// Their argument 2√(κx) is a large phase, so its rounding is put back by DLMF 10.6.2.
pub fn large_negative_a(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    let kappa = 0.5 * b - a.hi;
    let (root, ratio) = (kappa.sqrt() * x.sqrt(), 0.5 * x.sqrt() / kappa.sqrt());
    if !(kappa > 2e3
        && 2.0 * root < MOST_PHASE
        && x * ratio < 12.0
        && b.abs() < 0.01 * kappa
        && b.abs() * ratio * ratio < 2.0)
    {
        return None;
    }
    let lost = 2.0 * ((-a + 0.5 * b).sqrt() * Wide::from(x).sqrt() - root).hi;
    let mut above = scaled_bessel_j(b - 1.0, 2.0 * root);
    // To be called for n = 0, 1, 2, ... in turn.
    let mut bessel = |n: f64| {
        let at = std::mem::replace(&mut above, scaled_bessel_j(b + n, 2.0 * root));
        at * (1.0 + lost * (b + (n - 1.0)) / (2.0 * root)) + above * -lost
    };
    let mut weights = [0.0, 1.0, 0.0];
    let mut sum = bessel(0.0);
    bessel(1.0); // Its weight is 0.
    for n in (2..120).map(f64::from) {
        let next = ratio * ((n + b - 2.0) * ratio * weights[1] - 0.5 * x * weights[0]) / n;
        weights = [weights[1], weights[2], next];
        sum = sum + bessel(n) * next;
        if weights.iter().all(|weight| weight.abs() < NEGLIGIBLE) {
            let lead = scaled_gamma(b.into()) * Scaled::power(root, 1.0 - b);
            let lead = lead.times_exp((1.0 - b) * lost / (2.0 * root));
            return Some((lead * sum).times_exp(0.5 * x - shift));
        }
    }
    None
}
