//! Central power sums of real vectors, up to the fourth order that shrinkage needs.

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};

use crate::linalg::panels::{Column, on_panels};
use crate::linalg::simd::{self, vectorised};
use crate::linalg::{Panels, add_gram, target};
use crate::{Error, Result, Scalar, check};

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

/// Samples centred at a time. A multiple of 64 would put all panels in the same cache sets.
const BLOCK: usize = 380;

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
        let block = dim * BLOCK;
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
        let mean = self.mean.as_slice();
        let Centred {
            deviations,
            shift,
            third,
            second,
            fourth,
        } = on_panels!(centre::<f64>(samples, origin, mean, count))?;
        let shift = &shift;
        self.check_room(second + self.count as f64 * dot(shift, shift))?;

        if self.count == 0 {
            self.origin.copy_from_slice(&samples[..dim]);
        }
        self.move_centre(shift);
        add_gram(&deviations, 1.0, target(&mut self.scatter), ahead);
        self.third
            .iter_mut()
            .zip(third)
            .for_each(|(sum, term)| *sum += term);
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

/// A block of samples, about the mean that includes it.
struct Centred {
    deviations: Panels<f64>,
    /// How far the block moves the mean.
    shift: Vec<f64>,
    /// Σ ‖d‖², Σ ‖d‖² d and Σ ‖d‖⁴ over the block.
    second: f64,
    third: Vec<f64>,
    fourth: f64,
}

/// Centres the last of `count` samples.
#[inline(always)]
fn centre<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    samples: &[f64],
    origin: &[f64],
    mean: &[f64],
    count: u64,
) -> Result<Centred> {
    let (height, dim) = (Column::<S, N>::height::<T>(), mean.len());
    let (added, panels, zero) = (
        samples.len() / dim,
        dim.div_ceil(height),
        Column::<S, N>::zero(simd),
    );
    let mut deviations = Panels::zeros(height, (dim, added), false)?;
    let (mut shift, mut third, mut lengths) = (vec![0.0; dim], vec![0.0; dim], [0.0; BLOCK]);
    for panel in 0..panels {
        let top = panel * height;
        let (origin, mean) = (
            Column::load(simd, &origin[top..]),
            Column::load(simd, &mean[top..]),
        );
        let mut sum = zero;
        for (j, to) in deviations
            .run_mut(panel, 0, added, height)
            .chunks_exact_mut(height)
            .enumerate()
        {
            let mut d = Column::load(simd, &samples[j * dim + top..]).first::<T>(dim - top);
            d.subtract(&origin, 1.0);
            d.subtract(&mean, 1.0);
            sum.add(&d, 1.0);
            d.store(to);
        }
        sum.store(&mut shift[top..]);
        shift[top..dim.min(top + height)]
            .iter_mut()
            .for_each(|sum| *sum /= count as f64);
        let step = Column::<S, N>::load(simd, &shift[top..]);
        for (entries, length) in deviations
            .run_mut(panel, 0, added, height)
            .chunks_exact_mut(height)
            .zip(&mut lengths)
        {
            let mut d = Column::load(simd, entries);
            d.subtract(&step, 1.0);
            *length += d.dotc::<f64>(&d);
            d.store(entries);
        }
    }
    let (mut second, mut fourth) = (0.0, 0.0);
    for panel in 0..panels {
        let mut sum = zero;
        (second, fourth) = (0.0, 0.0);
        for (entries, &length) in deviations
            .run(panel, 0, added, height)
            .chunks_exact(height)
            .zip(&lengths)
        {
            sum.add(&Column::load(simd, entries), length);
            (second, fourth) = (second + length, fourth + length * length);
        }
        sum.store(&mut third[panel * height..]);
    }
    Ok(Centred {
        deviations,
        shift,
        second,
        third,
        fourth,
    })
}
