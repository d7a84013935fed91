use lmmse::{Complex, Modulation};

use crate::support::*;

type C64 = Complex<f64>;

const ALL: [Modulation; 5] = [
    Modulation::Qpsk,
    Modulation::Qam16,
    Modulation::Qam64,
    Modulation::Qam256,
    Modulation::Qam1024,
];

/// The formulas of 3GPP TS 38.211, clauses 5.1.3 to 5.1.7, with `b(i)` as bit `i` of `word`.
fn point(bits: usize, word: usize) -> C64 {
    let axis = |word: usize| {
        let s = |i: usize| 1.0 - 2.0 * (word >> i & 1) as f64;
        match bits {
            2 => s(0) / 2_f64.sqrt(),
            4 => s(0) * (2.0 - s(2)) / 10_f64.sqrt(),
            6 => s(0) * (4.0 - s(2) * (2.0 - s(4))) / 42_f64.sqrt(),
            8 => s(0) * (8.0 - s(2) * (4.0 - s(4) * (2.0 - s(6)))) / 170_f64.sqrt(),
            _ => s(0) * (16.0 - s(2) * (8.0 - s(4) * (4.0 - s(6) * (2.0 - s(8))))) / 682_f64.sqrt(),
        }
    };
    C64::new(axis(word), axis(word >> 1))
}

#[test]
fn symbols_and_ratios_match_their_definitions() {
    let mut draws = Draws::new(80);
    for modulation in ALL {
        let bits = modulation.bits();
        let points: Vec<C64> = (0..1 << bits).map(|word| point(bits, word)).collect();
        let words = (0..1 << bits).flat_map(|word| (0..bits).map(move |i| word >> i & 1 == 1));
        assert_series(
            &modulation.modulate(&Vec::from_iter(words)).unwrap(),
            &points,
            1e-15,
        );

        let single: Vec<_> = (draws.series::<C64>(131).iter())
            .map(|z| Complex::new(z.re as f32, z.im as f32))
            .collect();
        let single_sinr: Vec<f32> = (0..131).map(|k| 1.15_f32.powi(k - 35)).collect();
        let symbols: Vec<C64> = single
            .iter()
            .map(|z| C64::new(z.re.into(), z.im.into()))
            .collect();
        let sinr: Vec<f64> = single_sinr.iter().copied().map(f64::from).collect();
        let double = [
            modulation.max_log_llrs(&symbols, &sinr),
            modulation.llrs(&symbols, &sinr),
        ]
        .map(Result::unwrap);
        let single = [
            modulation.max_log_llrs(&single, &single_sinr),
            modulation.llrs(&single, &single_sinr),
        ]
        .map(Result::unwrap);
        for at in 0..symbols.len() * bits {
            let (k, bit) = (at / bits, at % bits);
            let [zero, one] = [0, 1].map(|value| {
                let words = (0..points.len()).filter(|word| word >> bit & 1 == value);
                let logs = words.map(|word| -sinr[k] * (symbols[k] - points[word]).norm_sqr());
                let most = logs.clone().fold(f64::MIN, f64::max);
                [
                    most,
                    most + logs.map(|log| (log - most).exp()).sum::<f64>().ln(),
                ]
            });
            for rule in 0..2 {
                let (expected, scale) = (zero[rule] - one[rule], 1.0 + sinr[k]);
                assert!(
                    (double[rule][at] - expected).abs() < 2e-14 * scale,
                    "{modulation:?} {rule} {at}"
                );
                assert!((f64::from(single[rule][at]) - expected).abs() < 3e-6 * scale);
            }
        }
    }
}

#[test]
fn extreme_input_gives_no_nan_and_bad_input_is_named() {
    let (qam, symbols) = (
        Modulation::Qam256,
        [C64::new(1e308, 0.0), C64::new(0.3, 0.0)],
    );
    let llrs = qam.llrs(&symbols, &[0.0, f64::INFINITY]).unwrap();
    assert_eq!((&llrs[..8], llrs[9]), (&[0.0; 8][..], 0.0));
    assert!(llrs[8] > 1e300 && !llrs.iter().any(|llr| llr.is_nan()));
    assert_refused(qam.llrs(&symbols, &[1.0, -1.0]), "an SINR is -1");
    assert_refused(
        qam.max_log_llrs(&symbols, &[f64::NAN, 1.0]),
        "an SINR is NaN",
    );
    assert_refused(
        qam.llrs(&[C64::new(0.0, f64::NAN)], &[1.0]),
        "symbols holds NaN at index 0",
    );
    assert_refused(
        qam.llrs_into(&symbols, &[1.0; 2], &mut [0.0; 8]),
        "expected 16",
    );
    assert_refused(qam.modulate::<f32>(&[true; 9]), "bits has length 9");
}
