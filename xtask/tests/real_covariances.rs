//! `lmmse` on the real data that ships with `norm-est`: features of very different scales, and
//! pixels that never vary.

use lmmse::{Covariance, Moments, nalgebra::DMatrix};
use ndarray::Array2;
use ndarray_npy::{ReadableElement, read_npy};

fn assert_rank<T: ReadableElement + Copy + Into<f64>>(name: &str, rank: usize) {
    let path = format!(
        "{}/../crates/norm-est/data/{name}.npy",
        env!("CARGO_MANIFEST_DIR")
    );
    let rows: Array2<T> = read_npy(path).unwrap();
    let samples = DMatrix::from_fn(rows.ncols(), rows.nrows(), |i, j| rows[(j, i)].into());
    let centred = &samples - samples.column_mean() * DMatrix::repeat(1, rows.nrows(), 1.0);
    let two_pass = &centred * centred.transpose() / (rows.nrows() - 1) as f64;

    let mut moments = Moments::new(rows.ncols()).unwrap();
    moments.push_columns(&samples).unwrap();
    let stds = two_pass.diagonal().map(f64::sqrt);
    for covariance in [Covariance::dense(two_pass.clone()), moments.covariance()] {
        let factor = covariance.unwrap().factor().unwrap();
        assert_eq!(factor.ncols(), rank);
        let gaps = (&factor * factor.transpose() - &two_pass).abs();
        assert!(gaps <= &stds * stds.transpose() * 1e-12);
    }
}

#[test]
fn real_covariances_are_accepted_with_their_rank() {
    assert_rank::<f64>("breast_cancer", 30);
    assert_rank::<u8>("digits", 61);
}
