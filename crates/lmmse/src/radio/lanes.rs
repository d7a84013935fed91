//! Equalisation with one problem in each vector lane.
//!
//! Modified Gram-Schmidt on the whitened `[H, y; I, 0]` needs no pivoting, so all lanes take the same
//! steps. It turns `I` into a triangle `B`, and column `j` gets the squared length `dⱼ`. The error
//! variance of stream `i` is then `Σⱼ |Bᵢⱼ|² / dⱼ`, which cannot be negative, and the estimate is
//! minus what has appeared under `y`.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;
use nalgebra::ComplexField;

use super::equaliser::{Equalised, Equaliser, Sample, Whitener};
use crate::Scalar;
use crate::linalg::simd::{prefetch, vectorised};

pub trait Real: SimdFloatElement + Pod {
    /// The least share of its squared length that a column may have outside the span of the others.
    const LEAST_KEPT: f64;
    /// Above this the weight that whitens the noise would underflow.
    const LARGEST_STD: f64;
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
}

impl Real for f32 {
    const LEAST_KEPT: f64 = 1e-5;
    const LARGEST_STD: f64 = 1e30;

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    const LEAST_KEPT: f64 = 1e-7;
    const LARGEST_STD: f64 = f64::INFINITY;

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }
}

type Vector<T, S> = <<T as Sample>::Real as SimdFloatElement>::Native<S>;

/// One entry of every problem: the real parts, and the imaginary parts if there are any.
type Entry<T, S> = [Vector<T, S>; 2];

/// `sum += a · b`.
#[inline(always)]
fn add_product<T: Sample, S: Simd>(sum: &mut Entry<T, S>, a: &Entry<T, S>, b: &Entry<T, S>) {
    sum[0] = a[0].mul_add(b[0], sum[0]);
    if T::Wide::PARTS == 2 {
        sum[0] = (-a[1]).mul_add(b[1], sum[0]);
        sum[1] = a[1].mul_add(b[0], a[0].mul_add(b[1], sum[1]));
    }
}

/// `sum + |a|²`.
#[inline(always)]
fn add_square<T: Sample, S: Simd>(sum: Vector<T, S>, a: &Entry<T, S>) -> Vector<T, S> {
    sum + if T::Wide::PARTS == 2 {
        a[1].mul_add(a[1], a[0] * a[0])
    } else {
        a[0] * a[0]
    }
}

/// Fills `out`, and returns the problems whose results cannot be trusted.
pub fn equalise<T: Sample>(
    equaliser: &Equaliser<T>,
    whitener: &Whitener<T::Wide>,
    channels: &[T],
    received: &[T],
    out: &mut Equalised<T>,
) -> Vec<usize> {
    vectorised!(simd => Group::new(simd, equaliser).run(whitener, channels, received, out))
}

/// As many problems as there are lanes.
struct Group<T: Sample, S: Simd> {
    simd: S,
    antennas: usize,
    streams: usize,
    unbiased: bool,
    /// The stacked matrix, by columns.
    stack: Vec<Entry<T, S>>,
    states: Vec<Stream<Vector<T, S>>>,
}

#[derive(Clone, Copy)]
struct Stream<V> {
    /// The squared length of its column at the start.
    length: V,
    /// `1 / d`: its error variance if the later streams were known.
    own_error: V,
    /// `1 − 1 / d`, found without subtracting.
    own_gain: V,
    /// The error variance that the later streams add.
    interference: V,
}

