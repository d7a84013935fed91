use std::f64::consts::PI;

use lmmse::{
    Complex, Component, DensityPrior, MixturePrior, Posterior, TruncatedNormal, UniformPrior,
};

use crate::support::*;

const INF: f64 = f64::INFINITY;

#[test]
fn truncated_moments_match_high_precision() {
    let moments: [fn(&TruncatedNormal) -> f64; 2] =
        [TruncatedNormal::mean, TruncatedNormal::variance];
    for (name, moment) in ["truncated_mean.csv", "truncated_variance.csv"]
        .into_iter()
        .zip(moments)
    {
        let mut worst = 0.0_f64;
        for line in reference(name).lines().skip(1) {
            let row: Vec<f64> = line
                .split(',')
                .skip(1)
                .map(|cell| cell.parse().unwrap())
                .collect();
            let found = moment(&TruncatedNormal::new(row[0], row[1], row[2], row[3]).unwrap());
            assert_near(found, row[4], 1e-13);
            worst = worst.max((found / row[4] - 1.0).abs());
        }
        println!("{name}: worst {worst:.1e}");
    }
}

#[test]
fn truncated_moments_hold_at_the_extremes() {
    let law = |mean, std, low, high| TruncatedNormal::new(mean, std, low, high).unwrap();
    assert_near(
        law(0.0, 1.0, 100.0, 115.0).mean(),
        100.00999800099926071,
        1e-15,
    );
    assert_near(
        law(1.8, 1.2, -INF, 0.0).variance(),
        0.21534709471229185423,
        1e-14,
    );
    assert_near(
        law(0.0, 1.0, 1.0, 1.000001).variance(),
        8.3333333319615282561e-14,
        1e-14,
    );
    assert_near(law(0.0, 1.0, 0.0, INF).mean(), (2.0 / PI).sqrt(), 1e-14);
    assert_near(law(0.0, 1.0, -INF, 0.0).variance(), 1.0 - 2.0 / PI, 1e-14);
    assert_eq!(law(3.0, 2.0, -INF, INF).mean(), 3.0);
    assert_near(law(3.0, 2.0, -INF, INF).variance(), 4.0, 1e-14);
    // Far out the law is exponential, and under a vast σ it is uniform with a slight tilt.
    assert_near(law(-1e150, 1.0, 0.0, INF).mean(), 1e-150, 1e-14);
    assert_near(law(-1e150, 1.0, 0.0, INF).variance(), 1e-300, 1e-14);
    assert_near(law(3.0, 1e9, -1.0, 1.0).mean(), 1e-18, 1e-14);
    assert_near(law(0.0, 1e300, -1.0, 1.0).variance(), 1.0 / 3.0, 1e-14);
    assert_eq!(law(-1e300, 1e-300, 1.0, 2.0).mean(), 1.0);
    // For a symmetric window, the slope of the mean in μ is the variance.
    assert_near(
        law(1e-30, 1.0, -2.0, 2.0).mean(),
        1e-30 * law(0.0, 1.0, -2.0, 2.0).variance(),
        1e-14,
    );
    assert_refused(TruncatedNormal::new(0.0, 1.0, 2.0, 2.0), "high is 2");
    assert_refused(TruncatedNormal::new(0.0, 0.0, 1.0, 2.0), "std_dev is 0");
}

#[test]
fn discrete_priors_give_the_soft_decision() {
    let bpsk = MixturePrior::discrete(&[1.0, -1.0], &[1.0, 1.0]).unwrap();
    for (x, noise) in [
        (0.3, 0.5),
        (-40.0, 1.0),
        (1e8, 1e8),
        (1e300, 1e-300),
        (0.0, 1e-300),
    ] {
        let posterior = bpsk.posterior(x, noise).unwrap();
        assert_near(posterior.mean, f64::tanh(x / noise), 1e-14);
        assert_near(posterior.variance, f64::cosh(x / noise).powi(-2), 1e-13);
    }
    let corners =
        [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)].map(|(re, im)| Complex::new(re, im));
    let qpsk = MixturePrior::discrete(&corners, &[0.25; 4]).unwrap();
    let soft = qpsk.posterior(Complex::new(0.2, -0.7), 0.8).unwrap().mean;
    assert_series(
        &[soft],
        &[Complex::new(f64::tanh(0.5), f64::tanh(-1.75))],
        1e-14,
    );
}

