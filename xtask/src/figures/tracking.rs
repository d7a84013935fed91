//! A target that is tracked across a gap.

use anyhow::Result;
use lmmse::nalgebra::DMatrix;
use lmmse::{Estimates, Scalar, StateSpace};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::plot::{Chart, Mark, Scale::Linear};

pub fn track() -> Result<Chart> {
    const STEPS: usize = 120;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let truth = |t: usize| 12.0 * (t as f64 / 13.0).sin() + 0.1 * t as f64;
    let seen = DMatrix::from_fn(1, STEPS, |_, t| match t {
        55..70 => f64::NAN,
        _ => truth(t) + 2.0 * f64::standard_normal(&mut rng),
    });
    let model = StateSpace::constant_velocity(1, &[1.0], 0.02, 4.0)?;
    let (filtered, smoothed) = (model.filter(&seen)?, model.smooth(&seen)?);
    let line = |found: &Estimates, stds: f64| -> Vec<_> {
        (0..STEPS)
            .map(|t| {
                (
                    t as f64,
                    found.means()[(0, t)] + stds * found.variances()[(0, t)].sqrt(),
                )
            })
            .collect()
    };
    let mut chart = Chart::new(
        "A target tracked across a gap",
        ("step", Linear),
        ("position", Linear),
    );
    chart.add(
        "smoothed ± 2 std",
        Mark::Band,
        6,
        line(&smoothed, 2.0)
            .into_iter()
            .chain(line(&smoothed, -2.0).into_iter().rev()),
    );
    chart.add(
        "measured",
        Mark::Dots,
        4,
        (0..STEPS)
            .map(|t| (t as f64, seen[t]))
            .filter(|point| point.1.is_finite()),
    );
    chart.add(
        "true",
        Mark::Dotted,
        3,
        (0..STEPS).map(|t| (t as f64, truth(t))),
    );
    chart.add("filtered", Mark::Dashed, 1, line(&filtered, 0.0));
    chart.add("smoothed", Mark::Line, 0, line(&smoothed, 0.0));
    Ok(chart)
}
