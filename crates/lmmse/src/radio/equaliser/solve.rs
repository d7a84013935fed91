//! Equalisation with one problem in each vector lane.
//!
//! Gram-Schmidt on the whitened `[H, y; I, 0]` needs no pivoting, so all lanes take the same steps.
//! It turns `I` into a triangle `B`, and column `j` gets the squared length `dⱼ`. The error variance
//! of stream `i` is then `Σⱼ |Bᵢⱼ|² / dⱼ`, which cannot be negative, and the estimate is minus what
//! has appeared under `y`. The steps are first taken on the inner products alone, which is half the
//! work but squares the condition number, and on the columns where that proves too large.

use fearless_simd::prelude::*;

use super::job::{Job, Noise, Output};
use super::lanes::{Entry, Indices, Number, splat, stage};
use super::whiten::Whitener;
use crate::linalg::simd::prefetch;
use crate::radio::sample::{MOST_LANES, Parts, PartsMut, Real, Vector};

/// When a result is trusted. Each keeps about 11 digits in `f64`, and 4 or 5 in `f32`.
struct Limits {
    /// On the inner products: the most by which the other streams may lower a stream's SINR.
    most_loss: f64,
    /// On the columns: the least share of its squared length that one may have outside the others,
    least_kept: f64,
    /// and the least share of its gain that the later streams may leave it.
    least_gain: f64,
}

const SINGLE: Limits = Limits {
    most_loss: 100.0,
    least_kept: 1e-5,
    least_gain: 3e-3,
};
const DOUBLE: Limits = Limits {
    most_loss: 2e4,
    least_kept: 1e-7,
    least_gain: 1e-5,
};

/// After each failure in a row the inner products are skipped for twice as long, up to this often.
const LONGEST_PAUSE: usize = 64;

/// Solves the `chosen` problems, or all. Returns those whose results cannot be trusted.
#[inline(never)]
pub fn equalise<R: Real, S: Simd, const P: usize>(
    simd: S,
    (job, noise): (&Job, Noise),
    chosen: Option<&[usize]>,
    out: &mut Output,
) -> Vec<usize> {
    let (mut whitener, mut group) = (
        Whitener::<R, S, P>::new(simd, job, noise),
        Group::<R, S, P>::new(simd, job),
    );
    stage!(simd, {
        let (lanes, total) = (
            Vector::<R, S>::LEN,
            chosen.map_or(job.problems, <[usize]>::len),
        );
        let (mut doubtful, mut pause, mut resume) = (Vec::new(), 0, 0);
        for first in (0..total).step_by(lanes) {
            // Spare lanes repeat the last problem.
            let (count, mut problems) = (lanes.min(total - first), [0; MOST_LANES]);
            for lane in 0..lanes {
                let at = first + lane.min(count - 1);
                problems[lane] = chosen.map_or(at, |chosen| chosen[at]);
            }
            let noise_doubt = whitener.load(&problems, &mut group.columns);
            let ahead = following(
                job.channels,
                job.antennas * job.streams * P,
                problems[lanes - 1],
            );
            let mut doubt = splat::<R, S>(simd, 1.0);
            if first >= resume {
                doubt = group.on_inner_products(ahead);
                let is_sound = doubt.simd_eq(R::narrow(0.0)).all_true();
                pause = if is_sound {
                    0
                } else {
                    (2 * pause + 1).min(LONGEST_PAUSE)
                };
                resume = first + (pause / 2 + 1) * lanes;
            }
            if !doubt.simd_eq(R::narrow(0.0)).all_true() {
                doubt = group.on_columns(ahead);
            }
            doubt += noise_doubt;
            match (&mut out.symbols, &mut out.sinr) {
                (PartsMut::Single(symbols), PartsMut::Single(sinr)) => {
                    group.store(&problems, symbols, sinr)
                }
                (PartsMut::Double(symbols), PartsMut::Double(sinr)) if !R::IS_SINGLE => {
                    group.store(&problems, symbols, sinr)
                }
                _ => unreachable!("the lanes are at least as precise as the samples"),
            }
            if !doubt.simd_eq(R::narrow(0.0)).all_true() {
                for lane in 0..count {
                    if doubt[lane].widen() != 0.0 {
                        doubtful.push(problems[lane]);
                    }
                }
            }
        }
        doubtful
    })
}

