//! Pilots, and the pattern that they make in time and frequency.

use super::C64;
use crate::{Result, check};

/// Energies this close count as equal, so that symbols may be rounded to single precision. The loss
/// is of the order of its square.
pub const SAME_ENERGY: f64 = 1e-6;

/// A known symbol on one subcarrier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pilot {
    /// The frequency of the subcarrier.
    pub frequency: f64,
    /// What is sent on it.
    pub symbol: C64,
}

/// A known symbol on one subcarrier of one OFDM symbol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedPilot {
    /// The time of the OFDM symbol.
    pub time: f64,
    /// The frequency of the subcarrier.
    pub frequency: f64,
    /// What is sent on it.
    pub symbol: C64,
}

impl Pilot {
    /// This pilot, sent at `time`.
    pub fn at(self, time: f64) -> TimedPilot {
        TimedPilot {
            time,
            frequency: self.frequency,
            symbol: self.symbol,
        }
    }
}

/// Distinct finite values, ascending.
pub struct Axis(pub Vec<f64>);

impl Axis {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        Self(values)
    }

    pub fn with(&self, more: &[f64]) -> Self {
        Self::new(self.0.iter().chain(more).copied())
    }

    pub fn index(&self, value: f64) -> usize {
        self.0.partition_point(|&other| other < value)
    }

    pub fn indices(&self, values: &[f64]) -> Vec<usize> {
        values.iter().map(|&value| self.index(value)).collect()
    }
}

/// A place with at least one pilot, by its indices on the pattern's axes.
pub struct Cell {
    pub time: usize,
    pub frequency: usize,
    /// The sum of |symbol|².
    pub energy: f64,
}

/// One term of a sum over what the pilots received: `sums[to] += weight · received[from]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub from: usize,
    pub to: usize,
    pub weight: C64,
}

pub struct Pattern {
    pub times: Axis,
    pub frequencies: Axis,
    /// Sorted by time, and then by frequency.
    pub cells: Vec<Cell>,
    /// They sum to the least-squares estimate of the channel in each cell.
    pub terms: Vec<Term>,
}

impl Pattern {
    /// Leaves out the pilots whose symbol is 0.
    pub fn new(pilots: &[TimedPilot]) -> Result<Self> {
        check::at_least("pilots", pilots.len(), 1)?;
        let entries = |of: fn(&TimedPilot) -> C64| pilots.iter().map(of).collect::<Vec<_>>();
        check::finite("pilots", &entries(|pilot| pilot.symbol))?;
        check::finite(
            "pilots",
            &entries(|pilot| C64::new(pilot.time, pilot.frequency)),
        )?;
        let sent = || (0..pilots.len()).filter(|&k| pilots[k].symbol != C64::ZERO);
        let times = Axis::new(sent().map(|k| pilots[k].time));
        let frequencies = Axis::new(sent().map(|k| pilots[k].frequency));
        let place = |k: usize| {
            let TimedPilot {
                time, frequency, ..
            } = pilots[k];
            (times.index(time), frequencies.index(frequency), k)
        };
        let mut places: Vec<_> = sent().map(place).collect();
        places.sort();
        let (mut cells, mut terms) = (Vec::new(), Vec::new());
        for same in places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let energy: f64 = same.iter().map(|at| pilots[at.2].symbol.norm_sqr()).sum();
            check::no_overflow("the energy of a pilot", &[energy, energy.recip()])?;
            terms.extend(same.iter().map(|at| Term {
                from: at.2,
                to: cells.len(),
                weight: pilots[at.2].symbol.conj() / energy,
            }));
            cells.push(Cell {
                time: same[0].0,
                frequency: same[0].1,
                energy,
            });
        }
        Ok(Self {
            times,
            frequencies,
            cells,
            terms,
        })
    }

    /// The energy at each time, as a share of the whole.
    pub fn shares_in_time(&self) -> Vec<f64> {
        let total: f64 = self.cells.iter().map(|cell| cell.energy).sum();
        let symbols = self.cells.chunk_by(|a, b| a.time == b.time);
        symbols
            .map(|cells| cells.iter().map(|cell| cell.energy / total).sum())
            .collect()
    }

    /// The energy at each frequency, if every time has its share of it.
    pub fn separable_energies(&self) -> Option<Vec<f64>> {
        let (shares, mut energies) = (self.shares_in_time(), vec![0.0; self.frequencies.0.len()]);
        for cell in &self.cells {
            energies[cell.frequency] += cell.energy;
        }
        let has_share = |cell: &Cell| {
            let share = cell.energy / energies[cell.frequency];
            (share - shares[cell.time]).abs() <= SAME_ENERGY * share
        };
        let is_full = self.cells.len() == shares.len().saturating_mul(energies.len());
        (is_full && self.cells.iter().all(has_share)).then_some(energies)
    }
}
