//! Central power sums of real vectors, up to the fourth order that shrinkage needs.

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};

use crate::linalg::simd::{prefetch, vectorised};
use crate::linalg::{Update, View, target};
use crate::{Error, Result, check};

/// Sums over the deviations `d = x − origin − mean`.
#[derive(Clone, Debug, PartialEq)]
pub struct PowerSums {
    pub count: u64,
    /// The first sample. Kept apart from `mean`, it takes up a large offset exactly.
    pub origin: DVector<f64>,
    pub mean: DVector<f64>,
    /// The lower triangle of Σ d dᵀ.
    pub scatter: DMatrix<f64>,
    /// Σ ‖d‖² d.
    pub third: DVector<f64>,
    /// Σ ‖d‖⁴.
    pub fourth: f64,
}

const OVERFLOW: Error = Error::Overflow {
    what: "the sum over the samples",
};

impl PowerSums {
    pub fn new(dim: usize) -> Result<Self> {
        let scatter = check::zeros("the scatter matrix", dim, dim)?;
        let zero = DVector::zeros(dim);
        Ok(Self {
            count: 0,
            origin: zero.clone(),
            mean: zero.clone(),
            scatter,
            third: zero,
            fourth: 0.0,
        })
    }

    /// Adds all of the samples, which lie end to end, or none of them.
    pub fn push(&mut self, samples: &[f64]) -> Result<()> {
        let dim = self.origin.len();
        let block = dim * (16_384 / dim).max(256);
        let mut scratch = Vec::new();
        if samples.is_empty() {
            Ok(())
        } else if samples.len() <= block {
            self.push_block(samples, &[], &mut scratch)
        } else {
            let mut next = self.clone();
            let mut rest = samples;
            for block in samples.chunks(block) {
                rest = &rest[block.len()..];
                next.push_block(block, rest, &mut scratch)?;
            }
            *self = next;
            Ok(())
        }
    }

    fn push_block(&mut self, samples: &[f64], ahead: &[f64], scratch: &mut Vec<f64>) -> Result<()> {
        let dim = self.origin.len();
        let added = samples.len() / dim;
        let count = self.count.checked_add(added as u64).ok_or(OVERFLOW)?;
        let origin = if self.count == 0 {
            &samples[..dim]
        } else {
            self.origin.as_slice()
        };
        // Vectors that straddle cache lines would slow the whole block by a third.
        const LINE: usize = 8;
        scratch.resize(samples.len() + 2 * dim + LINE, 0.0);
        let skip = scratch
            .as_ptr()
            .align_offset(LINE * size_of::<f64>())
            .min(LINE);
        let (shift, rest) = scratch[skip..][..samples.len() + 2 * dim].split_at_mut(dim);
        let (third, deviations) = rest.split_at_mut(dim);
        let mean = self.mean.as_slice();
        let (second, fourth) = vectorised!(simd => {
            deviate(samples, origin, mean, deviations, shift);
            shift.iter_mut().for_each(|sum| *sum /= count as f64);
            centre(simd, deviations, shift, third, ahead)
        });
        self.check_room(second + self.count as f64 * dot(shift, shift))?;

        if self.count == 0 {
            self.origin.copy_from_slice(&samples[..dim]);
        }
        self.move_centre(shift);
        View::new(deviations, (dim, added)).gram_into(target(&mut self.scatter), Update::Add);
        self.third
            .iter_mut()
            .zip(third)
            .for_each(|(sum, term)| *sum += *term);
        self.fourth += fourth;
        self.count = count;
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.count == 0 {
            self.clone_from(other);
        } else if other.count > 0 {
            let count = self.count.checked_add(other.count).ok_or(OVERFLOW)?;
            let gap = (&other.origin - &self.origin) + (&other.mean - &self.mean);
            let share = |part: u64| part as f64 / count as f64;
            let between = self.count as f64 * share(other.count) * gap.norm_squared();
            self.check_room(other.scatter.trace() + between)?;
            let mut other = other.clone();
            other.move_centre((&gap * -share(self.count)).as_slice());
            self.move_centre((&gap * share(other.count)).as_slice());
            self.scatter += other.scatter;
            self.third += other.third;
            self.fourth += other.fourth;
            self.count = count;
        }
        Ok(())
    }