/// The bytes of the problems after `last`, and how many of them one problem has.
#[inline(always)]
fn following(parts: Parts<'_>, len: usize, last: usize) -> (&[u8], usize) {
    match parts {
        Parts::Single(parts) => (bytemuck::cast_slice(&parts[(last + 1) * len..]), 4 * len),
        Parts::Double(parts) => (bytemuck::cast_slice(&parts[(last + 1) * len..]), 8 * len),
    }
}

/// As many problems as there are lanes.
struct Group<'a, R: Real, S: Simd, const P: usize> {
    simd: S,
    job: &'a Job<'a>,
    /// The parts of `[H, y]`, by columns.
    columns: Vec<Vector<R, S>>,
    /// A square of side `streams + 1`, by columns: `B` above the diagonal, and from there down the
    /// inner products.
    square: Vec<Entry<R, S, P>>,
    states: Vec<Stream<Vector<R, S>, P>>,
}

#[derive(Clone, Copy)]
struct Stream<V, const P: usize> {
    /// The squared length of its column at the start.
    length: V,
    /// `1 / d`: its error variance if the later streams were known.
    own_error: V,
    /// `1 − 1 / d`, found without subtracting.
    own_gain: V,
    /// The error variance that the later streams add.
    interference: V,
    symbol: [V; P],
    sinr: V,
}

impl<'a, R: Real, S: Simd, const P: usize> Group<'a, R, S, P> {
    const LIMITS: Limits = if R::IS_SINGLE { SINGLE } else { DOUBLE };

    fn new(simd: S, job: &'a Job<'a>) -> Self {
        let (zero, side) = (splat::<R, S>(simd, 0.0), job.streams + 1);
        let state = Stream {
            length: zero,
            own_error: zero,
            own_gain: zero,
            interference: zero,
            symbol: [zero; P],
            sinr: zero,
        };
        Self {
            simd,
            job,
            columns: vec![zero; job.antennas * side * P + MOST_LANES],
            square: vec![[zero; P]; side * side],
            states: vec![state; job.streams],
        }
    }

    /// Asks for piece `index` of `count` of the next group, so that memory works meanwhile.
    #[inline(always)]
    fn fetch(&self, (ahead, size): (&[u8], usize), index: usize, count: usize) {
        let piece = (size * Vector::<R, S>::LEN).div_ceil(count);
        let rest = ahead.get(index * piece..).unwrap_or_default();
        prefetch(self.simd, &rest[..piece.min(rest.len())]);
    }

