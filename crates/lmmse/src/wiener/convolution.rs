//! Convolution, directly or by FFT, whichever costs less.

use std::fmt;
use std::sync::{Arc, OnceLock};

use fearless_simd::prelude::*;
use num_complex::Complex;
use rustfft::{Fft, FftPlanner};

use crate::linalg::scalar::compiled_once;
use crate::linalg::scalar::reals;
use crate::linalg::simd::{Lanes, dot, vectorised};
use crate::{Result, Scalar, check};

/// Samples filtered directly at a time, which with their output fill most of the first cache.
const DIRECT_BLOCK: usize = 1536;
/// Shorter transforms spend their time on set-up. Longer ones leave the cache, so beyond this many
/// taps a block is twice the taps and not four times.
const SHORTEST_TRANSFORM: usize = 1024;
/// A block of n points by FFT costs about this many of the direct loop's multiply-adds, times n log₂ n.
const TRANSFORM_COST: usize = 16;

compiled_once! {
    /// `out[n] = Σₖ weights[k] · input[n + k]`.
    pub fn slide(weights: &[T], input: &[T], out: &mut [T]) = slide_vectorised
}

fn slide_vectorised<T: Scalar>(weights: &[T], input: &[T], out: &mut [T]) {
    vectorised!(simd => slide_in_tiles(simd, weights, input, out));
}

#[inline(always)]
fn slide_in_tiles<T: Scalar, S: Simd>(simd: S, weights: &[T], input: &[T], out: &mut [T]) {
    const VECTORS: usize = 6;
    let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
    let tile = VECTORS * lanes / T::PARTS;
    let mut start = 0;
    while start < out.len() && out.len() >= tile {
        // The last tile overlaps the one before it.
        start = start.min(out.len() - tile);
        let (mut by_real, mut by_imaginary) = ([zero; VECTORS], [zero; VECTORS]);
        let input = reals(&input[start..]);
        for (k, weight) in weights.iter().enumerate() {
            let window = &input[k * T::PARTS..][..VECTORS * lanes];
            for i in 0..VECTORS {
                let x = S::f64s::from_slice(simd, &window[i * lanes..][..lanes]);
                by_real[i] = x.mul_add(weight.real(), by_real[i]);
                by_imaginary[i] = x.mul_add(weight.imaginary(), by_imaginary[i]);
            }
        }
        let parts: &mut [f64] = bytemuck::cast_slice_mut(&mut out[start..][..tile]);
        for i in 0..VECTORS {
            let sum = if T::PARTS == 1 {
                by_real[i]
            } else {
                by_real[i] + by_imaginary[i].times_i()
            };
            sum.store_slice(&mut parts[i * lanes..][..lanes]);
        }
        start += tile;
    }
    for n in start..out.len() {
        out[n] = dot(simd, weights, &input[n..]);
    }
}

/// The discrete Fourier transform of one length.
#[derive(Clone)]
pub struct Transform(Arc<dyn Fft<f64>>);

impl Transform {
    pub fn new(len: usize) -> Self {
        Self(FftPlanner::new().plan_fft_forward(len))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The spectrum of `values`, padded with zeros.
    pub fn of<T: Scalar>(&self, values: &[T]) -> Vec<Complex<f64>> {
        let mut spectrum: Vec<_> = values.iter().map(|&value| complex(value)).collect();
        spectrum.resize(self.len(), Complex::ZERO);
        self.0.process(&mut spectrum);
        spectrum
    }

    /// Transforms each run of the transform's length in `values`.
    pub fn in_place(&self, values: &mut [Complex<f64>], scratch: &mut Vec<Complex<f64>>) {
        scratch.resize(self.0.get_inplace_scratch_len(), Complex::ZERO);
        self.0.process_with_scratch(values, scratch);
    }

    /// The signal that has this spectrum. A real type keeps the real part.
    pub fn invert<T: Scalar>(&self, mut spectrum: Vec<Complex<f64>>) -> Vec<T> {
        // Conjugating before and after turns the transform into its inverse.
        spectrum
            .iter_mut()
            .for_each(|bin| *bin = bin.conj().unscale(self.len() as f64));
        self.0.process(&mut spectrum);
        spectrum
            .iter()
            .map(|value| T::from_parts(value.re, -value.im))
            .collect()
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Transform({})", self.len())
    }
}

fn complex<T: Scalar>(value: T) -> Complex<f64> {
    Complex::new(value.real(), value.imaginary())
}

/// Fixed taps, ready to be applied.
#[derive(Clone, Debug)]
pub struct Convolver<T> {
    reversed: Vec<T>,
    /// The transform, and the spectrum of the taps over its length. Made when first worth it.
    fast: OnceLock<(Transform, Vec<Complex<f64>>)>,
}

/// The buffers of a convolution. Their size depends only on the number of taps.
#[derive(Clone, Debug, Default)]
pub struct Buffers {
    window: Vec<f64>,
    block: Vec<Complex<f64>>,
    scratch: Vec<Complex<f64>>,
}

impl<T: Scalar> Convolver<T> {
    pub fn new(taps: &[T]) -> Self {
        Self {
            reversed: taps.iter().rev().copied().collect(),
            fast: OnceLock::new(),
        }
    }

