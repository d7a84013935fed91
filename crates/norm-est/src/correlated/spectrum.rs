//! The norm of a Gaussian vector whose covariance has any eigenvalues.
//!
//! With κ = ½ for real and 1 for complex entries, θᵢ = variance/κ and aᵢ = |mean|² along each axis,
//! the square Q has the Laplace transform L(s) = Π (1 + sθᵢ)^−κ exp(−s aᵢ/(1 + sθᵢ)).

use super::moments::LaplaceGrid;
use super::tails::QuadraticForm;
use crate::law::chi::Tail;
use crate::law::posterior::Spread;
use crate::rows::{hypot, norm};
use specfun::{gaussian_q, gaussian_q_inv, increasing_root};

/// Halley's step from a gap in ln p below this leaves about its cube.
const TOLERANCE: f64 = 2e-5;

/// A law at one point x.
struct Local {
    /// The mass of the tail asked for.
    mass: f64,
    ln_density: f64,
    /// d ln(density)/d ln x.
    elasticity: f64,
}

#[derive(Debug)]
pub(crate) struct Spectrum {
    kappa: f64,
    /// The root of the total variance.
    floor: f64,
    /// In units of the total variance.
    thetas: Vec<f64>,
    grid: LaplaceGrid,
}

impl Spectrum {
    pub(crate) fn new(variances: &[f64], parts: usize) -> Self {
        let kappa = parts as f64 / 2.0;
        let stds: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let floor = norm(&stds);
        let theta = |&std: &f64| {
            if std > 0.0 {
                (std / floor).powi(2) / kappa
            } else {
                0.0
            }
        };
        let thetas: Vec<f64> = stds.iter().map(theta).collect();
        Self {
            kappa,
            floor,
            grid: LaplaceGrid::new(kappa, &thetas),
            thetas,
        }
    }

    fn rms(&self, centre: &[f64]) -> f64 {
        hypot(self.floor, norm(centre))
    }

    /// √(Var Q)/(2 √E Q): the standard deviation of the norm where that is relatively small.
    fn linearised_std_dev(&self, centre: &[f64], rms: f64) -> f64 {
        let floor_share = (self.floor / rms).powi(2);
        let term = |(&theta, &m): (&f64, &f64)| {
            theta * (self.kappa * theta * floor_share + 2.0 * (m / rms).powi(2))
        };
        0.5 * self.floor * self.thetas.iter().zip(centre).map(term).sum::<f64>().sqrt()
    }

    fn evaluate(&self, centre: &[f64], tail: Tail, x: f64) -> Local {
        let rms = self.rms(centre);
        // The norm is a Lipschitz function of a Gaussian vector, so tails beyond 40 of the floor
        // underflow. Below 1e-100 of the root mean square, the lower one is under 1e-100.
        if self.floor == 0.0 || (x - rms).abs() > 40.0 * self.floor || x < 1e-100 * rms {
            return Local {
                mass: tail.of_point(rms, x),
                ln_density: f64::NEG_INFINITY,
                elasticity: 0.0,
            };
        }
        if self.floor < 1e-10 * rms {
            // The skewness is now below the effect of rounding x.
            let std_dev = self.linearised_std_dev(centre, rms).max(f64::MIN_POSITIVE);
            let z = (x - rms) / std_dev;
            let ln_density = -0.5 * (z * z + std::f64::consts::TAU.ln()) - std_dev.ln();
            let mass = gaussian_q(if tail == Tail::Upper { z } else { -z });
            return Local {
                mass,
                ln_density,
                elasticity: -z * (x / std_dev),
            };
        }
        let scale = (self.floor / x).powi(2);
        let terms = self
            .thetas
            .iter()
            .zip(centre)
            .map(|(theta, m)| (theta * scale, (m / x).powi(2)));
        let smaller = if x > rms { Tail::Upper } else { Tail::Lower };
        let [mass, density, slope] = QuadraticForm::new(self.kappa, terms).at_one(smaller);
        Local {
            mass: if tail == smaller { mass } else { 1.0 - mass },
            ln_density: (2.0 * density).ln() - x.ln(),
            elasticity: 1.0 + 2.0 * slope / density,
        }
    }
}

impl Spread for Spectrum {
    fn moments(&self, centre: &[f64]) -> (f64, f64) {
        let rms = self.rms(centre);
        if self.floor == 0.0 {
            return (rms, 0.0);
        }
        match self
            .grid
            .deficit(centre, self.floor, (rms / self.floor).powi(2))
        {
            Some(d) => (rms * (1.0 - d), rms * (d * (2.0 - d)).sqrt()),
            None => {
                let std_dev = self.linearised_std_dev(centre, rms);
                (rms - 0.5 * std_dev * (std_dev / rms), std_dev)
            }
        }
    }

    fn probability(&self, centre: &[f64], tail: Tail, x: f64) -> f64 {
        self.evaluate(centre, tail, x).mass
    }

    fn quantile(&self, centre: &[f64], tail: Tail, p: f64) -> f64 {
        let rms = self.rms(centre);
        if self.floor == 0.0 {
            return rms;
        }
        // The smaller tail is the one known to full relative accuracy.
        let is_lower = (tail == Tail::Lower) == (p <= 0.5);
        let (tail, sign) = if is_lower {
            (Tail::Lower, 1.0)
        } else {
            (Tail::Upper, -1.0)
        };
        let p = p.min(1.0 - p);
        if p == 0.0 {
            return if is_lower { 0.0 } else { f64::INFINITY };
        }
        // The start is Wilson and Hilferty's: the cube root of the square is nearly normal.
        let third = 2.0 * self.linearised_std_dev(centre, rms) / (3.0 * rms);
        let root = (1.0 - third * third - sign * gaussian_q_inv(p) * third).max(0.1);
        let gap = |x: f64| {
            let at = self.evaluate(centre, tail, x);
            let (value, slope) = (
                sign * (at.mass / p).ln(),
                (at.ln_density + (x / at.mass).ln()).exp(),
            );
            // Bending the slope like this turns Newton's step into Halley's.
            let bend = value * (1.0 + at.elasticity - sign * slope) / (2.0 * slope);
            (
                value,
                slope * if bend.abs() < 0.5 { 1.0 - bend } else { 1.0 },
            )
        };
        increasing_root(gap, rms * root * root.sqrt(), f64::INFINITY, TOLERANCE).unwrap_or(f64::NAN)
    }
}
