//! Blending two estimates, place by place.
//!
//! If one removes a and the other b, with derivatives d and e, then Stein's unbiased estimate of the
//! risk of removing a + w (b − a) is least at w = Σ [a (a − b) + d − e] / Σ (a − b)². The sums run
//! over a neighbourhood: over cells, then over neighbouring cells, with w interpolated between them.

use super::field::{Field, total};

/// Where two estimates differ by less than this, either will do.
const ALIKE: f64 = 1e-9;

/// Divides the other planes by the last one, the weights, and drops it.
#[inline(always)]
pub fn normalise(sums: &mut Field) {
    let len = sums.len();
    sums.planes -= 1;
    let (planes, weights) = sums.values.split_at_mut(len * sums.planes);
    for weight in weights.iter_mut() {
        *weight = weight.recip();
    }
    for plane in planes.chunks_exact_mut(len) {
        for (value, weight) in plane.iter_mut().zip(&*weights) {
            *value *= weight;
        }
    }
    sums.values.truncate(len * sums.planes);
}

/// Moves `current` towards `other` where that lowers the risk. Each has a plane for what it removes
/// from each part, and then one for its derivative.
///
/// `caution` multiplies the derivatives. Above 1 it allows for the weights having been fitted to the
/// same noise.
#[inline(always)]
pub fn blend(current: &mut Field, other: &Field, cell: usize, caution: f64) {
    let (width, height, parts) = (current.width, current.height, current.planes - 1);
    let across = width.div_ceil(cell);
    let mut cells = Vec::with_capacity(across * height.div_ceil(cell));
    let (mut pulls, mut gaps) = (vec![0.0; width], vec![0.0; width]);
    for y in 0..height {
        let pairs = current.row(parts, y).iter().zip(other.row(parts, y));
        for (pull, (d, e)) in pulls.iter_mut().zip(pairs) {
            *pull += caution * parts as f64 * (d - e);
        }
        for part in 0..parts {
            let pairs = current.row(part, y).iter().zip(other.row(part, y));
            for ((pull, gap), (a, b)) in pulls.iter_mut().zip(&mut gaps).zip(pairs) {
                (*pull, *gap) = (*pull + a * (a - b), *gap + (a - b) * (a - b));
            }
        }
        if (y + 1) % cell == 0 || y + 1 == height {
            for (pulls, gaps) in pulls.chunks(cell).zip(gaps.chunks(cell)) {
                cells.push([total(pulls, |x| x), total(gaps, |x| x)]);
            }
            pulls.fill(0.0);
            gaps.fill(0.0);
        }
    }
    let weights = weights(&cells, across);

    let ramp: Vec<f64> = (0..cell).map(|n| (n as f64 + 0.5) / cell as f64).collect();
    // These begin half a cell before the field, at the centre of a cell beyond its border.
    let [mut upper, mut lower] = [pulls, gaps].map(|mut line| {
        line.resize((across + 1) * cell, 0.0);
        line
    });
    interpolate(&weights[..across], &ramp, &mut lower);
    if height > 1 {
        upper.copy_from_slice(&lower);
    }
    for y in 0..height {
        let (row, place) = ((y + cell / 2) / cell, (y + cell / 2) % cell);
        if place == 0 {
            std::mem::swap(&mut upper, &mut lower);
            let start = (row * across).min(weights.len() - across);
            interpolate(&weights[start..][..across], &ramp, &mut lower);
        }
        let upper = if height > 1 { &upper } else { &lower };
        for plane in 0..=parts {
            let pairs = current
                .row_mut(plane, y)
                .iter_mut()
                .zip(other.row(plane, y));
            for ((a, b), (high, low)) in pairs.zip(upper[cell / 2..].iter().zip(&lower[cell / 2..]))
            {
                *a += (high + ramp[place] * (low - high)) * (b - *a);
            }
        }
    }
}

/// The best weight for each cell, from it and its neighbours under the kernel (1, 2, 1).
#[inline(always)]
fn weights(cells: &[[f64; 2]], across: usize) -> Vec<f64> {
    let smooth = |a: [f64; 2], b: [f64; 2], c: [f64; 2]| [0, 1].map(|i| a[i] + 2.0 * b[i] + c[i]);
    let (mut weights, mut line) = (Vec::with_capacity(cells.len()), vec![[0.0; 2]; across + 2]);
    for start in (0..cells.len()).step_by(across) {
        let (above, below) = (
            start.saturating_sub(across),
            (start + across).min(cells.len() - across),
        );
        for x in 0..across {
            line[x + 1] = smooth(cells[above + x], cells[start + x], cells[below + x]);
        }
        weights.extend(line.windows(3).map(|near| {
            let [pull, gap] = smooth(near[0], near[1], near[2]);
            (pull / (gap + ALIKE)).clamp(0.0, 1.0)
        }));
    }
    weights
}

#[inline(always)]
fn interpolate(weights: &[f64], ramp: &[f64], line: &mut [f64]) {
    for (index, segment) in line.chunks_exact_mut(ramp.len()).enumerate() {
        let (from, to) = (
            weights[index.saturating_sub(1)],
            weights[index.min(weights.len() - 1)],
        );
        for (weight, t) in segment.iter_mut().zip(ramp) {
            *weight = from + t * (to - from);
        }
    }
}
