//! Channel estimation, equalisers and soft bits, beside NumPy and SciPy.

use anyhow::Result;
use lmmse::nalgebra::DMatrix;
use lmmse::{
    ChannelEstimator, Complex, Covariance, DelayProfile, Equaliser, Impairments, Modulation, Pilot,
    Sample,
};

use super::lmmse::{Table, normal};
use super::{Options, Section};

type C64 = Complex<f64>;

const NOISE: f64 = 0.01;

/// The peers' script knows these by their numbers.
#[derive(Clone, Copy, PartialEq)]
enum Disturbance {
    White,
    Interferer,
    InterfererEach,
}

impl Table<'_> {
    fn equalise<T: Sample<Wide = C64>>(
        &mut self,
        (antennas, streams): (usize, usize),
        disturbance: Disturbance,
        narrow: fn(&C64) -> T,
    ) -> Result<()> {
        let problems = if antennas > 8 { 3276 } else { 14 * 3276 };
        let bits = 8 * size_of::<T::Real>();
        let [h, y] =
            [streams, 1].map(|n| Vec::from_iter(normal(n * antennas, problems).iter().map(narrow)));
        let directions = normal::<C64>(antennas, problems);
        let covariance = |k: usize| {
            let interference = directions.column(k) * directions.column(k).adjoint();
            (interference.scale(1e8) + DMatrix::identity(antennas, antennas)).scale(NOISE)
        };
        let (mut noise, mut each) = (Covariance::isotropic(antennas, NOISE)?, Vec::new());
        let mut impairments = Impairments::new();
        let label = match disturbance {
            Disturbance::White => "",
            Disturbance::Interferer => {
                noise = Covariance::dense(covariance(0))?;
                ", an interferer at 80 dB"
            }
            Disturbance::InterfererEach => {
                (0..problems).for_each(|k| each.extend_from_slice(covariance(k).as_slice()));
                impairments = impairments.noise_covariances(&each, 1);
                ", each with its own covariance"
            }
        };
        let equaliser = Equaliser::new(streams, &noise)?;
        let case = format!("{problems} equalisations, {antennas}x{streams}{label}, f{bits}");
        let sizes = [antennas, streams, problems, bits, disturbance as usize];
        self.add::<C64, _>(case, ("equalise", &sizes), || {
            equaliser.equalise_with(&h, &y, impairments)
        })
    }

    fn estimate_channels(&mut self, count: usize) -> Result<()> {
        let frequencies: Vec<f64> = (0..count).map(|k| 30e3 * k as f64).collect();
        let pilot = |&frequency| Pilot {
            frequency,
            symbol: C64::ONE,
        };
        let pilots: Vec<Pilot> = frequencies.iter().step_by(2).map(pilot).collect();
        let (profile, received) = (
            DelayProfile::uniform(0.0, 3e-6)?,
            normal::<C64>(pilots.len(), 16),
        );
        let design = || ChannelEstimator::new(&profile, &pilots, NOISE, &frequencies);
        let case = format!("Channel estimator for a uniform profile, {count} subcarriers");
        self.add::<C64, _>(case, ("design", &[count]), design)?;
        let (estimator, case) = (
            design()?,
            format!("16 channel estimates, {count} subcarriers"),
        );
        self.add::<C64, _>(case, ("estimate", &[count, 16]), || {
            estimator.estimate_columns(&received)
        })
    }

    fn demap(&mut self, count: usize) -> Result<()> {
        let (symbols, sinr) = (normal::<C64>(count, 1), vec![300.0; count]);
        for (exact, name) in ["Max-log", "Exact"].into_iter().enumerate() {
            let demap = [Modulation::max_log_llrs, Modulation::llrs][exact];
            let case = format!("{name} ratios of {count} symbols, 256-QAM");
            self.add::<C64, _>(case, ("demap", &[count, exact]), || {
                demap(Modulation::Qam256, symbols.as_slice(), &sinr)
            })?;
        }
        Ok(())
    }
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let mut table = Table {
        options,
        script: "radio_peers.py",
        rows: Vec::new(),
    };
    for shape in [(4, 4), (8, 8), (64, 16)] {
        table.equalise(shape, Disturbance::White, |&z| z)?;
        table.equalise(shape, Disturbance::White, |z| {
            Complex::new(z.re as f32, z.im as f32)
        })?;
    }
    for shape in [(4, 4), (8, 8)] {
        table.equalise(shape, Disturbance::Interferer, |&z| z)?;
        table.equalise(shape, Disturbance::InterfererEach, |&z| z)?;
    }
    table.estimate_channels(612)?;
    table.estimate_channels(3276)?;
    table.demap(4 * 14 * 3276)?;
    let method = "Our equaliser starts from the channels and also gives each SINR. Its peer gives no SINR, and for\n\
                  square channels in white noise it is timed on the solve alone, with the normal equations already\n\
                  formed. The channel estimators have a pilot on every other subcarrier, and give error variances.";
    Ok(vec![table.section("Radio", method)])
}
