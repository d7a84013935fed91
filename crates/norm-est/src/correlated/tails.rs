//! Tails of a quadratic form, by inverting its Laplace transform along a hyperbola through the
//! saddle point.
//!
//! With K(z) = ln L(−z), P(Q > 1) is ∫ exp(K(z) − z)/z dz/(2πi) along any upward path between the
//! pole at 0 and the first singularity 1/θ; to the left of the pole it is −P(Q ≤ 1). From the
//! saddle point the integrand falls along every ray at 45° to 90° from the real axis, whatever the
//! eigenvalues. The hyperbola leaves in the middle of that sector, so the trapezoid rule converges
//! exponentially and a small tail keeps its relative accuracy.

use crate::law::chi::Tail;
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use num_complex::Complex64;
use specfun::increasing_root;
use std::f64::consts::{FRAC_PI_8, PI, TAU};

const LANES: usize = 8;
/// The sector allows a strip of half-width π/8, so the error is about exp(−π²/(4 STEP)).
const STEP: f64 = 0.085;
/// In widths of the tilted law. Any path gives the same integral, so a rough saddle will do.
const SADDLE_TOLERANCE: f64 = 0.01;
const MOST_GROUPS: usize = 14;
/// Factors multiplied before one logarithm is taken; few enough not to overflow.
const FACTORS_PER_LOG: usize = 64;

pub(super) struct QuadraticForm {
    kappa: f64,
    /// (θᵢ, aᵢ), with θᵢ > 0.
    terms: Vec<(f64, f64)>,
    /// 1 less the part of Q that is not random.
    threshold: f64,
}

impl QuadraticForm {
    pub(super) fn new(kappa: f64, terms: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut terms: Vec<_> = terms.collect();
        let fixed: f64 = terms
            .iter()
            .filter(|term| term.0 == 0.0)
            .map(|term| term.1)
            .sum();
        terms.retain(|term| term.0 > 0.0);
        Self {
            kappa,
            terms,
            threshold: 1.0 - fixed,
        }
    }

    /// K′(c) and K″(c).
    fn derivatives(&self, c: f64) -> (f64, f64) {
        self.terms
            .iter()
            .fold((0.0, 0.0), |(first, second), &(theta, a)| {
                let inverse = 1.0 / (1.0 - theta * c);
                let (theta, a) = (theta * inverse, a * inverse * inverse);
                (
                    first + self.kappa * theta + a,
                    second + theta * (self.kappa * theta + 2.0 * a),
                )
            })
    }

    /// Where K′(c) = threshold + 1/c, on the side of 0 that `tail` needs.
    fn saddle(&self, tail: Tail) -> Option<f64> {
        let (x, (mean, variance)) = (self.threshold, self.derivatives(0.0));
        // The start is the saddle point of a normal law.
        let gap = (x - mean).abs();
        let start = (gap + (gap * gap + 4.0 * variance).sqrt()) / (2.0 * variance);
        // Each equation is a log ratio, which is nearly linear, in units of the tilted law's width.
        if tail == Tail::Lower {
            let equation = |c: f64| {
                let (first, second) = self.derivatives(-c);
                let (sum, curvature) = (first + 1.0 / c, (second + 1.0 / (c * c)).sqrt());
                ((x / sum).ln() * sum / curvature, c * curvature)
            };
            increasing_root(
                equation,
                start.max(1.0 / x),
                f64::INFINITY,
                SADDLE_TOLERANCE,
            )
            .map(|c| -c)
        } else {
            let equation = |c: f64| {
                let (first, second) = self.derivatives(c);
                let slope = c * second / first + 1.0 / (c * x + 1.0);
                let width = second.sqrt() / first;
                ((first / (x + 1.0 / c)).ln() / width, slope / width)
            };
            let limit = (1.0 - 1e-9) / self.terms.iter().fold(0.0, |top, term| term.0.max(top));
            increasing_root(equation, start.min(0.7 * limit), limit, SADDLE_TOLERANCE)
        }
    }