    /// The trace bounds every entry of the scatter, and is NaN if any sample was.
    fn check_room(&self, added_trace: f64) -> Result<()> {
        if (self.scatter.trace() + added_trace).is_finite() {
            Ok(())
        } else {
            Err(OVERFLOW)
        }
    }

    /// Re-expands the sums about `mean + shift`, using Σ d = 0.
    fn move_centre(&mut self, shift: &[f64]) {
        let (count, dim) = (self.count as f64, shift.len());
        let (trace, length) = (self.scatter.trace(), dot(shift, shift));
        let third = self.third.as_mut_slice();
        let skew = dot(third, shift);
        let mut quadratic = 0.0;
        for (j, column) in self
            .scatter
            .as_mut_slice()
            .chunks_exact_mut(dim)
            .enumerate()
        {
            let (column, step) = (&mut column[j..], shift[j]);
            let below = dot(&column[1..], &shift[j + 1..]);
            quadratic += step * (2.0 * below + column[0] * step);
            third[j] -= 2.0 * below + (trace + count * length) * step;
            for ((entry, third), &other) in column.iter_mut().zip(&mut third[j..]).zip(&shift[j..])
            {
                *third -= 2.0 * step * *entry;
                *entry += count * step * other;
            }
        }
        self.fourth += 4.0 * (quadratic - skew) + length * (2.0 * trace + count * length);
        self.mean
            .iter_mut()
            .zip(shift)
            .for_each(|(mean, step)| *mean += step);
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Writes the deviations from the old mean, and their sum.
#[inline(always)]
fn deviate(samples: &[f64], origin: &[f64], mean: &[f64], deviations: &mut [f64], sum: &mut [f64]) {
    let dim = sum.len();
    let (origin, mean) = (&origin[..dim], &mean[..dim]);
    sum.fill(0.0);
    for (x, d) in samples
        .chunks_exact(dim)
        .zip(deviations.chunks_exact_mut(dim))
    {
        for i in 0..dim {
            d[i] = x[i] - origin[i] - mean[i];
            sum[i] += d[i];
        }
    }
}

/// Subtracts `shift` from each deviation, writes Σ ‖d‖² d, and returns Σ ‖d‖² and Σ ‖d‖⁴. Meanwhile it
/// fetches as much of `ahead`.
#[inline(always)]
fn centre<S: Simd>(
    simd: S,
    deviations: &mut [f64],
    shift: &[f64],
    third: &mut [f64],
    ahead: &[f64],
) -> (f64, f64) {
    let (mut second, mut fourth) = (0.0, 0.0);
    let lanes = S::f64s::LEN;
    let whole = shift.len() / lanes * lanes;
    third.fill(0.0);
    let mut ahead = ahead.chunks(shift.len());
    for d in deviations.chunks_exact_mut(shift.len()) {
        prefetch(simd, ahead.next().unwrap_or_default());
        let mut squares = S::f64s::splat(simd, 0.0);
        for (d, shift) in d.chunks_exact_mut(lanes).zip(shift.chunks_exact(lanes)) {
            let centred = S::f64s::from_slice(simd, d) - S::f64s::from_slice(simd, shift);
            centred.store_slice(d);
            squares = centred.mul_add(centred, squares);
        }
        let mut length = squares.reduce_sum();
        for (d, shift) in d[whole..].iter_mut().zip(&shift[whole..]) {
            *d -= shift;
            length += *d * *d;
        }
        third
            .iter_mut()
            .zip(d)
            .for_each(|(sum, d)| *sum += length * *d);
        second += length;
        fourth += length * length;
    }
    (second, fourth)
}