    /// The filter with these gains at the frequencies k/n, whose taps run from lag −n/2 to lag n/2.
    pub fn from_gains(transform: &Transform, gains: Vec<Complex<f64>>) -> Self {
        let mut taps: Vec<T> = transform.invert(gains);
        taps.rotate_right(transform.len() / 2);
        if transform.len().is_multiple_of(2) {
            taps[0] = taps[0].scale(0.5);
            taps.push(taps[0]);
        }
        Self::new(&taps)
    }

    /// Writes to `out` one output for each entry of `input − rest`, plus `level`. `history` holds
    /// the `taps − 1` inputs before those.
    pub fn run(
        &self,
        history: &[T],
        input: &[T],
        (rest, level): (T, T),
        buffers: &mut Buffers,
        out: &mut [T],
    ) -> Result<()> {
        let overlap = history.len();
        let size = (overlap * if overlap <= SHORTEST_TRANSFORM { 4 } else { 2 })
            .next_power_of_two()
            .max(SHORTEST_TRANSFORM);
        // Real taps filter two real blocks at once, as the parts of one complex block.
        let fast_block = (size - overlap) * 2 / T::PARTS;
        let fast_cost = TRANSFORM_COST * size * size.ilog2() as usize;
        let is_fast = |count: usize| {
            count.min(fast_block) as u128 * (overlap * T::PARTS.pow(2)) as u128 > fast_cost as u128
        };
        let mut done = 0;
        while done < input.len() {
            let fast = is_fast(input.len() - done);
            let count = (input.len() - done).min(if fast { fast_block } else { DIRECT_BLOCK });
            buffers.window.resize((overlap + count) * T::PARTS, 0.0);
            let window: &mut [T] = bytemuck::cast_slice_mut(&mut buffers.window);
            let (old, new) = (
                &history[done.min(overlap)..],
                &input[done.saturating_sub(overlap)..done + count],
            );
            let (front, back) = window.split_at_mut(old.len());
            for (to, from) in [(front, old), (back, new)] {
                to.iter_mut().zip(from).for_each(|(to, &x)| *to = x - rest);
            }
            let results = &mut out[done..][..count];
            if fast {
                self.overlap_save(size, buffers, results);
            } else {
                slide(&self.reversed, window, results);
            }
            if !level.is_zero() {
                results.iter_mut().for_each(|result| *result += level);
            }
            // Bad input always spoils its output, so it is looked for only then.
            if let Err(overflow) = check::no_overflow("the filtered signal", results) {
                return check::finite("signal", input).and(Err(overflow));
            }
            done += count;
        }
        Ok(())
    }

    /// The outputs that depend on nothing beyond the ends of `signal`.
    pub fn inside(&self, signal: &[T]) -> Result<Vec<T>> {
        let mut out = check::buffer(
            "the filtered signal",
            signal.len() + 1 - self.reversed.len(),
        )?;
        self.inside_into(signal, &mut out).map(|()| out)
    }

    fn inside_into(&self, signal: &[T], out: &mut [T]) -> Result<()> {
        let (history, input) = signal.split_at(self.reversed.len() - 1);
        self.run(
            history,
            input,
            (T::zero(), T::zero()),
            &mut Buffers::default(),
            out,
        )
    }

    /// Filters with the middle of an odd number of taps at lag 0, and zeros beyond the signal.
    pub fn centred_into(&self, signal: &[T], out: &mut [T]) -> Result<()> {
        let padding = vec![T::zero(); self.reversed.len() / 2];
        self.inside_into(&[&padding, signal, &padding].concat(), out)
    }

    /// The taps, in order of rising lag.
    pub fn taps(&self) -> impl ExactSizeIterator<Item = T> {
        self.reversed.iter().rev().copied()
    }

    fn overlap_save(&self, size: usize, buffers: &mut Buffers, results: &mut [T]) {
        let (transform, response) = self.fast.get_or_init(|| {
            let taps: Vec<T> = self
                .reversed
                .iter()
                .rev()
                .map(|tap| tap.unscale(size as f64))
                .collect();
            let transform = Transform::new(size);
            let response = transform.of(&taps);
            (transform, response)
        });
        let Buffers {
            window,
            block,
            scratch,
        } = buffers;
        let overlap = self.reversed.len() - 1;
        let step = size - overlap;
        block.clear();
        if T::PARTS == 2 {
            block.extend_from_slice(bytemuck::cast_slice(window));
        } else {
            window.resize(size + step, 0.0);
            block.extend(
                window
                    .iter()
                    .zip(&window[step..])
                    .map(|(&re, &im)| Complex::new(re, im)),
            );
        }
        block.resize(size, Complex::ZERO);
        filter_block(transform, response, block, scratch);
        let (first, second) = results.split_at_mut(step.min(results.len()));
        first
            .iter_mut()
            .zip(&block[overlap..])
            .for_each(|(to, y)| *to = T::from_parts(y.re, -y.im));
        second
            .iter_mut()
            .zip(&block[overlap..])
            .for_each(|(to, y)| *to = T::from_real(-y.im));
    }
}

/// Replaces `block` by the conjugate of its circular convolution.
fn filter_block(
    transform: &Transform,
    response: &[Complex<f64>],
    block: &mut [Complex<f64>],
    scratch: &mut Vec<Complex<f64>>,
) {
    transform.in_place(block, scratch);
    let response = &response[..block.len()];
    vectorised!(_ => (0..block.len()).for_each(|k| block[k] = (block[k] * response[k]).conj()));
    transform.in_place(block, scratch);
}
