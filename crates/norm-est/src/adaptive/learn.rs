//! Fitting the mixture to a histogram of one observed length, or of two.
//!
//! Classes are added one at a time, each by splitting another. Rows are shared among classes by the
//! exact likelihood, and a class takes its moments from its rows' less those of the noise. The fits
//! of every size are then averaged, by their penalised likelihood.

use super::grid::{Grid, Window};
use super::mixture::{Class, Mixture, Square};

const MOST_CLASSES: usize = 12;
/// The search ends when this many splits of the best fit have failed to better it.
const PATIENCE: usize = 3;
/// A fit is left after this many rounds, or when one gains less than this in log-likelihood; the
/// gain is for `TYPICAL_ROWS`, and grows with the sampling error of the log-likelihood.
const MOST_ROUNDS: usize = 25;
const LEAST_GAIN: f64 = 0.1;
const TYPICAL_ROWS: f64 = 2000.0;
/// How sharply a split divides a class, per standard deviation. The halves overlap, as a clean cut
/// would make them narrower than noise.
const SPLIT_SHARPNESS: f64 = 3.0;
/// In standard errors, twice the mean and twice the variance that are taken where 0 is measured.
/// Variances are more often near 0 than means are.
const MEAN_FLOOR: f64 = 1.2;
const VARIANCE_FLOOR: f64 = 0.5;
/// The standard errors by which the cautious prior raises each variance. That fades for a variance of
/// more than `RESOLVED` standard errors, whose error lengthens intervals as often as it shortens them.
const DOUBT: f64 = 1.15;
const RESOLVED: f64 = 3.3;
/// It also holds as many exact zeros as cost this much log-likelihood, which is about one standard
/// error, up to a share that already takes intervals to 0.
const ZEROS_COST: f64 = 0.4;
const MOST_ZEROS: f64 = 0.25;
/// And it moves this share of a pile at 0 out by this many standard errors of the mean.
const LIFTED_SHARE: f64 = 0.25;
const LIFT: f64 = 2.0;
/// A fit with less weight than this is dropped from the average.
const LEAST_WEIGHT: f64 = 0.01;
/// A class needs more rows than this to have a variance.
const LEAST_ROWS: f64 = 1.5;

/// The rows seen in one bin of each window.
pub(super) struct Cell<const D: usize> {
    pub(super) bins: [usize; D],
    pub(super) count: f64,
}

#[derive(Clone, Copy)]
struct Group<const D: usize> {
    rows: f64,
    squares: [Square; D],
}

struct Fit<const D: usize> {
    groups: Vec<Group<D>>,
    /// For each group, its rows in each cell.
    shares: Vec<Vec<f64>>,
    /// The rows expected in each cell, per unit of area.
    densities: Vec<f64>,
    ln_likelihood: f64,
}

struct Histogram<'a, const D: usize> {
    grids: [Grid; D],
    cells: &'a [Cell<D>],
    occupied: [Vec<usize>; D],
    /// For each cell, the squared lengths less what noise adds on average.
    excesses: Vec<[f64; D]>,
    rows: f64,
}

/// Near `value` where that is several times `error`, and positive always: about the mean of a
/// positive quantity that was measured as `value`.
fn positive(value: f64, error: f64) -> f64 {
    let root = value.hypot(error);
    if value > 0.0 {
        (value + root) / 2.0
    } else {
        error * error / (2.0 * (root - value))
    }
}

/// A law that piles up at 0 may as well lie at any length too short for `rows` to tell from 0.
fn lift(square: Square, dof: f64, rows: f64) -> Square {
    let error = ((2.0 * dof + 4.0 * square.mean) / rows).sqrt();
    let mean = square.mean.min(LIFT * error) + LIFT * error;
    let piles_up = square.widened().variance > 2.0 * square.mean * square.mean;
    if piles_up {
        Square {
            mean,
            variance: mean * mean,
            doubt: 0.0,
        }
    } else {
        square
    }
}

