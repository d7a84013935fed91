use std::f64::consts::PI;

use lmmse::nalgebra::{DMatrix, DVector, dmatrix, dvector};
use lmmse::{Covariance, Gaussian, Scalar, hermitian_eigen};

use crate::support::*;

real_and_complex!(
    invalid_covariances_are_refused_by_cause,
    rank_is_found_in_any_units,
    principal_axes_rebuild_the_covariance,
    a_copy_of_an_observed_coordinate_is_known,
    conditioning_and_marginals_factor_the_density,
    the_density_has_its_closed_form,
    draws_have_the_stated_moments,
);

fn invalid_covariances_are_refused_by_cause<T: Scalar>() {
    let dense = |matrix| Covariance::<T>::dense(lift(matrix));
    assert_refused(
        dense(dmatrix![1.0, 2.0; 2.0, 1.0]),
        "not positive semidefinite",
    );
    assert_refused(
        dense(dmatrix![-4.0, 0.0; 0.0, -4.0]),
        "not positive semidefinite",
    );
    assert_refused(
        dense(dmatrix![1e-20, 2.0; 2.0, 1e20]),
        "not positive semidefinite",
    );
    assert_refused(
        dense(dmatrix![0.0, 1e-9; 1e-9, 1.0]),
        "not positive semidefinite",
    );
    assert_refused(dense(dmatrix![2.0, 100.0; 1.0, 2.0]), "not Hermitian");
    assert_refused(
        dense(dmatrix![1.0, f64::NAN; 0.0, 1.0]),
        "NaN at row 0, column 1",
    );
    assert_refused(dense(dmatrix![f64::INFINITY]), "holds inf");
    assert_refused(dense(dmatrix![1.0, 0.0]), "is 1 x 2");
    assert_refused(Covariance::<T>::isotropic(2, -4.0), "variance is -4");
    assert_refused(Covariance::<T>::diagonal(vec![1.0, -1e-300]), "is -1e-300");
    if T::PARTS == 2 {
        let (i, two) = (scalar::<T>(0.0, 1.0), T::from_real(2.0));
        assert_refused(Covariance::dense(dmatrix![two, i; i, two]), "not Hermitian");
        assert_refused(Covariance::dense(dmatrix![two + i]), "not Hermitian");
    }
    assert_eq!(
        dense(dmatrix![1.0, 0.0; 0.0, 1e-12])
            .unwrap()
            .factor()
            .unwrap()
            .ncols(),
        2
    );
    assert_eq!(dense(dmatrix![0.0]).unwrap().factor().unwrap().ncols(), 0);
}

fn rank_is_found_in_any_units<T: Scalar>() {
    let mut draws = Draws::new(10);
    for (dim, rank) in (1..14)
        .chain([40, 75])
        .flat_map(|d| [(d, d), (d, d - 1), (d, d / 2)])
    {
        let units = DMatrix::from_diagonal(
            &draws
                .vector::<f64>(dim)
                .map(|e| T::from_real(1e4_f64.powf(e))),
        );
        let root = draws.matrix::<T>(dim, rank);
        let plain = &root * root.adjoint();
        let factor = Covariance::dense(&units * &plain * &units)
            .unwrap()
            .factor()
            .unwrap();
        assert_eq!(factor.ncols(), rank);
        let factor = inverse(&units) * factor;
        assert_close(&(&factor * factor.adjoint()), &plain, 1e-13);
    }
}

fn principal_axes_rebuild_the_covariance<T: Scalar>() {
    let rebuild = |(values, axes): (DVector<f64>, DMatrix<T>)| {
        assert_close(
            &axes.ad_mul(&axes),
            &DMatrix::identity(values.len(), values.len()),
            1e-13,
        );
        assert!(values.as_slice().is_sorted());
        &axes * DMatrix::from_diagonal(&values.map(T::from_real)) * axes.adjoint()
    };
    let mut draws = Draws::new(11);
    for covariance in [
        Covariance::diagonal(vec![3.0, 0.0, 1.0]),
        Covariance::dense(lift(DMatrix::repeat(5, 5, 1.0))),
        Covariance::dense(lift(DMatrix::repeat(150, 150, 1e-200))),
        Covariance::from_factor(draws.matrix::<T>(140, 20)),
    ] {
        let covariance = covariance.unwrap();
        let axes = covariance.principal_axes().unwrap();
        assert!(axes.0.min() >= 0.0);
        assert_close(&rebuild(axes), &covariance.to_dense().unwrap(), 1e-12);
    }
    let indefinite = draws.matrix::<T>(9, 9).hermitian_part();
    assert_close(
        &rebuild(hermitian_eigen(&indefinite).unwrap()),
        &indefinite,
        1e-13,
    );
}

