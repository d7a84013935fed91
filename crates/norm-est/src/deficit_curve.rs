//! The deficit of one dimension as a single polynomial, evaluated on whole vectors of rows.

use crate::squares::TRUSTED;
use fearless_simd::{Level, dispatch, prelude::*};
use specfun::chi_mean_deficit;
use std::f64::consts::PI;

const NODES: usize = 64;
/// Independent recurrences in flight, to hide the latency of a multiply-add.
const CHAINS: usize = 6;
const WIDEST_GROUP: usize = CHAINS * 8;

/// d(b, t) = y · p(2y − 1), with y = c/(c + t), c = b + 4 and p a Chebyshev series.
///
/// The factor y keeps the error relative as d tends to 0, which the variance needs.
#[derive(Debug)]
pub(crate) struct DeficitCurve {
    /// c/b, so that y = knee/(knee + t/b).
    knee: f64,
    /// From the highest degree down.
    coefficients: Vec<f64>,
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
        coefficients.reverse();
        Self {
            knee: c / b,
            coefficients,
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
        let (mut squares, mut y, mut two_x) = ([zero; CHAINS], [zero; CHAINS], [zero; CHAINS]);
        let (mut last, mut before) = ([zero; CHAINS], [zero; CHAINS]);
        for i in 0..CHAINS {
            let centre_squared =
                S::f64s::from_slice(simd, &lanes[i * width..][..width]) * gain * gain;
            squares[i] = centre_squared + floor_squared;
            y[i] = knee / (knee + centre_squared);
            two_x[i] = y[i].mul_sub(4.0, 2.0);
        }
        // Clenshaw's recurrence (DLMF 3.11.15).
        for &coefficient in &self.coefficients {
            let coefficient = S::f64s::splat(simd, coefficient);
            for i in 0..CHAINS {
                (last[i], before[i]) =
                    (two_x[i].mul_add(last[i], coefficient - before[i]), last[i]);
            }
        }
        let mut all = S::mask64s::splat(simd, true);
        for i in 0..CHAINS {
            let d = y[i] * (two_x[i] * -0.5).mul_add(before[i], last[i]);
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
