//! The deficit of one dimension as a table of short polynomials, evaluated on whole vectors of rows.

use crate::rows::{Ahead, TRUSTED, unpair};
use fearless_simd::{Level, dispatch, f64x4, f64x8, prelude::*};
use specfun::chi_mean_deficit;
use std::f64::consts::PI;

const NODES: usize = 64;
/// With this many pieces of this many terms, truncation stays below rounding at n = 1, the hardest.
const PIECES: usize = 128;
const TERMS: usize = 8;
const LANES: usize = 8;
/// The table is read this many vectors after the division, so that neither waits for the other.
const LAG: usize = 2;

/// Taylor coefficients, lowest power first, in one cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Piece([f64; TERMS]);

/// d(b, t) = y · p(y), with y = c/(c + t) and c near b + 4.
///
/// The factor y keeps the error relative as d tends to 0, which the variance needs.
#[derive(Debug)]
pub(crate) struct DeficitCurve {
    /// c/b, so that y = knee/(knee + t/b).
    knee: f64,
    /// Piece j is p as a function of (PIECES − 1) y − j.
    pieces: Option<Box<[Piece; PIECES]>>,
}

impl DeficitCurve {
    /// The curve with d = 0, which leaves the root mean square.
    pub(crate) const FLAT: Self = Self {
        knee: 1.0,
        pieces: None,
    };

    pub(crate) fn new(b: f64) -> Self {
        // The second bound keeps the branch point at t = −b away from the last piece.
        let c = f64::min(b + 4.0, 6.0 * b);
        let series = chebyshev_series(b, c);
        Self {
            knee: c / b,
            pieces: Some(dispatch!(Level::new(), simd => in_pieces(simd, &series))),
        }
    }

    /// Turns each S into √(floor² + gain² S) · (1 − d), or into NaN where the square is not
    /// trusted, and meanwhile fetches what is `ahead`. Returns whether all were trusted.
    pub(crate) fn means(
        &self,
        floor: f64,
        gain: f64,
        squares: &mut [f64],
        ahead: Option<Ahead>,
    ) -> bool {
        dispatch!(Level::new(), simd => self.apply::<_, false>(simd, floor, gain, squares, ahead))
    }

    /// Turns each t/b into the standard deviation, in units of the floor.
    pub(crate) fn std_devs(&self, ratios: &mut [f64]) {
        dispatch!(Level::new(), simd => self.apply::<_, true>(simd, 1.0, 1.0, ratios, None));
    }

    #[inline(always)]
    fn apply<S: Simd, const STD_DEV: bool>(
        &self,
        simd: S,
        floor: f64,
        gain: f64,
        values: &mut [f64],
        ahead: Option<Ahead>,
    ) -> bool {
        let (vectors, rest) = values.as_chunks_mut();
        let mut trusted = self.apply_whole::<S, STD_DEV>(simd, floor * floor, gain, vectors, ahead);
        if let Some(&first) = rest.first() {
            let mut padded = [[first; LANES]];
            padded[0][..rest.len()].copy_from_slice(rest);
            trusted &= self.apply_whole::<S, STD_DEV>(simd, floor * floor, gain, &mut padded, None);
            rest.copy_from_slice(&padded[0][..rest.len()]);
        }
        trusted
    }

    #[inline(always)]
    fn apply_whole<S: Simd, const STD_DEV: bool>(
        &self,
        simd: S,
        floor_squared: f64,
        gain: f64,
        vectors: &mut [[f64; LANES]],
        ahead: Option<Ahead>,
    ) -> bool {
        let zero = f64x8::splat(simd, 0.0);
        let knee = zero + self.knee * floor_squared;
        let mut all = zero.simd_eq(zero);
        let mut places = [Place::of(zero); 2 * LAG];
        for step in 0..vectors.len() + LAG {
            if let Some(vector) = vectors.get_mut(step) {
                if let Some(ahead) = ahead {
                    ahead.fetch(simd, step);
                }
                let centre_squared = f64x8::load_array_ref(simd, vector) * gain * gain;
                let square = centre_squared + floor_squared;
                let trusted = square.simd_ge(*TRUSTED.start()) & square.simd_le(*TRUSTED.end());
                all &= trusted;
                if self.pieces.is_some() {
                    places[step % (2 * LAG)] = Place::of(knee / (knee + centre_squared));
                }
                trusted
                    .select(square, zero + f64::NAN)
                    .sqrt()
                    .store_array(vector);
            }
            let done = step.wrapping_sub(LAG);
            if let (Some(vector), Some(pieces)) = (vectors.get_mut(done), &self.pieces) {
                let (root, d) = (
                    f64x8::load_array_ref(simd, vector),
                    places[done % (2 * LAG)].deficit(pieces),
                );
                match STD_DEV {
                    true => root * (d * (-d + 2.0)).sqrt(),
                    false => root.mul_add(-d, root),
                }
                .store_array(vector);
            }
        }
        all.all_true()
    }
}

