use allocation_counter::measure;
use lmmse::nalgebra::DMatrix;
use lmmse::{Covariance, FirWiener, Gaussian, KalmanFilter, Moments, Scalar};

use crate::support::*;

real_and_complex!(
    small_kalman_steps_allocate_nothing,
    streams_run_in_fixed_memory
);

fn small_kalman_steps_allocate_nothing<T: Scalar>() {
    let mut draws = Draws::new(80);
    for (p, m) in [(1, 1), (4, 2), (3, 8), (16, 5)] {
        let (h, x, f) = (
            draws.matrix::<T>(m, p),
            draws.vector::<T>(m),
            draws.matrix::<T>(p, p),
        );
        let noises = [
            Covariance::isotropic(m, 1.0),
            Covariance::dense(draws.covariance(m)),
        ]
        .map(Result::unwrap);
        let (drift, diffuse) = (
            Covariance::dense(draws.covariance(p)).unwrap(),
            Covariance::isotropic(p, 1e30),
        );
        let mut filter = KalmanFilter::new(&Gaussian::zero_mean(diffuse.unwrap())).unwrap();
        let (row, one) = (h.row(0), Covariance::isotropic(1, 1.0).unwrap());
        let used = measure(|| {
            for noise in noises.iter().cycle().take(10) {
                filter.update(&h, &x, noise).unwrap();
                filter.update(row, x.rows(0, 1), &one).unwrap();
                filter.predict(&f, &drift).unwrap();
            }
        });
        assert_eq!(used.count_total, 0);
    }
}

fn streams_run_in_fixed_memory<T: Scalar>() {
    let mut draws = Draws::new(81);
    let samples: DMatrix<T> = draws.matrix(8, 80_000);
    let peak = |count| {
        measure(|| {
            Moments::new(8)
                .unwrap()
                .push_columns(samples.columns(0, count))
                .unwrap()
        })
        .bytes_max
    };
    peak(8000);
    assert_eq!(peak(8000), peak(80_000));

    for order in [5, 500] {
        let mut stream = FirWiener::predictor(&samples.as_slice()[..20_000], order, 1)
            .unwrap()
            .stream();
        let (mut chunks, mut out) = (samples.as_slice().chunks(5000), Vec::new());
        let mut feed = |chunk| {
            out.clear();
            stream.process_into(chunk, &mut out).unwrap();
        };
        chunks.by_ref().take(2).for_each(&mut feed);
        assert_eq!(measure(|| chunks.for_each(feed)).count_total, 0);
    }
}

#[test]
fn the_likelihood_takes_the_same_memory_for_any_length() {
    let (model, xs) = (
        lmmse::StateSpace::constant_velocity(2, &[1.0], 1.0, 1.0).unwrap(),
        Draws::new(82).matrix::<f64>(2, 20_000),
    );
    let peak = |steps| {
        measure(|| assert!(model.ln_likelihood(xs.columns(0, steps)).unwrap() < 0.0)).bytes_max
    };
    peak(100);
    assert_eq!(peak(100), peak(20_000));
}
