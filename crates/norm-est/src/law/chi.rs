//! The noncentral chi distribution.

use crate::error::{self, Result};
use crate::rows::hypot;
use rand::Rng;
use rand_distr::{Distribution, Gamma, Poisson, StandardNormal};
use specfun::{
    chi_mean_deficit, hyp1f1, ln_marcum_density, ln_marcum_p, ln_marcum_q, marcum_p,
    marcum_p_inv_b, marcum_q, marcum_q_inv_b, pochhammer,
};
use std::f64::consts::{LN_2, SQRT_2};

/// One side of a distribution: P(R ≤ x) or P(R > x).
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    Lower,
    Upper,
}

impl Tail {
    /// This tail at `x` of a law with all its mass at `point`.
    pub(crate) fn of_point(self, point: f64, x: f64) -> f64 {
        f64::from((point > x) == (self == Self::Upper))
    }
}

/// The law of ‖m + Z‖, for Z standard normal in `dof` dimensions and ‖m‖ = `lambda`.
///
/// It is the chi law at `lambda` = 0, and the Rice law at `dof` = 2. Each tail is accurate on its
/// own side, and no cost grows with the parameters. A NaN argument gives NaN. It samples through
/// [`rand_distr::Distribution`].
///
/// ```
/// let law = norm_est::NoncentralChi::new(2.0, 40.0)?;
/// assert!((law.mean() - 40.012501954959642).abs() < 1e-13);
/// assert!((law.sf(law.upper_quantile(1e-30)) / 1e-30 - 1.0).abs() < 1e-10);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NoncentralChi {
    dof: f64,
    lambda: f64,
}

impl NoncentralChi {
    /// The degrees of freedom need not be whole.
    ///
    /// # Errors
    /// `dof` is not positive, `lambda` is negative, or either is not finite.
    pub fn new(dof: f64, lambda: f64) -> Result<Self> {
        error::require(
            dof / 2.0 > 0.0 && dof.is_finite(),
            "dof",
            dof,
            "a finite number > 0",
        )?;
        Ok(Self {
            dof,
            lambda: error::non_negative("lambda", lambda)?,
        })
    }

    /// The degrees of freedom.
    pub fn dof(&self) -> f64 {
        self.dof
    }

    /// The noncentrality, on the scale of the norm and not of its square.
    pub fn lambda(&self) -> f64 {
        self.lambda
    }

    fn rms(&self) -> f64 {
        hypot(self.dof.sqrt(), self.lambda)
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        let (b, t) = (self.dof / 2.0, self.lambda * self.lambda / 2.0);
        if b + t < 0.25 {
            // The deficit is near 1 here, so 1 − d would cancel.
            SQRT_2 * pochhammer(b, 0.5) * hyp1f1(b + 0.5, b, t) * (-t).exp()
        } else {
            self.rms() * (1.0 - chi_mean_deficit(b, t))
        }
    }

    /// The variance.
    pub fn variance(&self) -> f64 {
        let rms = self.rms();
        if rms > 1e10 {
            // The leading term is exact here, and the squares below could overflow.
            return 0.5 + 0.5 * (self.lambda / rms).powi(2);
        }
        let d = chi_mean_deficit(self.dof / 2.0, self.lambda * self.lambda / 2.0);
        (self.dof + self.lambda * self.lambda) * d * (2.0 - d)
    }

    /// The density.
    pub fn pdf(&self, x: f64) -> f64 {
        self.ln_pdf(x).exp()
    }

    /// The logarithm of the density, which stays finite where the density underflows.
    pub fn ln_pdf(&self, x: f64) -> f64 {
        if x < 0.0 {
            f64::NEG_INFINITY
        } else {
            ln_marcum_density(self.dof / 2.0, self.lambda, x.abs())
        }
    }

