//! Slots of 16-QAM cross a multipath channel, and three receivers recover the bits.

use std::f64::consts::TAU;

use lmmse::nalgebra::DMatrix;
use lmmse::{
    ChannelEstimator, Complex, Covariance, DelayProfile, DopplerSpectrum, Equaliser, Impairments,
    Modulation, Pilot, Result, Scalar, Sounding, product,
};
use rand::Rng;

type C64 = Complex<f64>;

const SPACING_HZ: f64 = 30e3;
const SYMBOLS: usize = 14;
const SYMBOL_S: f64 = 0.5e-3 / SYMBOLS as f64;
const MODULATION: Modulation = Modulation::Qam16;
/// So many streams share an OFDM symbol for their pilots, each on subcarriers of its own.
const COMB: usize = 4;
/// All that a receiver is told of the channel: where the paths may lie, and how fast they may turn.
const WINDOW_S: (f64, f64) = (-0.3e-6, 2.3e-6);
const DOPPLER_HZ: f64 = 200.0;
/// The number of receptions from which the profile is learnt.
const SOUNDINGS: usize = 64;

pub const RECEIVERS: [&str; 3] = ["uniform profile", "learnt profile", "known channel"];

pub struct Link {
    pub antennas: usize,
    /// At most 16.
    pub streams: usize,
    pub subcarriers: usize,
    pub slots: usize,
}

/// Means over all slots.
#[derive(Clone, Copy, Debug, Default)]
pub struct Errors {
    pub channel: f64,
    pub channel_predicted: f64,
    pub symbol: f64,
    pub symbol_predicted: f64,
    pub bit_rate: f64,
    pub bit_rate_predicted: f64,
}

/// The response of each of 23 paths over the subcarriers, with a delay spread of about 300 ns.
fn draw_paths(frequencies: &[f64], rng: &mut impl Rng) -> DMatrix<C64> {
    let delays: Vec<f64> = (0..23).map(|_| rng.random_range(0.0..2e-6)).collect();
    let paths = DMatrix::from_fn(frequencies.len(), delays.len(), |k, path| {
        C64::from_polar(
            (-delays[path] / 600e-9).exp(),
            -TAU * frequencies[k] * delays[path],
        )
    });
    paths.unscale(paths.row(0).norm())
}

/// One slot, with a row for each subcarrier of each symbol and a column for each antenna pair.
fn fade(paths: &DMatrix<C64>, pairs: usize, rng: &mut impl Rng) -> Result<DMatrix<C64>> {
    let mut gains = DMatrix::zeros(paths.ncols(), SYMBOLS * pairs);
    for pair in 0..pairs {
        for path in 0..paths.ncols() {
            let shift = DOPPLER_HZ * rng.random_range(0.0..TAU).cos();
            let (mut gain, turn) = (C64::standard_normal(rng), C64::cis(TAU * shift * SYMBOL_S));
            for symbol in 0..SYMBOLS {
                gains[(path, pair * SYMBOLS + symbol)] = gain;
                gain *= turn;
            }
        }
    }
    let entries = product(paths, gains)?.data.into();
    Ok(DMatrix::from_vec(paths.nrows() * SYMBOLS, pairs, entries))
}

impl Link {
    /// The rows of the slot that carry the pilots of a stream. The first four use symbols 2 and 11.
    fn pilot_rows(&self, stream: usize) -> Vec<usize> {
        let comb = |symbol: usize| {
            let subcarriers = (stream % COMB..self.subcarriers).step_by(COMB);
            subcarriers.map(move |k| symbol * self.subcarriers + k)
        };
        comb(2 + stream / COMB)
            .chain(comb(11 - stream / COMB))
            .collect()
    }

