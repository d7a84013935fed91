//! The generalised Marcum function: tails and density of the noncentral chi law.
//!
//! With x = a²/2 and y = b²/2, Q is the integral of exp(x/s + ys - x - y) s⁻ᵐ/(1 - s) ds/(2πi)
//! along a loop around 0. The integrand's peak narrows as the curvature √(m² + a²b²) grows.

use std::f64::consts::{LN_2, PI};

use crate::arithmetic::elementary::{NEGLIGIBLE, hypot, ln_gap, polynomial, series_tail};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::bessel::debye;
use crate::erf::erfcx;
use crate::gamma::{LN_SQRT_TAU, ln_gamma_1p};
use crate::incomplete::gamma::{Tail, gamma_q, poisson, upper_over_poisson};

/// From this curvature on, the integrand is negligible where the loop meets the branch cut.
const SHARP_PEAK: f64 = 20.0;
/// Below minus this, a logarithm is its leading exponent to rounding.
const EXPONENT_ALONE: f64 = 1e20;

/// The generalised Marcum function Qₘ(a, b), for real order m > 0 and a, b ≥ 0.
///
/// It is the probability that a noncentral chi variable with 2m degrees of freedom and
/// noncentrality a exceeds b, and keeps its relative accuracy down to underflow.
///
/// ```
/// // With no signal, the envelope of complex Gaussian noise follows Rayleigh's law.
/// assert!((specfun::marcum_q(1.0, 0.0, 3.0) - (-4.5f64).exp()).abs() < 1e-16);
/// ```
pub fn marcum_q(m: f64, a: f64, b: f64) -> f64 {
    marcum_tail(Tail::Upper, m, a, b).value()
}

/// The complement 1 - Qₘ(a, b) of [`marcum_q`], accurate however small it is.
///
/// ```
/// assert!((specfun::marcum_p(1.0, 0.0, 1e-20) / 0.5e-40 - 1.0).abs() < 1e-15);
/// ```
pub fn marcum_p(m: f64, a: f64, b: f64) -> f64 {
    marcum_tail(Tail::Lower, m, a, b).value()
}

/// ln Qₘ(a, b), which stays finite where [`marcum_q`] underflows, and accurate where it is near 1.
///
/// ```
/// assert!((specfun::ln_marcum_q(1.0, 0.0, 45.0) + 1012.5).abs() < 1e-12);
/// ```
pub fn ln_marcum_q(m: f64, a: f64, b: f64) -> f64 {
    marcum_tail(Tail::Upper, m, a, b).ln()
}

/// The logarithm of [`marcum_p`], in the same way.
pub fn ln_marcum_p(m: f64, a: f64, b: f64) -> f64 {
    marcum_tail(Tail::Lower, m, a, b).ln()
}

/// ln(-∂Qₘ(a, b)/∂b), the log density at b of the law of [`marcum_q`], for m > 0 and a, b ≥ 0.
///
/// At b = 0 it is -∞ for m > 1/2, finite for m = 1/2 and +∞ for m < 1/2.
///
/// ```
/// assert!((specfun::ln_marcum_density(1.0, 0.0, 3.0) - (3f64.ln() - 4.5)).abs() < 1e-15);
/// ```
pub fn ln_marcum_density(m: f64, a: f64, b: f64) -> f64 {
    if !is_in_domain(m, a, b) {
        return f64::NAN;
    }
    if m.max(a).max(b) == f64::INFINITY || b == 0.0 && m != 0.5 {
        return if b == 0.0 && m < 0.5 && a.is_finite() {
            f64::INFINITY
        } else {
            f64::NEG_INFINITY
        };
    }
    // The density is b (b/a)ᵐ⁻¹ exp(-x - y) Iₘ₋₁(ab).
    let curvature = hypot(m, a * b);
    if curvature > debye::VALID_FROM + 1.0 {
        let saddle = Saddle::new(Wide::sum(m, -1.0), a, b);
        let radius = hypot(m - 1.0, a * b);
        let (even, odd) = debye::modified_sums(m - 1.0, radius);
        let ln_height = if b < 1.0 {
            b.ln() + ((even + odd) / radius.sqrt()).ln()
        } else {
            ((even + odd) * b.sqrt() / hypot((m - 1.0) / b, a).sqrt()).ln()
        };
        return saddle.exponent.hi + (ln_height - LN_SQRT_TAU);
    }
    // DLMF 10.25.2, times m so that a tiny order survives.
    let xy = 0.25 * (a * b) * (a * b);
    let series = m + xy * (1.0 + series_tail(|k| xy / ((k + 1.0) * (m + k))));
    let ln_power = if m == 0.5 {
        0.0
    } else {
        (2.0 * m - 1.0) * b.ln()
    };
    ln_power + (1.0 - m) * LN_2 - ln_gamma_1p(m) + series.ln() - (0.5 * a * a + 0.5 * b * b)
}

