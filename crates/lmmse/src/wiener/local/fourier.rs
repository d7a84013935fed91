//! Shrinkage in sliding Fourier transforms, which suit tones and chirps.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use num_complex::Complex;

use super::colour::Colour;
use super::extended::Extended;
use super::field::{Area, Field};
use super::gain::{Rule, frame_weight};
use crate::linalg::simd::vectorised;
use crate::wiener::convolution::Transform;

/// Frames that cover each sample. With three or more, the squares of their windows add to a constant.
const OVERLAP: usize = 4;
/// Short frames go through each step together, up to this many bins, so that their latencies overlap.
const BATCH_BINS: usize = 512;

/// Hann's window, with a mean square of 1.
pub fn hann(len: usize) -> Vec<f64> {
    let (step, height) = (Complex::cis(2.0 * PI / len as f64), (2f64 / 3.0).sqrt());
    let turns = std::iter::successors(Some(step.sqrt()), |turn| Some(turn * step));
    turns
        .take(len)
        .map(|turn| height * (1.0 - turn.re))
        .collect()
}

/// One size of sliding transform.
///
/// A real frame is folded into a complex one of half the length, (x[n] − i x[n + L/2]) e^(−iπn/L),
/// whose transform is that of the frame at the frequencies (2k + ½)/L. With their conjugates these
/// are all L frequencies, and none is its own conjugate, so every bin is treated alike.
pub struct Fourier {
    pub size: usize,
    rule: Rule,
    window: Vec<f64>,
    window_sum: f64,
    /// The window and the fold as a 2 x 2 matrix for each bin: for each vector of bins, a vector for
    /// each entry, row by row.
    folds: Vec<f64>,
    precisions: Vec<f64>,
    /// Each bin's noise, spread over the frame.
    variances: Vec<f64>,
    transform: Transform,
}

impl Fourier {
    pub fn new(size: usize, parts: usize, colour: &Colour, rule: Rule) -> Self {
        let (is_real, bins, window) = (parts == 1, size * parts / 2, hann(size));
        let half_bins = colour.in_half_bins(&window);
        let variances = (0..bins).map(|k| half_bins[if is_real { 4 * k + 1 } else { 2 * k }]);
        let step = Complex::cis(if is_real { PI / size as f64 } else { 0.0 });
        let turns = std::iter::successors(Some(Complex::<f64>::ONE), |turn| Some(turn * step));
        let lanes = vectorised!(simd => lanes_of(simd));
        let mut folds = vec![0.0; 4 * bins];
        for (n, turn) in turns.take(bins).enumerate() {
            let (a, b) = (
                window[n],
                if is_real {
                    -window[bins + n]
                } else {
                    window[n]
                },
            );
            let entries = [a * turn.re, b * turn.im, -a * turn.im, b * turn.re];
            for (i, entry) in entries.into_iter().enumerate() {
                folds[(4 * (n / lanes) + i) * lanes + n % lanes] = entry;
            }
        }
        Self {
            size,
            rule,
            folds,
            precisions: variances.clone().map(|v| 0.5 / (v * bins as f64)).collect(),
            variances: variances.map(|v| v / bins as f64).collect(),
            window_sum: window.iter().sum(),
            window,
            transform: Transform::new(bins),
        }
    }

    /// The mean of a frame under the window.
    #[inline(always)]
    fn mean<S: Simd>(&self, simd: S, frame: &[f64]) -> f64 {
        let (lanes, mut sums) = (S::f64s::LEN, [S::f64s::splat(simd, 0.0); 4]);
        for (w, x) in self
            .window
            .chunks_exact(4 * lanes)
            .zip(frame.chunks_exact(4 * lanes))
        {
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum = vector(simd, w, i).mul_add(vector(simd, x, i), *sum);
            }
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum() / self.window_sum
    }

