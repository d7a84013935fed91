//! The LMMSE estimator of a channel over time and frequency.
//!
//! The channel is a sum of a few modes over time, each times an independent response over
//! frequency. Where every pilot symbol has the same pattern, the modes can be chosen orthogonal on
//! the pilots, and each response is estimated by itself. Otherwise they are estimated together.

use std::sync::Arc;

use nalgebra::{DMatrix, Dim, Matrix, StorageMut};

use super::C64;
use super::band::LEFT_OUT;
use super::comb::{Comb, Lattice};
use super::modes::{FrequencyModes, Look, Modes};
use super::pilots::{Pattern, Pilot, SAME_ENERGY, Term, TimedPilot};
use super::profile::{DelayProfile, DopplerSpectrum};
use crate::linalg::input::{self, Strided};
use crate::linalg::{Target, Update, View, gram, scale_rows};
use crate::{AsMatrix, AsVector, Result, check, hermitian_eigen};

/// The LMMSE estimator of a channel's response from received pilots, with the variance of its
/// error. It is set up once for a pilot pattern, and is then cheap to apply.
///
/// ```
/// use lmmse::{ChannelEstimator, Complex, DelayProfile, Pilot};
///
/// let subcarriers: Vec<f64> = (-32..32).map(|k| f64::from(k) / 64.0).collect();
/// let pilot = |&frequency| Pilot { frequency, symbol: Complex::ONE };
/// let pilots: Vec<Pilot> = subcarriers.iter().step_by(2).map(pilot).collect();
/// let profile = DelayProfile::uniform(0.0, 4.0)?;
/// let estimator = ChannelEstimator::new(&profile, &pilots, 0.01, &subcarriers)?;
/// assert!(estimator.mse() < 0.003);
/// assert_eq!(estimator.estimate(&[Complex::ONE; 32])?.len(), 64);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ChannelEstimator {
    pilots: usize,
    frequencies: usize,
    parts: Vec<Part>,
    error_variances: Vec<f64>,
}

/// The time modes that are estimated together.
#[derive(Clone, Debug, PartialEq)]
struct Part {
    /// They sum to the looks.
    terms: Vec<Term>,
    looks: usize,
    method: Method,
    /// The modes at the wanted times.
    courses: DMatrix<C64>,
}

#[derive(Clone, Debug, PartialEq)]
enum Method {
    Comb(Comb),
    Modes(Modes),
}

/// The modes over time that the pilots see, orthogonal on them.
struct TimeModes {
    at_pilots: DMatrix<C64>,
    at_wanted: DMatrix<C64>,
    /// The mean square of each over the pilots.
    strengths: Vec<f64>,
    /// The share of the power that they leave out: on the pilots, and at each wanted time.
    left_out: f64,
    unseen: Vec<f64>,
}

impl TimeModes {
    fn new(doppler: &DopplerSpectrum, pattern: &Pattern, wanted: &[f64]) -> Result<Self> {
        let all = pattern.times.with(wanted);
        let basis = doppler.0.basis(&all.0)?;
        let rows = |times| View::of(&basis.vectors).select_rows(&all.indices(times));
        let (at_pilots, at_wanted) = (rows(&pattern.times.0)?, rows(wanted)?);
        let weights: Vec<f64> = pattern
            .shares_in_time()
            .into_iter()
            .map(f64::sqrt)
            .collect();
        let mut weighted = at_pilots.clone();
        scale_rows(&mut weighted, &weights);
        let (strengths, turn) = hermitian_eigen(gram(View::of(&weighted).adjoint())?)?;
        let hidden = strengths
            .as_slice()
            .partition_point(|&strength| strength <= LEFT_OUT);
        let (turn, seen) = (View::of(&turn), strengths.len() - hidden);
        let unseen = View::of(&at_wanted).times(turn.columns(0, hidden))?;
        Ok(Self {
            at_pilots: View::of(&at_pilots).times(turn.columns(hidden, seen))?,
            at_wanted: View::of(&at_wanted).times(turn.columns(hidden, seen))?,
            strengths: strengths.as_slice()[hidden..].to_vec(),
            left_out: basis.left_out + strengths.rows(0, hidden).sum().abs(),
            unseen: unseen
                .row_iter()
                .map(|row| basis.left_out + row.norm_squared())
                .collect(),
        })
    }
}

impl ChannelEstimator {
    /// The estimator of the response at `frequencies`, from the pilots of one OFDM symbol, received
    /// in white noise. A frequency may carry several pilots.
    ///
    /// # Errors
    /// If there are no pilots or no frequencies, a number is not finite, the noise variance is
    /// negative, or a matrix would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES). Unless the
    /// pilots are evenly spaced, also if a continuous profile has more than 4096 modes, which are
    /// about its length times the bandwidth.
    pub fn new(
        profile: &DelayProfile,
        pilots: &[Pilot],
        noise_variance: f64,
        frequencies: &[f64],
    ) -> Result<Self> {
        let pilots: Vec<TimedPilot> = pilots.iter().map(|pilot| pilot.at(0.0)).collect();
        let still = DopplerSpectrum::jakes(0.0)?;
        Self::over_time(
            profile,
            &still,
            &pilots,
            noise_variance,
            frequencies,
            &[0.0],
        )
    }