fn is_in_domain(m: f64, a: f64, b: f64) -> bool {
    m > 0.0 && a >= 0.0 && b >= 0.0 && b.min(m.max(a)) < f64::INFINITY
}

/// A probability, as itself or as what it lacks of 1, whichever was computed.
#[derive(Clone, Copy)]
pub(crate) enum Mass {
    Of(Scaled),
    AllBut(Scaled),
}

impl Mass {
    pub(crate) fn value(self) -> f64 {
        match self {
            Self::Of(mass) => mass.value().clamp(0.0, 1.0),
            Self::AllBut(rest) => 1.0 - rest.value().clamp(0.0, 1.0),
        }
    }

    pub(crate) fn ln(self) -> f64 {
        match self {
            Self::Of(mass) => mass.ln().clamp(f64::NEG_INFINITY, 0.0),
            Self::AllBut(rest) => (-rest.value()).ln_1p(),
        }
    }
}

pub(crate) fn marcum_tail(tail: Tail, m: f64, a: f64, b: f64) -> Mass {
    let (known, mass) = smaller_tail(m, a, b);
    if known == tail {
        Mass::Of(mass)
    } else {
        Mass::AllBut(mass)
    }
}

/// A tail that is not near 1, so that the other follows from it.
fn smaller_tail(m: f64, a: f64, b: f64) -> (Tail, Scaled) {
    if !is_in_domain(m, a, b) {
        return (Tail::Lower, f64::NAN.into());
    }
    let away_from_a = if b > a { Tail::Upper } else { Tail::Lower };
    if b == 0.0 || m.max(a).max(b) == f64::INFINITY {
        let empty = if b == f64::INFINITY {
            Tail::Upper
        } else {
            Tail::Lower
        };
        return (empty, 0.0.into());
    }
    let curvature = hypot(m, a * b);
    if curvature >= SHARP_PEAK {
        let saddle = Saddle::new(m.into(), a, b);
        let smaller = if saddle.distance < 0.0 {
            Tail::Lower
        } else {
            Tail::Upper
        };
        return (smaller, saddle.smaller_tail(m, curvature));
    }
    let (x, y) = (0.5 * a * a, 0.5 * b * b);
    if x.max(y) > EXPONENT_ALONE {
        return (away_from_a, Scaled::new(1.0, -x - y));
    }
    if b < 1e-100 {
        // Only the first term counts, and y may have underflowed.
        let ln_lower = m * (2.0 * b.ln() - LN_2) - ln_gamma_1p(m) - x;
        return if ln_lower < -LN_2 {
            (Tail::Lower, Scaled::new(1.0, ln_lower))
        } else {
            (Tail::Upper, (-ln_lower.exp_m1()).into())
        };
    }
    if y < m + x {
        let lower = lower_series(m, x, y);
        // A law with a small mean has most of its mass far below that mean.
        if lower.value() < 0.7 {
            return (Tail::Lower, lower);
        }
    }
    // The rounding of y would cost as many digits as the tail is deep: undo it to first order.
    let slope = (0.5 * (m + curvature) / y - 1.0).min(0.0);
    let rounding = 0.5 * Wide::product(b, b).lo;
    (
        Tail::Upper,
        upper_series(m, x, y).times_exp(slope * rounding),
    )
}

