//! M for negative b as the sum of two parts, neither of which cancels.

use super::estimate::Real;
use super::terms::{ln_gamma_wide, term};
use super::{Problem, solve};
use crate::arithmetic::elementary::{is_pole, parity};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;

const MAX_DEPTH: u32 = 1 << 22;

/// M for b < -x < a, the one region where lowering b is unstable.
///
/// By DLMF 13.2.42, M is a multiple of U(a, b, x) plus a multiple of x¹⁻ᵇ M(a - b + 1, 2 - b, x).
/// The second has positive terms, and the Wronskian (DLMF 13.2.36) gives the first from it.
pub fn regular_plus_singular(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    if !(x > 0.0 && b < -x && -x < a.hi) || is_pole(b) || a.is_pole() {
        return None;
    }
    let power = Wide::sum(1.0, -b);
    let raised = a + power;
    // Both carry a factor exp(-x), by Kummer's transformation.
    let value = solve(-a + 1.0, 2.0 - b, -x)?;
    let slope = solve(-a + 1.0, 3.0 - b, -x)? * (x / (2.0 - b));
    let singular = term(a, b, x, power, x - shift) * value;
    let regular = |fraction: f64| {
        (Scaled::from(power.hi / raised.hi) / (slope + value * fraction)).times_exp(-shift)
    };
    if a.hi > 0.0 && (regular(0.0) / singular).abs().ln() < -40.0 {
        return Some(singular);
    }
    Some(regular(u_fraction(a, raised, x)?) + singular)
}

/// -x U′/(cU) for U(c, c - a + 1, x): the fraction x/(x + a/(1 + (c + 1)/(x + (a + 1)/(1 + ⋯))))
/// of DLMF 13.5.3. Its convergents swing widely, so it is evaluated from the far end.
fn u_fraction(a: Wide, c: Wide, x: f64) -> Option<f64> {
    let from_depth = |depth: u32| {
        let level =
            |rest: f64, k| x + f64::shifted(a, k) * rest / (rest + f64::shifted(c, k + 1.0));
        x / (0..depth).rev().map(f64::from).fold(x, level)
    };
    let (mut depth, mut previous) = (16, from_depth(16));
    while depth < MAX_DEPTH {
        depth *= 2;
        let value = from_depth(depth);
        if (value - previous).abs() <= 1e-14 * value.abs() {
            return Some(value);
        }
        previous = value;
    }
    None
}

/// M(-n, -n - m, -t) for whole n and m, where Kummer's transformation needs a second term.
///
/// It is the integral of exp(-u) uᵐ (u - t)ⁿ/(n + m)! over u > 0, which is cut at u = t.
pub fn truncated_polynomial(Problem { a, b, x, .. }: Problem) -> Option<Scaled> {
    if !(is_pole(b) && x < 0.0) {
        return None;
    }
    let (n, m) = (-a, a - b);
    let ln_factorial = |k: Wide| ln_gamma_wide(k + 1.0);
    let power = n + m + 1.0;
    let ln_beta = ln_factorial(n) + ln_factorial(m) - ln_factorial(power);
    let ln_weight = power * Wide::from(-x).ln() + ln_beta - ln_factorial(n + m);
    let below = Scaled::exp(ln_weight) * parity(n.hi) * solve(m + 1.0, 2.0 - b, x)?;
    (b > -1e15).then_some(solve(-m, b, -x)?.times_exp(x) + below)
}