    /// Returns 0 in the lanes whose results are finite and did not cancel.
    #[inline(never)]
    fn on_inner_products(&mut self, ahead: (&[u8], usize)) -> Vector<R, S> {
        stage!(self.simd, {
            let (antennas, streams, side) =
                (self.job.antennas, self.job.streams, self.job.streams + 1);
            let (zero, pairs) = ([splat::<R, S>(self.simd, 0.0); P], streams.div_ceil(2));
            let (columns, mut block): (&[Entry<R, S, P>], _) = (self.columns.as_chunks().0, 0);
            let y = &columns[streams * antennas..][..antennas];
            // Two columns by two. An odd last one pairs with itself.
            for j in (0..streams).step_by(2) {
                let k = (j + 1).min(streams - 1);
                let (a, b) = (
                    &columns[j * antennas..][..antennas],
                    &columns[k * antennas..][..antennas],
                );
                for i in (j..streams).step_by(2) {
                    self.fetch(ahead, block, pairs * (pairs + 1) / 2);
                    block += 1;
                    let (l, mut sums) = ((i + 1).min(streams - 1), [zero; 4]);
                    if i == j {
                        let mut lengths = [zero[0]; 2];
                        for n in 0..antennas {
                            lengths = [lengths[0] + a[n].square(), lengths[1] + b[n].square()];
                            sums[0] = sums[0].plus_inner(b[n], a[n]);
                            sums[1] = sums[1].plus_inner(y[n], a[n]);
                            sums[2] = sums[2].plus_inner(y[n], b[n]);
                        }
                        self.square[j * side + k] = sums[0];
                        (
                            self.square[j * side + streams],
                            self.square[k * side + streams],
                        ) = (sums[1], sums[2]);
                        (self.square[j * side + j][0], self.square[k * side + k][0]) =
                            (lengths[0], lengths[1]);
                        (self.states[j].length, self.states[k].length) = (lengths[0], lengths[1]);
                    } else {
                        let (c, d) = (
                            &columns[i * antennas..][..antennas],
                            &columns[l * antennas..][..antennas],
                        );
                        for n in 0..antennas {
                            sums[0] = sums[0].plus_inner(c[n], a[n]);
                            sums[1] = sums[1].plus_inner(d[n], a[n]);
                            sums[2] = sums[2].plus_inner(c[n], b[n]);
                            sums[3] = sums[3].plus_inner(d[n], b[n]);
                        }
                        (self.square[j * side + i], self.square[j * side + l]) = (sums[0], sums[1]);
                        (self.square[k * side + i], self.square[k * side + l]) = (sums[2], sums[3]);
                    }
                }
            }
            for j in 0..streams {
                let inverse = self.take_pivot(j, self.square[j * side + j][0]);
                let (done, later) = self.square.split_at_mut((j + 1) * side);
                let pivot = &done[j * side..][..side];
                for k in j + 1..side {
                    let column = &mut later[(k - j - 1) * side..][..side];
                    let weight = pivot[k].conjugated().scaled(-inverse);
                    weight.add_multiple(&pivot[k..], &mut column[k..]);
                    weight.add_multiple(pivot, &mut column[..j]);
                    column[j] = weight;
                }
            }
            self.finish::<true>()
        })
    }

    /// The same by modified Gram-Schmidt, which overwrites the columns.
    #[inline(never)]
    fn on_columns(&mut self, ahead: (&[u8], usize)) -> Vector<R, S> {
        stage!(self.simd, {
            let (antennas, streams, side) =
                (self.job.antennas, self.job.streams, self.job.streams + 1);
            let zero = splat::<R, S>(self.simd, 0.0);
            for j in 0..streams {
                let column = &self.columns.as_chunks::<P>().0[j * antennas..][..antennas];
                self.states[j].length = add_squares::<R, S, P>(zero, column);
            }
            for j in 0..streams {
                self.fetch(ahead, j, streams);
                let column = &self.columns.as_chunks::<P>().0[j * antennas..][..antennas];
                let under = add_squares::<R, S, P>(zero, &self.square[j * side..][..j]);
                let inverse = self.take_pivot(j, add_squares::<R, S, P>(under, column));
                let (done, later) = self
                    .columns
                    .as_chunks_mut::<P>()
                    .0
                    .split_at_mut((j + 1) * antennas);
                let (done_under, later_under) = self.square.split_at_mut((j + 1) * side);
                let (pivot, pivot_under) = (
                    &done[j * antennas..][..antennas],
                    &done_under[j * side..][..j],
                );
                for k in 0..streams - j {
                    let column = &mut later[k * antennas..][..antennas];
                    let under = &mut later_under[k * side..][..=j];
                    let mut halves = [[zero; P]; P];
                    add_halves::<R, S, P>(&mut halves, pivot, column);
                    add_halves::<R, S, P>(&mut halves, pivot_under, under);
                    let mut sum = halves[0];
                    if P == 2 {
                        sum[0] += halves[P - 1][P - 1];
                        sum[P - 1] -= halves[P - 1][0];
                    }
                    let weight = sum.scaled(-inverse);
                    weight.add_multiple(pivot, column);
                    weight.add_multiple(pivot_under, &mut under[..j]);
                    under[j] = weight;
                }
            }
            self.finish::<false>()
        })
    }