#[track_caller]
fn assert_same(found: Posterior, expected: Posterior, tolerance: f64) {
    let allowed = tolerance * expected.variance.sqrt() + 1e-15 * expected.mean.abs();
    assert!(
        (found.mean - expected.mean).abs() <= allowed,
        "{found:?}, not {expected:?}"
    );
    assert_near(found.variance, expected.variance, tolerance);
}

#[test]
fn quadrature_finds_a_gaussian_posterior_at_any_scale() {
    for (mean, std) in [(0.0, 1.0_f64), (7.3, 1e-5), (-40.0, 0.1), (1e4, 1e6)] {
        let prior =
            DensityPrior::new(|t: f64| -0.5 * ((t - mean) / std).powi(2), -INF, INF).unwrap();
        for (x, noise) in [(0.5, 1.0), (3.0, 1e-8), (-200.0, 4.0), (1.0, 1e12)] {
            let variance = 1.0 / (std.powi(-2) + 1.0 / noise);
            let expected = Posterior {
                mean: variance * (mean * std.powi(-2) + x / noise),
                variance,
            };
            let conflict = (x - mean).powi(2) / (std * std + noise);
            // Where prior and data clash, the log density is so large that its rounding shows.
            match prior.posterior(x, noise) {
                Ok(found) => assert_same(found, expected, if conflict < 1e6 { 1e-9 } else { 1e-7 }),
                Err(_) => assert!(conflict > 1e6),
            }
        }
    }
}

#[test]
fn quadrature_agrees_with_mixtures_and_jumps() {
    let mixtures = [
        [(0.9, 0.0, 1e-12), (0.1, 0.0, 4.0)],
        [(0.3, 10.0, 1e-6), (0.7, 11.0, 1e-4)],
        [(0.5, -2.0, 0.5), (0.5, 1.0, 2.0)],
    ];
    for parts in mixtures {
        let ln_density = |t: f64| {
            let [a, b] = parts
                .map(|(w, m, v): (f64, f64, f64)| (w / v.sqrt()).ln() - 0.5 * (t - m).powi(2) / v);
            a.max(b) + (-(a - b).abs()).exp().ln_1p()
        };
        let components = parts.map(|(weight, mean, variance)| Component {
            weight,
            mean,
            variance,
        });
        let (exact, numeric) = (
            MixturePrior::new(components.into()),
            DensityPrior::new(ln_density, -INF, INF),
        );
        let (exact, numeric) = (exact.unwrap(), numeric.unwrap());
        for (x, noise) in [(0.7, 1.0), (10.4, 0.1), (-3.0, 1e4)] {
            assert_same(
                numeric.posterior(x, noise).unwrap(),
                exact.posterior(x, noise).unwrap(),
                1e-10,
            );
        }
    }
    let window = |t: f64| if (0.37..1.91).contains(&t) { 0.0 } else { -INF };
    for (x, noise) in [(1.0, 1.0), (30.0, 0.5), (0.4, 1e-4), (1.0, 1e-40)] {
        let expected = UniformPrior::new(0.37, 1.91)
            .unwrap()
            .posterior(x, noise)
            .unwrap();
        assert_same(
            DensityPrior::new(window, -INF, INF)
                .unwrap()
                .posterior(x, noise)
                .unwrap(),
            expected,
            1e-11,
        );
        assert_same(
            DensityPrior::new(|_| 0.0, 0.37, 1.91)
                .unwrap()
                .posterior(x, noise)
                .unwrap(),
            expected,
            1e-12,
        );
    }
}

#[test]
fn quadrature_handles_a_pole_and_reports_what_it_cannot_do() {
    let posterior = |ln_density: fn(f64) -> f64, low| {
        DensityPrior::new(ln_density, low, INF)?.posterior(0.0, 1.0)
    };
    // Under θ^(-1/2), θ²/2 is gamma with shape 1/4.
    let mean = 2_f64.sqrt() * (specfun::ln_gamma(0.75) - specfun::ln_gamma(0.25)).exp();
    let expected = Posterior {
        mean,
        variance: 0.5 - mean * mean,
    };
    assert_same(posterior(|t| -0.5 * t.ln(), 0.0).unwrap(), expected, 1e-11);
    assert_refused(posterior(|t| -t.ln(), 0.0), "did not converge");
    assert_refused(posterior(|t| t * t, -INF), "did not converge");
    assert_refused(posterior(|t| (1e9 * t).sin(), -INF), "did not converge");
    assert_refused(posterior(|_| -INF, -INF), "did not converge");
    assert_refused(posterior(f64::ln, -INF), "NaN");
}

