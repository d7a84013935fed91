//! Orders up to 50: power series near the origin, and otherwise two orders below 1 raised by
//! the three-term recurrence.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2};

use crate::arithmetic::elementary::{
    NEGLIGIBLE, nearest, polynomial, polynomials, series_tail, sin_pi,
};
use crate::arithmetic::phasor::Phasor;
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::gamma::gamma_wide;
use crate::tables::bessel::{HANKEL_P, HANKEL_Q, K_AMPLITUDE};
use crate::tables::gamma::RECIPROCAL_GAMMA;

/// The fitted amplitudes hold from this x on.
pub const FITTED_FROM: f64 = 1.0;

/// Which of Bessel's two equations is meant. They differ in the sign of x².
#[derive(Clone, Copy, PartialEq)]
pub enum Equation {
    /// Solved by J and Y.
    Ordinary,
    /// Solved by I and K.
    Modified,
}

impl Equation {
    #[inline]
    pub fn signed(self, value: f64) -> f64 {
        if self == Self::Modified {
            value
        } else {
            -value
        }
    }

    /// Raises the pair at the orders `order` - 1 and `order` by `steps` (DLMF 10.6.1, 10.29.1).
    #[inline(always)]
    pub fn climb(self, start: (f64, f64), mut order: f64, steps: u32, x: f64) -> (f64, f64) {
        let ((mut previous, mut current), scale) = (start, 2.0 / x);
        for _ in 0..steps {
            (previous, current) = (current, order * scale * current + self.signed(previous));
            order += 1.0;
        }
        (previous, current)
    }
}

/// The power series of J or I over its first term, less 1 (DLMF 10.2.2, 10.25.2).
#[inline]
pub fn regular_series_tail(equation: Equation, nu: f64, x: f64) -> f64 {
    let step = equation.signed(0.25 * x * x);
    series_tail(|k| step / (k * (nu + k)))
}

/// (x/2)ᵖᵒʷᵉʳ, also where halving x would round.
#[inline]
fn power_of_half(x: f64, power: f64) -> Scaled {
    if x > 1e-300 {
        Scaled::power(0.5 * x, power)
    } else {
        Scaled::power(x, power) / power.exp2()
    }
}

/// J or I by its power series.
#[inline]
pub fn regular_series(equation: Equation, nu: f64, x: f64) -> Scaled {
    let sum = 1.0 + regular_series_tail(equation, nu, x);
    power_of_half(x, nu) * (sum / gamma_wide(Wide::sum(nu, 1.0)))
}

/// Y or K for x below [`FITTED_FROM`].
pub fn singular_series(equation: Equation, nu: f64, x: f64) -> Scaled {
    let unit = if equation == Equation::Modified {
        1.0
    } else {
        -FRAC_2_PI
    };
    if x < 1e-9 && nu >= 2.0 {
        return power_of_half(x, -nu) * (0.5 * unit * gamma_wide(nu.into())); // DLMF 10.30.2
    }
    let steps = nearest(nu);
    let mu = nu - steps;
    let step = equation.signed(0.25 * x * x);
    // Order μ + k is carried times (x/2)ᵏ, so nothing overflows on the way.
    let (mut current, mut next) = temme_series(equation, mu, x);
    for k in 1..=steps as u32 {
        (current, next) = (next, (mu + f64::from(k)) * next + step * current);
    }
    power_of_half(x, -steps) * (unit * current)
}