    /// The estimator of the response at each of `frequencies` at each of `times`, from pilots in any
    /// pattern. Its results hold all frequencies of the first time, then those of the second.
    ///
    /// # Errors
    /// As for [`Self::new`], or if there are no times. Where the pilot symbols differ in their
    /// pattern, also if the modes over frequency times those over time are more than 8192.
    pub fn over_time(
        profile: &DelayProfile,
        doppler: &DopplerSpectrum,
        pilots: &[TimedPilot],
        noise_variance: f64,
        frequencies: &[f64],
        times: &[f64],
    ) -> Result<Self> {
        check::non_negative("noise_variance", noise_variance)?;
        for (argument, values) in [("frequencies", frequencies), ("times", times)] {
            check::at_least(argument, values.len(), 1)?;
            check::finite(argument, values)?;
        }
        let (pattern, power) = (Pattern::new(pilots)?, profile.power());
        let mut variances = check::zeros("the grid", frequencies.len(), times.len())?;
        let time_modes = TimeModes::new(doppler, &pattern, times)?;
        for (mut column, unseen) in variances.column_iter_mut().zip(&time_modes.unseen) {
            column.fill(power * unseen);
        }
        let noise = |energy: f64| noise_variance / energy + power * time_modes.left_out;
        let mut parts = Vec::new();
        for (part, errors) in design(profile, &pattern, &time_modes, noise, frequencies)? {
            let count = part.courses.ncols();
            for (mut column, course) in variances.column_iter_mut().zip(part.courses.row_iter()) {
                for (pair, errors) in errors.column_iter().enumerate() {
                    let weight = course[pair % count] * course[pair / count].conj();
                    column.zip_apply(&errors, |sum, error| *sum += (weight * error).re);
                }
            }
            parts.push(part);
        }
        check::no_overflow("the error variance", variances.as_slice())?;
        Ok(Self {
            pilots: pilots.len(),
            frequencies: frequencies.len(),
            parts,
            error_variances: variances.iter().map(|variance| variance.max(0.0)).collect(),
        })
    }

    /// The variance of the error of each entry of an estimate.
    pub fn error_variances(&self) -> &[f64] {
        &self.error_variances
    }

    /// The mean of [`Self::error_variances`].
    pub fn mse(&self) -> f64 {
        let count = self.error_variances.len() as f64;
        self.error_variances
            .iter()
            .map(|variance| variance / count)
            .sum()
    }

    /// The response, from what was received on each pilot, in the order of the pilots.
    ///
    /// # Errors
    /// If `received` has the wrong length or is not finite, or the estimate overflows.
    pub fn estimate(&self, received: impl AsVector<C64>) -> Result<Vec<C64>> {
        let received = input::vector("received", received, self.pilots)?;
        Ok(self.estimate_columns(received)?.data.into())
    }

    /// The same for a batch, such as all antenna pairs, with one reception in each column.
    ///
    /// # Errors
    /// As for [`Self::estimate`], or if the result would have more than
    /// [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn estimate_columns(&self, received: impl AsMatrix<C64>) -> Result<DMatrix<C64>> {
        let (received, rows) = (received.as_strided(), self.error_variances.len());
        check::fits("the estimate", rows, received.ncols())?;
        let mut out = check::capacity("the estimate", rows * received.ncols())?;
        self.for_each_estimate(&received, &mut |_, estimate| {
            out.extend_from_slice(estimate)
        })?;
        Ok(DMatrix::from_vec(rows, received.ncols(), out))
    }

    /// As [`Self::estimate_columns`], into any matrix or view of the result's shape.
    ///
    /// # Errors
    /// As for [`Self::estimate`], or if `out` has another shape.
    pub fn estimate_columns_into<R: Dim, C: Dim>(
        &self,
        received: impl AsMatrix<C64>,
        out: &mut Matrix<C64, R, C, impl StorageMut<C64, R, C>>,
    ) -> Result<()> {
        let received = received.as_strided();
        check::shape(
            "out",
            out.shape(),
            (self.error_variances.len(), received.ncols()),
        )?;
        self.for_each_estimate(&received, &mut |column, estimate| {
            let entries = estimate.iter().enumerate();
            entries.for_each(|(row, &entry)| out[(row, column)] = entry);
        })
    }

    fn for_each_estimate(
        &self,
        received: &Strided<C64>,
        deliver: &mut dyn FnMut(usize, &[C64]),
    ) -> Result<()> {
        /// Enough receptions at a time for a fast product with the gain.
        const BLOCK: usize = 32;
        check::shape(
            "received",
            received.shape(),
            (self.pilots, received.ncols()),
        )?;
        let mut spare = Vec::new();
        let entries = input::entries(received, &mut spare)?;
        check::finite_columns("received", entries, self.pilots)?;
        let mut grid = check::buffer("the grid", self.error_variances.len())?;
        let (rows, times) = (self.frequencies, grid.len() / self.frequencies);
        for (index, block) in entries.chunks(BLOCK * self.pilots).enumerate() {
            let responses = self
                .parts
                .iter()
                .map(|part| part.responses(block, self.pilots));
            let responses = responses.collect::<Result<Vec<_>>>()?;
            for column in 0..block.len() / self.pilots {
                let mut update = Update::Replace;
                for (part, responses) in self.parts.iter().zip(&responses) {
                    let count = part.courses.ncols();
                    let own = &responses[column * rows * count..][..rows * count];
                    View::new(own, (rows, count)).times_into(
                        View::of(&part.courses).transpose(),
                        Target::from_column_major_slice_mut(&mut grid, rows, times),
                        std::mem::replace(&mut update, Update::Add),
                    );
                }
                check::no_overflow("the estimate", &grid)?;
                deliver(index * BLOCK + column, &grid);
            }
        }
        Ok(())
    }
}

