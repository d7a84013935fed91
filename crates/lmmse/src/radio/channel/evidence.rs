//! Finds the paths that received pilots support.
//!
//! The powers of paths on a fine grid of delays are fitted by maximum likelihood, with MacKay's
//! fixed-point update. Only delays that the data support are kept in the model: each round takes in
//! those that explain the residual beyond chance, and drops those that no longer do. Power that is
//! too diffuse to show at any one delay becomes a uniform floor, and so does what paths that were
//! fitted to most receptions miss in the others.

use nalgebra::DMatrix;

use super::C64;
use crate::linalg::{View, cholesky_entries, target};
use crate::{Error, Result, check};

/// Grid points in one resolution cell, which is 1 / bandwidth. Two neighbours then match any delay
/// between them to about −55 dB.
pub const FINENESS: usize = 6;
/// A path must stand out by this many standard deviations, as noise does in one cell of a hundred.
const SIGNIFICANCE: f64 = 2.8;
/// A peak under this share of the highest may be its side lobe, and waits for a later round.
const SIDE_LOBE: f64 = 0.1;
/// The least share of noise in the received power. Under it, the normal equations lose the noise.
const LEAST_NOISE: f64 = 1e-8;
/// Updates of the powers between changes to the set of paths.
const UPDATES: usize = 3;
/// Paths at the edge of significance may come and go for ever, and matter little.
const MOST_ROUNDS: usize = 40;
/// A round that changes the noise and the number of paths by less than this share is the last.
const SETTLED: f64 = 0.005;
/// The floor is told from the noise by what lies outside the window, so some of that is needed.
const MOST_FILLED: f64 = 0.8;

/// The receptions are dealt into so many sets, and each tests a fit to the others.
const FOLDS: usize = 4;

/// The data as the grid of delays sees them, scaled to a mean power of 1. With `a` the response of
/// the pilots to a delay, scaled to length 1, a path's power is in units of the noise on one pilot.
pub struct Evidence {
    pub pilots: usize,
    /// `aᴴ y`, for each delay and reception.
    pub matched: DMatrix<C64>,
    /// `|y|²`, for each reception.
    pub powers: Vec<f64>,
    /// `aᴴ b`, where `a` is 0, 1, 2, … steps later than `b`.
    pub overlaps: Vec<C64>,
}

#[derive(Clone, Copy)]
pub struct Path {
    pub index: usize,
    pub power: f64,
}

struct Model {
    /// By ascending delay.
    paths: Vec<Path>,
    noise: f64,
}

/// The posterior of the path gains.
struct Fit {
    /// The inverse Cholesky factor of `overlaps + noise / powers`.
    whitener: DMatrix<C64>,
    gains: DMatrix<C64>,
    /// For each path, the mean |gain|², and the share of its power that stays uncertain.
    squares: Vec<f64>,
    uncertain: Vec<f64>,
}

impl Fit {
    /// How many gains the data determine.
    fn freedom(&self) -> f64 {
        self.uncertain.iter().map(|share| 1.0 - share).sum()
    }
}

fn mean_squares(rows: &DMatrix<C64>) -> Vec<f64> {
    let count = rows.ncols() as f64;
    rows.row_iter()
        .map(|row| row.norm_squared() / count)
        .collect()
}

impl Evidence {
    /// The paths, the power of the floor over the window's `cells`, and the noise.
    pub fn explain(&self, cells: f64) -> Result<(Vec<Path>, f64, f64)> {
        let (model, fit) = self.search()?;
        let floor = self.floor_on_unseen(cells)?;
        // The noise has taken in only that part of the floor which this fit left over.
        let left = self.floor(&model, &fit, cells)?;
        let taken_in = left.power.min(floor).max(0.0) * left.as_noise;
        let noise = (model.noise - taken_in).max(model.noise * (1.0 - MOST_FILLED));
        Ok((model.paths, floor, noise))
    }

    fn overlap(&self, a: usize, b: usize) -> C64 {
        crate::wiener::toeplitz::at_lag(&self.overlaps, a as isize - b as isize)
    }

    /// What the mean of so many unit exponentials exceeds by chance, after Wilson and Hilferty.
    fn threshold(&self) -> f64 {
        let variance = 1.0 / (9 * self.matched.ncols()) as f64;
        (1.0 - variance + SIGNIFICANCE * variance.sqrt()).powi(3)
    }