fn a_copy_of_an_observed_coordinate_is_known<T: Scalar>() {
    let dense = Covariance::<T>::dense(lift(dmatrix![1.0, 1.0; 1.0, 1.0]));
    for covariance in [dense, Covariance::from_factor(lift(dmatrix![1.0; 1.0]))] {
        let three = dvector![T::from_real(3.0)];
        let given = Gaussian::zero_mean(covariance.unwrap())
            .condition(&[1], &three)
            .unwrap();
        assert_eq!(
            (given.mean(), given.covariance().variances()[0]),
            (&three, 0.0)
        );
        assert_refused(given.ln_pdf(&three), "singular");
    }
}

fn conditioning_and_marginals_factor_the_density<T: Scalar>() {
    let mut draws = Draws::new(12);
    let mapped = draws
        .gaussian::<T>(9)
        .transform(draws.matrix(6, 9), draws.vector(6))
        .unwrap();
    let diagonal =
        Gaussian::zero_mean(Covariance::diagonal(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap());
    for joint in [draws.gaussian(6), mapped, diagonal] {
        let (x, observed, hidden) = (draws.vector::<T>(6), [4, 1], [0, 2, 3, 5]);
        let (seen, unseen) = (x.select_rows(&observed), x.select_rows(&hidden));
        let marginal = joint.marginal(&observed).unwrap().ln_pdf(&seen).unwrap();
        let conditional = joint
            .condition(&observed, &seen)
            .unwrap()
            .ln_pdf(&unseen)
            .unwrap();
        assert_near(marginal + conditional, joint.ln_pdf(&x).unwrap(), 1e-12);
        assert_refused(joint.marginal(&[1, 1]), "distinct");
        assert_refused(joint.condition(&[0, 6], &seen), "is 6");
    }
}

fn the_density_has_its_closed_form<T: Scalar>() {
    let mut draws = Draws::new(13);
    let (law, map, shift) = (
        draws.gaussian::<T>(7),
        draws.matrix::<T>(4, 7),
        draws.vector::<T>(4),
    );
    let c = &map * law.covariance().to_dense().unwrap() * map.adjoint();
    let x = draws.vector::<T>(4);
    let d = &x - &map * law.mean() - &shift;
    let form = d.dotc(&(inverse(&c) * &d)).real() + c.determinant().real().ln();
    let expected = if T::PARTS == 1 {
        -0.5 * form - 2.0 * (2.0 * PI).ln()
    } else {
        -form - 4.0 * PI.ln()
    };
    assert_near(
        law.transform(&map, &shift).unwrap().ln_pdf(&x).unwrap(),
        expected,
        1e-12,
    );
}

fn draws_have_the_stated_moments<T: Scalar>() {
    let (mut draws, count) = (Draws::new(14), 40_000);
    let singular = Covariance::from_factor(draws.matrix::<T>(3, 2)).unwrap();
    for covariance in [singular, Covariance::diagonal(vec![4.0, 0.0, 1.0]).unwrap()] {
        let law = Gaussian::new(draws.vector(3), covariance.clone()).unwrap();
        let singly: Vec<_> = (0..count).map(|_| law.sample(&mut draws.0)).collect();
        for mut sample in [
            DMatrix::from_columns(&singly),
            law.sample_columns(&mut draws.0, count).unwrap(),
        ] {
            sample
                .column_iter_mut()
                .for_each(|mut column| column -= law.mean());
            let second = (&sample * sample.adjoint()).unscale(count as f64);
            assert_close(&second, &covariance.to_dense().unwrap(), 0.04);
        }
    }
}

#[test]
fn principal_axes_resolve_variances_20_decades_apart() {
    // Each eigenvalue is then the variance of one coordinate given all the larger ones.
    let units = [1.0, 1e-5, 1e5];
    let entry = |i: usize, j: usize| units[i] * units[j] * 0.5f64.powi(i.abs_diff(j) as i32);
    let covariance = Covariance::dense(DMatrix::from_fn(3, 3, entry)).unwrap();
    let (variances, _) = covariance.principal_axes().unwrap();
    for (found, expected) in variances.iter().zip([0.6e-10, 15.0 / 16.0, 1e10]) {
        assert!((found / expected - 1.0).abs() < 1e-9, "{found:e}");
    }
}
