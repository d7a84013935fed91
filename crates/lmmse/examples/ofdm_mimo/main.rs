//! An OFDM receiver for 4 x 4 MIMO, from pilots to soft bits, on a channel that it is not told. It
//! prints the measured errors beside those that the receiver predicts.

mod link;

use link::{Link, RECEIVERS};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

fn main() -> lmmse::Result<()> {
    let link = Link {
        antennas: 4,
        streams: 4,
        subcarriers: 612,
        slots: 20,
    };
    println!(
        "SNR dB  receiver         channel MSE (predicted)  symbol MSE (predicted)  bit errors (predicted)"
    );
    for decibels in [0, 10, 20, 30] {
        let noise_variance = 10_f64.powf(-f64::from(decibels) / 10.0);
        let all = link.simulate(noise_variance, &mut Xoshiro256PlusPlus::seed_from_u64(1))?;
        for (name, errors) in RECEIVERS.iter().zip(all) {
            println!(
                "{decibels:6}  {name:15}  {:11.2e} ({:9.2e})  {:10.2e} ({:9.2e})  {:10.2e} ({:9.2e})",
                errors.channel,
                errors.channel_predicted,
                errors.symbol,
                errors.symbol_predicted,
                errors.bit_rate,
                errors.bit_rate_predicted,
            );
        }
    }
    Ok(())
}

#[test]
fn measured_errors_match_the_predicted_ones() {
    for (antennas, streams, slots) in [(4, 4, 30), (64, 16, 1)] {
        let link = Link {
            antennas,
            streams,
            subcarriers: 144,
            slots,
        };
        let all = link
            .simulate(0.01, &mut Xoshiro256PlusPlus::seed_from_u64(2))
            .unwrap();

        for errors in all {
            assert!(
                (errors.symbol / errors.symbol_predicted - 1.0).abs() < 0.1,
                "{errors:?}"
            );
        }
        assert!(all[0].symbol > all[1].symbol && all[1].symbol > all[2].symbol);
    }
}
