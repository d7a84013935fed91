//! A delay profile and a noise level, learnt from received pilots.

use nalgebra::DMatrix;

use super::C64;
use super::band::{Band, turn};
use super::evidence::{Evidence, FINENESS};
use super::pilots::Pilot;
use super::profile::DelayProfile;
use crate::linalg::{Packed, View};
use crate::{AsMatrix, Result, check};

/// The most resolution cells in the window. A round can take the cube of their number.
const MOST_CELLS: usize = 4096;
/// Fewer pilots cannot tell paths from noise.
const LEAST_PILOTS: usize = 4;
/// Delays in different cells that the pilots see as more alike than this are aliases.
const MOST_ALIKE: f64 = 0.95;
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

    let (paths, floor, noise) = evidence.explain(cells)?;
    let (delays, powers): (Vec<f64>, Vec<f64>) = paths
        .iter()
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
