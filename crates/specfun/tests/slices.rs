//! The slice forms give the bits of the single ones, which the other tests check against Arb.
#![cfg(feature = "slices")]

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use specfun::*;

type Single = fn(f64, f64) -> f64;
type Fill = fn(f64, &[f64], &mut [f64]) -> Result<(), Error>;

const FORMS: [(Single, Fill); 10] = [
    (bessel_i, bessel_i_into),
    (bessel_i_scaled, bessel_i_scaled_into),
    (bessel_i_ratio, bessel_i_ratio_into),
    (bessel_k, bessel_k_into),
    (bessel_k_scaled, bessel_k_scaled_into),
    (bessel_j, bessel_j_into),
    (bessel_y, bessel_y_into),
    (|_, x| erfc(x), |_, x, out| erfc_into(x, out)),
    (|_, x| gaussian_q(x), |_, x, out| gaussian_q_into(x, out)),
    (|_, x| ln_gamma(x), |_, x, out| ln_gamma_into(x, out)),
];

#[test]
fn every_value_has_the_bits_of_the_single_form() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let special = [
        0.0,
        5e-324,
        1.0,
        26.5,
        700.0,
        1e7,
        1e300,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut x: Vec<f64> = special.into_iter().flat_map(|x| [x, -x]).collect();
    x.extend((0..2000).map(|_| rng.random_range(-8.0..8.0f64).sinh()));
    x.extend((0..2000).map(|_| f64::from_bits(rng.random())));
    // In order, so that whole vectors take one branch.
    x.extend((1..2000).map(|k| f64::from(k) / 40.0));
    for (form, (single, fill)) in FORMS.into_iter().enumerate() {
        for nu in [0.0, 1.0, 2.5, f64::NAN] {
            for count in [0, 1, 7, 8, 9, x.len()] {
                let mut out = vec![-7.0; count];
                fill(nu, &x[..count], &mut out).unwrap();
                for (&x, found) in x.iter().zip(out) {
                    let expected = single(nu, x);
                    let is_same = found.to_bits() == expected.to_bits();
                    assert!(
                        is_same || found.is_nan() && expected.is_nan(),
                        "form {form} at ({nu}, {x:e}): {found:e}, not {expected:e}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_wrong_length_is_an_error_and_writes_nothing() {
    for (_, fill) in FORMS {
        let mut out = [-7.0; 9];
        let error = fill(0.0, &[1.0; 8], &mut out).unwrap_err();
        assert_eq!(error.to_string(), "out has length 9; expected 8");
        assert_eq!(out, [-7.0; 9]);
    }
}