/// Σₖ poisson(m + k, y) times the probability that a Poisson(x) count is at most k.
fn lower_series(m: f64, x: f64, y: f64) -> Scaled {
    let (mut newest, mut term, mut sum, mut k) = (1.0, 1.0, 1.0, 0.0);
    while term > NEGLIGIBLE * sum {
        k += 1.0;
        let step = y / (m + k);
        newest *= step * (x / k);
        term = term * step + newest;
        sum += term;
    }
    poisson(m, y) * Scaled::new(sum, -x)
}

/// The Poisson(x) mixture over k of Q(m + k, y), stepped upwards by DLMF 8.8.6.
fn upper_series(m: f64, x: f64, y: f64) -> Scaled {
    let unit = poisson(m, y);
    let is_far = y > 1.1 * m.max(1.0);
    let mut term = if is_far {
        upper_over_poisson(m, y)
    } else {
        gamma_q(m, y) / unit.value()
    };
    let (mut rise, mut sum, mut k) = (1.0, term, 0.0);
    loop {
        k += 1.0;
        let step = x / k;
        term = (term + rise) * step;
        rise *= step * (y / (m + k));
        sum += term;
        if term <= NEGLIGIBLE * sum || term.is_nan() {
            return unit * Scaled::new(sum, -x);
        }
    }
}

/// The saddle point s of the integrand on the positive axis.
struct Saddle {
    /// s - 1, which is positive when b is below the bulk of the law.
    excess: f64,
    position: f64,
    /// x/s + ys - x - y - m ln s ≤ 0.
    exponent: Wide,
    /// y - x - m.
    distance: f64,
}

impl Saddle {
    fn new(m: Wide, a: f64, b: f64) -> Self {
        // The exponent is homogeneous in x, y and m, so a power of two can keep them in range.
        const SHRINK: f64 = f64::from_bits((1023 - 520) << 52);
        if a.max(b) < 1e150 && m.hi < 1e300 {
            return Self::in_range(m, a, b, || b.ln());
        }
        let ln_b = || b.ln() + SHRINK.ln();
        let saddle = Self::in_range(m * SHRINK * SHRINK, a * SHRINK, b * SHRINK, ln_b);
        Self {
            exponent: (saddle.exponent.hi / SHRINK / SHRINK).into(),
            ..saddle
        }
    }

    #[inline]
    fn in_range(m: Wide, a: f64, b: f64, ln_b: impl Fn() -> f64) -> Self {
        let (x, y, product) = (Wide::product(0.5 * a, a), 0.5 * b * b, a * b);
        let curvature = hypot(m.hi, product).max(f64::from_bits(1));
        let distance = Wide::sum(b, -a) * Wide::sum(0.5 * b, 0.5 * a) - m;
        let position = (m.hi + curvature) / b / b;
        let excess = -distance.hi / (y + 0.5 * product * (product / (curvature + m.hi)));
        let exponent = if (-0.99..99.0).contains(&excess) {
            // The exponent is stationary, so the rounding of `excess` does not reach it.
            let s = Wide::sum(1.0, excess);
            (distance + x * excess / s) * excess + m.hi * ln_gap(s.hi, excess)
        } else {
            let ln_position = (m.hi + curvature).ln() - 2.0 * ln_b();
            let gain = m.hi * (m.hi / (curvature + product) - ln_position);
            (gain - 0.5 * (a - b) * (a - b)).into()
        };
        Self {
            excess,
            position,
            exponent,
            distance: distance.hi,
        }
    }

