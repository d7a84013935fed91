//! NaN, infinities, zeros, poles, subnormals and arbitrary bit patterns.

mod support;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use specfun::*;
use support::{Arguments, FUNCTIONS, Function};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const TINY: f64 = 5e-324;

macro_rules! assert_values {
    ($($call:expr => $truth:expr),+ $(,)?) => {$(
        let (found, truth): (f64, f64) = ($call, $truth);
        let is_close = (found / truth - 1.0).abs() < 1e-12;
        let is_same = found == truth || found.is_nan() && truth.is_nan();
        assert!(is_same || is_close, "{} is {found:e}, not {truth:e}", stringify!($call));
    )+};
}

#[test]
fn gamma_family() {
    assert_values! {
        gamma(0.0) => INF, gamma(-0.0) => -INF, gamma(-3.0) => NAN, gamma(-INF) => NAN,
        gamma(INF) => INF, gamma(171.7) => INF, gamma(TINY) => INF, gamma(-1e9 - 0.5) => 0.0,
        ln_gamma(1.0) => 0.0, ln_gamma(2.0) => 0.0, ln_gamma(-3.0) => INF, ln_gamma(0.0) => INF,
        ln_gamma(INF) => INF, ln_gamma(-INF) => INF, ln_gamma(TINY) => -TINY.ln(),
        gamma_sign(-0.0) => -1.0, gamma_sign(-1.5) => 1.0, gamma_sign(-2.0) => NAN,
        gamma_sign(NAN) => NAN, gamma_sign(INF) => 1.0,
        digamma(0.0) => -INF, digamma(-0.0) => INF, digamma(-2.0) => NAN, digamma(INF) => INF,
        pochhammer(-3.0, 2.0) => 6.0, pochhammer(-3.0, 40.0) => 0.0, pochhammer(-3.0, 0.5) => 0.0,
        pochhammer(-3.0, -2.0) => 0.05, pochhammer(2.5, -2.5) => NAN, pochhammer(0.0, 0.0) => 1.0,
        pochhammer(-20.0, 19.0) => -gamma(21.0), pochhammer(1e300, -1.0) => 1e-300,
        pochhammer(INF, -0.5) => 0.0, pochhammer(2.0, INF) => INF, pochhammer(2.0, 1e300) => INF,
        gamma_p(2.0, 0.0) => 0.0, gamma_p(0.0, 2.0) => 1.0, gamma_p(0.0, 0.0) => NAN,
        gamma_q(2.0, INF) => 0.0, gamma_q(INF, 2.0) => 1.0, gamma_q(INF, INF) => NAN,
        gamma_p(-1.0, 2.0) => NAN, gamma_q(1.0, -2.0) => NAN, gamma_q(1e300, 1e300) => 0.5,
    }
}