impl Part {
    /// For each reception and each time mode in turn, the response over frequency.
    fn responses(&self, received: &[C64], pilots: usize) -> Result<Vec<C64>> {
        let mut looks = check::zeros("the pilots", self.looks, received.len() / pilots)?;
        let columns = looks.as_mut_slice().chunks_exact_mut(self.looks);
        for (looks, received) in columns.zip(received.chunks_exact(pilots)) {
            for term in &self.terms {
                looks[term.to] += term.weight * received[term.from];
            }
        }
        match &self.method {
            Method::Modes(modes) => modes.estimate(&looks),
            Method::Comb(comb) => {
                let (mut responses, columns) = (Vec::new(), looks.as_slice().chunks(self.looks));
                columns.for_each(|looks| comb.estimate(looks, &mut responses));
                Ok(responses)
            }
        }
    }
}

/// Chooses the methods. Each part comes with its errors, laid out as by [`Modes::new`]. `noise` is
/// the variance of a look, from its energy.
fn design(
    profile: &DelayProfile,
    pattern: &Pattern,
    time_modes: &TimeModes,
    noise: impl Fn(f64) -> f64,
    wanted: &[f64],
) -> Result<Vec<(Part, DMatrix<C64>)>> {
    let (pilots, all) = (&pattern.frequencies.0, pattern.frequencies.with(wanted));
    let find_modes = || FrequencyModes::new(profile, pilots, wanted, &all);
    let Some(energies) = pattern.separable_energies() else {
        let looks = pattern.cells.iter().map(|cell| Look {
            frequency: cell.frequency,
            time: cell.time,
            noise: noise(cell.energy),
        });
        let looks: Vec<Look> = looks.collect();
        let (modes, errors) = Modes::new(&find_modes()?, View::of(&time_modes.at_pilots), &looks)?;
        let part = Part {
            terms: pattern.terms.clone(),
            looks: looks.len(),
            method: Method::Modes(modes),
            courses: time_modes.at_wanted.clone(),
        };
        return Ok(vec![(part, errors)]);
    };

    let is_even = |&energy: &f64| (energy - energies[0]).abs() <= SAME_ENERGY * energy;
    let lattice =
        (energies.iter().all(is_even)).then(|| Lattice::new(profile, pilots, wanted, &all.0));
    let (lattice, shares) = (lattice.flatten().map(Arc::new), pattern.shares_in_time());
    let (modes, mut parts) = (std::cell::LazyCell::new(find_modes), Vec::new());
    for (j, &strength) in time_modes.strengths.iter().enumerate() {
        let noise_at = |frequency: usize| noise(energies[frequency]) / strength;
        let comb = lattice
            .as_ref()
            .and_then(|lattice| Comb::new(lattice, noise_at(0)));
        let (method, errors) = if let Some((comb, errors)) = comb {
            let errors = DMatrix::from_iterator(errors.len(), 1, errors.iter().map(C64::from));
            (Method::Comb(comb), errors)
        } else {
            let looks = (0..pilots.len()).map(|frequency| Look {
                frequency,
                time: 0,
                noise: noise_at(frequency),
            });
            let (modes, looks) = (modes.as_ref().map_err(Clone::clone)?, Vec::from_iter(looks));
            let (modes, errors) = Modes::new(modes, View::new(&[C64::ONE], (1, 1)), &looks)?;
            (Method::Modes(modes), errors)
        };
        let project = |term: &Term| {
            let cell = &pattern.cells[term.to];
            let along = time_modes.at_pilots[(cell.time, j)].conj() * shares[cell.time] / strength;
            Term {
                from: term.from,
                to: cell.frequency,
                weight: term.weight * along,
            }
        };
        let part = Part {
            terms: pattern.terms.iter().map(project).collect(),
            looks: pilots.len(),
            method,
            courses: time_modes.at_wanted.columns(j, 1).into_owned(),
        };
        parts.push((part, errors));
    }
    Ok(parts)
}
