//! Central power sums of real vectors, up to the fourth order that shrinkage needs.

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};

use super::centred::Centred;
use crate::linalg::simd::{self, vectorised};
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
        let block = dim * Centred::capacity(dim);
        if samples.is_empty() {
            Ok(())
        } else if samples.len() <= block {
            self.push_block(samples, &[])
        } else {
            let mut next = self.clone();
            let mut rest = samples;
            for block in samples.chunks(block) {
                rest = &rest[block.len()..];
                next.push_block(block, &rest[..rest.len().min(block.len())])?;
            }
            *self = next;
            Ok(())
        }
    }

    fn push_block(&mut self, samples: &[f64], ahead: &[f64]) -> Result<()> {
        let dim = self.origin.len();
        let added = samples.len() / dim;
        let count = self.count.checked_add(added as u64).ok_or(OVERFLOW)?;
        let origin = if self.count == 0 {
            &samples[..dim]
        } else {
            self.origin.as_slice()
        };
        let block = Centred::new(samples, origin, self.mean.as_slice(), count)?;
        self.check_room(block.second + self.count as f64 * dot(&block.shift, &block.shift))?;

        if self.count == 0 {
            self.origin.copy_from_slice(&samples[..dim]);
        }
        self.move_centre(&block.shift);
        block.add_scatter(&mut self.scatter, ahead);
        self.third
            .iter_mut()
            .zip(block.third)
            .for_each(|(sum, term)| *sum += term);
        self.fourth += block.fourth;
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
        vectorised!(simd => self.move_centre_with(simd, shift));
    }

    #[inline(always)]
    fn move_centre_with(&mut self, simd: impl Simd, shift: &[f64]) {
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
            let below = simd::dot(simd, &column[1..], &shift[j + 1..]);
            quadratic += step * (2.0 * below + column[0] * step);
            third[j] -= 2.0 * below + (trace + count * length) * step;
            simd::add_scaled(simd, &mut third[j..], column, -2.0 * step);
            simd::add_scaled(simd, column, &shift[j..], count * step);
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