#[test]
fn trigamma_beta_and_the_inverses() {
    assert_values! {
        trigamma(0.0) => INF, trigamma(-0.0) => INF, trigamma(-3.0) => INF, trigamma(INF) => 0.0,
        trigamma(-INF) => NAN, trigamma(1e300) => 1e-300, trigamma(1e-150) => 1e300,
        gamma_p_inv(2.0, 0.0) => 0.0, gamma_p_inv(2.0, 1.0) => INF, gamma_q_inv(2.0, 0.0) => INF,
        gamma_p_inv(0.0, 0.5) => NAN, gamma_p_inv(INF, 0.5) => NAN, gamma_q_inv(2.0, 1.5) => NAN,
        gamma_p_inv(1.0, 1e-300) => 1e-300, gamma_q_inv(1.0, TINY) => -TINY.ln(),
        gamma_p_inv(1e300, 0.1) => 1e300, gamma_p_inv(1e-300, 0.9) => 0.0,
        beta_p(2.0, 3.0, 0.0) => 0.0, beta_p(2.0, 3.0, 1.0) => 1.0, beta_q(2.0, 3.0, 1.0) => 0.0,
        beta_p(0.0, 3.0, 0.5) => NAN, beta_p(2.0, INF, 0.5) => NAN, beta_q(2.0, 3.0, 1.5) => NAN,
        beta_p(1e300, 1e300, 0.5) => 0.5, beta_p(1e-300, 3e-300, 0.3) => 0.75,
        beta_q(1.0, 1e300, 1e-298) => (-100f64).exp(), beta_p(1e-300, 1.0, 0.5) => 1.0,
        beta_q(1e-300, 1.0, 0.5) => 1e-300 * 2f64.ln(), beta_p(1e300, 1e300, 0.49) => 0.0,
        beta_p_inv(2.0, 3.0, 0.0) => 0.0, beta_p_inv(2.0, 3.0, 1.0) => 1.0,
        beta_q_inv(2.0, 3.0, 0.0) => 1.0, beta_p_inv(1.0, 1.0, 1e-300) => 1e-300,
        beta_p_inv(1e300, 3e300, 0.1) => 0.25, beta_q_inv(1.0, 1e300, 0.5) => 1e-300 * 2f64.ln(),
        beta_p_inv(1e-300, 1e-300, 0.4) => 0.0, beta_p_inv(1e-300, 1e-300, 0.6) => 1.0,
    }
}

#[test]
fn error_functions() {
    assert_values! {
        erfcx(0.0) => 1.0, erfcx(INF) => 0.0, erfcx(-27.0) => INF, erfcx(-INF) => INF,
        gaussian_q(-INF) => 1.0, gaussian_q(0.0) => 0.5, gaussian_q(1e300) => 0.0,
        ln_gaussian_q(-INF) => 0.0, ln_gaussian_q(1e150) => -0.5e300, ln_gaussian_q(INF) => -INF,
        gaussian_q_inv(0.5) => 0.0, gaussian_q_inv(1.0) => -INF, gaussian_q_inv(-TINY) => NAN,
        gaussian_q_inv(1.5) => NAN,
    }
}

#[test]
fn bessel_functions() {
    assert_values! {
        bessel_i(0.0, 0.0) => 1.0, bessel_i(-2.0, 0.0) => 0.0, bessel_i(-1.5, 0.0) => -INF,
        bessel_i(3.0, -2.0) => -bessel_i(3.0, 2.0), bessel_i(0.5, -2.0) => NAN,
        bessel_i(1.0, 715.0) => INF, bessel_i(1.0, -INF) => -INF, bessel_i(INF, 1.0) => 0.0,
        bessel_i_scaled(-2.0, -9.0) => bessel_i_scaled(2.0, 9.0), bessel_i_scaled(1.0, INF) => 0.0,
        ln_bessel_i(0.0, 0.0) => 0.0, ln_bessel_i(1.0, 0.0) => -INF, ln_bessel_i(1.0, -1.0) => NAN,
        ln_bessel_i(0.0, -1e-100) => 0.25e-200, ln_bessel_i(1.0, 1e300) => 1e300,
        bessel_i_ratio(1.0, 0.0) => 0.0, bessel_i_ratio(1.0, -INF) => -1.0,
        bessel_i_ratio(-1.0, 0.0) => INF, bessel_i_ratio(-1.5, 0.0) => 0.0,
        bessel_i_ratio(1e300, 1e300) => 2f64.sqrt() - 1.0, bessel_i_ratio(INF, 1.0) => 0.0,
        bessel_k(1.0, 0.0) => INF, bessel_k(1.0, -1.0) => NAN, bessel_k(1.0, INF) => 0.0,
        bessel_k(-INF, 1.0) => INF, bessel_k(1.0, 1e-300) => 1e300, bessel_k(1.0, 800.0) => 0.0,
        ln_bessel_k(1.0, TINY) => -TINY.ln(), ln_bessel_k(1.0, INF) => -INF,
        bessel_j(0.0, 0.0) => 1.0, bessel_j(-3.0, 0.0) => 0.0, bessel_j(-0.5, 0.0) => INF,
        bessel_j(-3.0, -2.0) => bessel_j(3.0, 2.0), bessel_j(0.5, -2.0) => NAN,
        bessel_j(1.0, INF) => 0.0, bessel_j(1e300, 1.0) => 0.0, bessel_j(-1e300, 1.0) => 0.0,
        bessel_j(1e300, 1e300) => 0.4473073183964723e-100, bessel_j(1e30, 2e30) => NAN,
        bessel_y(0.0, 0.0) => -INF, bessel_y(-1.0, 0.0) => INF, bessel_y(-0.5, 0.0) => 0.0,
        bessel_y(1.0, -1.0) => NAN, bessel_y(1.0, INF) => 0.0, bessel_y(400.0, 1.0) => -INF,
    }
}

