//! M for a far below 0 and x > 0, by steepest descents, at a cost that does not grow with a.
//!
//! By DLMF 13.4.10, M is Γ(b) Γ(1 - a)/(π Γ(b - a)) times the imaginary part of the integral of
//! -exp(xt) (-t)ᵖ (1 - t)^q from t = 1 to -∞ above the real line, with p = a - 1, q = b - a - 1.

use std::f64::consts::{FRAC_PI_4, PI};

use super::Problem;
use super::terms::ln_gamma_wide;
use crate::arithmetic::elementary::{hypot, is_pole};
use crate::arithmetic::phasor::Phasor;
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::gamma::{gamma_sign, sin_pi_wide};

/// With -p or q below this, a bell is too wide beside its distance from t = 0 or t = 1.
const LEAST_POWER: f64 = 1e3;
/// Beyond this, double-double no longer resolves the phase.
const MOST_SIZE: f64 = 1e15;
/// In widths of the bell. The trapezoid rule then errs by about exp(-2π²/STEP²).
const STEP: f64 = 0.6;
/// The nodes on each side, which reach to where the bell is below exp(-40).
const NODES: i32 = 17;
/// The largest cubic coefficient of the exponent that allows both. It grows as two saddles meet.
const MOST_SKEW: f64 = 0.01;
/// The largest width over the distance to t = 0 or 1, for which [`TERMS`] terms are enough.
const MOST_WIDTH: f64 = 0.03;
const TERMS: usize = 32;

struct Integrand {
    p: Wide,
    q: Wide,
    x: f64,
    /// The logarithm of the factor before the integral.
    ln_front: Wide,
}

pub fn loop_integral(Problem { a, b, x, shift }: Problem) -> Option<Scaled> {
    let (p, q) = (a - 1.0, -a + b - 1.0);
    let is_large = q.hi.min(-p.hi) > LEAST_POWER && q.hi.max(-p.hi).max(x) < MOST_SIZE;
    // The saddles of a small x lie far out, where only b or the phase √(-px) narrows a bell.
    let is_narrow = (b * b).max(-p.hi * x) > LEAST_POWER * LEAST_POWER;
    if !(is_large && is_narrow && x > 0.0) || is_pole(b) {
        return None;
    }
    let ln_gammas = ln_gamma_wide(b.into()) + ln_gamma_wide(-p) - ln_gamma_wide(q + 1.0);
    let integrand = Integrand {
        p,
        q,
        x,
        ln_front: ln_gammas - shift,
    };
    // The saddles are the roots of x t² - (x - b + 2) t - p.
    let middle = (Wide::sum(x, -b) + 2.0) * 0.5;
    let discriminant = (middle * middle + p * x).hi;
    let root = discriminant.abs().sqrt();
    let integral = if discriminant < 0.0 {
        integrand.over_complex_saddle(middle.hi / x, root / x, root)?
    } else {
        let outer = middle.hi + root.copysign(middle.hi);
        let (near, far) = (-p.hi / outer, outer / x);
        // The path runs along the real line over one saddle, and turns off it at the other.
        let along = |t, sense| integrand.over_real_saddle(t, root, Phasor { re: sense, im: 0.0 });
        let across = |t, sense| {
            Some(integrand.over_real_saddle(t, root, Phasor { re: 0.0, im: sense })? * 0.5)
        };
        if near < 0.0 {
            across(near, -1.0)?
        } else if far < 1.0 {
            along(far, -1.0)? + across(near, 1.0)?
        } else {
            along(near, 1.0)? + across(far, 1.0)?
        }
    };
    Some(integral * (-gamma_sign(b) / PI))
}

impl Integrand {
    fn over_complex_saddle(&self, re: f64, im: f64, root: f64) -> Option<Scaled> {
        let (from_zero, from_one) = (angle((-re).into(), im), angle(Wide::sum(1.0, -re), im));
        let phase = Wide::product(self.x, im) - self.p * from_zero - self.q * from_one;
        let heading = Phasor::unit(5.0 * FRAC_PI_4 - 0.5 * (from_zero + from_one).hi);
        let turn = Phasor::unit(phase.hi) * Phasor::unit(phase.lo);
        self.over_saddle(Phasor { re, im }, root, heading, turn)
    }

    fn over_real_saddle(&self, t: f64, root: f64, heading: Phasor) -> Option<Scaled> {
        let half_turns = self.p * f64::from(t > 0.0) + self.q * f64::from(t > 1.0);
        let turn = Phasor {
            re: sin_pi_wide(half_turns + 0.5),
            im: -sin_pi_wide(half_turns),
        };
        self.over_saddle(Phasor { re: t, im: 0.0 }, root, heading, turn)
    }

    /// The imaginary part of the integral along a straight line through the saddle t, where the
    /// integrand has the phase `turn`. The saddles are 2·root/x apart.
    fn over_saddle(&self, t: Phasor, root: f64, heading: Phasor, turn: Phasor) -> Option<Scaled> {
        let distances = [hypot(t.re, t.im), hypot(t.re - 1.0, t.im)];
        let width = (distances[0] * distances[1] / (2.0 * root)).sqrt();
        let stride = heading * width;
        // The stride over t and over t - 1, negated, as ln(1 + u) is -Σ (-u)ᵏ/k.
        let [u, v] = [0, 1].map(|i| {
            stride
                * Phasor {
                    re: i as f64 - t.re,
                    im: t.im,
                }
                * distances[i].powi(-2)
        });
        let (mut series, mut powers) = ([u; TERMS], (u * u * self.p.hi, v * v * self.q.hi));
        for (coefficient, k) in series.iter_mut().zip(3..) {
            powers = (powers.0 * u, powers.1 * v);
            *coefficient = (powers.0 + powers.1) * (-1.0 / f64::from(k));
        }
        let is_narrow = width < MOST_WIDTH * distances[0].min(distances[1]);
        if !(is_narrow && hypot(series[0].re, series[0].im) < MOST_SKEW) {
            return None;
        }
        let zero = Phasor { re: 0.0, im: 0.0 };
        let bell = (-NODES..=NODES).fold(zero, |sum, node| {
            let s = STEP * f64::from(node);
            let bend = series.iter().rev().fold(zero, |bend, &c| bend * s + c) * s.powi(3);
            sum + Phasor::unit(bend.im) * (bend.re - 0.5 * s * s).exp()
        });
        let ln_distance = |re: Wide| (re * re + Wide::product(t.im, t.im)).ln() * 0.5;
        let ln_height = Wide::product(self.x, t.re)
            + self.p * ln_distance(t.re.into())
            + self.q * ln_distance(Wide::sum(1.0, -t.re));
        Some(Scaled::exp(ln_height + self.ln_front) * (STEP * (turn * stride * bell).im))
    }
}

/// The argument of re + i·im, for im > 0.
fn angle(re: Wide, im: f64) -> Wide {
    let size = re * re.hi.signum();
    let acute = if im < size.hi {
        (Wide::from(im) / size).atan()
    } else {
        Wide::PI * 0.5 - (size / im).atan()
    };
    if re.hi < 0.0 { Wide::PI - acute } else { acute }
}
