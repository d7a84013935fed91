//! The table of functions, the case files and the scoring rule.
//!
//! The tests, the benchmark and `cargo xtask` all include this module, and each uses part of it.
#![allow(dead_code)]

use std::path::{Path, PathBuf};

/// In column order, padded with zeros.
pub type Arguments = [f64; 4];
pub type Call = fn(&Arguments) -> f64;

#[derive(Clone, Copy)]
pub struct Function {
    /// Also the stem of its case file.
    pub name: &'static str,
    pub family: &'static str,
    pub arity: usize,
    pub call: Call,
    /// The largest error allowed, in eps times max(1, condition number).
    pub bound: f64,
}

macro_rules! functions {
    ($($family:literal, $bound:literal: $($name:ident($($arg:ident),+)),+;)+) => {
        &[$($(Function {
            name: stringify!($name),
            family: $family,
            arity: [$(stringify!($arg)),+].len(),
            call: |&[$($arg),+, ..]| specfun::$name($($arg),+),
            bound: $bound,
        }),+),+]
    };
}

pub const FUNCTIONS: &[Function] = functions! {
    "gamma", 8.0: gamma(x), ln_gamma(x), digamma(x), trigamma(x), pochhammer(x, a),
        gamma_p(a, x), gamma_q(a, x);
    "gamma-inverse", 8.0: gamma_p_inv(a, p), gamma_q_inv(a, q);
    "beta", 8.0: beta_p(a, b, x), beta_q(a, b, x), beta_p_inv(a, b, p), beta_q_inv(a, b, q);
    "erf", 8.0: erf(x), erfc(x), erfcx(x), gaussian_q(x), ln_gaussian_q(x), gaussian_q_inv(p);
    "bessel-i", 8.0: bessel_i(nu, x), bessel_i_scaled(nu, x), ln_bessel_i(nu, x),
        bessel_i_ratio(nu, x);
    "bessel-k", 8.0: bessel_k(nu, x), bessel_k_scaled(nu, x), ln_bessel_k(nu, x);
    "bessel-jy", 8.0: bessel_j(nu, x), bessel_y(nu, x);
    "hyp1f1", 32.0: hyp1f1(a, b, x), ln_hyp1f1(a, b, x);
    "marcum", 8.0: marcum_q(m, a, b), marcum_p(m, a, b);
    "marcum", 64.0: ln_marcum_density(m, a, b);
};

/// Relative error in these is unbounded near a zero, so the condition number always counts.
const WITH_ZEROS: [&str; 7] = [
    "ln_gamma",
    "digamma",
    "ln_bessel_i",
    "ln_bessel_k",
    "bessel_j",
    "bessel_y",
    "hyp1f1",
];

/// The largest error in eps of the other functions in the region `typical`.
pub const TYPICAL_BOUND: f64 = 32.0;

/// The largest relative error of a row whose condition number is left empty.
pub const UNCONDITIONED_BOUND: f64 = 1e-10;

pub struct Case {
    pub args: Arguments,
    pub value: f64,
    /// None if the cell is empty, and 1 if the file has no such column.
    pub cond: Option<f64>,
}

pub struct Region {
    pub name: String,
    pub cases: Vec<Case>,
}

impl Case {
    /// The relative error in eps, or the absolute one for a subnormal value. A NaN scores ∞.
    pub fn error(&self, found: f64) -> f64 {
        let error = (found - self.value).abs() / self.value.abs().max(f64::MIN_POSITIVE);
        match error {
            _ if found == self.value => 0.0,
            _ if error.is_nan() => f64::INFINITY,
            _ => error / f64::EPSILON,
        }
    }
}

impl Function {
    /// The largest error allowed, in eps.
    pub fn allowed(&self, region: &Region, case: &Case) -> f64 {
        let Some(cond) = case.cond else {
            return UNCONDITIONED_BOUND / f64::EPSILON;
        };
        let is_capped = region.name == "typical" && !WITH_ZEROS.contains(&self.name);
        let cap = if is_capped {
            TYPICAL_BOUND.max(self.bound)
        } else {
            f64::MAX
        };
        (self.bound * cond.max(1.0)).min(cap)
    }

    pub fn file_in(&self, folder: &Path) -> PathBuf {
        folder.join(self.name).with_extension("csv")
    }

    /// This function's cases in `folder`: none if it has no file there.
    pub fn regions(&self, folder: &Path) -> Result<Vec<Region>, String> {
        let path = self.file_in(folder);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let text =
            std::fs::read_to_string(&path).map_err(|e| format!("{}: {e}", path.display()))?;
        let mut regions: Vec<Region> = Vec::new();
        for (index, line) in text
            .lines()
            .enumerate()
            .skip(1)
            .filter(|(_, l)| !l.is_empty())
        {
            let (name, case) = self.parse(line).ok_or_else(|| {
                let expected = format!("a region, {} argument(s) and a value", self.arity);
                format!("{}:{}: expected {expected}", path.display(), index + 1)
            })?;
            match regions.last_mut() {
                Some(region) if region.name == name => region.cases.push(case),
                _ => regions.push(Region {
                    name: name.to_owned(),
                    cases: vec![case],
                }),
            }
        }
        Ok(regions)
    }

    fn parse<'a>(&self, line: &'a str) -> Option<(&'a str, Case)> {
        let mut cells = line.split(',');
        let (name, mut args) = (cells.next()?, [0.0; 4]);
        for arg in &mut args[..self.arity] {
            *arg = cells.next()?.parse().ok()?;
        }
        let value = cells.next()?.parse().ok()?;
        let cond = match cells.next() {
            None => Some(1.0),
            Some("") => None,
            Some(cell) => Some(cell.parse().ok()?),
        };
        cells
            .next()
            .is_none()
            .then_some((name, Case { args, value, cond }))
    }
}
