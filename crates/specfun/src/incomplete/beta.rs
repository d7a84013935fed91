//! The regularised incomplete beta function and its complement.

use std::cell::Cell;
use std::f64::consts::TAU;

use super::gamma::{LARGE_ORDER, Tail, poisson};
use crate::arithmetic::elementary::{continued_fraction, ln_gap, series_tail};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::erf::erfcx;
use crate::gamma::{STIRLING_FROM, gamma_wide, ln_gamma_1p, stirling_remainder};
use crate::tables::gamma::STIRLING;

/// From this ab/(a + b) on, the fraction takes over 50 levels near the mean.
const LARGE_SPREAD: f64 = 1e3;
/// Three standard deviations out, the exponent is below this and the fraction is short again.
const NEAR_MEAN_EXPONENT: f64 = -4.5;
/// Within both limits, each term of the expansion about the mean is under 1/25 of the last.
const EXPANSION_TERMS: usize = 12;
/// Below this, a product may have lost digits to underflow.
const MINUTE: f64 = 1e-290;

/// The regularised incomplete beta function Iₓ(a, b), for finite a, b > 0 and 0 ≤ x ≤ 1.
///
/// It is the distribution function of the beta law, and through it of the binomial, F and
/// Student's t laws.
///
/// ```
/// // At least 9 heads in 10 tosses of a fair coin.
/// assert!((specfun::beta_p(9.0, 2.0, 0.5) - 11.0 / 1024.0).abs() < 1e-16);
/// ```
pub fn beta_p(a: f64, b: f64, x: f64) -> f64 {
    beta_tail(Tail::Lower, a, b, x)
}

/// The complement 1 - Iₓ(a, b) of [`beta_p`], accurate however small it is.
///
/// ```
/// assert!((specfun::beta_q(1.0, 100.0, 0.75) / 0.25f64.powi(100) - 1.0).abs() < 1e-13);
/// ```
pub fn beta_q(a: f64, b: f64, x: f64) -> f64 {
    beta_tail(Tail::Upper, a, b, x)
}

pub(super) fn are_shapes(a: f64, b: f64) -> bool {
    a > 0.0 && b > 0.0 && a.max(b) < f64::INFINITY
}

fn beta_tail(tail: Tail, a: f64, b: f64, x: f64) -> f64 {
    if !(are_shapes(a, b) && (0.0..=1.0).contains(&x)) {
        f64::NAN
    } else if x == 0.0 || x == 1.0 {
        tail.given(Tail::Lower, x)
    } else {
        let point = Point::new(a, b, x.into(), Wide::sum(1.0, -x));
        point.mass(tail).0.value().min(1.0)
    }
}

/// The arguments, with 0 < x < 1 and y = 1 - x both held exactly.
#[derive(Clone, Copy)]
pub(super) struct Point {
    a: f64,
    b: f64,
    x: Wide,
    y: Wide,
    /// ay - bx, which is a + b times the distance of x below the mean.
    pub shortfall: f64,
}

impl Point {
    pub fn new(a: f64, b: f64, x: Wide, y: Wide) -> Self {
        let shortfall = (y * a - x * b).hi;
        Self {
            a,
            b,
            x,
            y,
            shortfall,
        }
    }

    /// The point whose lower tail is this one's upper (DLMF 8.17.4).
    fn mirrored(self) -> Self {
        let Self {
            a,
            b,
            x,
            y,
            shortfall,
        } = self;
        Self {
            a: b,
            b: a,
            x: y,
            y: x,
            shortfall: -shortfall,
        }
    }

