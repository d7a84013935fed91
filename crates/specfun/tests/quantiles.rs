//! The inverses of the incomplete gamma and beta functions bracket their probability.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use specfun::*;

/// Above the rounding of a probability near 1e-300, and of a quantile.
const SLACK: f64 = 1e-12;

/// Whether p lies between the values of `tail` just below and just above x.
fn brackets(tail: impl Fn(f64) -> f64, x: f64, p: f64, top: f64) -> bool {
    let step = SLACK * x + f64::MIN_POSITIVE;
    let (left, right) = (tail((x - step).max(0.0)), tail((x + step).min(top)));
    left.min(right) <= p * (1.0 + SLACK) && p * (1.0 - SLACK) <= left.max(right)
}

#[test]
fn at_every_size_of_shape_and_probability() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| 10f64.powf(rng.random_range(-3.0..3.7f64).sinh()));
        let p = 10f64.powf(-rng.random_range(0.0..6.4f64).sinh());
        let checks = [
            brackets(|x| gamma_p(a, x), gamma_p_inv(a, p), p, f64::MAX),
            brackets(|x| gamma_q(a, x), gamma_q_inv(a, p), p, f64::MAX),
            brackets(|x| beta_p(a, b, x), beta_p_inv(a, b, p), p, 1.0),
            brackets(|x| beta_q(a, b, x), beta_q_inv(a, b, p), p, 1.0),
        ];
        assert_eq!(checks, [true; 4], "a = {a:e}, b = {b:e}, p = {p:e}");
    }
}