    /// Windows and folds the frame at `start`, less its mean, which would leak into many bins.
    #[inline(always)]
    fn fold<S: Simd>(&self, simd: S, series: &Field, start: usize, frame: &mut [f64]) {
        let lanes = S::f64s::LEN;
        let (first, last) = (
            &series.plane(0)[start..],
            &series.plane(series.planes - 1)[start..],
        );
        let mean_a = self.mean(simd, first);
        let mean_b = if series.planes == 1 {
            mean_a
        } else {
            self.mean(simd, last)
        };
        let inputs = first
            .chunks_exact(lanes)
            .zip(last[self.size - frame.len() / 2..].chunks_exact(lanes));
        let outputs = frame
            .chunks_exact_mut(2 * lanes)
            .zip(self.folds.chunks_exact(4 * lanes));
        for ((a, b), (out, fold)) in inputs.zip(outputs) {
            let (a, b) = (vector(simd, a, 0) - mean_a, vector(simd, b, 0) - mean_b);
            let re = a.mul_add(vector(simd, fold, 0), b * vector(simd, fold, 1));
            let im = a.mul_add(vector(simd, fold, 2), b * vector(simd, fold, 3));
            let (low, high) = re.interleave(im);
            low.store_slice(&mut out[..lanes]);
            high.store_slice(&mut out[lanes..]);
        }
    }

    /// Replaces a spectrum by the conjugate of what is removed from it, with the frame's weight.
    /// Returns the weighted derivative and the weight.
    #[inline(always)]
    fn shrink<S: Simd>(
        &self,
        simd: S,
        spectrum: &mut [f64],
        guide: Option<&[f64]>,
        shares: &mut [S::f64s],
    ) -> [f64; 2] {
        let (lanes, bins) = (S::f64s::LEN, self.variances.len() as f64);
        let groups = guide
            .unwrap_or(spectrum)
            .chunks_exact(2 * lanes)
            .zip(self.precisions.chunks_exact(lanes));
        for (share, (values, precisions)) in shares.iter_mut().zip(groups) {
            let (re, im) = vector(simd, values, 0).deinterleave(vector(simd, values, 1));
            *share = re.mul_add(re, im * im) * vector(simd, precisions, 0);
        }
        let [risk, derivative] = self.rule.apply(
            simd,
            shares,
            #[inline(always)]
            |k| vector(simd, &self.variances, k),
        );
        // The mean is kept.
        let mean = self.variances[0] * bins / self.size as f64;
        let weight = frame_weight(
            simd,
            S::f64s::splat(simd, risk.reduce_sum() + mean),
            OVERLAP,
        );
        let scale = weight * bins.recip();
        for (values, &share) in spectrum.chunks_exact_mut(2 * lanes).zip(&*shares) {
            let (low, high) = (share * scale).interleave(-(share * scale));
            (vector(simd, values, 0) * low).store_slice(&mut values[..lanes]);
            (vector(simd, values, 1) * high).store_slice(&mut values[lanes..]);
        }
        let weight = weight.as_slice()[0];
        [weight * (derivative.reduce_sum() + mean), weight]
    }

    /// The transpose of `fold`, from the conjugate of a frame, added to the two halves or parts.
    #[inline(always)]
    fn unfold<S: Simd>(&self, simd: S, frame: &[f64], a: &mut [f64], b: &mut [f64]) {
        let lanes = S::f64s::LEN;
        let inputs = frame
            .chunks_exact(2 * lanes)
            .zip(self.folds.chunks_exact(4 * lanes));
        for ((values, fold), (a, b)) in
            inputs.zip(a.chunks_exact_mut(lanes).zip(b.chunks_exact_mut(lanes)))
        {
            let (re, im) = vector(simd, values, 0).deinterleave(vector(simd, values, 1));
            for (i, sum) in [a, b].into_iter().enumerate() {
                let term = re.mul_add(vector(simd, fold, i), -im * vector(simd, fold, 2 + i));
                (vector(simd, sum, 0) + term).store_slice(sum);
            }
        }
    }

    /// Adds to `sums`, with each frame's weight: what it removes from each part, its derivative, and 1.
    pub fn add<S: Simd>(
        &self,
        simd: S,
        noisy: &Extended,
        pilot: Option<&Extended>,
        area: Area,
        sums: &mut Field,
    ) {
        simd.vectorize(
            #[inline(always)]
            || self.slide(simd, noisy, pilot, area, sums),
        );
    }