    /// The errors of each of the [`RECEIVERS`].
    pub fn simulate(&self, noise_variance: f64, rng: &mut impl Rng) -> Result<[Errors; 3]> {
        let (antennas, streams) = (self.antennas, self.streams);
        let frequencies: Vec<f64> = (0..self.subcarriers)
            .map(|k| k as f64 * SPACING_HZ)
            .collect();
        let times: Vec<f64> = (0..SYMBOLS)
            .map(|symbol| symbol as f64 * SYMBOL_S)
            .collect();
        let paths = draw_paths(&frequencies, rng);
        let noisy = |clean: DMatrix<C64>, rng: &mut _| {
            clean.map(|value| value + C64::standard_normal(rng) * noise_variance.sqrt())
        };
        let pilot = |row: &usize| Pilot {
            frequency: frequencies[row % self.subcarriers],
            symbol: C64::ONE,
        };

        // Set-up: learn the profile and the noise, and design an estimator for each stream.
        let pilot_rows: Vec<Vec<usize>> = (0..streams).map(|s| self.pilot_rows(s)).collect();
        let comb = &pilot_rows[0][..pilot_rows[0].len() / 2];
        let heard = noisy(fade(&paths, SOUNDINGS, rng)?.select_rows(comb), rng);
        let pilots: Vec<Pilot> = comb.iter().map(pilot).collect();
        let learnt = Sounding::new(&pilots, heard, WINDOW_S.0, WINDOW_S.1)?;
        let (noise, doppler) = (learnt.noise_variance, DopplerSpectrum::jakes(DOPPLER_HZ)?);
        let mut estimators = Vec::new();
        for profile in [
            DelayProfile::uniform(WINDOW_S.0, WINDOW_S.1)?,
            learnt.profile,
        ] {
            for rows in &pilot_rows {
                let timed = |row| pilot(row).at(times[row / self.subcarriers]);
                let pilots: Vec<_> = rows.iter().map(timed).collect();
                estimators.push(ChannelEstimator::over_time(
                    &profile,
                    &doppler,
                    &pilots,
                    noise,
                    &frequencies,
                    &times,
                )?);
            }
        }
        let equaliser =
            Equaliser::new(streams, &Covariance::isotropic(antennas, noise)?)?.unbiased();

        let mut is_data = vec![true; SYMBOLS * self.subcarriers];
        pilot_rows
            .iter()
            .flatten()
            .for_each(|&row| is_data[row] = false);
        let data: Vec<usize> = (0..is_data.len()).filter(|&row| is_data[row]).collect();
        let mut errors = [Errors::default(); 3];
        for _ in 0..self.slots {
            let channel = fade(&paths, antennas * streams, rng)?;
            let bits = 0..data.len() * streams * MODULATION.bits();
            let bits: Vec<bool> = bits.map(|_| rng.random()).collect();
            let sent: Vec<C64> = MODULATION.modulate(&bits)?;
            // Transposed, each element's matrix is contiguous, as the equaliser takes it.
            let truth = channel.select_rows(&data).transpose();
            let clean = DMatrix::from_fn(antennas, data.len(), |antenna, k| {
                (0..streams)
                    .map(|s| truth[(s * antennas + antenna, k)] * sent[k * streams + s])
                    .sum()
            });
            let received = noisy(clean, rng);
            let heard = (pilot_rows.iter().enumerate()).map(|(s, rows)| {
                noisy(
                    channel.columns(s * antennas, antennas).select_rows(rows),
                    rng,
                )
            });
            let heard: Vec<_> = heard.collect();

            for (receiver, errors) in errors.iter_mut().enumerate() {
                let (mut estimate, mut variances) =
                    (channel.clone(), DMatrix::zeros(streams, data.len()));
                let own = estimators.iter().skip(receiver * streams).zip(&heard);
                for (s, (estimator, heard)) in own.enumerate() {
                    estimator.estimate_columns_into(
                        heard,
                        &mut estimate.columns_mut(s * antennas, antennas),
                    )?;
                    for (k, &row) in data.iter().enumerate() {
                        variances[(s, k)] = estimator.error_variances()[row];
                    }
                }
                let estimate = estimate.select_rows(&data).transpose();
                let impairments = Impairments::new().channel_error_variances(variances.as_slice());
                let out = equaliser.equalise_with(
                    estimate.as_slice(),
                    received.as_slice(),
                    impairments,
                )?;
                let llrs = MODULATION.llrs(&out.symbols, &out.sinr)?;

                let mean = |count: usize| 1.0 / (self.slots * count) as f64;
                errors.channel += (estimate - &truth).norm_squared() * mean(truth.len());
                errors.channel_predicted += variances.mean() * mean(1);
                for ((found, sent), sinr) in out.symbols.iter().zip(&sent).zip(&out.sinr) {
                    // With the bias put back, so that a rare deep fade does not swamp the mean.
                    let miss = found * sinr / (1.0 + sinr) - sent;
                    errors.symbol += miss.norm_sqr() * mean(out.sinr.len());
                    errors.symbol_predicted += mean(out.sinr.len()) / (1.0 + sinr);
                }
                for (llr, &bit) in llrs.iter().zip(&bits) {
                    errors.bit_rate += f64::from((*llr < 0.0) != bit) * mean(bits.len());
                    errors.bit_rate_predicted += mean(bits.len()) / (1.0 + llr.abs().exp());
                }
            }
        }
        Ok(errors)
    }
}
