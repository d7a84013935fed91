//! The deficit d = 1 − E√Q/√(E Q) of a quadratic form, from its Laplace transform:
//!
//! d = 1/(2√π) ∫ (L(u/M) − e^−u) u^(−3/2) du, with M = E Q, by the trapezoid rule in ln u.
//!
//! The rule holds under any shift of its nodes, so one grid in s = u/M serves every observation.
//! On it, ln L + u is a table times the aᵢ, and is a sum of positive terms.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E};

const LANES: usize = 8;
/// The integrand is analytic for |Im ln u| < π/2, so the error is about exp(−π²/STEP).
const STEP: f64 = 9.0 / 32.0;
const GROUP_SPAN: f64 = STEP * LANES as f64;
/// An integral starts below this ln u; the nodes to the left of it are extrapolated.
const START: f64 = -5.0;
/// Groups of nodes to the left of those that M = 1 needs. They reach M = 4e15.
const LEFT_GROUPS: usize = 16;
/// The most groups in one integral. The slowest integrand falls as 1/u, and has gone by then.
const LONGEST: usize = 18;
/// Where ln L + u is above this, e^−u is lost in the rounding of L.
const SWAMPED: f64 = 37.0;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

#[derive(Debug)]
struct Group {
    s: Lanes,
    inverse_root_s: Lanes,
    /// Σ κ (sθᵢ − ln(1 + sθᵢ)).
    central: Lanes,
    /// s²θᵢ/(1 + sθᵢ), the coefficient of each aᵢ.
    slopes: Vec<Lanes>,
}

#[derive(Debug)]
pub(super) struct LaplaceGrid {
    groups: Vec<Group>,
    /// Weights of the first group, which also stand for all nodes to its left.
    first_weights: Lanes,
}

fn x_minus_ln_1p(x: f64) -> f64 {
    if x < 0.05 {
        x * x * (2..15).rfold(0.0, |sum, k| 1.0 / f64::from(k) - x * sum)
    } else {
        x - x.ln_1p()
    }
}

impl LaplaceGrid {
    /// The `thetas` are in units of the total variance.
    pub(super) fn new(kappa: f64, thetas: &[f64]) -> Self {
        let group = |index: usize| {
            let first = START + (index as f64 - LEFT_GROUPS as f64) * GROUP_SPAN;
            let s: [f64; LANES] = std::array::from_fn(|lane| (first + lane as f64 * STEP).exp());
            let central = |s: f64| {
                kappa
                    * thetas
                        .iter()
                        .map(|theta| x_minus_ln_1p(s * theta))
                        .sum::<f64>()
            };
            Group {
                s: Lanes(s),
                inverse_root_s: Lanes(s.map(|s| s.sqrt().recip())),
                central: Lanes(s.map(central)),
                slopes: thetas
                    .iter()
                    .map(|theta| Lanes(s.map(|s| s * s * theta / (1.0 + s * theta))))
                    .collect(),
            }
        };
        // Near 0 the integrand is Σ cₖ u^(k + 3/2): geometric sequences with ratios ρₖ. If q is the
        // polynomial with those roots and q(1) = 1, its partial sums give the weights that are
        // exact for the first `LANES` of them.
        let mut q = [0.0; LANES + 1];
        q[0] = 1.0;
        for k in 0..LANES {
            let rho = ((k as f64 + 1.5) * STEP).exp();
            q = std::array::from_fn(|j| {
                (rho * q[j] - if j > 0 { q[j - 1] } else { 0.0 }) / (rho - 1.0)
            });
        }
        Self {
            groups: (0..LEFT_GROUPS + LONGEST).map(group).collect(),
            first_weights: Lanes(std::array::from_fn(|j| q[..=j].iter().sum())),
        }
    }

    /// For aᵢ = (centreᵢ/`unit`)² and M = `mean`; `None` if M is beyond the grid.
    pub(super) fn deficit(&self, centre: &[f64], unit: f64, mean: f64) -> Option<f64> {
        let first = LEFT_GROUPS.checked_sub((mean.ln() / GROUP_SPAN).ceil() as usize)?;
        let groups = &self.groups[first..first + LONGEST];
        let sum = dispatch!(Level::new(), simd => self.integrate(simd, groups, centre, unit, mean));
        Some(sum * STEP * FRAC_2_SQRT_PI / (4.0 * mean.sqrt()))
    }

    #[inline(always)]
    fn integrate<S: Simd>(
        &self,
        simd: S,
        groups: &[Group],
        centre: &[f64],
        unit: f64,
        mean: f64,
    ) -> f64 {
        let inverse = 1.0 / unit;
        let squares: Vec<f64> = centre.iter().map(|m| (m * inverse).powi(2)).collect();
        let (fours, rest) = squares.as_chunks::<4>();
        let zero = f64x8::splat(simd, 0.0);
        let (mut weights, mut sums) = (self.first_weights.load(simd), zero);
        // Two groups at a time share the loads of the aᵢ and hide each other's latency.
        for pair in groups.as_chunks::<2>().0 {
            let mut excess = [[zero; 2]; 2];
            let (first, second) = (
                pair[0].slopes.as_chunks::<4>().0,
                pair[1].slopes.as_chunks::<4>().0,
            );
            for ((first, second), a) in first.iter().zip(second).zip(fours) {
                for i in 0..4 {
                    excess[0][i % 2] = first[i].load(simd).mul_add(a[i], excess[0][i % 2]);
                    excess[1][i % 2] = second[i].load(simd).mul_add(a[i], excess[1][i % 2]);
                }
            }
            let mut bound = zero;
            for (group, [a, b]) in pair.iter().zip(excess) {
                let mut excess = a + b + group.central.load(simd);
                for (slope, &a) in group.slopes[4 * fours.len()..].iter().zip(rest) {
                    excess = slope.load(simd).mul_add(a, excess);
                }
                let (scale, fraction) = split_exp((excess - group.s.load(simd) * mean).min(0.0));
                bound = scale.mul_add(fraction, scale) * group.inverse_root_s.load(simd);
                // The excess grows from lane to lane.
                let share = if excess[0] > SWAMPED {
                    weights
                } else {
                    let (scale, fraction) = split_exp(-excess);
                    -scale.mul_add(fraction, scale - 1.0) * weights
                };
                sums = bound.mul_add(share, sums);
                weights = zero + 1.0;
            }
            if bound[LANES - 1] < 1e-15 * sums.reduce_sum() {
                break;
            }
        }
        sums.reduce_sum()
    }
}

impl Lanes {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }
}

/// eˣ for x ≤ 0 as 2ᵏ(1 + fraction), from which eˣ − 1 follows without cancellation.
#[inline(always)]
fn split_exp<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    // Adding this leaves the biased exponent of 2ᵏ in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    let x = x.max(-300.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let r = (rounded - ROUNDER).mul_add(-std::f64::consts::LN_2, x);
    // Taylor's series to degree 12, as two chains in r² that run side by side.
    let (square, mut coefficient) = (r * r, 1.0 / 479_001_600.0);
    let (mut even, mut odd) = (
        f64x8::splat(x.token(), coefficient),
        f64x8::splat(x.token(), 12.0 * coefficient),
    );
    for k in [12.0, 10.0, 8.0, 6.0, 4.0] {
        coefficient *= k * (k - 1.0);
        (even, odd) = (
            even.mul_add(square, coefficient),
            odd.mul_add(square, coefficient * (k - 2.0)),
        );
    }
    (
        f64x8::from_bits(rounded.to_bits() << 52),
        even.mul_add(square, odd * r),
    )
}