    /// The probability of `tail`, and two factors of xᵃ yᵇ/B(a, b), its slope in ln(x/y).
    pub fn mass(self, tail: Tail) -> (Scaled, Scaled, f64) {
        // The fraction is quick for x < (a + 1)/(a + b + 2).
        let (near, point) = if self.shortfall > self.x.hi - self.y.hi {
            (Tail::Lower, self)
        } else {
            (Tail::Upper, self.mirrored())
        };
        let Self { a, b, .. } = point;
        let lead = point.lead();
        let mass = if tail != near && a < 1.0 {
            point.upper_at_small_a().into()
        } else if spread(a, b) > LARGE_SPREAD && lead.exponent > NEAR_MEAN_EXPONENT {
            tail.given_scaled(near, lead * (a * point.near_mean()))
        } else {
            tail.given_scaled(near, lead * point.fraction())
        };
        (mass, lead, a)
    }

    /// xᵃ yᵇ/(a B(a, b)).
    fn lead(self) -> Scaled {
        let Self {
            a,
            b,
            x,
            y,
            shortfall,
        } = self;
        let (sum, share) = (a + b, 1.0 / (1.0 + a / b));
        if a.max(b) <= LARGE_ORDER {
            let rounding = 1.0 + (a * x.lo / x.hi + b * y.lo / y.hi);
            let gammas = gamma_wide(Wide::sum(a, b) + 1.0)
                / (gamma_wide(Wide::sum(a, 1.0)) * gamma_wide(Wide::sum(b, 1.0)));
            let (left, right) = (Scaled::power(x.hi, a), Scaled::power(y.hi, b));
            let plain = left.factor * right.factor * (b / sum);
            return if plain > MINUTE {
                Scaled::new(plain * (gammas * rounding), left.exponent + right.exponent)
            } else {
                left * right * (gammas * rounding) * b / sum
            };
        }
        // By DLMF 5.11.1 it is b/(a + b) times the Poisson weights of a and b at their shares of
        // a + b, over that of a + b at itself.
        let ln_bell = |a: f64, b: f64, x: f64, excess: f64| {
            -a * ln_gap(x + b / a * x, excess / a) - stirling_remainder(a)
        };
        let with_small = |small: f64, x: f64, large: f64, ln_bell: f64| {
            let weight = if sum * x > MINUTE {
                poisson(small, sum * x)
            } else {
                let gamma = gamma_wide(Wide::sum(small, 1.0));
                Scaled::power(x, small) * Scaled::power(sum, small) / gamma
            };
            (weight * (sum / large).sqrt()).times_exp(ln_bell + stirling_remainder(sum))
        };
        if a < STIRLING_FROM {
            with_small(a, x.hi, b, ln_bell(b, a, y.hi, shortfall)) * share
        } else if b < STIRLING_FROM {
            with_small(b, y.hi, a, ln_bell(a, b, x.hi, -shortfall)) * b / sum
        } else {
            let bells = ln_bell(a, b, x.hi, -shortfall) + ln_bell(b, a, y.hi, shortfall);
            let factor = (spread(a, b) / TAU).sqrt() / a;
            Scaled::new(factor, bells + stirling_remainder(sum))
        }
    }

    /// The lower tail over [`Self::lead`]: the even part of DLMF 8.17.22, written in the shortfall
    /// so that no level cancels.
    fn fraction(self) -> f64 {
        let (
            Self {
                a, b, shortfall, ..
            },
            x,
            y,
        ) = (self, self.x.hi, self.y.hi);
        let scale = 1.0 / (1.0 + shortfall.abs());
        // 1 + ay - bx, which is at least 2x.
        let (start, unit) = (1.0 + shortfall, a.max(1.0));
        let last_above = Cell::new(1.0 / (a + 1.0));
        let level = |m: f64| {
            let above = 1.0 / (a + (2.0 * m + 1.0));
            let below = last_above.replace(above);
            let even = m * ((b - m) * x * below);
            let share = if m == 1.0 { unit } else { a + (m - 1.0) };
            let odd = share * below * (a * x + (b + (m - 1.0)) * x);
            let rest = (a + m) * above * (start + m * (1.0 + y));
            ((odd * scale) * (even * scale), (m + even + rest) * scale)
        };
        unit * scale * continued_fraction(start * scale * (unit / (a + 1.0)), level)
    }