    /// Books column `j`, whose squared length is now `1 + excess`, and returns its inverse.
    #[inline(always)]
    fn take_pivot(&mut self, j: usize, excess: Vector<R, S>) -> Vector<R, S> {
        let one = splat::<R, S>(self.simd, 1.0);
        let (inverse, states) = (one / (excess + one), &mut self.states[..=j]);
        (states[j].own_error, states[j].own_gain) = (inverse, excess * inverse);
        states[j].interference = splat::<R, S>(self.simd, 0.0);
        let under = &self.square[j * (self.job.streams + 1)..][..j];
        for i in 0..j {
            states[i].interference = under[i].square().mul_add(inverse, states[i].interference);
        }
        inverse
    }

    #[inline(always)]
    fn finish<const IS_SQUARED: bool>(&mut self) -> Vector<R, S> {
        let (zero, one) = (splat::<R, S>(self.simd, 0.0), splat::<R, S>(self.simd, 1.0));
        let (streams, mut doubt) = (self.job.streams, zero);
        let largest = R::narrow(if self.job.received.is_single() {
            f32::HUGE
        } else {
            f64::HUGE
        });
        let under_y = &self.square[streams * (streams + 1)..][..streams];
        for (state, under_y) in self.states.iter_mut().zip(under_y) {
            let gain = state.own_gain - state.interference;
            let error = state.own_error + state.interference;
            let scale = if self.job.unbiased {
                -one / gain.simd_gt(zero).select(gain, one)
            } else {
                -one
            };
            state.sinr = gain / error;
            let mut is_sound = state.sinr.is_finite()
                & if IS_SQUARED {
                    state
                        .length
                        .simd_le(state.sinr * R::narrow(Self::LIMITS.most_loss))
                        & state.own_error.simd_gt(zero)
                } else {
                    gain.simd_ge(state.own_gain * R::narrow(Self::LIMITS.least_gain))
                        & (state.length * error * R::narrow(Self::LIMITS.least_kept)).simd_le(one)
                };
            for part in 0..P {
                state.symbol[part] = under_y[part].mul_add(scale, zero);
                is_sound &= state.symbol[part].abs().simd_le(largest);
            }
            doubt = is_sound.select(doubt, one);
        }
        doubt
    }

    #[inline(always)]
    fn store<O: Real>(&self, problems: &Indices, symbols: &mut [O], sinr: &mut [O]) {
        let (streams, symbols) = (self.states.len(), symbols.as_chunks_mut::<P>().0);
        for lane in 0..Vector::<R, S>::LEN {
            let symbols = &mut symbols[problems[lane] * streams..][..streams];
            let sinr = &mut sinr[problems[lane] * streams..][..streams];
            for i in 0..streams {
                sinr[i] = O::narrow(self.states[i].sinr[lane].widen());
                for part in 0..P {
                    symbols[i][part] = O::narrow(self.states[i].symbol[part][lane].widen());
                }
            }
        }
    }
}

#[inline(always)]
fn add_squares<R: Real, S: Simd, const P: usize>(
    mut sum: Vector<R, S>,
    entries: &[Entry<R, S, P>],
) -> Vector<R, S> {
    for entry in entries {
        sum += entry.square();
    }
    sum
}

/// Sums `b` times each part of `a`, kept apart so that they overlap in time.
#[inline(always)]
fn add_halves<R: Real, S: Simd, const P: usize>(
    sums: &mut [Entry<R, S, P>; P],
    a: &[Entry<R, S, P>],
    b: &[Entry<R, S, P>],
) {
    let b = &b[..a.len()];
    for i in 0..a.len() {
        for half in 0..P {
            for part in 0..P {
                sums[half][part] = a[i][half].mul_add(b[i][part], sums[half][part]);
            }
        }
    }
}
