//! Standard normal pairs, eight at a time, as a pure function of a key and an index.
//!
//! Eight lanes can hold eight entries of one trial or one entry of eight trials, and the numbers
//! are the same either way. No multiply-add is fused, so they are the same on every CPU too.

use fearless_simd::{f64x8, prelude::*, u64x8};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

pub(crate) const LANES: usize = 8;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const MANTISSA: u64 = (1 << 52) - 1;
const SIGN: u64 = 1 << 63;

/// What to add to a key to reach the pair at `index`.
#[inline(always)]
pub(crate) fn offset(index: usize) -> u64 {
    (2 * index as u64).wrapping_mul(GOLDEN)
}

/// The output function of the SplitMix64 generator (Steele, Lea and Flood; Stafford's constants).
#[inline(always)]
fn scramble<S: Simd>(z: u64x8<S>) -> u64x8<S> {
    let z = (z ^ (z >> 30)) * 0xbf58_476d_1ce4_e5b9;
    let z = (z ^ (z >> 27)) * 0x94d0_49bb_1331_11eb;
    z ^ (z >> 31)
}

/// The low 52 bits as a number in [1, 2).
#[inline(always)]
fn one_to_two<S: Simd>(bits: u64x8<S>) -> f64x8<S> {
    f64x8::from_bits((bits & MANTISSA) | 1f64.to_bits())
}

/// A polynomial of 8 coefficients, by Estrin's scheme for its short dependency chain.
#[inline(always)]
fn polynomial<S: Simd>(c: [f64; 8], x: f64x8<S>) -> f64x8<S> {
    let square = x * x;
    let low = (x * c[1] + c[0]) + square * (x * c[3] + c[2]);
    let high = (x * c[5] + c[4]) + square * (x * c[7] + c[6]);
    low + square * square * high
}

/// The Taylor coefficients ±1/(2k + `odd`)! of the cosine or, over x, the sine.
const fn alternating_factorials(odd: usize) -> [f64; 8] {
    let (mut c, mut k) = ([1.0; 8], 1);
    while k < 8 {
        c[k] = -c[k - 1] / ((2 * k + odd) * (2 * k + odd - 1)) as f64;
        k += 1;
    }
    c
}

/// Box and Muller's transform, accurate to about 1e-14. The radius reaches 8.5.
#[inline(always)]
pub(crate) fn pair<S: Simd>(state: u64x8<S>) -> (f64x8<S>, f64x8<S>) {
    const ATANH: [f64; 8] = [
        1.0,
        1.0 / 3.0,
        1.0 / 5.0,
        1.0 / 7.0,
        1.0 / 9.0,
        1.0 / 11.0,
        1.0 / 13.0,
        1.0 / 15.0,
    ];
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let (radial, angular) = (scramble(state), scramble(state + GOLDEN));

    // u = 2^−halvings · m, with u in (0, 1] and m in [1/√2, √2).
    let u = -one_to_two(radial) + 2.0;
    let shifted = u.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let halvings = -f64x8::from_bits((shifted >> 52) | TWO_TO_52.to_bits()) + (TWO_TO_52 + 1023.0);
    let m = f64x8::from_bits((shifted & MANTISSA) + FRAC_1_SQRT_2.to_bits());
    let s = (m - 1.0) / (m + 1.0);
    let radius = (halvings * (2.0 * LN_2) - s * 4.0 * polynomial(ATANH, s * s)).sqrt();

    // An angle within 45° of the first axis; two more bits reflect it onto the whole circle.
    let angle = (one_to_two(angular) - 1.5) * FRAC_PI_2;
    let cos = polynomial(const { alternating_factorials(0) }, angle * angle);
    let sin = polynomial(const { alternating_factorials(1) }, angle * angle) * angle;
    let radius = f64x8::from_bits(radius.to_bits() ^ (angular & SIGN));
    let swap = (angular & (SIGN >> 1)).simd_eq(0);
    (
        radius * swap.select(sin, cos),
        radius * swap.select(cos, sin),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    fn pairs(states: [u64; LANES]) -> ([f64; LANES], [f64; LANES]) {
        dispatch!(Level::new(), simd => {
            let (x, y) = pair(u64x8::from_slice(simd, &states));
            (x.to_array(), y.to_array())
        })
    }

    #[test]
    fn cells_of_the_plane_are_hit_as_the_normal_law_says() {
        const EDGES: [f64; 9] = [-3.0, -2.0, -1.2, -0.5, 0.0, 0.5, 1.2, 2.0, 3.0];
        let (mut counts, draws) = ([[0.0; 10]; 10], 4_000_000);
        for first in (0..draws).step_by(LANES) {
            let (x, y) = pairs(std::array::from_fn(|lane| offset(first + lane)));
            let cell = |value: f64| EDGES.partition_point(|&edge| edge < value);
            (0..LANES).for_each(|lane| counts[cell(x[lane])][cell(y[lane])] += 1.0);
        }
        let above = |i: usize| {
            i.checked_sub(1).map_or(1.0, |i| {
                EDGES.get(i).map_or(0.0, |&x| specfun::gaussian_q(x))
            })
        };
        let expected = |i, j| draws as f64 * (above(i) - above(i + 1)) * (above(j) - above(j + 1));
        let misfit =
            |(i, j): (usize, usize)| (counts[i][j] - expected(i, j)).powi(2) / expected(i, j);
        let chi_squared: f64 = (0..100).map(|at| misfit((at / 10, at % 10))).sum();
        assert!(
            (50.0..160.0).contains(&chi_squared),
            "{chi_squared} on 99 degrees of freedom"
        );
    }
}