#[test]
fn kummer_function() {
    assert_values! {
        hyp1f1(2.0, 3.0, 1e30) => INF, hyp1f1(-2.5, 3.0, 1e300) => -INF,
        hyp1f1(2.0, 3.0, -1e30) => 2e-60, hyp1f1(2.0, 2.0, -1e30) => 0.0,
        hyp1f1(2.0, 3.0, INF) => INF, hyp1f1(2.0, 3.0, -INF) => 0.0, hyp1f1(-3.0, 2.0, INF) => -INF,
        hyp1f1(-0.5, 3.0, -INF) => INF, hyp1f1(2.0, INF, 3.0) => 1.0, hyp1f1(INF, INF, 1.0) => NAN,
        hyp1f1(1.0, 0.0, 1.0) => NAN, hyp1f1(-3.0, -2.0, 1.0) => NAN, hyp1f1(0.0, 0.0, 5.0) => 1.0,
        hyp1f1(-2.0, -2.0, -1.0) => 0.5, hyp1f1(-1.0, 2.0, 2.0) => 0.0, hyp1f1(2.0, 3.0, 0.0) => 1.0,
        hyp1f1(-1.0, 1.0, 1e300) => -1e300, hyp1f1(TINY, TINY, 1.0) => 1f64.exp(),
        hyp1f1(1e300, 1e300, -2.0) => (-2f64).exp(), hyp1f1(1.0, 1e300, -1e300) => 0.5,
        hyp1f1(1e300, 1.0, 1e-300) => bessel_i(0.0, 2.0), hyp1f1(1e300, 1.0, 1.0) => INF,
        ln_hyp1f1(1e300, 1.0, 1.0) => 2e150, ln_hyp1f1(2.0, 3.0, 1e300) => 1e300,
        ln_hyp1f1(1.0, 1.0, 1e-300) => 1e-300, ln_hyp1f1(-1.0, 1.0, 2.0) => NAN,
        ln_hyp1f1(1e-200, 1.0, -1e100) => 1e-200 * (digamma(1.0) - 1e100f64.ln()),
        ln_hyp1f1(2.0, 3.0, 0.0) => 0.0, ln_hyp1f1(1.0, 0.0, 0.0) => NAN,
        chi_mean_deficit(0.0, 1.0) => NAN, chi_mean_deficit(1.0, NAN) => NAN,
        chi_mean_deficit(1.0, INF) => 0.0, chi_mean_deficit(1e300, 0.0) => 0.125e-300,
    }
}

#[test]
fn marcum_functions() {
    assert_values! {
        marcum_q(1.0, 2.0, 0.0) => 1.0, marcum_q(1.0, 2.0, INF) => 0.0, marcum_q(1.0, INF, 2.0) => 1.0,
        marcum_q(1.0, INF, INF) => NAN, marcum_q(0.0, 1.0, 1.0) => NAN, marcum_q(1.0, -1.0, 1.0) => NAN,
        marcum_p(1.0, 1e300, 1e300) => 0.5, marcum_q(1e300, 1e300, 1e300) => gaussian_q(-1.0),
        marcum_p(0.5, 0.0, 1e-300) => 1e-300 * std::f64::consts::FRAC_2_PI.sqrt(),
        ln_marcum_density(1.0, 2.0, 0.0) => -INF, ln_marcum_density(0.25, 2.0, 0.0) => INF,
        ln_marcum_density(0.5, 2.0, 0.0) => 0.5 * std::f64::consts::FRAC_2_PI.ln() - 2.0,
        ln_marcum_density(1.0, 1e300, 1e300) => -0.5 * std::f64::consts::TAU.ln(),
    }
}