    /// At 1: `tail`, which must lead away from the mean, the density and the density's slope.
    pub(super) fn at_one(mut self, tail: Tail) -> [f64; 3] {
        if self.threshold <= 0.0 {
            return [f64::from(tail == Tail::Upper), 0.0, 0.0];
        }
        let Some(c) = self.saddle(tail) else {
            return [f64::NAN; 3];
        };
        let radius = 1.5 / (self.derivatives(c).1 + 1.0 / (c * c)).sqrt();
        // Tilting by the saddle point gives another quadratic form, whose own saddle is at 0.
        let (mut ln_peak, mut drift) = (-c * self.threshold, -self.threshold);
        for (theta, a) in &mut self.terms {
            let inverse = 1.0 / (1.0 - *theta * c);
            ln_peak += *a * c * inverse + self.kappa * inverse.ln();
            (*theta, *a) = (*theta * inverse, *a * inverse * inverse);
            drift += *a;
        }
        if ln_peak < -750.0 {
            return [0.0; 3];
        }
        let (across, up) = (radius * FRAC_PI_8.sin(), radius * FRAC_PI_8.cos());
        let (mut mass, mut density, mut slope, mut growth) = (0.0, 0.0, 0.0, (STEP / 2.0).exp());
        for _ in 0..MOST_GROUPS {
            let nodes: [(Complex64, Complex64); LANES] = std::array::from_fn(|_| {
                let (cosh, sinh) = ((growth + 1.0 / growth) / 2.0, (growth - 1.0 / growth) / 2.0);
                growth *= STEP.exp();
                (
                    Complex64::new(across * (cosh - 1.0), up * sinh),
                    Complex64::new(across * sinh, up * cosh),
                )
            });
            let exponents =
                dispatch!(Level::new(), simd => self.exponents(simd, nodes.map(|node| node.0)));
            let mut last = Complex64::ZERO;
            for ((z, tangent), exponent) in nodes.into_iter().zip(exponents) {
                let value = (exponent + z * drift).exp() * tangent;
                last = value / c / (z / c + 1.0);
                (mass, density) = (mass + last.im, density + value.im);
                slope -= (value * (z + c)).im;
            }
            if last.l1_norm() < 1e-13 * mass.abs() {
                break;
            }
        }
        let scale = ln_peak.exp() * STEP / PI;
        [mass.abs(), density, slope].map(|sum| sum * scale)
    }

    /// K(z) − z Σaᵢ = Σ aᵢθᵢz²/(1 − θᵢz) − κ ln(1 − θᵢz), at points above the real axis.
    #[inline(always)]
    fn exponents<S: Simd>(&self, simd: S, z: [Complex64; LANES]) -> [Complex64; LANES] {
        let (x, y) = (
            f64x8::from_fn(simd, |i| z[i].re),
            f64x8::from_fn(simd, |i| z[i].im),
        );
        let zero = f64x8::splat(simd, 0.0);
        let (mut sum_re, mut sum_im) = (zero, zero);
        let mut logs = [Complex64::ZERO; LANES];
        for terms in self.terms.chunks(FACTORS_PER_LOG) {
            let (mut re, mut im, mut turns) = (zero + 1.0, zero, zero);
            for &(theta, a) in terms {
                let (factor_re, factor_im) = (x.mul_add(-theta, 1.0), y * -theta);
                let weight =
                    (zero + a * theta) / factor_re.mul_add(factor_re, factor_im * factor_im);
                (sum_re, sum_im) = (
                    weight.mul_add(factor_re, sum_re),
                    weight.mul_add(-factor_im, sum_im),
                );
                // Each factor turns the product clockwise by less than π, so it crosses the
                // logarithm's cut exactly when it passes from below the axis to above.
                let was_below = im.simd_lt(0.0);
                (re, im) = (
                    re.mul_sub(factor_re, im * factor_im),
                    re.mul_add(factor_im, im * factor_re),
                );
                turns = (was_below & im.simd_ge(0.0)).select(turns + 1.0, turns);
            }
            for (i, log) in logs.iter_mut().enumerate() {
                *log +=
                    Complex64::new(re[i], im[i] + 0.0).ln() - Complex64::new(0.0, TAU * turns[i]);
            }
        }
        std::array::from_fn(|i| {
            Complex64::new(sum_re[i], sum_im[i]) * z[i] * z[i] - logs[i] * self.kappa
        })
    }
}