    /// The lower tail over xᵃ yᵇ/B(a, b), for large a and b near the mean.
    ///
    /// Write t = p + pqs, with p the mean and q = 1 - p, and the density's exponent as -hζ²/2, with
    /// h = ab/(a + b). Then dt/(t (1 - t)) = (ζ/s) dζ, so s s′ = ζ (1 + qs)(1 - ps). That gives the
    /// power series of ζ/s, which is integrated term by term against the Gaussian.
    fn near_mean(self) -> f64 {
        let Self {
            a, b, shortfall, ..
        } = self;
        let h = spread(a, b);
        let (p, q, gap) = (h / b, h / a, |excess: f64| ln_gap(1.0 + excess, excess));
        let exponent = a * gap(-shortfall / a) + b * gap(shortfall / b);
        let depth = (2.0 * exponent / h).sqrt().copysign(shortfall);
        // The series in -ζ of s/ζ, its square and its reciprocal.
        let [mut ratio, mut square, mut reciprocal] = [[1.0; EXPANSION_TERMS]; 3];
        let first = (0.25 * TAU / h).sqrt() * erfcx(exponent.sqrt().copysign(shortfall));
        let (mut moments, mut power, mut rest) = ((0.0, first), 1.0, 0.0);
        for k in 1..EXPANSION_TERMS {
            let two_back = if k > 1 { square[k - 2] } else { 0.0 };
            square[k] = ((p - q) * ratio[k - 1] - p * q * two_back) * (2.0 / (k + 2) as f64);
            ratio[k] = 0.5 * (square[k] - (1..k).map(|j| ratio[j] * ratio[k - j]).sum::<f64>());
            reciprocal[k] = -(0..k).map(|j| reciprocal[j] * ratio[k - j]).sum::<f64>();
            moments = (moments.1, (power + (k - 1) as f64 * moments.0) / h);
            power *= depth;
            rest += reciprocal[k] * moments.1;
        }
        first + rest
    }

    /// The upper tail for a < 1, by the power series (DLMF 8.17.7) with its leading 1 cancelled by
    /// hand.
    fn upper_at_small_a(self) -> f64 {
        let (Self { a, b, .. }, x) = (self, self.x.hi);
        // Γ(b + a)/Γ(b) is that at `top`, over 1 + `excess` (DLMF 5.5.1).
        let (mut top, mut excess) = (b, 0.0);
        while top < STIRLING_FROM {
            excess += a / top * (1.0 + excess);
            top += 1.0;
        }
        let step = a / top;
        let gap = ln_gap(1.0 + step, step);
        let stirling = (a - 0.5) * (step - gap) - top * gap + stirling_rise(top, a);
        let ln_base = if x > MINUTE {
            (x * top).ln()
        } else {
            x.ln() + top.ln()
        };
        let ln_first = a * ln_base + (stirling - ln_gamma_1p(a)) - excess.ln_1p();
        let series =
            1.0 + series_tail(|k| (k + 1.0 - b) * x * (a + k) / ((k + 1.0) * (a + k + 1.0)));
        let first_less_one = ln_first.exp_m1();
        (1.0 + first_less_one) * a * ((b - 1.0) * x) / (a + 1.0) * series - first_less_one
    }
}

/// ab/(a + b), the reciprocal of the variance of ln(x/y) when both are large.
fn spread(a: f64, b: f64) -> f64 {
    a.min(b) / (1.0 + a.min(b) / a.max(b))
}

/// `stirling_remainder` at z + a less that at z, by divided differences, so a can be tiny.
fn stirling_rise(z: f64, a: f64) -> f64 {
    let (near, far) = (1.0 / z, 1.0 / (z + a));
    let (value, slope) = STIRLING.iter().rev().fold((0.0, 0.0), |(value, slope), c| {
        (value * near * near + c, slope * far * far + value)
    });
    -a * near * far * (value + far * (near + far) * slope)
}
