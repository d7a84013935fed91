//! A delay profile and a noise level, learnt from received pilots.
//!
//! The powers of paths on a fine grid of delays are fitted by maximum likelihood, with MacKay's
//! fixed-point update. Only delays that the data support are kept in the model: each round takes in
//! those that explain the residual beyond chance, and drops those that no longer do. Power that is
//! too diffuse to show at any one delay becomes a uniform floor, and so does what paths that were
//! fitted to most receptions miss in the others.

use nalgebra::DMatrix;

use super::C64;
use super::band::{Band, turn};
use super::pilots::Pilot;
use super::profile::DelayProfile;
use crate::linalg::{Packed, View, cholesky_entries, target};
use crate::{AsMatrix, Error, Result, check};

/// Grid points in one resolution cell, which is 1 / bandwidth. Two neighbours then match any delay
/// between them to about −55 dB.
const FINENESS: usize = 6;
/// The most resolution cells in the window. A round can take the cube of their number.
const MOST_CELLS: usize = 4096;
/// Fewer pilots cannot tell paths from noise.
const LEAST_PILOTS: usize = 4;
/// Delays in different cells that the pilots see as more alike than this are aliases.
const MOST_ALIKE: f64 = 0.95;
/// A path must stand out by this many standard deviations, as noise does in one cell of a hundred.
const SIGNIFICANCE: f64 = 2.8;
/// The same for the floor. The paths have taken its peaks, and a needless floor costs little.
const FLOOR_SIGNIFICANCE: f64 = 1.0;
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

/// One reception in so many tests a fit to the others.
const ONE_HELD_BACK_IN: usize = 4;

/// What received pilots tell of a channel's statistics: all that a
/// [`ChannelEstimator`](crate::ChannelEstimator) needs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sounding {
    /// The delay profile, at the channel's own power, with any timing offset in it.
    pub profile: DelayProfile,
    /// The variance of the noise on one pilot. It is at least 1e-8 of the received power.
    pub noise_variance: f64,
}

impl Sounding {
    /// Learns from `received`, which has a row for each pilot and a column for each reception: of
    /// any antenna and any OFDM symbol, while the delays stay the same. Paths are sought from
    /// `first_delay` to `last_delay`, and power outside that window counts as noise.
    ///
    /// Give it some tens of receptions that fade independently. From fewer, it stays nearer to a
    /// uniform profile.
    ///
    /// # Errors
    /// If there are under 4 pilots, or 2 receptions; if the shapes disagree, a number is not finite,
    /// or nothing was received; if the pilots cannot tell all delays of the window apart, as when it
    /// reaches 1 / their spacing; or if its length times their bandwidth is above 4096.
    pub fn new(
        pilots: &[Pilot],
        received: impl AsMatrix<C64>,
        first_delay: f64,
        last_delay: f64,
    ) -> Result<Self> {
        let window =
            DelayProfile::uniform(first_delay, last_delay).and(Ok((first_delay, last_delay)));
        let received = received.as_strided();
        let shape = (pilots.len(), received.ncols());
        learn(
            pilots,
            &Packed::checked("received", &received, shape)?,
            window?,
        )
    }
}

/// The data as the grid of delays sees them, scaled to a mean power of 1. With `a` the response of
/// the pilots to a delay, scaled to length 1, a path's power is in units of the noise on one pilot.
struct Evidence {
    pilots: usize,
    /// `aᴴ y`, for each delay and reception.
    matched: DMatrix<C64>,
    /// `|y|²`, for each reception.
    powers: Vec<f64>,
    /// `aᴴ b`, where `a` is 0, 1, 2, … steps later than `b`.
    overlaps: Vec<C64>,
}

