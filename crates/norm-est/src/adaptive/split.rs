//! Choosing the subspace, if any, whose two lengths say more about the norm than ‖y‖ alone.

use super::grid::Window;
use super::learn::{Cell, learn};
use super::subspace::{Subspace, leading_axes, narrow};
use super::summary::{bin_of, count};
use super::table::Table;
use crate::error::Result;
use crate::rows::{Entry, hypot};
use ndarray::{Array2, ArrayView2, Axis};

/// With fewer rows, a prior on two lengths cannot be told from one on their sum.
const LEAST_ROWS: usize = 30;
/// The axes are learnt from at most this many rows and entries, and the prior from this many rows.
const AXES_FROM_ROWS: usize = 4096;
const AXES_FROM_ENTRIES: usize = 1 << 21;
const PRIOR_FROM_ROWS: usize = 1 << 13;
/// Bins are coarser, and windows shorter, than for one length, as their numbers multiply.
pub(crate) const BIN_WIDTH: f64 = 0.5;
pub(crate) const LONGEST_WINDOW: f64 = 48.0;
/// Rows longer than this lose the noise to single precision, and have little to gain.
const LONGEST_ROW: f64 = 500.0;
/// With more than this many columns for each row, only axes too strong to matter can be learnt.
const MOST_ASPECT: usize = 8;
/// The bias allowed in the squared length inside, in standard deviations of its noise.
const MOST_OVERFIT: f64 = 0.15;
/// Rows beyond this quantile of the length are scaled down to it, so that a few cannot set the axes.
const CLIP_QUANTILE: f64 = 0.98;

/// A row of this many times the noise's power has little but the noise along itself in its estimate,
/// which no subspace removes. None is sought where this share of the rows is such, and the prior on
/// ‖y‖ leaves this share of the noise's variance.
const CLEAR_POWER: f64 = 12.0;
const CLEAR_SHARE: f64 = 0.9;

#[derive(Debug)]
pub(crate) struct Split {
    pub(crate) subspace: Subspace,
    pub(crate) table: std::sync::Arc<Table>,
}

/// A single axis gives a coordinate, whose sign is worth keeping. This makes it positive.
pub(crate) fn shift(rank: f64) -> f64 {
    if rank == 1.0 { 2.0 * LONGEST_ROW } else { 0.0 }
}