    fn search(&self) -> Result<(Model, Fit)> {
        let mut model = Model {
            paths: Vec::new(),
            noise: 1.0,
        };
        let mut fit = self.fit(&model)?;
        for _ in 0..MOST_ROUNDS {
            let noise = model.noise;
            let added = self.grow(&mut model, &fit)?;
            for _ in 0..UPDATES {
                fit = self.fit(&model)?;
                self.update(&mut model, &fit);
            }
            fit = self.fit(&model)?;
            let dropped = self.prune(&mut model, &fit);
            if dropped > 0 {
                fit = self.fit(&model)?;
            }
            let is_settled = (added + dropped) as f64 <= 2.0 * SETTLED * model.paths.len() as f64;
            if is_settled && (model.noise - noise).abs() <= SETTLED * noise {
                break;
            }
        }
        Ok((model, fit))
    }

    fn fit(&self, Model { paths, noise }: &Model) -> Result<Fit> {
        let count = paths.len();
        check::fits("the covariance of the paths", count, count)?;
        let mut lower = DMatrix::from_fn(count, count, |i, j| {
            let prior = if i == j { noise / paths[i].power } else { 0.0 };
            self.overlap(paths[i].index, paths[j].index) + prior
        });
        let mut whitener = DMatrix::identity(count, count);
        if count > 0 {
            if !cholesky_entries(lower.as_mut_slice(), count) {
                return Err(Error::NoConvergence {
                    what: "the fit of the delay profile",
                });
            }
            View::of(&lower).divide_by_lower(target(&mut whitener));
        }
        let indices: Vec<usize> = paths.iter().map(|path| path.index).collect();
        let matched = View::of(&self.matched).select_rows(&indices)?;
        let whitened = View::of(&whitener).times(View::of(&matched))?;
        let gains = View::of(&whitener).adjoint().times(View::of(&whitened))?;
        let uncertain = (whitener.column_iter().zip(paths))
            .map(|(column, path)| {
                (column.norm_squared() * noise / path.power).min(1.0 - f64::EPSILON)
            })
            .collect();
        Ok(Fit {
            squares: mean_squares(&gains),
            uncertain,
            whitener,
            gains,
        })
    }

    /// MacKay's update: each variance is a mean square over the degrees of freedom behind it.
    fn update(&self, model: &mut Model, fit: &Fit) {
        let mut residual = self.powers.iter().sum::<f64>() / self.powers.len() as f64;
        for (i, path) in model.paths.iter_mut().enumerate() {
            let explained = fit.gains.row(i).dotc(&self.matched.row(path.index)).re;
            residual -=
                explained / fit.gains.ncols() as f64 + model.noise * fit.squares[i] / path.power;
            path.power = (fit.squares[i] / (1.0 - fit.uncertain[i])).max(LEAST_NOISE * model.noise);
        }
        model.noise = (residual / (self.pilots as f64 - fit.freedom()).max(1.0)).max(LEAST_NOISE);
    }

    /// For each delay, the mean square of its match with the residual, and what share of the noise
    /// the model expects there.
    fn residuals(&self, model: &Model, fit: &Fit) -> Result<Vec<(f64, f64)>> {
        /// Delays at a time, to bound the memory.
        const BLOCK: usize = 256;
        let mut found = Vec::new();
        for first in (0..self.overlaps.len()).step_by(BLOCK) {
            let count = BLOCK.min(self.overlaps.len() - first);
            let overlap = |i: usize, g: usize| self.overlap(model.paths[i].index, first + g);
            let overlaps = DMatrix::from_fn(model.paths.len(), count, overlap);
            let explained = View::of(&overlaps).adjoint().times(View::of(&fit.gains))?;
            let squares = mean_squares(&(self.matched.rows(first, count) - explained));
            let taken = View::of(&fit.whitener).times(View::of(&overlaps))?;
            let shares = taken
                .column_iter()
                .map(|column| 1.0 - column.norm_squared());
            found.extend(squares.into_iter().zip(shares));
        }
        Ok(found)
    }