/// K at order μ and (x/2) K at order μ + 1, or the same of -πY/2, for |μ| ≤ 1/2.
///
/// Temme's series: DLMF 10.27.4 or 10.2.3, arranged to pass smoothly through μ = 0.
fn temme_series(equation: Equation, mu: f64, x: f64) -> (f64, f64) {
    let (above, below) = (
        polynomial(mu, &RECIPROCAL_GAMMA),
        polynomial(-mu, &RECIPROCAL_GAMMA),
    );
    let (gamma_above, gamma_below) = (1.0 / (1.0 + mu * above), 1.0 / (1.0 - mu * below));
    let ln_half = x.ln() - LN_2;
    let power = power_of_half(x, -mu).value();
    let sinh_over_mu = if (mu * ln_half).abs() < 0.5 {
        let square = (mu * ln_half).powi(2);
        -ln_half * (1.0 + series_tail(|k| square / (2.0 * k * (2.0 * k + 1.0))))
    } else {
        0.5 * (power - 1.0 / power) / mu
    };
    let even = 1.0 + 0.5 * mu * (above - below);
    let odd = -0.25 * (above + below) * (power + 1.0 / power);
    let mut f = gamma_above * gamma_below * (odd + even * sinh_over_mu);
    let (mut p, mut q) = (0.5 * gamma_above * power, 0.5 * gamma_below / power);
    let is_mixed = equation == Equation::Ordinary && mu != 0.0;
    let mixing = if is_mixed {
        2.0 * sin_pi(0.5 * mu).powi(2) / mu
    } else {
        0.0
    };

    let step = equation.signed(0.25 * x * x);
    let (mut first, mut second, mut weight, mut k) = (f + mixing * q, p, 1.0f64, 0.0);
    loop {
        k += 1.0;
        let scale = 1.0 / (k * k - mu * mu);
        f = (k * f + p + q) * scale;
        p *= (k + mu) * scale;
        q *= (k - mu) * scale;
        weight *= step / k;
        let g = f + mixing * q;
        first += weight * g;
        second += weight * (p - k * g);
        if weight.abs() * (g.abs() + p) <= NEGLIGIBLE * (first.abs() + second.abs()) * x {
            return (first, second);
        }
    }
}

/// A fitted table at the orders μ and 1 - μ, with its factor (ν² - 1/4)/x put back.
#[inline(always)]
fn fitted<const N: usize>(table: &[[[f64; 9]; N]; 4], mu: f64, x: f64) -> [f64; 2] {
    let piece = ((x.to_bits() >> 52).saturating_sub(1023) as usize).min(3);
    let (scale, offset) = [(4.0, 3.0), (8.0, 3.0), (16.0, 3.0), (16.0, 1.0)][piece];
    let inverse = 1.0 / x;
    let in_order = polynomials(scale * inverse - offset, &table[piece]);
    [mu, 1.0 - mu].map(|nu| (nu * nu - 0.25) * inverse * polynomial(nu * nu, &in_order))
}

/// exp(x) √(2x/π) K at the orders μ and 1 - μ, for 0 ≤ μ ≤ 1.
#[inline]
pub fn k_amplitudes(mu: f64, x: f64) -> [f64; 2] {
    fitted(&K_AMPLITUDE, mu, x).map(|excess| 1.0 + excess)
}

/// P + iQ of DLMF 10.17.3 at the orders μ and 1 - μ, for 0 ≤ μ ≤ 1.
#[inline]
pub fn hankel_amplitudes(mu: f64, x: f64) -> [Phasor; 2] {
    let (p, q) = (fitted(&HANKEL_P, mu, x), fitted(&HANKEL_Q, mu, x));
    [0, 1].map(|i| Phasor {
        re: 1.0 + p[i],
        im: q[i],
    })
}

/// From orders μ - 1 and μ to orders ν and ν + 1, where μ is the fraction of ν (DLMF 10.6.1).
#[inline(always)]
fn raise(equation: Equation, nu: f64, x: f64, start: impl Fn(f64) -> (f64, f64)) -> (f64, f64) {
    let steps = nu as u32;
    let order = nu - f64::from(steps);
    equation.climb(start(order), order, steps + 1, x)
}

/// exp(x) K at the orders ν and ν + 1.
#[inline]
pub fn k_pair(nu: f64, x: f64) -> (f64, f64) {
    let (at, above) = raise(Equation::Modified, nu, x, |mu| {
        let [at, below] = k_amplitudes(mu, x);
        (below, at)
    });
    let scale = (FRAC_PI_2 / x).sqrt();
    (scale * at, scale * above)
}

/// One `part` of J + iY at the orders ν and ν + 1. The recurrence loses J once ν exceeds x.
#[inline]
pub fn hankel_pair(nu: f64, x: f64, part: impl Fn(Phasor) -> f64) -> (f64, f64) {
    let (at, above) = raise(Equation::Ordinary, nu, x, |mu| {
        let [at, below] = hankel_amplitudes(mu, x);
        let phase = Phasor::hankel(mu, x);
        (
            part(
                below
                    * Phasor {
                        re: -phase.im,
                        im: phase.re,
                    },
            ),
            part(at * phase),
        )
    });
    let scale = FRAC_2_PI.sqrt() / x.sqrt();
    (scale * at, scale * above)
}
