//! The panel kernels against nalgebra's plain products, at sizes around each of their edges.

use nalgebra::DMatrix;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::panels::hermitian_part;
use super::{Panels, Triangle, View, add_gram, target};
use crate::{Complex, Scalar};

fn assert_close<T: Scalar>(found: &DMatrix<T>, expected: &DMatrix<T>) {
    let error = (found - expected).norm() / expected.norm();
    assert!(error < 1e-14, "{error:e} at {:?}", found.shape());
}

fn kernels_undo_products<T: Scalar>() {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut draw =
        |rows, columns| DMatrix::from_fn(rows, columns, |_, _| T::standard_normal(&mut rng));
    let sizes = (1..=21).chain([47, 96, 97, 110, 251]);
    for (dim, rows) in sizes.zip([1, 4, 7, 16, 33, 261, 109].into_iter().cycle()) {
        let mut lower = draw(dim, dim).lower_triangle().unscale(dim as f64);
        lower.set_diagonal(
            &draw(dim, 1)
                .column(0)
                .map(|x| T::from_real(1.0 + x.modulus())),
        );
        let (matrix, b) = (&lower * lower.adjoint(), draw(rows, dim));

        let scales = vec![1.0; dim];
        let checked =
            |matrix: &DMatrix<T>| hermitian_part(matrix.as_slice(), &scales, 1e-9).unwrap();
        let factor = Triangle::cholesky(checked(&matrix).unwrap()).unwrap();
        assert_close(&factor.panels().to_matrix().unwrap(), &lower);
        for (adjoint, divisor) in [(false, lower.clone()), (true, lower.adjoint())] {
            let mut x = &divisor * draw(dim, 1);
            let before = x.clone();
            factor.solve(x.as_mut_slice(), adjoint);
            assert_close(&(&divisor * x), &before);
        }

        let mut spoilt = matrix.clone();
        for pivot in [f64::INFINITY, -1.0] {
            spoilt[(dim - 1, dim - 1)] = T::from_real(pivot);
            assert!(Triangle::cholesky(Panels::of_lower(View::of(&spoilt)).unwrap()).is_none());
        }
        spoilt[(rows % dim, dim - 1)] = T::from_real(f64::NAN);
        assert!(checked(&spoilt).is_none());

        // A triangle from a QR factorisation has any diagonal, and either orientation.
        lower.set_diagonal(
            &lower
                .diagonal()
                .map(|pivot| pivot * T::from_parts(-0.8, 0.6)),
        );
        let (upper, mut left, mut right) = (lower.transpose(), &b * &lower, &b * lower.transpose());
        View::of(&lower).divide_by_lower(target(&mut left));
        View::of(&upper).divide_by_upper(target(&mut right));
        assert_close(&left, &b);
        assert_close(&right, &b);

        let start = draw(rows, rows);
        let mut sum = start.clone();
        add_gram(
            &Panels::of(View::of(&b)).unwrap(),
            -0.5,
            target(&mut sum),
            &[],
        );
        assert_close(
            &(sum - start),
            &(&b * b.adjoint()).lower_triangle().scale(-0.5),
        );
    }
}

#[test]
fn real_kernels_undo_products() {
    kernels_undo_products::<f64>();
}

#[test]
fn complex_kernels_undo_products() {
    kernels_undo_products::<Complex<f64>>();
}