    /// Adds the significant peaks of the residual, each with its most likely power.
    fn grow(&self, model: &mut Model, fit: &Fit) -> Result<usize> {
        let residuals = self.residuals(model, fit)?;
        let score = |&(square, share): &(f64, f64)| {
            let is_resolved = share > LEAST_NOISE;
            if is_resolved {
                square / (share * model.noise)
            } else {
                0.0
            }
        };
        let mut scores: Vec<f64> = residuals.iter().map(score).collect();
        model.paths.iter().for_each(|path| scores[path.index] = 0.0);
        let least = scores.iter().fold(self.threshold(), |least, score| {
            least.max(SIDE_LOBE * score)
        });
        let before = model.paths.len();
        for (index, &score) in scores.iter().enumerate() {
            let near =
                &scores[index.saturating_sub(FINENESS)..scores.len().min(index + FINENESS + 1)];
            if score >= least && near.iter().all(|&other| other <= score) {
                let power = model.noise * (score - 1.0) / residuals[index].1;
                model.paths.push(Path { index, power });
            }
        }
        model.paths.sort_by_key(|path| path.index);
        Ok(model.paths.len() - before)
    }

    /// Drops the paths that `grow` would not add, given the others. Neighbours may stand in for
    /// each other, so only the least of them goes.
    fn prune(&self, model: &mut Model, fit: &Fit) -> usize {
        let paths = std::mem::take(&mut model.paths);
        let score = |i: usize| {
            fit.squares[i] / (paths[i].power * fit.uncertain[i] * (1.0 - fit.uncertain[i]))
        };
        for (i, path) in paths.iter().enumerate() {
            let is_near = |&j: &usize| paths[j].index.abs_diff(path.index) <= 2 * FINENESS;
            let mut near = (0..i)
                .rev()
                .take_while(is_near)
                .chain((i + 1..paths.len()).take_while(is_near));
            if score(i) >= self.threshold() || near.any(|j| (score(j), j) < (score(i), i)) {
                model.paths.push(*path);
            }
        }
        paths.len() - model.paths.len()
    }

    /// The floor that fits to most receptions need for the rest, if it is beyond chance. Paths that
    /// are not there can match the receptions that they were fitted to, so those would hide it.
    fn floor_on_unseen(&self, cells: f64) -> Result<f64> {
        let part = |receptions: Vec<usize>| Self {
            pilots: self.pilots,
            matched: self.matched.select_columns(&receptions),
            powers: receptions.iter().map(|&j| self.powers[j]).collect(),
            overlaps: self.overlaps.clone(),
        };
        let (folds, mut sum, mut variance) = (FOLDS.min(self.powers.len()), 0.0, 0.0);
        for fold in 0..folds {
            // Runs of neighbours, since those are the likeliest to fade together.
            let count = self.powers.len();
            let (unseen, seen) = (0..count).partition(|j| j * folds / count == fold);
            let ((model, _), unseen) = (part(seen).search()?, part(unseen));
            let floor = unseen.floor(&model, &unseen.fit(&model)?, cells)?;
            sum += floor.power;
            variance += floor.std.powi(2);
        }
        let is_significant = sum > SIGNIFICANCE * variance.sqrt();
        Ok(if is_significant {
            sum / folds as f64
        } else {
            0.0
        })
    }

    /// A floor shows as more residual inside the window's `cells` than the noise explains.
    fn floor(&self, model: &Model, fit: &Fit, cells: f64) -> Result<Floor> {
        let residuals = self.residuals(model, fit)?;
        let (found, share) = residuals
            .iter()
            .fold((0.0, 0.0), |sum, at| (sum.0 + at.0, sum.1 + at.1));
        let free_cells = cells * share / residuals.len() as f64;
        if free_cells < 1.0 {
            return Ok(Floor::default());
        }
        let filled = (free_cells / (self.pilots as f64 - fit.freedom()).max(1.0)).min(MOST_FILLED);
        let scale = cells / (1.0 - filled);
        Ok(Floor {
            power: scale * (found / share - model.noise),
            std: scale * model.noise / (free_cells * self.powers.len() as f64).sqrt(),
            as_noise: filled / cells,
        })
    }
}

/// An estimate of the power that is spread over the whole window.
#[derive(Default)]
struct Floor {
    power: f64,
    /// Its standard deviation where there is none.
    std: f64,
    /// What each unit of it adds to the fitted noise.
    as_noise: f64,
}
