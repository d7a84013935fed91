//! Figures about radios.

#[allow(dead_code, reason = "the example prints more than is drawn")]
#[path = "../../../crates/lmmse/examples/ofdm_mimo/link.rs"]
mod link;

use crate::plot::{Chart, Mark, Scale::*};
use anyhow::Result;
use link::{Link, RECEIVERS};
use sim::Runner;

pub fn receiver() -> Result<Chart> {
    let mut chart = Chart::new(
        "16-QAM over 4 × 4 OFDM with 23 unknown paths and 200 Hz of Doppler",
        ("SNR of one stream at one antenna (dB)", Linear),
        ("bit error rate", Log),
    );
    let link = Link {
        antennas: 4,
        streams: 4,
        subcarriers: 612,
        slots: 10,
    };
    let mut points = Vec::new();
    for decibels in ndarray::linspace(0.0, 30.0, 7) {
        let rng = &mut Runner::new(6, 1).rng_for(0);
        points.push((decibels, link.simulate(10f64.powf(-decibels / 10.0), rng)?));
    }
    for (index, name) in RECEIVERS.into_iter().enumerate() {
        let rates = || {
            points
                .iter()
                .map(|(x, errors)| (*x, errors[index].bit_rate))
        };
        chart.add(
            name,
            [Mark::Line, Mark::Line, Mark::Dashed][index],
            index,
            rates(),
        );
        chart.add("", Mark::Circles, index, rates());
    }
    Ok(chart)
}
