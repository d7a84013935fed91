//! The sums of one block of samples, about the mean that includes it.

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, Matrix3};

use crate::linalg::panels::{Column, on_panels};
use crate::linalg::simd::{dot, vectorised};
use crate::linalg::{Panels, add_gram, target};
use crate::{Result, Scalar};

/// Samples in a block. A multiple of 64 would put all panels in the same cache sets.
const BLOCK: usize = 380;
/// Samples this short would leave most of a panel empty, so they lie along the lanes instead.
const SHORT: usize = 3;
const SHORT_BLOCK: usize = 1024;

pub struct Centred {
    /// How far the block moves the mean.
    pub shift: Vec<f64>,
    /// Σ ‖d‖², Σ ‖d‖² d and Σ ‖d‖⁴ over the deviations d.
    pub second: f64,
    pub third: Vec<f64>,
    pub fourth: f64,
    scatter: Scatter,
}

enum Scatter {
    Deviations(Panels<f64>),
    Summed(Matrix3<f64>),
}

impl Centred {
    /// The most samples in a block.
    pub fn capacity(dim: usize) -> usize {
        if dim <= SHORT { SHORT_BLOCK } else { BLOCK }
    }

    /// For the last `samples` of `count`, where those before have the mean `origin + mean`.
    pub fn new(samples: &[f64], origin: &[f64], mean: &[f64], count: u64) -> Result<Self> {
        match mean.len() {
            ..=SHORT => Ok(vectorised!(simd => in_lanes(simd, samples, origin, mean, count))),
            _ => on_panels!(in_panels::<f64>(samples, origin, mean, count)),
        }
    }

    /// Adds Σ d dᵀ to a lower triangle, and meanwhile fetches `ahead`.
    pub fn add_scatter(&self, lower: &mut DMatrix<f64>, ahead: &[f64]) {
        match &self.scatter {
            Scatter::Deviations(deviations) => add_gram(deviations, 1.0, target(lower), ahead),
            Scatter::Summed(sums) => *lower += sums.view((0, 0), lower.shape()),
        }
    }
}

#[inline(always)]
fn in_lanes(simd: impl Simd, samples: &[f64], origin: &[f64], mean: &[f64], count: u64) -> Centred {
    let (dim, added) = (mean.len(), samples.len() / mean.len());
    let (mut deviations, mut lengths) = (samples.to_vec(), vec![0.0; added]);
    let (mut shift, mut third, mut sums) = (vec![0.0; dim], vec![0.0; dim], Matrix3::zeros());
    for (i, plane) in deviations.chunks_exact_mut(added).enumerate() {
        let (origin, mean) = (origin[i], mean[i]);
        match dim {
            1 => plane.iter_mut().for_each(|d| *d = *d - origin - mean),
            _ => plane
                .iter_mut()
                .zip(samples.chunks_exact(dim))
                .for_each(|(d, x)| *d = x[i] - origin - mean),
        }
        let step = dot(simd, plane, &[1.0; SHORT_BLOCK]) / count as f64;
        for (d, length) in plane.iter_mut().zip(&mut lengths) {
            *d -= step;
            *length += *d * *d;
        }
        shift[i] = step;
    }
    for (i, plane) in deviations.chunks_exact(added).enumerate() {
        third[i] = dot(simd, plane, &lengths);
        for j in 0..=i {
            sums[(i, j)] = dot(simd, plane, &deviations[j * added..]);
        }
    }
    Centred {
        shift,
        second: sums.trace(),
        third,
        fourth: dot(simd, &lengths, &lengths),
        scatter: Scatter::Summed(sums),
    }
}

#[inline(always)]
fn in_panels<T: Scalar, S: Simd, const N: usize>(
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
        scatter: Scatter::Deviations(deviations),
        shift,
        second,
        third,
        fourth,
    })
}
