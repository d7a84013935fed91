use crate::*;
use norm_est::NoncentralChi;

fn law(dof: f64, lambda: f64) -> NoncentralChi {
    NoncentralChi::new(dof, lambda).unwrap()
}

#[test]
fn matches_arb() {
    type Quantity = fn(&NoncentralChi, f64) -> f64;
    let quantities: [(&str, Quantity, f64); 6] = [
        ("mean", |law, _| law.mean(), 8.0 * EPS),
        ("variance", |law, _| law.variance(), 32.0 * EPS),
        ("ln_pdf", NoncentralChi::ln_pdf, 64.0 * EPS),
        ("cdf", NoncentralChi::cdf, 32.0 * EPS),
        ("sf", NoncentralChi::sf, 256.0 * EPS),
        ("quantile", NoncentralChi::quantile, 32.0 * EPS),
    ];
    for (name, quantity, tolerance) in quantities {
        for case in cases(&format!("chi_{name}")) {
            assert_close(
                quantity(&law(case[0], case[1]), case[2]),
                case[case.len() - 1],
                tolerance,
            );
        }
    }
}

#[test]
fn inputs_that_broke_other_libraries() {
    assert_close(
        law(20.0, 22.34984075257723).sf(48.15127225733501),
        6.0867643945859260717e-144,
        1e-11,
    );
    assert_close(law(2.0, 1.0).sf(12.0), 6.7155062342890964317e-28, 1e-11);
    assert_close(
        law(6700.0, 72.80109889280519).ln_pdf(107.23805294763608),
        -4.4444179784859872798,
        1e-11,
    );
    assert_close(
        law(768.0, 1.0).ln_pdf(27.730849247724095),
        -0.57323173161659243246,
        1e-11,
    );
    assert_close(
        law(1.0, 2.0).quantile(0.001),
        0.0092604114087383256546,
        1e-12,
    );
    assert_close(law(768.0, 20.0).mean(), 34.166194692876138941, 8.0 * EPS);
    assert_close(law(2.0, 40.0).mean(), 40.012501954959641965, 8.0 * EPS);
    assert_close(law(341.0, 0.0).variance(), 0.49963289458573715965, 1e-13);
    assert_close(law(64.0, 1e8).variance(), 0.99999999999999685000, 1e-13);
    assert_close(law(1e12, 0.0).variance(), 0.49999999999987500000, 1e-13);
}

#[test]
fn closed_forms_of_the_rayleigh_law_and_of_a_tiny_dof() {
    let rayleigh = law(2.0, 0.0);
    assert_close(rayleigh.pdf(1.5), 1.5 * (-1.125f64).exp(), 1e-14);
    assert_close(rayleigh.ln_pdf_of_square(3.0), -1.5 - 2f64.ln(), 1e-14);
    assert_close(rayleigh.ln_pdf_of_square(0.0), -(2f64.ln()), 1e-14);
    assert_close(
        rayleigh.upper_quantile(1e-300),
        (600.0 * 10f64.ln()).sqrt(),
        1e-13,
    );
    assert_close(rayleigh.quantile(1e-300), 2e-300f64.sqrt(), 1e-12);
    assert_eq!(
        [rayleigh.quantile(0.0), rayleigh.quantile(1.0)],
        [0.0, f64::INFINITY]
    );
    assert_eq!(
        [rayleigh.cdf(-1.0), rayleigh.sf(-1.0), rayleigh.pdf(-1.0)],
        [0.0, 1.0, 0.0]
    );
    assert!(rayleigh.quantile(1.5).is_nan() && rayleigh.cdf(f64::NAN).is_nan());
    assert_close(
        law(2e-20, 0.0).mean(),
        1e-20 * std::f64::consts::TAU.sqrt(),
        8.0 * EPS,
    );
}

#[test]
fn quantiles_invert_both_tails_at_any_size() {
    let mut rng = seeded(1);
    for _ in 0..3000 {
        let (most_dof, most_lambda) =
            [(5.0, 10.0), (1e3, 1e2), (1e12, 1e14)][rng.random_range(0..3)];
        let law = law(
            log_uniform(&mut rng, 0.3, most_dof),
            log_uniform(&mut rng, 1e-3, most_lambda),
        );
        let least = if rng.random() { 1e-80 } else { 1e-3 };
        let p = log_uniform(&mut rng, least, 0.9);
        let (low, high) = (law.quantile(p), law.upper_quantile(p));
        let (down, up) = (1.0 - 1e-12, 1.0 + 1e-12);
        assert!(
            law.cdf(low * down) <= p && p <= law.cdf(low * up),
            "{law:?} at {p:e}: {low:e}"
        );
        assert!(
            law.sf(high * up) <= p && p <= law.sf(high * down),
            "{law:?} at {p:e}: {high:e}"
        );
    }
}

#[test]
fn samples_follow_the_law() {
    let mut rng = seeded(2);
    for law in [
        law(0.4, 0.0),
        law(0.4, 1.5),
        law(1.0, 2.0),
        law(7.5, 3.0),
        law(1e9, 1e8),
    ] {
        let draws: Vec<f64> = (0..20_000).map(|_| rng.sample(law)).collect();
        for p in [0.05, 0.5, 0.9] {
            let cut = law.quantile(p);
            let share = draws.iter().filter(|&&x| x <= cut).count() as f64 / 20_000.0;
            assert!(
                (share - p).abs() < 4.0 * (p * (1.0 - p) / 20_000.0).sqrt(),
                "{law:?} at {p}"
            );
        }
    }
}

#[test]
fn log_tails_go_beyond_underflow() {
    let rayleigh = law(2.0, 0.0);
    assert_close(rayleigh.ln_sf(45.0), -1012.5, 2.0 * EPS);
    assert_close(
        rayleigh.ln_cdf(1e-200),
        -400.0 * 10f64.ln() - 2f64.ln(),
        4.0 * EPS,
    );
    assert_close(rayleigh.ln_cdf(10.0), -(-50f64).exp(), 64.0 * EPS);
    assert_eq!(
        [rayleigh.ln_sf(-1.0), rayleigh.ln_cdf(-1.0)],
        [0.0, f64::NEG_INFINITY]
    );
    assert!(rayleigh.ln_sf(f64::NAN).is_nan());
}