#[test]
fn quadrature_finds_a_narrow_spike_wherever_it_is() {
    for (step, noise) in (0..100).zip([1.0, 1.0, 100.0].into_iter().cycle()) {
        let parts = [(0.0, 1.0), (-3.0 + 0.0601 * f64::from(step), 1e-6)];
        let density = |t: f64| {
            parts.map(|(mean, v): (f64, f64)| (-0.5 * (t - mean).powi(2) / v).exp() / v.sqrt())
        };
        let numeric =
            DensityPrior::new(|t| density(t).iter().sum::<f64>().ln(), -INF, INF).unwrap();
        let exact = MixturePrior::new(
            parts
                .map(|(mean, variance)| Component {
                    weight: 0.5,
                    mean,
                    variance,
                })
                .into(),
        )
        .unwrap();
        assert_same(
            numeric.posterior(0.7, noise).unwrap(),
            exact.posterior(0.7, noise).unwrap(),
            1e-10,
        );
    }
}

#[test]
fn quadrature_tells_underflow_from_the_end_of_the_support_and_averages_rounding() {
    let underflowing = DensityPrior::new(|t: f64| (-50.0 * t * t).exp().ln(), -INF, INF).unwrap();
    assert_refused(underflowing.posterior(10.0, 1e-3), "underflow");
    assert_near(
        underflowing.posterior(1.0, 1e-3).unwrap().mean,
        1.0 / 1.1,
        1e-13,
    );
    let far = DensityPrior::new(|t: f64| -0.5 * t * t, -INF, INF)
        .unwrap()
        .posterior(1e5, 1.0);
    assert_same(
        far.unwrap(),
        Posterior {
            mean: 5e4,
            variance: 0.5,
        },
        1e-8,
    );
}

#[test]
fn quadrature_resolves_a_histogram() {
    let heights: Vec<f64> = Draws::new(40).series(1000);
    let ln_density = |t: f64| heights[((100.0 * t) as usize).min(999)];
    let mut sums = [0.0; 3];
    for (bin, height) in heights.iter().enumerate() {
        let (low, high) = (bin as f64 / 100.0, (bin + 1) as f64 / 100.0);
        let law = TruncatedNormal::new(4.0, 2.0, low, high).unwrap();
        let mass = height.exp()
            * (specfun::gaussian_q(low / 2.0 - 2.0) - specfun::gaussian_q(high / 2.0 - 2.0));
        sums = [
            sums[0] + mass,
            sums[1] + mass * law.mean(),
            sums[2] + mass * (law.variance() + law.mean().powi(2)),
        ];
    }
    let expected = Posterior {
        mean: sums[1] / sums[0],
        variance: sums[2] / sums[0] - (sums[1] / sums[0]).powi(2),
    };
    assert_same(
        DensityPrior::new(ln_density, 0.0, 10.0)
            .unwrap()
            .posterior(4.0, 4.0)
            .unwrap(),
        expected,
        1e-11,
    );
}

#[test]
fn quadrature_counts_the_mass_that_a_pole_hides_below_any_float() {
    // Under gamma(a, b) with x = b, θ²/2 is gamma with shape a/2.
    let (a, gamma) = (0.001, |t: f64| -0.999 * t.ln() - 0.001 * t);
    let mean = 2_f64.sqrt() * (specfun::ln_gamma(0.5 + a / 2.0) - specfun::ln_gamma(a / 2.0)).exp();
    let found = DensityPrior::new(gamma, 0.0, INF)
        .unwrap()
        .posterior(0.001, 1.0);
    assert_same(
        found.unwrap(),
        Posterior {
            mean,
            variance: a - mean * mean,
        },
        1e-10,
    );
    // Under endless noise the posterior is the beta prior.
    for (a, b) in [(0.01, 1.0), (1.0, 0.01), (0.02, 0.3)] {
        let beta = DensityPrior::new(
            |t: f64| (a - 1.0) * t.ln() + (b - 1.0) * (1.0 - t).ln(),
            0.0,
            1.0,
        )
        .unwrap();
        let expected = Posterior {
            mean: a / (a + b),
            variance: a * b / ((a + b) * (a + b) * (a + b + 1.0)),
        };
        assert_same(beta.posterior(0.5, 1e14).unwrap(), expected, 1e-10);
    }
}