impl<T: Sample, S: Simd> Group<T, S> {
    #[inline(always)]
    fn new(simd: S, equaliser: &Equaliser<T>) -> Self {
        let (antennas, streams) = (equaliser.noise.dim(), equaliser.streams);
        let zero = Vector::<T, S>::splat(simd, T::Real::narrow(0.0));
        let stack = vec![[zero; 2]; (antennas + streams) * (streams + 1)];
        let states = vec![
            Stream {
                length: zero,
                own_error: zero,
                own_gain: zero,
                interference: zero
            };
            streams
        ];
        Self {
            simd,
            antennas,
            streams,
            unbiased: equaliser.unbiased,
            stack,
            states,
        }
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Vector<T, S> {
        Vector::<T, S>::splat(self.simd, T::Real::narrow(value))
    }

    #[inline(always)]
    fn run(
        mut self,
        whitener: &Whitener<T::Wide>,
        channels: &[T],
        received: &[T],
        out: &mut Equalised<T>,
    ) -> Vec<usize> {
        let (antennas, streams, lanes) = (self.antennas, self.streams, Vector::<T, S>::LEN);
        let (problems, mut doubtful) = (received.len() / antennas, Vec::new());
        for first in (0..problems).step_by(lanes) {
            let count = lanes.min(problems - first);
            self.load(0, &channels[first * antennas * streams..], streams, count);
            self.load(streams, &received[first * antennas..], 1, count);
            self.whiten(whitener);
            self.orthogonalise(&channels[(first + count) * antennas * streams..]);
            let span = first * streams..(first + count) * streams;
            let doubt = self.store(&mut out.symbols[span.clone()], &mut out.sinr[span], count);
            for lane in 0..count {
                if doubt[lane].widen() != 0.0 {
                    doubtful.push(first + lane);
                }
            }
        }
        doubtful
    }

    /// Transposes `columns` columns of each of `count` problems into the lanes.
    #[inline(always)]
    fn load(&mut self, first_column: usize, batch: &[T], columns: usize, count: usize) {
        let (parts, height) = (T::Wide::PARTS, self.antennas + self.streams);
        let (batch, stride): (&[T::Real], _) =
            (bytemuck::cast_slice(batch), self.antennas * columns * parts);
        // Spare lanes repeat the last problem.
        let mut problems: [&[T::Real]; 16] = [&batch[..stride]; 16];
        for lane in 0..Vector::<T, S>::LEN {
            problems[lane] = &batch[lane.min(count - 1) * stride..][..stride];
        }
        for j in 0..columns {
            let column = &mut self.stack[(first_column + j) * height..][..self.antennas];
            for i in 0..column.len() {
                let at = (j * column.len() + i) * parts;
                assert!(at < stride && at + parts - 1 < stride);
                for lane in 0..Vector::<T, S>::LEN {
                    for part in 0..parts {
                        column[i][part][lane] = problems[lane][at + part];
                    }
                }
            }
        }
    }

    /// Whitens each column, and puts the identity under it.
    #[inline(always)]
    fn whiten(&mut self, whitener: &Whitener<T::Wide>) {
        let (antennas, height, zero) =
            (self.antennas, self.antennas + self.streams, self.splat(0.0));
        for j in 0..=self.streams {
            let (start, mut length) = (j * height, zero);
            for i in (0..antennas).rev() {
                let mut sum = [zero; 2];
                match whitener {
                    Whitener::Diagonal(weights) => {
                        let (entry, weight) = (&self.stack[start + i], self.splat(weights[i]));
                        sum = [entry[0] * weight, entry[1] * weight];
                    }
                    Whitener::Lower(lower) => {
                        for k in 0..=i {
                            let weight = lower.as_slice()[k * antennas + i];
                            let weight =
                                [self.splat(weight.real()), self.splat(weight.imaginary())];
                            add_product::<T, S>(&mut sum, &self.stack[start + k], &weight);
                        }
                    }
                }
                length = add_square::<T, S>(length, &sum);
                self.stack[start + i] = sum;
            }
            for i in 0..self.streams {
                self.stack[start + antennas + i] = [self.splat(f64::from(i == j)), zero];
            }
            if j < self.streams {
                self.states[j] = Stream {
                    length,
                    own_error: zero,
                    own_gain: zero,
                    interference: zero,
                };
            }
        }
    }

    /// Meanwhile it fetches the next group.
    #[inline(always)]
    fn orthogonalise(&mut self, next_channels: &[T]) {
        let (antennas, height) = (self.antennas, self.antennas + self.streams);
        let (zero, one) = (self.splat(0.0), self.splat(1.0));
        let mut ahead = next_channels.chunks(antennas * Vector::<T, S>::LEN);
        for j in 0..self.streams {
            prefetch(self.simd, ahead.next().unwrap_or_default());
            let (done, later) = self.stack.split_at_mut((j + 1) * height);
            // Under these rows lie its own 1, and zeros.
            let pivot = &done[j * height..][..antennas + j];
            let mut excess = zero;
            for entry in pivot {
                excess = add_square::<T, S>(excess, entry);
            }
            let (inverse, state) = (one / (excess + one), &mut self.states[j]);
            (state.own_error, state.own_gain) = (inverse, excess * inverse);

            for i in 0..j {
                self.states[i].interference +=
                    add_square::<T, S>(zero, &pivot[antennas + i]) * inverse;
            }
            for k in 0..self.streams - j {
                let (column, under) = later[k * height..].split_at_mut(pivot.len());
                // The two halves of conj(pivot) · column, kept apart so that they overlap in time.
                let (mut by_real, mut by_imaginary) = ([zero; 2], [zero; 2]);
                for i in 0..pivot.len() {
                    for part in 0..T::Wide::PARTS {
                        by_real[part] = pivot[i][0].mul_add(column[i][part], by_real[part]);
                        if T::Wide::PARTS == 2 {
                            by_imaginary[part] =
                                pivot[i][1].mul_add(column[i][part], by_imaginary[part]);
                        }
                    }
                }
                let weight = [
                    -(by_real[0] + by_imaginary[1]) * inverse,
                    (by_imaginary[0] - by_real[1]) * inverse,
                ];
                for i in 0..pivot.len() {
                    let mut entry = column[i];
                    add_product::<T, S>(&mut entry, &weight, &pivot[i]);
                    column[i] = entry;
                }
                under[0] = weight;
            }
        }
    }

    /// Returns zero in the lanes whose results are finite and did not cancel.
    #[inline(always)]
    fn store(&self, symbols: &mut [T], sinrs: &mut [T::Real], count: usize) -> Vector<T, S> {
        let (parts, streams) = (T::Wide::PARTS, self.streams);
        let (zero, one) = (self.splat(0.0), self.splat(1.0));
        let (least_kept, least_gain) = (
            self.splat(T::Real::LEAST_KEPT),
            self.splat(T::Real::LEAST_KEPT.sqrt()),
        );
        let symbols: &mut [T::Real] = bytemuck::cast_slice_mut(symbols);
        let (under_y, mut doubt) = (&self.stack[self.stack.len() - streams..], zero);
        for i in 0..streams {
            let Stream {
                length,
                own_error,
                own_gain,
                interference,
            } = self.states[i];
            let (gain, error) = (own_gain - interference, own_error + interference);
            let sinr = gain / error;
            let divisor = if self.unbiased {
                gain.simd_gt(zero).select(gain, one)
            } else {
                one
            };
            let scale = -one / divisor;
            let symbol = [
                under_y[i][0].mul_add(scale, zero),
                under_y[i][1].mul_add(scale, zero),
            ];
            let sound =
                gain.simd_ge(own_gain * least_gain) & (length * error * least_kept).simd_le(one);
            doubt += sound.select((symbol[0] + symbol[1] + sinr) * zero, one);
            for lane in 0..count {
                sinrs[lane * streams + i] = sinr[lane];
                for part in 0..parts {
                    symbols[(lane * streams + i) * parts + part] = symbol[part][lane];
                }
            }
        }
        doubt
    }
}