/// At most `most` of `rows` indices: one from each equal stretch, at a place that follows no period.
fn spread_out(rows: usize, most: usize) -> impl ExactSizeIterator<Item = usize> {
    let taken = rows.min(most);
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    (0..taken).map(move |i| {
        let [start, end] = [i, i + 1].map(|i| (i as u128 * rows as u128 / taken as u128) as usize);
        start + ((i as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as usize
    })
}

impl Split {
    pub(super) fn find<T: Entry>(
        ys: ArrayView2<T>,
        unit: f64,
        whole: &Table,
    ) -> Result<Option<Self>> {
        let width = ys.ncols() * T::PARTS;
        let rows = spread_out(ys.nrows(), AXES_FROM_ROWS.min(AXES_FROM_ENTRIES / width));
        if rows.len() < LEAST_ROWS
            || width < 2
            || width > MOST_ASPECT * rows.len()
            || !unit.is_normal()
        {
            return Ok(None);
        }
        let Some(sample) = clipped_sample(ys, unit, rows) else {
            return Ok(None);
        };
        let norms = sample.map_axis(Axis(1), |y| f64::from(y.dot(&y)).sqrt());
        let clear = norms
            .iter()
            .filter(|&norm| norm * norm > CLEAR_POWER * width as f64)
            .count();
        if clear as f64 > CLEAR_SHARE * norms.len() as f64
            && whole.risk(norms.iter().map(|norm| [norm * unit])) > CLEAR_SHARE
        {
            return Ok(None);
        }
        let (moments, axes) = leading_axes(sample.view());
        let ranks = promising_ranks(&sample, &moments, &axes);
        drop(sample);

        let (mut best, mut least_ratio) = (None, 1.0);
        let mut whole_risk = None;
        for rank in ranks {
            let subspace = Subspace::new(axes.slice_axis(Axis(0), (..rank).into()));
            let lengths = sampled_lengths(&subspace, ys, unit)?;
            let mixture = learn_pairs(&lengths, [rank, width - rank].map(|dof| dof as f64), unit);
            if mixture.windows.is_empty() {
                continue;
            }
            let table = Table::new(mixture, width as f64, unit);
            let ratio = table.risk(lengths.iter().copied())
                / *whole_risk.get_or_insert_with(|| {
                    whole.risk(lengths.iter().map(|pair| [hypot(pair[0], pair[1])]))
                });
            // Each class fitted flatters the risk by about one row.
            let classes = table
                .mixture
                .classes
                .iter()
                .filter(|class| class.weights[0] > 0.0)
                .count();
            let ratio = ratio * (1.0 + classes as f64 / lengths.len() as f64);
            if ratio < least_ratio {
                (best, least_ratio) = (
                    Some(Self {
                        subspace,
                        table: table.into(),
                    }),
                    ratio,
                );
            }
        }
        Ok(best)
    }
}

/// The given rows in units of the noise, unless most are too long.
fn clipped_sample<T: Entry>(
    ys: ArrayView2<T>,
    unit: f64,
    rows: impl ExactSizeIterator<Item = usize>,
) -> Option<Array2<f32>> {
    let mut sample = Array2::zeros((rows.len(), ys.ncols() * T::PARTS));
    for (row, mut out) in rows.zip(sample.outer_iter_mut()) {
        narrow(ys.row(row).insert_axis(Axis(0)), unit, out.as_slice_mut()?);
    }
    let lengths: Vec<f32> = sample.outer_iter().map(|y| y.dot(&y).sqrt()).collect();
    let mut sorted = lengths.clone();
    sorted.sort_unstable_by(f32::total_cmp);
    let quantile = |p: f64| sorted[(p * sorted.len() as f64) as usize];
    let clip = quantile(CLIP_QUANTILE).min(LONGEST_ROW as f32);
    for (mut y, &length) in sample
        .outer_iter_mut()
        .zip(&lengths)
        .filter(|(_, length)| **length > clip)
    {
        y.mapv_inplace(|entry| {
            if length.is_finite() {
                entry * (clip / length)
            } else {
                0.0
            }
        });
    }
    (f64::from(quantile(0.5)) < LONGEST_ROW).then_some(sample)
}

/// The numbers of axes to try, by the risk of the best estimate of ‖x‖² that is linear in the two
/// squared lengths. That needs only their sample moments.
fn promising_ranks(sample: &Array2<f32>, moments: &[f64], axes: &Array2<f32>) -> Vec<usize> {
    let (rows, width) = (sample.nrows() as f64, sample.ncols() as f64);
    let edge = |rows: f64| (1.0 + (width / rows).sqrt()).powi(2);
    let totals = sample.map_axis(Axis(1), |y| f64::from(y.dot(&y)));
    // Where a few rows hold most of the signal, its axes are as uncertain as from those alone.
    let powers = totals.mapv(|total| (total - width).max(0.0));
    let weighty_rows = (powers.sum().powi(2) / powers.dot(&powers)).max(1.0);
    let scores = axes.dot(&sample.t());
    let (mut inside, mut overfit, mut risks) = (&totals * 0.0, 0.0, Vec::new());
    for (rank, (&moment, scores)) in
        (1..sample.ncols()).zip(moments.iter().zip(scores.outer_iter()))
    {
        inside.zip_mut_with(&scores, |sum, &score| *sum += f64::from(score).powi(2));
        let squares = [inside.clone(), &totals - &inside];
        let (means, dofs) = (
            squares.each_ref().map(|square| square.sum() / rows),
            [rank as f64, width - rank as f64],
        );
        let noise = [0, 1].map(|i| 2.0 * dofs[i] + 4.0 * (means[i] - dofs[i]).max(0.0));
        // An axis leans towards the noise of the rows that it was learnt from, which moves about this
        // much of their squared length inside. That must be lost in the noise, and so must its absence
        // in new rows. Below Marchenko and Pastur's edge an axis is all noise.
        overfit += (width - rank as f64) / rows * moment / (moment - 1.0);
        if moment < edge(rows) + (means[1] / dofs[1] - 1.0).max(0.0) * edge(weighty_rows)
            || overfit > MOST_OVERFIT * noise[0].sqrt()
        {
            break;
        }
        let covariance =
            |i: usize, j: usize| squares[i].dot(&squares[j]) / rows - means[i] * means[j];
        let (first, second, cross) = (
            covariance(0, 0).max(noise[0]),
            covariance(1, 1).max(noise[1]),
            covariance(0, 1),
        );
        let explained = (noise[0].powi(2) * second + noise[1].powi(2) * first
            - 2.0 * noise[0] * noise[1] * cross)
            / (first * second - cross * cross);
        risks.push((noise[0] + noise[1] - explained, rank));
    }
    let linear = risks
        .iter()
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|risk| risk.1);
    // One or two axes often do better than any linear rule shows, by telling classes of rows apart.
    (1..=risks.len().min(2))
        .chain(linear.filter(|&rank| rank > 2))
        .collect()
}

fn sampled_lengths<T: Entry>(
    subspace: &Subspace,
    ys: ArrayView2<T>,
    unit: f64,
) -> Result<Vec<[f64; 2]>> {
    let rows: Vec<usize> = spread_out(ys.nrows(), PRIOR_FROM_ROWS).collect();
    let mut lengths = vec![[0.0; 2]; rows.len()];
    let block_rows = (1 << 14) / ys.ncols() + 1;
    for (rows, out) in rows.chunks(block_rows).zip(lengths.chunks_mut(block_rows)) {
        subspace.lengths(ys.select(Axis(0), rows).view(), unit, 0, out)?;
    }
    Ok(lengths)
}

fn learn_pairs(lengths: &[[f64; 2]], dofs: [f64; 2], unit: f64) -> super::mixture::Mixture {
    let shifts = [shift(dofs[0]), 0.0];
    let bin = [0, 1].map(|axis| bin_of(dofs[axis], unit, BIN_WIDTH, shifts[axis]));
    let windows = [0, 1].map(|axis| {
        let mut counts = Vec::new();
        lengths
            .iter()
            .for_each(|pair| count(&mut counts, bin[axis](pair[axis])));
        Window::densest(dofs[axis], BIN_WIDTH, shifts[axis], &counts, LONGEST_WINDOW)
    });
    let mut counts = Array2::<f64>::zeros(windows.map(|window| window.bins));
    for pair in lengths {
        if let Some(count) = counts
            .get_mut([0, 1].map(|axis| bin[axis](pair[axis]).wrapping_sub(windows[axis].first)))
        {
            *count += 1.0;
        }
    }
    let cells = counts
        .indexed_iter()
        .filter(|(_, count)| **count > 0.0)
        .map(|(bins, &count)| Cell {
            bins: bins.into(),
            count,
        });
    learn(windows, &cells.collect::<Vec<_>>())
}