    /// The midpoint rule on the circle through the saddle, where at angle θ the exponent has
    /// fallen by curvature·(1 - cos θ) and turned by m (θ - sin θ). It takes 12 to 20 nodes.
    fn smaller_tail(&self, m: f64, curvature: f64) -> Scaled {
        const DEPTH: f64 = 36.0;
        let Self {
            excess,
            position,
            exponent,
            distance,
        } = *self;
        if exponent.hi < -EXPONENT_ALONE {
            return Scaled::new(1.0, exponent.hi);
        }
        if curvature > 1e42 {
            let depth = (-exponent.hi).max(0.0);
            return Scaled::new(0.5 * erfcx(depth.sqrt()), -depth);
        }
        // With n nodes on the circle, the error comes from the orders m ± n.
        let nodes = (2.0 * DEPTH * curvature).sqrt() + DEPTH / 3.0;
        let mut angle = Angle::small(PI / nodes);
        let step = angle.plus(angle);
        // Far below the law the saddle is too distant to square, so lengths are relative to it.
        let near = 1.0 / position.clamp(1.0, 1e150);
        let (offset, position) = if position < 1e150 {
            (excess * near, position * near)
        } else {
            (1.0, 1.0)
        };
        let mut sum = 0.0;
        while curvature * angle.versine < DEPTH {
            let angles = [(); LANES].map(|()| {
                let next = angle.plus(step);
                std::mem::replace(&mut angle, next)
            });
            let (re, im) = complex_exp(
                angles.map(|a| -curvature * a.versine),
                angles.map(|a| m * a.lag),
            );
            for (i, Angle { sine, versine, .. }) in angles.into_iter().enumerate() {
                let real = near * (sine * im[i] - versine * re[i]) - offset * re[i];
                sum += real / (offset * offset + 2.0 * position * near * versine);
            }
        }
        let side = if distance < 0.0 { -2.0 } else { 2.0 };
        let integral = Scaled::exp(exponent) * (side * position * sum / nodes);
        if nodes > distance.abs() {
            // The pole at s = 1 is near enough to disturb the rule, by exactly this much.
            let depth = nodes * excess.ln_1p().abs();
            let pole = (-depth - integral.exponent).exp() / (1.0 + (-depth).exp());
            Scaled::new(integral.factor + pole, integral.exponent)
        } else {
            integral
        }
    }
}

/// Nodes evaluated together, so that the compiler can use vector instructions.
const LANES: usize = 4;

/// exp(re + i·im) to an absolute error near eps, for |im| ≤ -1.5 re ≤ 150: a short series for
/// exp(w/128) - 1, whose argument is then doubled seven times.
#[inline]
fn complex_exp(re: [f64; LANES], im: [f64; LANES]) -> ([f64; LANES], [f64; LANES]) {
    let (mut u, mut v) = ([0.0; LANES], [0.0; LANES]);
    for k in [8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        for i in 0..LANES {
            let (p, q) = (re[i] * (1.0 / (128.0 * k)), im[i] * (1.0 / (128.0 * k)));
            (u[i], v[i]) = (p + (p * u[i] - q * v[i]), q + (q * u[i] + p * v[i]));
        }
    }
    for _ in 0..7 {
        for i in 0..LANES {
            (u[i], v[i]) = (u[i] * (2.0 + u[i]) - v[i] * v[i], 2.0 * v[i] * (1.0 + u[i]));
        }
    }
    (u.map(|u| 1.0 + u), v)
}

/// sin θ, 1 - cos θ and θ - sin θ, each to full relative accuracy.
#[derive(Clone, Copy)]
struct Angle {
    sine: f64,
    versine: f64,
    lag: f64,
}

impl Angle {
    /// For θ below 0.07.
    fn small(theta: f64) -> Self {
        const VERSINE: [f64; 5] = [0.5, 1.0 / 24.0, 1.0 / 720.0, 1.0 / 40320.0, 1.0 / 3628800.0];
        const LAG: [f64; 4] = [1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362880.0];
        let square = theta * theta;
        let lag = theta * square * polynomial(-square, &LAG);
        Self {
            sine: theta - lag,
            versine: square * polynomial(-square, &VERSINE),
            lag,
        }
    }

    #[inline]
    fn plus(self, other: Self) -> Self {
        let bend = self.sine * other.versine + self.versine * other.sine;
        let cross = self.sine * other.sine - self.versine * other.versine;
        Self {
            sine: self.sine + (other.sine - bend),
            versine: self.versine + (other.versine + cross),
            lag: self.lag + (other.lag + bend),
        }
    }
}