/// Where each y lies in the table.
#[derive(Clone, Copy)]
struct Place<S: Simd> {
    y: f64x8<S>,
    /// The index of the piece is in the low bits.
    rounded: f64x8<S>,
    /// The argument of the piece, and its fourth power.
    x: f64x8<S>,
    x4: f64x8<S>,
}

impl<S: Simd> Place<S> {
    #[inline(always)]
    fn of(y: f64x8<S>) -> Self {
        const ROUNDER: f64 = (1u64 << 52) as f64;
        let rounded = y.mul_add((PIECES - 1) as f64, ROUNDER);
        let x = y.mul_sub((PIECES - 1) as f64, rounded - ROUNDER);
        Self {
            y,
            rounded,
            x,
            x4: (x * x) * (x * x),
        }
    }

    #[inline(always)]
    fn deficit(&self, pieces: &[Piece; PIECES]) -> f64x8<S> {
        let (low, high) = self.x.split();
        self.y
            * self
                .four(pieces, 0, low)
                .combine(self.four(pieces, 4, high))
    }

    /// Each row folds its piece to a cubic, which halves what must be transposed.
    #[inline(always)]
    fn four(&self, pieces: &[Piece; PIECES], first: usize, x: f64x4<S>) -> f64x4<S> {
        let simd = x.token();
        let mut cubics = [x.split(); 4];
        for (i, cubic) in cubics.iter_mut().enumerate() {
            let piece = &pieces[self.rounded[first + i].to_bits() as usize % PIECES].0;
            let (low, high) = (
                f64x4::from_slice(simd, &piece[..4]),
                f64x4::from_slice(simd, &piece[4..]),
            );
            *cubic = high.mul_add(self.x4[first + i], low).split();
        }
        let [a, b, c, d] = cubics;
        linear(a.1.combine(c.1), b.1.combine(d.1), x)
            .mul_add(x * x, linear(a.0.combine(c.0), b.0.combine(d.0), x))
    }
}

/// c₀ + c₁x, from the pairs (c₀, c₁) of the even lanes and those of the odd lanes.
#[inline(always)]
fn linear<S: Simd>(even: f64x4<S>, odd: f64x4<S>, x: f64x4<S>) -> f64x4<S> {
    let (constant, slope) = unpair(even, odd);
    x.mul_add(slope, constant)
}

/// p as a Chebyshev series in 2y − 1, fitted at Chebyshev nodes.
fn chebyshev_series(b: f64, c: f64) -> Vec<f64> {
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
    coefficients
}

/// Expands a Chebyshev series about the centre of each piece, by running Clenshaw's recurrence
/// (DLMF §3.11(ii)) on power series of one term more than is kept.
#[inline(always)]
fn in_pieces<S: Simd>(simd: S, series: &[f64]) -> Box<[Piece; PIECES]> {
    const WIDTH: f64 = 2.0 / (PIECES - 1) as f64;
    /// x⁸ − T₈(2x)/2¹⁵, which follows x⁸ to 1 part in 128 on [−½, ½].
    const EIGHTH_POWER: [f64; TERMS] = [
        -1.0 / 32768.0,
        0.0,
        1.0 / 256.0,
        0.0,
        -5.0 / 64.0,
        0.0,
        0.5,
        0.0,
    ];
    let mut pieces = Box::new([Piece([0.0; TERMS]); PIECES]);
    let zero = f64x8::splat(simd, 0.0);
    for first in (0..PIECES).step_by(LANES) {
        let centres = f64x8::from_fn(simd, |j| (first + j) as f64 * WIDTH - 1.0);
        let (mut now, mut before) = ([zero; TERMS + 1], [zero; TERMS + 1]);
        for (degree, &coefficient) in series.iter().enumerate().rev() {
            let factor = if degree == 0 { 1.0 } else { 2.0 };
            let mut next = [zero; TERMS + 1];
            next[0] = now[0].mul_add(centres * factor, -before[0] + coefficient);
            for k in 1..=TERMS {
                next[k] = now[k].mul_add(
                    centres * factor,
                    now[k - 1].mul_sub(WIDTH * factor, before[k]),
                );
            }
            (now, before) = (next, now);
        }
        for j in 0..LANES {
            pieces[first + j] = Piece(std::array::from_fn(|k| {
                now[k][j] + EIGHTH_POWER[k] * now[TERMS][j]
            }));
        }
    }
    pieces
}
