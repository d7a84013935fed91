//! Recurrences, Wronskians and transformations, on seeded random arguments.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use specfun::*;
use std::f64::consts::{FRAC_2_PI, PI};

/// Log-uniform, on a grid coarse enough that adding a small whole number is exact.
fn spread(low: f64, high: f64) -> impl Strategy<Value = f64> {
    (low.ln()..high.ln())
        .prop_map(|ln| (ln.exp() * 1048576.0).round() / 1048576.0 + 0.5f64.powi(21))
}

fn signed(low: f64, high: f64) -> impl Strategy<Value = f64> {
    (spread(low, high), any::<bool>()).prop_map(|(x, negative)| if negative { -x } else { x })
}

/// Asserts that the terms sum to zero. Terms out of range prove nothing, but none may be NaN.
#[track_caller]
fn assert_cancel(terms: &[f64], tolerance: f64) {
    let size: f64 = terms.iter().map(|term| term.abs()).sum();
    let in_range = terms
        .iter()
        .all(|term| (1e-280..1e280).contains(&term.abs()));
    let sum: f64 = terms.iter().sum();
    assert!(
        !size.is_nan() && (!in_range || sum.abs() <= tolerance * size),
        "{terms:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn gamma_family_recurs(x in signed(1e-3, 180.0), a in signed(1e-3, 40.0)) {
        assert_cancel(&[gamma(x + 1.0), -x * gamma(x)], 2e-15);
        assert_cancel(&[gamma(x), -gamma_sign(x) * ln_gamma(x).exp()], 3e-13);
        assert_cancel(&[digamma(x + 1.0), -digamma(x), -1.0 / x], 1e-14);
        prop_assume!((x + a).fract() != 0.0);
        assert_cancel(&[pochhammer(x, a + 1.0), -(x + a) * pochhammer(x, a)], 1e-13);
    }

    #[test]
    fn incomplete_gamma_recurs(a in spread(1e-3, 200.0), ratio in spread(0.05, 8.0)) {
        let x = (a + 1.0) * ratio;
        let step = (a * x.ln() - x - ln_gamma(a + 1.0)).exp();
        assert_cancel(&[gamma_q(a + 1.0, x), -gamma_q(a, x), -step], 1e-12);
        assert_cancel(&[gamma_p(a, x), -gamma_p(a + 1.0, x), -step], 1e-12);
        assert_cancel(&[gamma_p(a, x), gamma_q(a, x), -1.0], 1e-15);
    }

    #[test]
    fn gaussian_quantile_inverts_the_tail(x in 0.1..37.0) {
        assert_cancel(&[gaussian_q_inv(gaussian_q(x)), -x], 4e-15);
        assert_cancel(&[2.0 * gaussian_q(x), -erfc(x / 2f64.sqrt())], 3e-13);
    }

    #[test]
    fn j_and_y_recur_and_meet_their_wronskian(nu in signed(1e-2, 1e5), ratio in spread(0.5, 30.0)) {
        let (x, tolerance) = ((nu.abs() + 0.2) * ratio, 1e-14 * (nu.abs() + 10.0));
        for f in [bessel_j, bessel_y] {
            assert_cancel(&[f(nu - 1.0, x), f(nu + 1.0, x), -2.0 * nu / x * f(nu, x)], tolerance);
        }
        let [j, j1, y, y1] = [bessel_j(nu, x), bessel_j(nu + 1.0, x), bessel_y(nu, x), bessel_y(nu + 1.0, x)];
        if y.abs().max(y1.abs()) < 1e150 {
            assert_cancel(&[j1 * y, -j * y1, -FRAC_2_PI / x], tolerance);
        }
    }

    #[test]
    fn i_and_k_recur_and_meet_their_wronskian(nu in signed(1e-2, 300.0), x in spread(1e-3, 1e5)) {
        let (i, k, tolerance) = (bessel_i_scaled, bessel_k_scaled, 1e-14 * (nu.abs() + 10.0));
        assert_cancel(&[i(nu - 1.0, x), -i(nu + 1.0, x), -2.0 * nu / x * i(nu, x)], tolerance);
        assert_cancel(&[k(nu + 1.0, x), -k(nu - 1.0, x), -2.0 * nu / x * k(nu, x)], tolerance);
        if k(nu, x).max(k(nu + 1.0, x)) < 1e150 {
            assert_cancel(&[i(nu, x) * k(nu + 1.0, x), i(nu + 1.0, x) * k(nu, x), -1.0 / x], tolerance);
            assert_cancel(&[bessel_i_ratio(nu, x) * i(nu, x), -i(nu + 1.0, x)], tolerance);
        }
    }

    #[test]
    fn logarithms_meet_the_wronskian_out_of_range(nu in spread(1.0, 1e8), x in spread(1e-3, 1e8)) {
        let ln_k = ln_bessel_k(nu, x);
        let ln_sum = ((ln_bessel_k(nu + 1.0, x) - ln_k).exp() + bessel_i_ratio(nu, x)).ln();
        assert_cancel(&[ln_bessel_i(nu, x), ln_k, ln_sum, x.ln()], 1e-13);
    }

    #[test]
    fn kummer_transformation_holds(a in signed(0.1, 200.0), b in signed(0.1, 200.0), x in signed(0.1, 300.0)) {
        let (direct, transformed) = (hyp1f1(a, b, x), hyp1f1(b - a, b, -x));
        if transformed.is_normal() || transformed.is_nan() {
            assert_cancel(&[direct, -x.exp() * transformed], 1e-11);
        }
    }

    #[test]
    fn hyp1f1_recurs(a in signed(0.1, 2e3), b in signed(0.1, 2e3), x in signed(0.1, 2e3)) {
        let m = |a, b| hyp1f1(a, b, x);
        assert_cancel(&[(b - a) * m(a - 1.0, b), (2.0 * a - b + x) * m(a, b), -a * m(a + 1.0, b)], 1e-11);
        assert_cancel(&[b * m(a, b), -b * m(a - 1.0, b), -x * m(a, b + 1.0)], 1e-11);
    }

    #[test]
    fn hyp1f1_recurs_with_x_near_a_vast_b(a in signed(0.01, 200.0), b in spread(1e5, 1e8), z in -30.0..20.0) {
        let x = b + z * b.sqrt();
        let m = |a, b| hyp1f1(a, b, x);
        assert_cancel(&[b * m(a, b), -b * m(a - 1.0, b), -x * m(a, b + 1.0)], 1e-11);
        assert_cancel(&[(b - a) * m(a - 1.0, b), (x - b + 2.0 * a) * m(a, b), -a * m(a + 1.0, b)], 1e-9);
    }

    #[test]
    fn hyp1f1_contains_bessel_i(nu in spread(0.01, 1e6), x in spread(0.01, 1e6)) {
        let ln_m = ln_hyp1f1(nu + 0.5, 2.0 * nu + 1.0, 2.0 * x); // DLMF 13.6.9
        assert_cancel(&[ln_m, -x, -ln_gamma(1.0 + nu), nu * (0.5 * x).ln(), -ln_bessel_i(nu, x)], 1e-13);
    }

    #[test]
    fn marcum_recurs(m in spread(0.01, 1e9), a in spread(0.01, 1e8), z in -25.0..25.0f64) {
        let b = ((2.0 * m + a * a).sqrt() + z).abs();
        let step = ln_marcum_density(m + 1.0, a, b).exp() / b;
        assert_cancel(&[marcum_q(m + 1.0, a, b), -marcum_q(m, a, b), -step], 1e-12);
        assert_cancel(&[marcum_p(m, a, b), -marcum_p(m + 1.0, a, b), -step], 1e-12);
    }

    #[test]
    fn marcum_of_order_one_half_is_gaussian(a in spread(0.01, 4e9), z in -30.0..30.0) {
        let b = f64::abs(a + z);
        assert_cancel(&[marcum_q(0.5, a, b), -gaussian_q(b - a), -gaussian_q(b + a)], 1e-12);
        let ln_density = (-2.0 * a * b).exp().ln_1p() - 0.5 * ((b - a).powi(2) + (2.0 * PI).ln());
        assert_cancel(&[ln_marcum_density(0.5, a, b), -ln_density], 1e-12);
    }

    #[test]
    fn central_marcum_is_incomplete_gamma(m in spread(0.01, 1e12), z in -20.0..20.0f64) {
        // With 24 bits in b, its square is exact.
        let b = f64::from(((2.0 * m).sqrt() + z).abs() as f32);
        assert_cancel(&[marcum_q(m, 0.0, b), -gamma_q(m, 0.5 * b * b)], 1e-12);
        assert_cancel(&[marcum_p(m, 0.0, b), -gamma_p(m, 0.5 * b * b)], 1e-12);
    }
}