    #[inline(always)]
    fn slide<S: Simd>(
        &self,
        simd: S,
        noisy: &Extended,
        pilot: Option<&Extended>,
        area: Area,
        sums: &mut Field,
    ) {
        let (size, hop, bins, lanes) = (
            self.size,
            self.size / OVERLAP,
            self.variances.len(),
            S::f64s::LEN,
        );
        let (parts, lead) = (noisy.field.planes, size - hop);
        let count = area.width.div_ceil(hop) + OVERLAP - 1;
        let (batch, span) = (BATCH_BINS.div_ceil(bins), count * hop + lead);
        let (mut removed, mut shares) = (
            Aligned::new(parts * span),
            vec![S::f64s::splat(simd, 0.0); bins / lanes],
        );
        let (mut frames, mut guides) = (
            Aligned::new(2 * bins * batch),
            Aligned::new(2 * bins * batch),
        );
        let (removed, mut weights, mut scratch) =
            (removed.get(), Vec::with_capacity(count), Vec::new());
        for first in (0..count).step_by(batch) {
            let len = 2 * bins * batch.min(count - first);
            let (frames, guides) = (&mut frames.get()[..len], &mut guides.get()[..len]);
            for (series, frames) in [(Some(noisy), &mut *frames), (pilot, &mut *guides)] {
                let Some(series) = series else { continue };
                for (frame, index) in frames.chunks_exact_mut(2 * bins).zip(first..) {
                    self.fold(
                        simd,
                        &series.field,
                        series.margin + area.x + index * hop - lead,
                        frame,
                    );
                }
                self.transform
                    .in_place(bytemuck::cast_slice_mut(frames), &mut scratch);
            }
            for (frame, guide) in frames
                .chunks_exact_mut(2 * bins)
                .zip(guides.chunks_exact(2 * bins))
            {
                weights.push(self.shrink(simd, frame, pilot.map(|_| guide), &mut shares));
            }
            // Conjugating before and after turns the transform into its inverse.
            self.transform
                .in_place(bytemuck::cast_slice_mut(frames), &mut scratch);
            for (frame, index) in frames.chunks_exact(2 * bins).zip(first..) {
                let (a, b) =
                    removed[index * hop..].split_at_mut(if parts == 1 { bins } else { span });
                self.unfold(simd, frame, a, b);
            }
        }

        // Each hop lies under one quarter of each of four windows.
        let mut spread = Aligned::new(2 * span);
        let spread = spread.get();
        for (which, line) in spread.chunks_exact_mut(span).enumerate() {
            for (values, near) in line[lead..]
                .chunks_exact_mut(hop)
                .zip(weights.windows(OVERLAP))
            {
                for (k, values) in values.chunks_exact_mut(lanes).enumerate() {
                    let mut sum = S::f64s::splat(simd, 0.0);
                    for (i, weights) in near.iter().rev().enumerate() {
                        let w = vector(simd, &self.window[i * hop..], k);
                        sum = (w * w).mul_add(weights[which], sum);
                    }
                    sum.store_slice(values);
                }
            }
        }
        for (plane, line) in removed
            .chunks_exact(span)
            .chain(spread.chunks_exact(span))
            .enumerate()
        {
            for (sum, value) in sums.row_mut(plane, 0).iter_mut().zip(&line[lead..]) {
                *sum += value;
            }
        }
    }
}

fn lanes_of<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f64], index: usize) -> S::f64s {
    S::f64s::from_slice(simd, &values[index * S::f64s::LEN..][..S::f64s::LEN])
}

/// Zeros that start on a line of the cache, so that no vector straddles two.
struct Aligned(Vec<f64>);

impl Aligned {
    const LINE: usize = 8;

    fn new(len: usize) -> Self {
        Self(vec![0.0; len + Self::LINE])
    }

    #[inline(always)]
    fn get(&mut self) -> &mut [f64] {
        let skip = self
            .0
            .as_ptr()
            .align_offset(Self::LINE * size_of::<f64>())
            .min(Self::LINE);
        let len = self.0.len() - Self::LINE;
        &mut self.0[skip..][..len]
    }
}
