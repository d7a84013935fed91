//! Estimation from any pilots. The unknowns are the gains of the channel's modes, each a mode over
//! frequency times one over time, so nothing grows as the square of the grid.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::C64;
use super::pilots::Axis;
use super::profile::DelayProfile;
use crate::linalg::View;
use crate::{Covariance, Gaussian, Lmmse, Result, check};

/// The most unknowns that are coupled over time. Their solution takes some tens of seconds.
const MOST_COUPLED: usize = 8192;

/// A profile's modes, on the frequencies of the pilots and on the wanted ones.
pub struct FrequencyModes {
    at_pilots: DMatrix<C64>,
    at_wanted: Arc<DMatrix<C64>>,
    left_out: f64,
}

impl FrequencyModes {
    pub fn new(profile: &DelayProfile, pilots: &[f64], wanted: &[f64], all: &Axis) -> Result<Self> {
        let basis = profile.basis(&all.0)?;
        let rows = |frequencies| View::of(&basis.vectors).select_rows(&all.indices(frequencies));
        Ok(Self {
            at_pilots: rows(pilots)?,
            at_wanted: Arc::new(rows(wanted)?),
            left_out: basis.left_out,
        })
    }
}

/// A noisy look at the channel, on one of the pilots' frequencies and at one row of the time modes.
pub struct Look {
    pub frequency: usize,
    pub time: usize,
    pub noise: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Modes {
    /// From the looks to the gains, those of the first time mode first.
    gain: DMatrix<C64>,
    at_wanted: Arc<DMatrix<C64>>,
}

impl Modes {
    /// With a row for each wanted frequency, of the error covariance between the time modes.
    pub fn new(
        modes: &FrequencyModes,
        time_modes: View<C64>,
        looks: &[Look],
    ) -> Result<(Self, DMatrix<C64>)> {
        let (rank, courses) = (modes.at_pilots.ncols(), time_modes.ncols());
        if courses > 1 {
            let unknowns = rank as u128 * courses as u128;
            check::at_most(
                "the number of modes in time and frequency",
                unknowns,
                MOST_COUPLED,
            )?;
        }
        let mut h = check::zeros(
            "the matrix of modes at the pilots",
            looks.len(),
            rank * courses,
        )?;
        for (index, mut column) in h.column_iter_mut().enumerate() {
            let mode = modes.at_pilots.column(index % rank);
            for (entry, look) in column.iter_mut().zip(looks) {
                *entry = mode[look.frequency] * time_modes.get(look.time, index / rank);
            }
        }
        let noise: Vec<f64> = looks
            .iter()
            .map(|look| look.noise + modes.left_out)
            .collect();
        check::no_overflow("the noise over the energy of a pilot", &noise)?;
        let prior = Gaussian::zero_mean(Covariance::isotropic(h.ncols(), 1.0)?);
        let solved = Lmmse::from_linear_model(&prior, &h, &Covariance::diagonal(noise)?)?;

        let (factor, wanted) = (View::of(&solved.error.factor), View::of(&modes.at_wanted));
        let mut errors = check::zeros("the error covariances", wanted.nrows(), courses * courses)?;
        /// Enough columns of the error's factor at a time for a fast product.
        const BLOCK: usize = 128;
        for first in (0..factor.ncols()).step_by(BLOCK) {
            let block = factor.columns(first, BLOCK.min(factor.ncols() - first));
            let parts = (0..courses).map(|j| wanted.times(block.rows(j * rank, rank)));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let pairs = errors.as_mut_slice().chunks_exact_mut(wanted.nrows());
            for (pair, sums) in pairs.enumerate() {
                let [a, b] = [pair % courses, pair / courses].map(|j| View::of(&parts[j]));
                for column in 0..block.ncols() {
                    let terms = sums.iter_mut().zip(a.column(column)).zip(b.column(column));
                    terms.for_each(|((sum, a), b)| *sum += a * b.conj());
                }
            }
        }
        for j in 0..courses {
            errors
                .column_mut(j * (courses + 1))
                .add_scalar_mut(modes.left_out.into());
        }
        let estimator = Self {
            gain: solved.gain,
            at_wanted: modes.at_wanted.clone(),
        };
        Ok((estimator, errors))
    }

    /// For each column of `looks` and each time mode in turn, the response at the wanted frequencies.
    pub fn estimate(&self, looks: &DMatrix<C64>) -> Result<Vec<C64>> {
        let (gains, rank) = (
            View::of(&self.gain).times(View::of(looks))?,
            self.at_wanted.ncols(),
        );
        let gains = View::new(gains.as_slice(), (rank, gains.len() / rank));
        Ok(View::of(&self.at_wanted).times(gains)?.data.into())
    }
}
