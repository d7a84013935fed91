//! The deficit of one dimension as a single polynomial, evaluated on whole vectors of rows.

use crate::rows::TRUSTED;
use fearless_simd::{Level, dispatch, prelude::*};
use specfun::chi_mean_deficit;
use std::f64::consts::PI;

const NODES: usize = 64;
/// Vectors in flight, to hide the latency of a multiply-add.
const CHAINS: usize = 4;
const WIDEST_GROUP: usize = CHAINS * 8;

/// d(b, t) = y · p(2y − 1), with y = c/(c + t), c = b + 4 and p fitted at Chebyshev nodes.
///
/// The factor y keeps the error relative as d tends to 0, which the variance needs.
#[derive(Debug)]
pub(crate) struct DeficitCurve {
    /// c/b, so that y = knee/(knee + t/b).
    knee: f64,
    /// p(x) = A(u) + x B(u), with u = 2x² − 1: the coefficients of A and B, highest power first.
    coefficients: Vec<[f64; 2]>,
}

impl DeficitCurve {
    /// The curve with d = 0, which leaves the root mean square.
    pub(crate) const FLAT: Self = Self {
        knee: 1.0,
        coefficients: Vec::new(),
    };

    pub(crate) fn new(b: f64) -> Self {
        let c = b + 4.0;
        let cosines: [f64; 4 * NODES] =
            std::array::from_fn(|j| (PI * j as f64 / (2 * NODES) as f64).cos());
        let values: [f64; NODES] = std::array::from_fn(|i| {
            let tan_squared = (PI * (2 * i + 1) as f64 / (4 * NODES) as f64).tan().powi(2);
            chi_mean_deficit(b, c * tan_squared) * (1.0 + tan_squared)
        });
        // Taking the mean out first keeps rounding in the cosines out of the small coefficients.
        let mean = values.iter().sum::<f64>() / NODES as f64;
        let coefficient = |k: usize| {
            let term = |i: usize| (values[i] - mean) * cosines[k * (2 * i + 1) % (4 * NODES)];
            (0..NODES).map(term).sum::<f64>() * (2.0 / NODES as f64)
        };
        let negligible = f64::EPSILON * f64::min(0.5, 16.0 * mean);
        let mut coefficients = vec![mean + coefficient(0) / 2.0];
        // The coefficients oscillate, so one small one does not end the series.
        while coefficients.len() < NODES
            && coefficients
                .iter()
                .rev()
                .take(3)
                .any(|c| c.abs() > negligible)
        {
            coefficients.push(coefficient(coefficients.len()));
        }
        coefficients.truncate(coefficients.len() - 3);
        Self {
            knee: c / b,
            coefficients: in_powers(&coefficients),
        }
    }

    /// Turns each S into √(floor² + gain² S) · (1 − d), or into NaN where the square is not
    /// trusted. Returns whether all were trusted.
    pub(crate) fn means(&self, floor: f64, gain: f64, squares: &mut [f64]) -> bool {
        dispatch!(Level::new(), simd => self.apply::<_, false>(simd, floor, gain, squares))
    }

    /// Turns each t/b into the standard deviation, in units of the floor.
    pub(crate) fn std_devs(&self, ratios: &mut [f64]) {
        dispatch!(Level::new(), simd => self.apply::<_, true>(simd, 1.0, 1.0, ratios));
    }

    #[inline(always)]
    fn apply<S: Simd, const STD_DEV: bool>(
        &self,
        simd: S,
        floor: f64,
        gain: f64,
        values: &mut [f64],
    ) -> bool {
        let group = CHAINS * S::f64s::LEN;
        let mut trusted = true;
        for chunk in values.chunks_mut(group) {
            let mut padded;
            let (lanes, short) = if chunk.len() == group {
                (chunk, None)
            } else {
                padded = [chunk[0]; WIDEST_GROUP];
                padded[..chunk.len()].copy_from_slice(chunk);
                (&mut padded[..group], Some(chunk))
            };
            trusted &= self.apply_group::<S, STD_DEV>(simd, floor * floor, gain, lanes);
            if let Some(chunk) = short {
                chunk.copy_from_slice(&lanes[..chunk.len()]);
            }
        }
        trusted
    }

    #[inline(always)]
    fn apply_group<S: Simd, const STD_DEV: bool>(
        &self,
        simd: S,
        floor_squared: f64,
        gain: f64,
        lanes: &mut [f64],
    ) -> bool {
        let width = S::f64s::LEN;
        let zero = S::f64s::splat(simd, 0.0);
        let knee = zero + self.knee * floor_squared;
        let (mut squares, mut y, mut u) = ([zero; CHAINS], [zero; CHAINS], [zero; CHAINS]);
        let (mut even, mut odd) = ([zero; CHAINS], [zero; CHAINS]);
        for i in 0..CHAINS {
            let centre_squared =
                S::f64s::from_slice(simd, &lanes[i * width..][..width]) * gain * gain;
            squares[i] = centre_squared + floor_squared;
            y[i] = knee / (knee + centre_squared);
            let x = y[i].mul_sub(2.0, 1.0);
            u[i] = x.mul_sub(x + x, 1.0);
        }
        for &[a, b] in &self.coefficients {
            for i in 0..CHAINS {
                (even[i], odd[i]) = (even[i].mul_add(u[i], a), odd[i].mul_add(u[i], b));
            }
        }
        let mut all = S::mask64s::splat(simd, true);
        for i in 0..CHAINS {
            let d = y[i] * odd[i].mul_add(y[i].mul_sub(2.0, 1.0), even[i]);
            let value = if STD_DEV {
                (squares[i] * d * (-d + 2.0)).sqrt()
            } else {
                let root = squares[i].sqrt();
                root.mul_add(-d, root)
            };
            let trusted = squares[i].simd_ge(*TRUSTED.start()) & squares[i].simd_le(*TRUSTED.end());
            trusted
                .select(value, zero + f64::NAN)
                .store_slice(&mut lanes[i * width..][..width]);
            all &= trusted;
        }
        all.all_true()
    }
}

/// A Chebyshev series in a form for Horner's rule, which costs half of Clenshaw's. Powers of x
/// itself would cancel at n = 1; those of u = T₂(x) go only half as high.
///
/// T₂ₖ(x) and T₂ₖ₊₁(x)/x are polynomials in u that both follow Pₖ₊₁ = 2u Pₖ − Pₖ₋₁ (DLMF 18.9.1).
fn in_powers(series: &[f64]) -> Vec<[f64; 2]> {
    let mut powers = vec![[0.0; 2]; series.len().div_ceil(2)];
    // P₀ = 1, and P₋₁ is u for the even terms and 1 for the odd ones.
    for parity in [0, 1] {
        let monomial =
            |power: usize| -> [f64; NODES / 2] { std::array::from_fn(|j| f64::from(j == power)) };
        let (mut now, mut before) = (monomial(0), monomial(1 - parity));
        for coefficient in series.iter().skip(parity).step_by(2) {
            powers
                .iter_mut()
                .rev()
                .zip(now)
                .for_each(|(sum, term)| sum[parity] += coefficient * term);
            let next = |j: usize| if j == 0 { 0.0 } else { 2.0 * now[j - 1] } - before[j];
            (now, before) = (std::array::from_fn(next), now);
        }
    }
    powers
}