fn learn(pilots: &[Pilot], received: &Packed<C64>, (first, last): (f64, f64)) -> Result<Sounding> {
    let receptions = received.shape.1;
    check::at_least("pilots", pilots.len(), LEAST_PILOTS)?;
    check::at_least("the list of receptions", receptions, 2)?;
    let (frequencies, symbols): (Vec<f64>, Vec<C64>) = pilots
        .iter()
        .map(|pilot| (pilot.frequency, pilot.symbol))
        .unzip();
    check::finite("pilots", &frequencies).and(check::finite("pilots", &symbols))?;
    let sum_of_squares = |values: &[C64]| values.iter().map(C64::norm_sqr).sum::<f64>();
    let energy = sum_of_squares(&symbols);
    let power = sum_of_squares(&received.entries) / received.entries.len() as f64;
    check::positive("the energy of the pilots", energy)?;
    check::positive("the received power", power)?;

    let sent = || pilots.iter().filter(|pilot| pilot.symbol != C64::ZERO);
    let edge = |pick: fn(f64, f64) -> f64| sent().map(|pilot| pilot.frequency).fold(f64::NAN, pick);
    let (lowest, bandwidth) = (edge(f64::min), edge(f64::max) - edge(f64::min));
    let cells = bandwidth * (last - first);
    check::at_most(
        "the window times the bandwidth",
        cells.ceil() as u128,
        MOST_CELLS,
    )?;
    let steps = (cells * FINENESS as f64).ceil() as usize;
    let step = (last - first) / steps.max(1) as f64;

    // The last column gives the overlaps, being what the first delay would make of the pilots.
    let mut data = check::zeros("the received pilots", pilots.len(), receptions + 1)?;
    for (k, pilot) in pilots.iter().enumerate() {
        let at_first = pilot.symbol * turn((pilot.frequency - lowest) * first) / energy.sqrt();
        for j in 0..receptions {
            data[(k, j)] = at_first.conj() * received.view().get(k, j) / power.sqrt();
        }
        data[(k, receptions)] = at_first.norm_sqr().into();
    }
    let cycles: Vec<f64> = frequencies
        .iter()
        .map(|frequency| (lowest - frequency) * step)
        .collect();
    let matched = transform(&data, &cycles, steps + 1)?;
    check::no_overflow("a frequency times a delay", matched.as_slice())?;
    let evidence = Evidence {
        powers: (0..receptions)
            .map(|j| sum_of_squares(received.view().column(j)) / power)
            .collect(),
        pilots: pilots.len(),
        overlaps: matched.column(receptions).iter().copied().collect(),
        matched: matched.remove_column(receptions),
    };
    let is_unique = evidence
        .overlaps
        .iter()
        .skip(FINENESS)
        .all(|z| z.norm() < MOST_ALIKE);
    let expected = "a window shorter than 1 / the spacing of the pilots";
    check::range("last_delay", last, is_unique, expected)?;

    let (model, fit) = evidence.search()?;
    let (floor, noise) = evidence.floor(&model, &fit, cells, FLOOR_SIGNIFICANCE)?;
    let floor = floor.max(evidence.floor_on_unseen(cells)?);
    let (delays, powers): (Vec<f64>, Vec<f64>) = (model.paths.iter())
        .map(|path| {
            (
                first + path.index as f64 * step,
                path.power * power / energy,
            )
        })
        .unzip();
    let diffuse = (floor > 0.0 || delays.is_empty())
        .then_some((Band::Uniform { first, last }, floor * power / energy));
    Ok(Sounding {
        profile: DelayProfile::of_parts(&delays, &powers, diffuse)?,
        noise_variance: noise * power,
    })
}

/// Row `g` is `Σₖ turn(g · cycles[k])` times row `k` of `data`.
fn transform(data: &DMatrix<C64>, cycles: &[f64], len: usize) -> Result<DMatrix<C64>> {
    /// Rows at a time. Each block starts from exact phases, so rounding cannot pile up.
    const BLOCK: usize = 128;
    let mut out = check::zeros("the grid of delays", len, data.ncols())?;
    let advance: Vec<C64> = cycles.iter().copied().map(turn).collect();
    let mut phases = check::capacity("the grid of delays", cycles.len() * BLOCK)?;
    for first in (0..len).step_by(BLOCK) {
        let count = BLOCK.min(len - first);
        phases.clear();
        phases.extend(cycles.iter().map(|cycles| turn(cycles * first as f64)));
        for row in 1..count {
            phases.extend_from_within((row - 1) * cycles.len()..);
            let entries = phases[row * cycles.len()..].iter_mut().zip(&advance);
            entries.for_each(|(phase, advance)| *phase *= advance);
        }
        let block = View::new(&phases, (cycles.len(), count)).transpose();
        out.rows_mut(first, count)
            .copy_from(&block.times(View::of(data))?);
    }
    Ok(out)
}

#[derive(Clone, Copy)]
struct Path {
    index: usize,
    power: f64,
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

    /// The floor that a fit to most receptions needs for the rest. A few receptions of a diffuse
    /// channel are matched well by paths that are not there, and only this shows it.
    fn floor_on_unseen(&self, cells: f64) -> Result<f64> {
        let unseen = self.matched.ncols().div_ceil(ONE_HELD_BACK_IN);
        let part = |first, count| Self {
            pilots: self.pilots,
            matched: self.matched.columns(first, count).into_owned(),
            powers: self.powers[first..first + count].to_vec(),
            overlaps: self.overlaps.clone(),
        };
        let (model, _) = part(unseen, self.matched.ncols() - unseen).search()?;
        let unseen = part(0, unseen);
        Ok(unseen
            .floor(&model, &unseen.fit(&model)?, cells, SIGNIFICANCE)?
            .0)
    }

    /// The power of a uniform floor over the window's `cells`, and the noise without it. The floor
    /// shows as more residual inside the window than the noise explains.
    fn floor(&self, model: &Model, fit: &Fit, cells: f64, significance: f64) -> Result<(f64, f64)> {
        let residuals = self.residuals(model, fit)?;
        let (found, share) = residuals
            .iter()
            .fold((0.0, 0.0), |sum, at| (sum.0 + at.0, sum.1 + at.1));
        let free_cells = cells * share / residuals.len() as f64;
        let filled = free_cells / (self.pilots as f64 - fit.freedom());
        let excess = found / (share * model.noise) - 1.0;
        let chance = significance / (free_cells * self.matched.ncols() as f64).sqrt();
        if !(excess > chance && filled < MOST_FILLED) {
            return Ok((0.0, model.noise));
        }
        let in_each_cell = model.noise * excess / (1.0 - filled);
        let noise = model.noise - in_each_cell * filled;
        Ok((
            in_each_cell * cells,
            noise.max(model.noise * (1.0 - MOST_FILLED)),
        ))
    }
}