    /// The log density of the square at `q`: the noncentral chi-squared law.
    pub fn ln_pdf_of_square(&self, q: f64) -> f64 {
        match q {
            0.0 if self.dof == 2.0 => -self.lambda * self.lambda / 2.0 - LN_2,
            0.0 => f64::INFINITY.copysign(2.0 - self.dof),
            ..0.0 => f64::NEG_INFINITY,
            _ => self.ln_pdf(q.sqrt()) - 0.5 * q.ln() - LN_2,
        }
    }

    /// P(R ≤ `x`).
    pub fn cdf(&self, x: f64) -> f64 {
        self.tail(Tail::Lower, x)
    }

    /// P(R > `x`).
    pub fn sf(&self, x: f64) -> f64 {
        self.tail(Tail::Upper, x)
    }

    /// ln P(R ≤ `x`), which stays finite where [`cdf`](Self::cdf) underflows.
    pub fn ln_cdf(&self, x: f64) -> f64 {
        ln_marcum_p(self.dof / 2.0, self.lambda, x.clamp(0.0, f64::INFINITY))
    }

    /// ln P(R > `x`), which stays finite where [`sf`](Self::sf) underflows.
    pub fn ln_sf(&self, x: f64) -> f64 {
        ln_marcum_q(self.dof / 2.0, self.lambda, x.clamp(0.0, f64::INFINITY))
    }

    /// The x with P(R ≤ x) = `p`; NaN unless `p` is in [0, 1].
    pub fn quantile(&self, p: f64) -> f64 {
        self.invert(Tail::Lower, p)
    }

    /// The x with P(R > x) = `p`, accurate for `p` too small to subtract from 1.
    pub fn upper_quantile(&self, p: f64) -> f64 {
        self.invert(Tail::Upper, p)
    }

    pub(crate) fn tail(&self, tail: Tail, x: f64) -> f64 {
        match tail {
            _ if x <= 0.0 => f64::from(tail == Tail::Upper),
            Tail::Lower => marcum_p(self.dof / 2.0, self.lambda, x),
            Tail::Upper => marcum_q(self.dof / 2.0, self.lambda, x),
        }
    }

    pub(crate) fn invert(&self, tail: Tail, p: f64) -> f64 {
        match tail {
            Tail::Lower => marcum_p_inv_b(self.dof / 2.0, self.lambda, p),
            Tail::Upper => marcum_q_inv_b(self.dof / 2.0, self.lambda, p),
        }
    }

    /// E f(R) for `dof` ≥ 1 and a smooth f that grows no faster than a low power, by the
    /// trapezoid rule in ln R.
    pub(crate) fn expectation(&self, f: impl Fn(f64) -> f64) -> f64 {
        let rms = self.rms();
        if rms > 3e8 {
            // The relative spread is 1/rms, and it enters squared.
            return f(rms);
        }
        // A tenth resolves any f that is analytic for |arg R| < π/4; half the width, the density.
        let step = 1.0 / (100.0 + 8.0 * rms * rms).sqrt();
        let peak = self.ln_pdf(rms);
        let (mut mass, mut sum) = (1.0, f(rms));
        for direction in [step, -step] {
            for k in 1..1000 {
                let u = direction * f64::from(k);
                let r = rms * u.exp();
                let weight = (self.ln_pdf(r) - peak + u).exp();
                mass += weight;
                sum += weight * f(r);
                if weight < 1e-18 {
                    break;
                }
            }
        }
        sum / mass
    }
}

impl Distribution<f64> for NoncentralChi {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        let chi = |dof: f64, rng: &mut R| {
            Gamma::new(dof / 2.0, 2.0).map_or(0.0, |square| square.sample(rng).sqrt())
        };
        // Beyond 1e8 the fraction of a degree of freedom that this form adds is lost in rounding.
        if self.dof >= 1.0 || self.lambda > 1e8 {
            let along: f64 = rng.sample(StandardNormal);
            hypot(self.lambda + along, chi(self.dof - 1.0, rng))
        } else {
            let extra =
                Poisson::new(self.lambda * self.lambda / 2.0).map_or(0.0, |k| k.sample(rng));
            chi(self.dof + 2.0 * extra, rng)
        }
    }
}