/// Whether NaN is a documented result: outside the domain, or in a corner that the README maps.
fn may_be_nan(name: &str, args: Arguments) -> bool {
    let [a, b, x, _] = args;
    match name {
        "bessel_j" | "bessel_y" => b < 0.0 || a.abs() < b && b < a.abs() * (a.abs() / 1e20),
        "hyp1f1" => {
            let is_vast = a.abs().max(b.abs()).max(x.abs()) > 1e6;
            let alternates = b < 0.0 || if x > 0.0 { a < 0.0 } else { a > b };
            let vast_count = [a, b, x].iter().filter(|z| z.abs() > 1e15).count();
            b <= 0.0 && b.fract() == 0.0 || is_vast && alternates || vast_count >= 2
        }
        "ln_hyp1f1" => {
            let value = hyp1f1(a, b, x);
            value.is_nan()
                || value.is_sign_negative()
                || a.abs() < 1e-3 && (x.abs() > 1e6 || b < 0.0)
        }
        "gaussian_q_inv" => !(0.0..=1.0).contains(&a),
        "gamma_p_inv" | "gamma_q_inv" => a <= 0.0 || !(0.0..=1.0).contains(&b),
        _ if name.starts_with("beta") => a.min(b) <= 0.0 || !(0.0..=1.0).contains(&x),
        "trigamma" => false,
        _ => args.iter().any(|z| z.is_sign_negative() || *z == 0.0),
    }
}

/// Checks what must hold whatever the arguments are. A panic or a hang fails too.
fn check(function: &Function, mut args: Arguments) {
    args[function.arity..].fill(1.0);
    let (name, value) = (function.name, (function.call)(&args));
    let probabilities = ["gamma_p", "gamma_q", "gaussian_q", "marcum_p", "marcum_q"];
    let is_sound = if args.iter().any(|x| x.is_nan()) {
        value.is_nan()
    } else if value.is_nan() {
        args.iter().any(|x| x.is_infinite()) || may_be_nan(name, args)
    } else {
        !(probabilities.contains(&name) || name.starts_with("beta")) || (0.0..=1.0).contains(&value)
    };
    assert!(is_sound, "{name}{:?} is {value}", &args[..function.arity]);
}

#[test]
fn every_combination_of_special_values() {
    let sizes = [
        0.0,
        TINY,
        f64::MIN_POSITIVE,
        1e-300,
        0.5,
        1.0,
        60.0,
        1e300,
        f64::MAX,
        INF,
        NAN,
    ];
    let values: Vec<f64> = sizes.into_iter().flat_map(|x| [x, -x]).collect();
    for function in FUNCTIONS {
        for index in 0..values.len().pow(function.arity as u32) {
            check(
                function,
                [0, 1, 2, 3].map(|i| values[index / values.len().pow(i) % values.len()]),
            );
        }
    }
}

#[test]
fn random_bit_patterns() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for function in FUNCTIONS {
        for _ in 0..20_000 {
            check(function, [(); 4].map(|()| f64::from_bits(rng.random())));
        }
        // Most bit patterns are vast or minute, and the methods switch at moderate sizes.
        for _ in 0..5_000 {
            let halves = [(); 4].map(|()| rng.random_range(-9.0..9.0f64).sinh().round() / 2.0);
            check(function, halves);
            check(
                function,
                [(); 4].map(|()| rng.random_range(-9.0..9.0f64).sinh()),
            );
        }
    }
}
