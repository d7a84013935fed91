//! Recurrences that lower a and then b, from a start where the series does not cancel.
//!
//! M outgrows the other solution as b falls, and as a falls provided that b ≥ x. The steps carry
//! M and x dM/dx, which loses less than a three-term recurrence when x is small.

use super::estimate::{Estimate, Real};
use super::{Problem, series};
use crate::arithmetic::elementary::{cold_path, is_pole, nearest};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;

const MAX_STEPS: f64 = 4e6;

/// A step in a divides by b - a, so the first one starts at least this far from a = b.
const LEAST_GAP: f64 = 0.25;

/// Lowers a at a b where that is stable, and then lowers b.
pub fn from_benign_start<T: Real>(problem: Problem) -> Option<Estimate<T>> {
    let Problem { a, b, x, .. } = problem;
    // A polynomial has no exponential part, so a can fall at its own b, unless that is tiny.
    let lowest_b = match (a.hi < -0.5, a.is_pole()) {
        (true, false) => x.max(0.5),
        (_, true) if is_pole(b) || x > -a.hi && b < -0.5 => b,
        _ => 0.5,
    };
    from_b_above(problem, lowest_b)
}

/// Lowers a alone, which is also stable while b is far below both a and x.
pub fn at_own_b<T: Real>(problem: Problem) -> Option<Estimate<T>> {
    from_b_above(problem, problem.b)
}

fn from_b_above<T: Real>(Problem { a, b, x, .. }: Problem, lowest_b: f64) -> Option<Estimate<T>> {
    let b_steps = (lowest_b - b).ceil().max(0.0);
    let top_b = Wide::sum(b, b_steps);
    // The quadratures are only as accurate as a double, and need a positive a.
    let by_quadrature = T::UNIT >= f64::EPSILON && series::is_long(a, top_b.hi, x);
    let a_steps = if by_quadrature {
        (1.0 - a.hi).floor()
    } else {
        let steps = nearest(-a.hi);
        steps - f64::from((top_b - a - steps).hi.abs() < LEAST_GAP && !a.is_pole())
    }
    .max(0.0);
    if !(1.0..=MAX_STEPS).contains(&(a_steps + b_steps)) {
        return None;
    }
    let start = if by_quadrature {
        start_by_quadrature(a + a_steps, top_b.hi, x)?
    } else {
        series::sum::<T>(a + a_steps, top_b, x)?
    };
    let mut state = State::new(start);
    let (zero, argument, gap) = (T::from(0.0), T::from(x), top_b - a);
    let (slack, is_close) = (gap - x, x > 0.5 * gap.hi.abs());
    for k in (1..=a_steps as u32).rev().map(f64::from) {
        // DLMF 13.3.15 and 13.3.19.
        let (lowered, width) = (T::shifted(a, k - 1.0), T::shifted(gap, -k));
        let scale = T::from(1.0) / width;
        let push = lowered * scale;
        // 1 - x/width, in the form that does not cancel.
        let (keep, rest) = if is_close {
            (0.0, T::shifted(slack, -k))
        } else {
            (1.0, zero - argument)
        };
        state.step(
            keep,
            [[rest * scale, scale], [argument * push, zero - push]],
        );
    }
    let a = T::shifted(a, 0.0);
    for k in (0..b_steps as u32).rev().map(f64::from) {
        // DLMF 13.3.15, 13.3.17 and 13.3.18.
        let (mut lowered, mut keep) = (T::shifted(b.into(), k), 1.0);
        if lowered.rounded().abs() < 1e-30 {
            let (fraction, twos) = libm::frexp(lowered.rounded());
            (lowered, keep) = (fraction.into(), libm::ldexp(1.0, twos));
            state.estimate.twos -= f64::from(twos);
        }
        let scale = T::from(1.0) / lowered;
        let pull = argument * scale;
        state.step(keep, [[zero, scale], [a * pull, pull]]);
    }
    Some(Estimate {
        error: T::UNIT * state.covariance[0].abs().sqrt(),
        ..state.estimate
    })
}

/// The start for a > 0 where the series is long.
fn start_by_quadrature<T: Real>(a: Wide, b: f64, x: f64) -> Option<Estimate<T>> {
    let at = |a, b| {
        Problem {
            a,
            b,
            x,
            shift: 0.0,
        }
        .by_expansion()
        .map(Scaled::value)
    };
    let (value, slope) = (at(a, b)?, a.hi * (x / b) * at(a + 1.0, b + 1.0)?);
    let error = 16.0 * f64::EPSILON * value.abs();
    Some(Estimate {
        value: value.into(),
        slope: slope.into(),
        error,
        twos: 0.0,
    })
}

struct State<T> {
    estimate: Estimate<T>,
    /// Of the rounding errors in the value and the slope, taken as independent at each step:
    /// the value's variance, the covariance and the slope's variance, in squared units of rounding.
    covariance: [f64; 3],
}

impl<T: Real> State<T> {
    fn new(start: Estimate<T>) -> Self {
        let size = start.value.rounded().abs() + start.slope.rounded().abs();
        let estimate = start.reduced(libm::frexp(size).1);
        let (value, slope) = (estimate.value.rounded(), estimate.slope.rounded());
        let error = estimate.error / T::UNIT;
        // The series' slope is a weighted sum of the same terms, so it is about as accurate.
        let slope_error = error * slope.abs() / (value.abs() + error * 1e-3);
        Self {
            estimate,
            covariance: [error * error, 0.0, slope_error * slope_error],
        }
    }

    /// Applies `matrix`, and adds `keep` times the old value to the new one. Adding `keep` to the
    /// matrix instead would round the same way for many steps.
    #[inline(always)]
    fn step(&mut self, keep: f64, matrix: [[T; 2]; 2]) {
        let Estimate { value, slope, .. } = self.estimate;
        let parts = matrix.map(|[left, right]| (left * value, right * slope));
        self.estimate.value = value * keep.into() + (parts[0].0 + parts[0].1);
        self.estimate.slope = parts[1].0 + parts[1].1;

        let mut sizes = parts.map(|(left, right)| left.rounded().abs() + right.rounded().abs());
        sizes[0] += keep * value.rounded().abs();
        let [[p, q], [r, s]] = matrix.map(|row| row.map(T::rounded));
        let p = p + keep;
        let [vv, vs, ss] = self.covariance;
        let (top, bottom) = (
            (p * vv + q * vs, p * vs + q * ss),
            (r * vv + s * vs, r * vs + s * ss),
        );
        self.covariance = [
            top.0 * p + top.1 * q + 0.25 * sizes[0] * sizes[0],
            top.0 * r + top.1 * s,
            bottom.0 * r + bottom.1 * s + 0.25 * sizes[1] * sizes[1],
        ];
        let size = sizes[0] + sizes[1];
        if !(1e-40..1e40).contains(&size) {
            cold_path();
            let twos = libm::frexp(size).1;
            self.estimate = self.estimate.reduced(twos);
            self.covariance = self.covariance.map(|entry| libm::ldexp(entry, -2 * twos));
        }
    }
}
