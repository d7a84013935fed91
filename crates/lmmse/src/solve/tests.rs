//! Each method against high precision, at a size that reaches it. The models are made here as in
//! `xtask/reference/make_method_cases.py`, and only their answers are stored.

use nalgebra::DMatrix;
use serde_json::Value;

use super::*;
use crate::Complex;

/// Short binary fractions in ±2, so that the products below are exact.
fn draw<T: Scalar>(state: &mut u64, rows: usize, columns: usize) -> DMatrix<T> {
    let mut part = || {
        *state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (*state >> 54) as f64 / 256.0 - 2.0
    };
    DMatrix::from_fn(rows, columns, |_, _| {
        let re = part();
        T::from_parts(re, if T::PARTS == 2 { part() } else { 0.0 })
    })
}

fn solve_case<T: Scalar>(case: &Value, state: &mut u64) -> Result<Solution<T>> {
    let number = |name: &str| case[name].as_f64().unwrap();
    let (p, m) = (number("p") as usize, number("m") as usize);
    let root = (draw::<T>(state, p, p) + DMatrix::identity(p, p).scale(32.0))
        .scale(number("prior_std") / 32.0);
    let mut h = draw::<T>(state, m, p).add_scalar(T::from_real(number("offset")));
    let mut noise_root = draw::<T>(state, m, number("noise_sources") as usize);
    if case["repeated"] == true {
        h.set_row(m - 1, &h.row(0).into_owned());
        noise_root.set_row(m - 1, &noise_root.row(0).into_owned());
    }
    let noise = match noise_root.ncols() {
        0 => Covariance::diagonal(
            (0..m)
                .map(|i| f64::from(i as f64 >= number("exact")))
                .collect::<Vec<_>>(),
        )?,
        _ => Covariance::from_factor(&noise_root)?,
    };
    let prior = Covariance::from_factor(&root)?;
    if case["given"] == "model" {
        return Model {
            prior: &prior,
            h: View::of(&h),
            noise: &noise,
        }
        .solve();
    }
    let (sources, extra) = (root.ncols(), noise_root.ncols());
    let mut joint = root.clone().resize(p + m, sources + extra, T::zero());
    joint.view_mut((p, 0), (m, sources)).copy_from(&(h * root));
    joint
        .view_mut((p, sources), (m, extra))
        .copy_from(&noise_root);
    let joint = match case["given"] == "factor" {
        true => Covariance::from_factor(joint)?,
        false => Covariance::dense(&joint * joint.adjoint())?,
    };
    let indices: Vec<usize> = (0..p + m).collect();
    from_joint(joint.as_dense().unwrap(), &indices[..p], &indices[p..])
}

fn check_case<T: Scalar>(case: &Value) -> Method {
    let found = solve_case::<T>(case, &mut case["seed"].as_u64().unwrap()).unwrap();
    assert_eq!(
        case["method"],
        format!("{:?}", found.method),
        "{}",
        case["name"]
    );
    let vector = |name: &str| {
        let pairs: Vec<[f64; 2]> = serde_json::from_value(case[name].clone()).unwrap();
        DMatrix::from_fn(pairs.len(), 1, |i, _| {
            T::from_parts(pairs[i][0], pairs[i][1])
        })
    };
    let (estimate, variances) = (vector("estimate"), vector("variances"));
    let miss = (&found.gain * vector("x") - &estimate).norm() / estimate.norm();
    let ratios = found.error.matrix.diagonal().component_div(&variances);
    let variance_miss = ratios.add_scalar(-T::one()).camax();
    println!("{}: {miss:.1e} {variance_miss:.1e}", case["name"]);
    assert!(
        miss.max(variance_miss) < case["tolerance"].as_f64().unwrap(),
        "{}",
        case["name"]
    );
    found.method
}

#[test]
fn every_method_matches_high_precision() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/methods.jsonl");
    let (cases, mut methods) = (std::fs::read_to_string(path).unwrap(), Vec::new());
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        methods.push(match case["complex"] == true {
            true => check_case::<Complex<f64>>(&case),
            false => check_case::<f64>(&case),
        } as u8);
    }
    methods.sort_unstable();
    methods.dedup();
    assert_eq!(methods.len(), Method::Eigenvalues as usize + 1);
}
