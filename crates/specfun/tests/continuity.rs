//! No switch of method leaves a step.
//!
//! On a fine grid the eighth difference of a smooth function is rounding noise, while a step shows
//! up 35 times enlarged. So a scan tests every switch that it crosses, wherever that lies.

use specfun::*;

/// Scans `count` steps from `start`, and fails on a relative step above about 1e-12.
#[track_caller]
fn scan(start: f64, step: f64, count: u32, f: impl Fn(f64) -> f64) {
    const WEIGHTS: [f64; 9] = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0, 1.0];
    let values: Vec<f64> = (0..count).map(|k| f(start + step * f64::from(k))).collect();
    for (k, window) in values.windows(WEIGHTS.len()).enumerate() {
        let difference: f64 = window.iter().zip(WEIGHTS).map(|(value, w)| value * w).sum();
        // A wider view than the window's, so that a zero does not shrink the scale.
        let around = &values[k.saturating_sub(32)..values.len().min(k + 40)];
        let size = around.iter().fold(0.0, |size, value| value.abs().max(size));
        let at = start + step * (k + 4) as f64;
        assert!(
            difference.abs() <= 4e-11 * size,
            "at {at}: {:e}",
            difference / size
        );
    }
}

const FINE: f64 = 1.0 / 512.0;

#[test]
fn gamma_family() {
    scan(0.25, FINE, 87_700, |x| gamma(x) / 1024.0);
    scan(-30.0 + FINE / 2.0, FINE, 16_000, |x| 1.0 / gamma(x));
    for f in [
        ln_gamma,
        digamma,
        trigamma,
        |x| pochhammer(x, 7.3),
        |x| pochhammer(x + 160.0, -3.7),
    ] {
        scan(0.25, FINE, 12_000, f);
    }
    scan(-3.0, FINE, 12_000, |a| pochhammer(4.4, a));
    for f in [gamma_p, gamma_q] {
        for a in [0.3, 0.8, 4.5] {
            scan(0.25, FINE, 5_000, |x| f(a, x));
        }
        scan(10.0, FINE, 40_000, |x| f(35.0, x));
        for x in [0.9, 28.0] {
            scan(0.25, FINE, 30_000, |a| f(a, x));
        }
    }
}

#[test]
fn incomplete_beta() {
    for f in [beta_p, beta_q] {
        for (a, b) in [(0.3, 0.6), (0.2, 12.0), (4.5, 2.2), (40.0, 3.0)] {
            scan(0.1, FINE / 16.0, 6_500, |x| f(a, b, x));
        }
        scan(0.35, FINE / 256.0, 13_000, |x| f(2000.0, 3000.0, x));
        for b in [0.7, 8.0, 35.0] {
            scan(0.25, FINE, 20_000, |a| f(a, b, 0.3));
        }
    }
}

#[test]
fn error_functions() {
    scan(-7.0, FINE / 4.0, 40_000, erfc);
    scan(-7.0, FINE / 2.0, 30_000, erfcx);
    scan(-7.0, FINE, 10_000, ln_gaussian_q);
    scan(0.05, FINE / 8.0, 3_600, gaussian_q_inv);
    scan(1.0, FINE, 18_000, |t| gaussian_q_inv((-0.5 * t * t).exp()));
}

#[test]
fn bessel_functions() {
    for f in [
        bessel_i_scaled,
        bessel_k_scaled,
        bessel_i_ratio,
        bessel_j,
        bessel_y,
    ] {
        for nu in [0.0, 0.3, 1.0, 2.5, 2.7, 4.0] {
            scan(0.5, FINE, 27_000, |x| f(nu, x));
        }
        for nu in [17.2, 44.0, 60.5] {
            scan(nu / 4.0, 2.0 * FINE, 30_000, |x| f(nu, x));
        }
        for x in [0.7, 9.0, 48.0, 110.0] {
            scan(-0.5, FINE, 31_000, |nu| f(nu, x));
        }
    }
    for f in [bessel_i_scaled, bessel_j, bessel_y] {
        scan(-60.0, FINE, 31_000, |nu| f(nu, 45.0));
        scan(300.0, 8.0 * FINE, 13_000, |x| f(300.0, x));
    }
    scan(0.5, FINE, 2_000, |x| ln_bessel_i(0.2, x));
}

#[test]
fn kummer_function() {
    for (a, b) in [
        (0.7, 2.2),
        (9.3, 2.2),
        (-7.6, 3.1),
        (4.2, -20.4),
        (-30.3, -12.7),
        (-0.5, 20.0),
    ] {
        scan(-120.0, FINE / 2.0, 240 * 1024, |x| hyp1f1(a, b, x));
    }
    for (b, x) in [(3.1, 25.0), (3.1, -25.0), (-31.4, 14.0)] {
        scan(-40.0, FINE, 40_000, |a| hyp1f1(a, b, x));
    }
    scan(-3.0, FINE, 3_000, |x| ln_hyp1f1(0.4, 1.7, x));
    scan(100.0, 0.25, 8_000, |x| ln_hyp1f1(40.5, 300.0, x));
    scan(170_000.0, 8.0, 6_000, |x| ln_hyp1f1(2.5, 200_000.0, x));
}

#[test]
fn marcum_functions() {
    for f in [marcum_q, marcum_p, ln_marcum_density] {
        for (m, a) in [(0.3, 0.2), (1.0, 3.0), (4.0, 9.0), (19.0, 1.5)] {
            scan(0.5 + m / 8.0, FINE / 2.0, 17_000, |b| f(m, a, b));
        }
        scan(0.25, FINE, 31_000, |m| f(m, 1.0, 7.0));
    }
}

/// The switches far from 1, which no scan reaches.
#[test]
fn at_extreme_arguments() {
    type Switch = (f64, fn(f64) -> f64);
    let switches: [Switch; 13] = [
        (1e-17, gamma),
        (1e-18, digamma),
        (1e8, erfcx),
        (1e-100, |x| pochhammer(x, 0.5)),
        (1e-9, |x| bessel_k(3.3, x)),
        (1e-9, |x| bessel_y(3.3, x)),
        (1e-300, |x| bessel_i(0.3, x)),
        (2e-9, |x| bessel_i_ratio(0.0, x)),
        (1e-100, |b| marcum_p(0.3, 1.0, b)),
        (1e21, |a| marcum_q(1e21, a, a)),
        (1e150, |a| ln_marcum_density(3.0, a, 0.5 * a)),
        (1e12, |b| hyp1f1(0.3, b, -1e10)),
        (2e3, |a| hyp1f1(0.5 - a, 1.0, 0.5)),
    ];
    for (at, f) in switches {
        let (below, above) = (f(at.next_down()), f(at.next_up()));
        assert!(
            (below / above - 1.0).abs() < 1e-13,
            "at {at:e}: {below:e} and {above:e}"
        );
    }
}
