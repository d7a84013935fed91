//! Values from Arb. The generators are in xtask/reference/.

mod support;

use specfun::*;
use std::path::Path;
use support::FUNCTIONS;

/// Checks every case in a folder and returns the number of regions.
fn check(folder: &str) -> usize {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cases")
        .join(folder);
    let (mut count, mut misses) = (0, Vec::new());
    for function in FUNCTIONS {
        for region in function.regions(&folder).unwrap() {
            count += 1;
            for case in &region.cases {
                let error = case.error((function.call)(&case.args));
                if error > function.allowed(&region, case) {
                    misses.push(format!("{}{:?}: {error:e} eps", function.name, case.args));
                }
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
    count
}

#[test]
fn every_region_is_within_its_bound() {
    assert_eq!(check("regions"), 157);
}

#[test]
fn extreme_arguments_are_within_the_same_bounds() {
    assert_eq!(check("edges"), 182);
}

#[test]
fn inputs_that_broke_other_libraries() {
    let cases = [
        (hyp1f1(9.0, 8.5, -355.0), -4.5954071598133682620e-20),
        (hyp1f1(50.0, 100.0, 0.01), 1.0050126452421463411),
        (hyp1f1(-1.0, -4.0, 10.0), 3.5),
        (hyp1f1(-0.5, 64.0, -50.0), 1.3351338368869112441),
        (ln_hyp1f1(32.5, 32.0, 800.0), 801.63265949065176372),
        (bessel_i(0.0, 713.0), 6.7051282636709966729e+307),
        (bessel_i(-1.5, 709.0), 1.2295937306183464138e+306),
        (bessel_i_scaled(1.0, 1406250000.0), 1.0638460807867948528e-5),
        (ln_bessel_i(383.0, 27.7), -891.85811612289213438),
        (bessel_j(250000.0, 250000.0), 0.0071005610718399677697),
        (gamma_p(20000.0, 19575.0), 0.0012456452602060220064),
        (gamma_q(1755.0, 4.4e-11), 1.0),
        (gamma(170.0), 4.2690680090047052749e+304),
        (marcum_q(1.0, 1.0, 12.0), 6.7155062342890964317e-28),
        (
            marcum_q(10.0, 22.34984075257723, 48.15127225733501),
            6.0867643945859260717e-144,
        ),
        (
            ln_marcum_density(384.0, 1.0, 27.730849247724095),
            -0.57323173161659243246,
        ),
        (
            ln_marcum_density(3350.0, 72.80109889280519, 107.23805294763608),
            -4.4444179784859872798,
        ),
    ];
    for (found, truth) in cases {
        let error = (found / truth - 1.0).abs() / f64::EPSILON;
        assert!(error <= 32.0, "{found:e} for {truth:e}: {error} eps");
    }
}

#[test]
fn kummer_function_at_round_and_far_parameters() {
    for (found, truth) in [
        (hyp1f1(1500.0, -3.5, -0.5), 542.65625915033302),
        (hyp1f1(1624.0, -3.5, -0.219), 16578.308907813467),
        (hyp1f1(1981.0, -10.5, -0.26), -23630235.769288792),
        (
            hyp1f1(-393.77, -659497.19, -72153.5),
            1.53464951593663636e-20,
        ),
        (hyp1f1(-850989.0, 9.61, 2.75), -1.60624593793520898e-24),
        (hyp1f1(-0.377, -8032.7, -5616.0), 0.635781419209777289),
    ] {
        assert!(
            (found / truth - 1.0).abs() < 1e-13,
            "{found:e} for {truth:e}"
        );
    }
}

#[test]
fn ln_gamma_between_its_first_negative_zeros() {
    // It is small and flat here, so the condition number excuses nothing.
    let error = ln_gamma(-2.6143360931186947) / -0.11855889466780986 - 1.0;
    assert!(error.abs() < 4.0 * f64::EPSILON, "{error:e}");
}

#[test]
fn gamma_is_correctly_rounded_at_the_integers() {
    let mut factorial = 1u128;
    for n in 1..=34 {
        assert_eq!(gamma(n as f64), factorial as f64, "n = {n}");
        factorial *= n;
    }
    assert_eq!(gamma(171.0), 7.2574156153079989674e306);
}
