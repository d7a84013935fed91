//! Quadratures that replace a long series whose leading terms have one sign.

use std::f64::consts::TAU;

use super::Problem;
use super::series::is_long;
use super::terms::{highest_peak, level_points, term};
use crate::arithmetic::elementary::{NEGLIGIBLE, hypot, ln_gap};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::gamma::{scaled_gamma, stirling_remainder};
use crate::pochhammer::gamma_ratio;

/// The series as the integral of its terms over k, when they form a bell far from k = 0.
/// The trapezoid rule takes about 30 nodes, however wide the bell is.
pub fn around_peak(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    let k = level_points(a.hi, b, x)[0];
    let (upper, lower, count) = (a + k, Wide::sum(b, k), Wide::sum(k, 1.0));
    let width = (1.0 / lower.hi + 1.0 / count.hi - 1.0 / upper.hi)
        .sqrt()
        .recip();
    if a.is_pole() || !(k > 400.0 && upper.hi.min(lower.hi).min(k) > 12.0 * width + 20.0) {
        return None;
    }
    let tilt = (upper / lower * (Wide::from(x) / count) - 1.0).hi.ln_1p();
    let top = term(a, b, x, k.into(), -shift);
    // Double-double must resolve the parts of the exponent, which are of the order of k ln k.
    let is_resolved = k * 1e-30 < 1e-12 + 1e-15 * top.exponent.abs();
    let rival = if a.hi > 0.0 && b > 0.0 {
        0.0
    } else {
        highest_peak(a, b, x, 0.0, k - width - 1e-12 * k).1.max(0.0)
    };
    let lead = top.abs().times_exp(shift).ln() - rival;
    if !(is_resolved && lead > 45.0) {
        return None;
    }
    if width > 1e8 {
        return Some((top * (TAU.sqrt() * width)).times_exp(0.5 * (tilt * width).powi(2)));
    }
    // ln((z)ⱼ/zʲ), by DLMF 5.11.1.
    let bend = |z: f64, j: f64| {
        let gap = ln_gap(1.0 + j / z, j / z);
        (j - 0.5) * (j / z - gap) - z * gap + (stirling_remainder(z + j) - stirling_remainder(z))
    };
    let (step, mut sum) = (0.65 * width, 1.0);
    for step in [step, -step] {
        let (mut j, mut height) = (0.0, 1.0);
        while height > NEGLIGIBLE {
            j += step;
            height = (j * tilt + bend(upper.hi, j) - bend(lower.hi, j) - bend(count.hi, j)).exp();
            sum += height;
        }
    }
    Some(top * (step * sum))
}

/// Euler's integral (DLMF 13.4.1) for x near a large b, where the series takes √b terms.
///
/// The trapezoid rule runs in v, with t = centre·exp(v - exp(-v - 4)): the inner exponential
/// shortens the slow tail towards t = 0.
pub fn euler_integral(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    let excess = (Wide::sum(x, -b) + a + 1.0).hi;
    let is_near = is_long(a, b, x) && excess < 45.0 * b.sqrt();
    let (a, power) = (a.hi, b - a.hi - 1.0);

    if !(a > 0.0 && a < 1e3 && is_near) {
        return None;
    }
    let root = hypot(excess, 2.0 * a.max(1.0).sqrt() * power.sqrt());
    let centre = if excess > 0.0 {
        0.5 * (excess + root) / power
    } else {
        2.0 * a.max(1.0) / (root - excess)
    };
    let step = (0.4 / (a + power * centre * centre).sqrt()).min(0.1);
    let ln_rest = |t: f64| excess * t - power * ln_gap(1.0 - t, -t);
    let (top, mut sum) = (ln_rest(centre), 0.0);
    // The integrand is carried times a·exp(-top), as the tail of a tiny a has area 1/a.
    let ln_floor = a.min(1.0).ln();
    for (mut node, direction) in [(0.0, 1.0), (-1.0, -1.0)] {
        loop {
            let v: f64 = node * step;
            let bend = (-v - 4.0).exp();
            let t = centre * (v - bend).exp();
            let height =
                (a * (v - bend) + ln_rest(t.min(1.0)) - top + bend.ln_1p() + 0.5 * ln_floor).exp();
            sum += height;
            let is_past = direction > 0.0 || a * (v - bend) < -40.0 || bend > 1e300;
            if !sum.is_finite() || is_past && height <= NEGLIGIBLE * sum {
                break;
            }
            node += direction;
        }
    }
    let weight =
        Scaled::power(centre, a) / gamma_ratio(b.into(), (-a).into()) / scaled_gamma(a.into());
    let value = (weight * (step * sum / a.min(1.0).sqrt())).times_exp(top);
    (a > 1e-290 && sum.is_finite()).then(|| value.times_exp(-shift))
}
