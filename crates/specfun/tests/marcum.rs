//! Log tails and inverses of the Marcum function, against xtask/reference/make_marcum_cases.py.

use specfun::*;

const EPS: f64 = f64::EPSILON;

fn cases() -> impl Iterator<Item = [f64; 5]> {
    include_str!("cases/marcum_tails.csv")
        .lines()
        .skip(1)
        .map(|line| {
            let cells: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
            cells.try_into().unwrap()
        })
}

#[test]
fn log_tails_match_mpmath() {
    for [m, a, b, ln_p, ln_q] in cases() {
        // A logarithm near 0 is the other tail, whose relative error grows with its depth.
        let depth = 1.0 - ln_p.min(ln_q);
        for (found, truth) in [(ln_marcum_p(m, a, b), ln_p), (ln_marcum_q(m, a, b), ln_q)] {
            let allowed = 16.0 * EPS * depth * truth.abs().min(1.0) + f64::MIN_POSITIVE;
            assert!(
                (found - truth).abs() <= allowed,
                "{m} {a} {b}: {found:e} for {truth:e}"
            );
        }
    }
}

#[test]
fn inverses_recover_each_argument() {
    type Function = fn(f64, f64, f64) -> f64;
    let mut checked = 0;
    for [m, a, b, ln_p, ln_q] in cases().filter(|case| case[3].min(case[4]) > -700.0) {
        let [ln_tail, for_m, for_a, for_b]: [Function; 4] = match ln_p < ln_q {
            true => [ln_marcum_p, marcum_p_inv_m, marcum_p_inv_a, marcum_p_inv_b],
            false => [ln_marcum_q, marcum_q_inv_m, marcum_q_inv_a, marcum_q_inv_b],
        };
        let (ln, truths) = (ln_p.min(ln_q), [m, a, b]);
        let found = [
            for_m(a, b, ln.exp()),
            for_a(m, b, ln.exp()),
            for_b(m, a, ln.exp()),
        ];
        for i in (0..3).filter(|&i| truths[i] > 0.0) {
            let mut moved = truths;
            moved[i] *= 1.0 + 1e-6;
            let slope = (ln_tail(moved[0], moved[1], moved[2]) - ln).abs() * 1e6;
            let allowed = 8.0 * EPS * (1.0 + (1.0 - ln) / slope);
            let error = (found[i] / truths[i] - 1.0).abs();
            assert!(
                error <= allowed,
                "argument {i} of {truths:?}: {error:e} > {allowed:e}"
            );
            checked += 1;
        }
    }
    assert!(checked > 500, "{checked}");
}

#[test]
fn ends_and_bad_arguments() {
    assert_eq!(
        [marcum_q_inv_b(1.0, 2.0, 0.0), marcum_q_inv_b(1.0, 2.0, 1.0)],
        [f64::INFINITY, 0.0]
    );
    assert_eq!(
        [marcum_q_inv_a(1.0, 2.0, 1.0), marcum_q_inv_m(1.0, 2.0, 1.0)],
        [f64::INFINITY; 2]
    );
    assert_eq!(marcum_q_inv_a(1.0, 2.0, (-2f64).exp()), 0.0);
    assert!(marcum_q_inv_a(1.0, 2.0, 0.1).is_nan() && marcum_q_inv_m(9.0, 2.0, 0.1).is_nan());
    assert_eq!(ln_marcum_q(1.0, 0.0, 1e100), -0.5e200);
    let awkward = [
        f64::NAN,
        f64::INFINITY,
        -1.0,
        0.0,
        5e-324,
        1e-200,
        0.3,
        1.0,
        1e9,
        1e200,
        f64::MAX,
    ];
    for (x, y, z) in awkward.iter().flat_map(|&x| {
        awkward
            .iter()
            .flat_map(move |&y| awkward.map(|z| (x, y, z)))
    }) {
        let (p, q) = (ln_marcum_p(x, y, z), ln_marcum_q(x, y, z));
        assert_eq!(p.is_nan(), marcum_p(x, y, z).is_nan(), "{x} {y} {z}");
        assert!(
            p.is_nan() || (p.exp() + q.exp() - 1.0).abs() < 1e-14,
            "{x} {y} {z}"
        );
        for inverse in [marcum_q_inv_m, marcum_q_inv_a, marcum_q_inv_b] {
            let root = inverse(x, y, z);
            assert!(
                root.is_nan() || root >= 0.0 && (0.0..=1.0).contains(&z),
                "{x} {y} {z}"
            );
        }
    }
}