impl<const D: usize> Histogram<'_, D> {
    /// The class of the rows `share`, unless they are too few.
    fn group(&self, share: &[f64]) -> Option<Group<D>> {
        let rows: f64 = share.iter().sum();
        let square = |axis: usize| {
            let Window { dof, width, .. } = self.grids[axis].window;
            let terms = || {
                share
                    .iter()
                    .zip(&self.excesses)
                    .map(|(share, excess)| (share, excess[axis]))
            };
            let centre = terms().map(|(share, excess)| share * excess).sum::<f64>() / rows;
            let scatter: f64 = terms()
                .map(|(share, excess)| share * (excess - centre).powi(2))
                .sum();
            // Sheppard's corrections take out what binning adds.
            let binning = width * width / 12.0;
            let (mean, seen) = (
                centre - binning,
                scatter / (rows - 1.0) - 4.0 * binning * (centre + dof),
            );
            let noise = 2.0 * dof + 4.0 * mean.max(0.0);
            let excess_kurtosis = 48.0 * (dof + 4.0 * mean.max(0.0)) / (noise * noise);
            let (total, shown) = (seen.max(noise), (seen - noise).max(0.0));
            let mean_error = (total / rows).sqrt();
            let variance_error = total * ((2.0 + excess_kurtosis) / (rows - 1.0)).sqrt();
            Square {
                mean: positive(mean, MEAN_FLOOR * mean_error),
                variance: positive(seen - noise, VARIANCE_FLOOR * variance_error)
                    + mean_error * mean_error,
                doubt: DOUBT * variance_error
                    / (1.0 + (shown / (RESOLVED * variance_error)).powi(4)),
            }
        };
        (rows > LEAST_ROWS).then(|| Group {
            rows,
            squares: std::array::from_fn(square),
        })
    }

    /// The density of each cell under one class, times its rows.
    fn densities(&self, group: &Group<D>) -> Vec<f64> {
        let by_bin: [Vec<f64>; D] = std::array::from_fn(|axis| {
            let grid = &self.grids[axis];
            let (prior, mut by_bin) = (
                group.squares[axis].on(&grid.nodes),
                vec![0.0; grid.window.bins],
            );
            self.occupied[axis]
                .iter()
                .for_each(|&bin| by_bin[bin] = grid.likelihood(bin).dot(&prior));
            by_bin
        });
        let density = |cell: &Cell<D>| {
            (0..D).fold(group.rows, |product, axis| {
                product * by_bin[axis][cell.bins[axis]]
            })
        };
        self.cells.iter().map(density).collect()
    }

    /// One round of expectation and moment matching.
    fn improve(&self, shares: &[Vec<f64>]) -> Fit<D> {
        let groups: Vec<_> = shares
            .iter()
            .filter_map(|share| self.group(share))
            .collect();
        let mut shares: Vec<_> = groups.iter().map(|group| self.densities(group)).collect();
        let area: f64 = self
            .grids
            .iter()
            .map(|grid| grid.window.bins as f64 * grid.window.width)
            .product();
        let unexplained = 1.0 + self.rows - groups.iter().map(|group| group.rows).sum::<f64>();
        let mut densities = vec![unexplained.max(1.0) / area; self.cells.len()];
        for share in &shares {
            densities
                .iter_mut()
                .zip(share)
                .for_each(|(sum, term)| *sum += term);
        }
        let scales: Vec<f64> = self
            .cells
            .iter()
            .zip(&densities)
            .map(|(cell, density)| cell.count / density)
            .collect();
        for share in &mut shares {
            share
                .iter_mut()
                .zip(&scales)
                .for_each(|(share, scale)| *share *= scale);
        }
        let ln_likelihood = self
            .cells
            .iter()
            .zip(&densities)
            .map(|(cell, density)| cell.count * density.ln())
            .sum();
        Fit {
            groups,
            shares,
            densities,
            ln_likelihood,
        }
    }

    fn settle(&self, shares: &[Vec<f64>]) -> Fit<D> {
        let mut fit = self.improve(shares);
        for _ in 0..MOST_ROUNDS {
            let next = self.improve(&fit.shares);
            let gain = next.ln_likelihood - fit.ln_likelihood;
            fit = next;
            if gain.abs() < LEAST_GAIN * (self.rows / TYPICAL_ROWS).max(1.0).sqrt() {
                break;
            }
        }
        fit
    }

    /// The shares after splitting the class that has most to resolve, along the length where it has;
    /// or with `skip`, one further down that order.
    fn split(&self, fit: &Fit<D>, skip: usize) -> Option<Vec<Vec<f64>>> {
        let noise = |(index, axis): (usize, usize)| {
            2.0 * self.grids[axis].window.dof + 4.0 * fit.groups[index].squares[axis].mean
        };
        let promise = |&(index, axis): &(usize, usize)| {
            let group = &fit.groups[index];
            group.rows.sqrt() * (group.squares[axis].variance / noise((index, axis))).ln_1p()
        };
        let mut choices: Vec<_> = (0..fit.groups.len())
            .flat_map(|index| (0..D).map(move |axis| (index, axis)))
            .collect();
        choices.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        let &(index, axis) = choices.get(skip)?;
        let square = fit.groups[index].squares[axis];
        let spread = (square.variance + noise((index, axis))).sqrt();
        let mut shares = fit.shares.clone();
        let upper = shares[index]
            .iter_mut()
            .zip(&self.excesses)
            .map(|(share, excess)| {
                let upper = *share
                    / (1.0 + (SPLIT_SHARPNESS * (square.mean - excess[axis]) / spread).exp());
                *share -= upper;
                upper
            });
        let upper = upper.collect();
        shares.push(upper);
        Some(shares)
    }

    fn zero(&self) -> [Square; D] {
        self.grids.each_ref().map(|grid| Square {
            mean: grid.window.shift.powi(2),
            variance: 0.0,
            doubt: 0.0,
        })
    }

    /// The share of rows that could be exactly 0 without lowering the likelihood of `fit` much.
    fn unrefuted_zeros(&self, fit: &Fit<D>) -> f64 {
        let zeros = self.densities(&Group {
            rows: self.rows,
            squares: self.zero(),
        });
        let loss = |share: f64| -> f64 {
            let terms = self.cells.iter().zip(&zeros).zip(&fit.densities);
            terms
                .map(|((cell, zero), density)| {
                    -cell.count * (share * (zero / density - 1.0)).ln_1p()
                })
                .sum()
        };
        let mut shares = std::iter::successors(Some(MOST_ZEROS), |share| Some(share * 0.7))
            .take_while(|share| share * self.rows > 1.0);
        shares
            .find(|&share| loss(share) < ZEROS_COST)
            .unwrap_or(0.0)
    }
}

