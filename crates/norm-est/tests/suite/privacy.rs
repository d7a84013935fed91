use crate::*;
use norm_est::{NormSummary, confidence_interval, noise_std_for_privacy};

#[test]
fn the_noise_for_privacy_matches_bisection_in_mpmath() {
    for (epsilon, delta, noise_std) in [
        (1.0, 1e-05, 3.730631634815942),
        (0.1, 1e-09, 50.20981826301533),
        (10.0, 1e-06, 0.541086831818366),
        (500.0, 1e-12, 0.03938793737755332),
        (1e-06, 1e-12, 4122525.4027566016),
        (0.0, 1e-12, 398942280401.4327),
        (0.5, 0.9, 0.2841201552894771),
        (2.0, 1e-200, 15.017992097627063),
    ] {
        assert_close(
            noise_std_for_privacy(epsilon, delta, 3.0).unwrap(),
            3.0 * noise_std,
            1e-11,
        );
    }
    for (epsilon, delta, sensitivity) in [
        (-1.0, 0.1, 1.0),
        (1.0, 0.0, 1.0),
        (1.0, 1.0, 1.0),
        (1.0, 0.1, f64::NAN),
    ] {
        assert!(noise_std_for_privacy(epsilon, delta, sensitivity).is_err());
    }
}

#[test]
fn the_prior_free_interval_covers_any_fixed_vector_at_its_rate() {
    let mut rng = seeded(1);
    for (dim, norm) in [(1, 0.3), (2, 5.0), (40, 1.0), (300, 1e6)] {
        let mut ys = normals(&mut rng, (3000, dim)) * 2.0;
        ys.column_mut(0).mapv_inplace(|y| y + norm);
        let interval = |y: ndarray::ArrayView1<f64>| {
            NormSummary::new(&y.to_vec())
                .unwrap()
                .confidence_interval(2.0, 0.8)
                .unwrap()
        };
        let intervals: Vec<_> = ys.outer_iter().map(interval).collect();
        for misses in [
            intervals.iter().filter(|ends| ends.0 > norm).count(),
            intervals.iter().filter(|ends| ends.1 < norm).count(),
        ] {
            assert!(misses.abs_diff(300) < 66, "{misses} at {dim}");
        }
    }
    assert_eq!(confidence_interval(3, 0.0, 2.0, 0.9), Ok((2.0, 2.0)));
    assert_eq!(confidence_interval(3, 1.0, 0.0, 0.9), Ok((0.0, 0.0)));
    assert!(
        NormSummary::default()
            .confidence_interval(1.0, 0.9)
            .is_err()
    );
}
