//! The adaptive model and its summary.

use super::format::{VERSION, Version, store_as};
use crate::adaptive::mixture::{Mixture, Square};
use crate::adaptive::model::AdaptiveModel;
use crate::adaptive::split::{self, Split};
use crate::adaptive::subspace::{MOST_AXES, Subspace};
use crate::adaptive::summary::{self, MOST_BINS, MagnitudeSummary};
use crate::adaptive::table::Table;
use crate::error::{self, Result};
use crate::rows::Field;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// Well above what a fit gives, and small enough to load at once.
const MOST_CLASSES: usize = 1000;
/// What single precision leaves of the axes' orthogonality, with room to spare.
const AXES_TOLERANCE: f32 = 1e-3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Summary {
    version: Version,
    dim: usize,
    noise_std: f64,
    len: u64,
    counts: Vec<u64>,
}

impl Summary {
    fn save(summary: &MagnitudeSummary) -> Self {
        let MagnitudeSummary {
            dim,
            noise_std,
            counts,
            len,
        } = summary.clone();
        Self {
            version: VERSION,
            dim,
            noise_std,
            len,
            counts,
        }
    }

    fn load(self) -> Result<MagnitudeSummary> {
        error::count("the number of bins", self.counts.len(), 0, MOST_BINS)?;
        let binned: u128 = self.counts.iter().map(|&count| u128::from(count)).sum();
        error::require(
            binned <= self.len.into(),
            "len",
            self.len as f64,
            "at least the sum of the counts",
        )?;
        Ok(MagnitudeSummary {
            counts: self.counts,
            len: self.len,
            ..MagnitudeSummary::new(self.dim, self.noise_std)?
        })
    }
}

store_as!([] MagnitudeSummary, Summary);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Model {
    version: Version,
    dim: usize,
    /// 1 for real entries, 2 for complex ones.
    parts: usize,
    noise_std: f64,
    whole: Mixture,
    /// The axes, and the prior on the lengths inside and outside them.
    split: Option<(Vec<Vec<f32>>, Mixture)>,
}

impl Model {
    fn save<F: Field>(model: &AdaptiveModel<F>) -> Self {
        let axes = |split: &Split| {
            split
                .subspace
                .axes
                .outer_iter()
                .map(|axis| axis.to_vec())
                .collect()
        };
        Self {
            version: VERSION,
            dim: model.dim(),
            parts: F::PARTS,
            noise_std: model.noise_std(),
            whole: model.whole.mixture.clone(),
            split: model
                .split
                .as_ref()
                .map(|split| (axes(split), split.table.mixture.clone())),
        }
    }

    fn load<F: Field>(self) -> Result<AdaptiveModel<F>> {
        error::length("each entry (1 if real, 2 if complex)", self.parts, F::PARTS)?;
        let width = MagnitudeSummary::new(self.dim.saturating_mul(F::PARTS), self.noise_std)?.dim;
        let table = |mixture| {
            Table::new(
                mixture,
                width as f64,
                AdaptiveModel::<F>::unit(self.noise_std.abs()),
            )
        };
        let whole = [(width, 0.0)];
        check(
            &self.whole,
            &whole[..self.whole.windows.len().min(1)],
            summary::BIN_WIDTH,
            summary::LONGEST_WINDOW,
        )?;
        let split = self.split.map(|(axes, mixture)| -> Result<Split> {
            let rank = error::count(
                "the number of axes",
                axes.len(),
                1,
                MOST_AXES.min(width - 1),
            )?;
            axes.iter()
                .try_for_each(|axis| error::length("each axis", axis.len(), width))?;
            let axes =
                Array2::from_shape_vec((rank, width), axes.concat()).expect("it has that size");
            let gap = (axes.dot(&axes.t()) - Array2::<f32>::eye(rank))
                .pow2()
                .sum()
                .sqrt();
            error::require(
                gap < AXES_TOLERANCE,
                "the axes' distance from orthonormal",
                gap.into(),
                "nearly 0",
            )?;
            let lengths = [(rank, split::shift(rank as f64)), (width - rank, 0.0)];
            check(&mixture, &lengths, split::BIN_WIDTH, split::LONGEST_WINDOW)?;
            Ok(Split {
                subspace: Subspace::new(axes.view()),
                table: table(mixture).into(),
            })
        });
        Ok(AdaptiveModel::assemble(
            self.dim,
            self.noise_std,
            table(self.whole),
            split.transpose()?,
        ))
    }
}

/// Checks a prior on `lengths`, each given by its degrees of freedom and its shift.
fn check(mixture: &Mixture, lengths: &[(usize, f64)], width: f64, span: f64) -> Result<()> {
    error::length("windows", mixture.windows.len(), lengths.len())?;
    for (window, &(dof, shift)) in mixture.windows.iter().zip(lengths) {
        let fits = (window.dof, window.width, window.shift) == (dof as f64, width, shift);
        error::require(
            fits,
            "a window's dof",
            window.dof,
            "the dof, width and shift of this model",
        )?;
        error::count("a window's first bin", window.first, 0, MOST_BINS)?;
        error::count(
            "a window's number of bins",
            window.bins,
            2,
            (2.0 * span / width) as usize,
        )?;
    }
    error::count(
        "the number of classes",
        mixture.classes.len(),
        0,
        MOST_CLASSES,
    )?;
    let mut totals = [0.0; 2];
    for class in &mixture.classes {
        error::length("squares", class.squares.len(), lengths.len())?;
        for (total, weight) in totals.iter_mut().zip(class.weights) {
            *total += error::non_negative("a weight", weight)?;
            error::require(
                *total <= 1.0 + 1e-12,
                "the sum of the weights",
                *total,
                "at most 1",
            )?;
        }
        for moment in class.squares.iter().flat_map(
            |&Square {
                 mean,
                 variance,
                 doubt,
             }| [mean, variance, doubt],
        ) {
            error::require(
                moment == 0.0 || (1e-30..1e30).contains(&moment),
                "a moment",
                moment,
                "0, or 1e-30 to 1e30",
            )?;
        }
    }
    Ok(())
}

store_as!([F: Field] AdaptiveModel<F>, Model);