pub(super) fn learn<const D: usize>(windows: [Window; D], cells: &[Cell<D>]) -> Mixture {
    let grids = windows.map(|window| Grid::new(window, D));
    let occupied = std::array::from_fn(|axis| {
        let mut bins: Vec<usize> = cells.iter().map(|cell| cell.bins[axis]).collect();
        bins.sort_unstable();
        bins.dedup();
        bins
    });
    let excess = |cell: &Cell<D>| {
        std::array::from_fn(|axis| grids[axis].middle(cell.bins[axis]).powi(2) - windows[axis].dof)
    };
    let (excesses, counts) = (
        cells.iter().map(excess).collect(),
        cells.iter().map(|cell| cell.count).collect::<Vec<_>>(),
    );
    let rows: f64 = counts.iter().sum();
    if rows <= LEAST_ROWS {
        return Mixture::default();
    }
    let histogram = Histogram {
        grids,
        cells,
        occupied,
        excesses,
        rows,
    };

    // Akaike's criterion: a class has a weight, and two moments for each length.
    let score = |fit: &Fit<D>| fit.ln_likelihood - ((1 + 2 * D) * fit.groups.len()) as f64;
    let (mut fits, mut best, mut failures) = (vec![histogram.settle(&[counts])], 0, 0);
    while failures < PATIENCE
        && fits[best].groups.len() < MOST_CLASSES
        && fits.len() < 2 * MOST_CLASSES
    {
        let Some(shares) = histogram.split(&fits[best], failures) else {
            break;
        };
        let fit = histogram.settle(&shares);
        (best, failures) = if score(&fit) > score(&fits[best]) {
            (fits.len(), 0)
        } else {
            (best, failures + 1)
        };
        fits.push(fit);
    }

    let (zeros, top) = (histogram.unrefuted_zeros(&fits[best]), score(&fits[best]));
    let weight = |fit: &Fit<D>| (score(fit) - top).exp();
    fits.retain(|fit| weight(fit) > LEAST_WEIGHT);
    let total = fits.iter().map(weight).sum::<f64>() * (rows + 1.0);
    let mut classes = vec![Class {
        weights: [0.0, zeros * rows / (rows + 1.0)],
        squares: histogram.zero().to_vec(),
    }];
    for (fit, group) in fits
        .iter()
        .flat_map(|fit| fit.groups.iter().map(move |group| (fit, group)))
    {
        // A row is no evidence for its own class, so a class of few rows gives weight to the flat prior.
        let share = weight(fit) * (group.rows - group.rows.sqrt().recip()) / total;
        let lifted: [Square; D] =
            std::array::from_fn(|axis| lift(group.squares[axis], windows[axis].dof, group.rows));
        let (cautious, moved) = (
            share * (1.0 - zeros),
            if lifted == group.squares {
                0.0
            } else {
                LIFTED_SHARE
            },
        );
        classes.push(Class {
            weights: [share, cautious * (1.0 - moved)],
            squares: group.squares.to_vec(),
        });
        classes.push(Class {
            weights: [0.0, cautious * moved],
            squares: lifted.to_vec(),
        });
    }
    classes.retain(|class| class.weights != [0.0; 2]);
    Mixture {
        windows: windows.to_vec(),
        classes,
    }
}
