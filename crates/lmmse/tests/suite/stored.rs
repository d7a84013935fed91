use lmmse::nalgebra::{dmatrix, dvector};
use lmmse::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

/// One of each, with entries that every platform computes exactly.
#[derive(Serialize, Deserialize)]
struct Models {
    covariances: [Covariance; 4],
    gaussian: Gaussian<Complex<f64>>,
    estimator: Lmmse,
    moments: Moments,
    kalman: KalmanFilter,
    mixture: MixturePrior,
    truncated: TruncatedNormal,
    uniform: UniformPrior,
    fir: FirWiener,
    profile: DelayProfile,
}

fn models() -> Result<Models> {
    let mut moments = Moments::new(2)?;
    moments.push_columns(dmatrix![1.0, 2.0, 3.0, 6.0; 0.0, 4.0, 2.0, 2.0])?;
    let estimator = Lmmse::from_covariances(dmatrix![2.0], dmatrix![2.0], dmatrix![4.0])?;
    Ok(Models {
        covariances: [
            Covariance::isotropic(3, 2.0)?,
            Covariance::diagonal(vec![1.0, 0.0])?,
            Covariance::dense(dmatrix![4.0, 2.0; 2.0, 2.0])?,
            Covariance::from_factor(dmatrix![1.0; 2.0])?,
        ],
        gaussian: Gaussian::new(
            dvector![Complex::new(1.0, -2.0)],
            Covariance::isotropic(1, 0.5)?,
        )?,
        estimator: estimator.with_means(dvector![10.0], dvector![20.0])?,
        moments,
        kalman: KalmanFilter::new(&Gaussian::new(
            dvector![3.0],
            Covariance::isotropic(1, 4.0)?,
        )?)?,
        mixture: MixturePrior::discrete(&[-1.0, 1.0], &[1.0, 3.0])?,
        truncated: TruncatedNormal::new(0.0, 1.0, 0.5, f64::INFINITY)?,
        uniform: UniformPrior::new(f64::NEG_INFINITY, 2.0)?,
        fir: FirWiener::from_correlations(&[1.0, 0.5], &[0.5, 0.25])?.with_desired_power(1.0)?,
        profile: DelayProfile::new(&[0.0, 1.5], &[0.75, 0.25])?,
    })
}

fn sample() -> Value {
    serde_json::from_str(&reference("models_version_1.json")).unwrap()
}

#[test]
fn the_stored_sample_is_what_is_written_and_loads_as_what_was_built() {
    let (built, loaded) = (models().unwrap(), Models::deserialize(sample()).unwrap());
    assert_eq!(json!(built), sample());
    assert_eq!(json!(loaded), sample());
    assert_eq!(
        (loaded.covariances, loaded.moments),
        (built.covariances, built.moments)
    );
    assert_eq!((loaded.truncated, loaded.fir), (built.truncated, built.fir));
    assert_eq!(loaded.estimator.estimate(dvector![22.0]).unwrap()[0], 11.0);
}

#[test]
fn a_saved_summary_merges_like_the_original() {
    let mut draws = Draws::new(100);
    for (count, scale) in [(0, 1.0), (1, 1.0), (3, 1.0), (500, 1.0), (9, 1e100)] {
        let mut moments = Moments::<Complex<f64>>::new(5).unwrap();
        moments
            .push_columns(draws.matrix(5, count).scale(scale))
            .unwrap();
        let mut loaded: Moments<Complex<f64>> =
            serde_json::from_str(&json!(moments).to_string()).unwrap();
        assert!(Moments::<f64>::deserialize(json!(moments)).is_err());
        let mut other = Moments::new(5).unwrap();
        other.push_columns(draws.matrix(5, 4)).unwrap();
        moments.merge(&other).and(loaded.merge(&other)).unwrap();
        assert_eq!(loaded.to_gaussian(), moments.to_gaussian());
        assert_eq!(loaded.ledoit_wolf(), moments.ledoit_wolf());
    }
}

#[test]
fn invalid_files_are_refused_by_cause() {
    for (path, value, cause) in [
        ("/gaussian/version", json!(2), "format version is 2"),
        ("/gaussian/mean", json!([]), "mean has length 0"),
        (
            "/covariances/0/form/isotropic/dim",
            json!(u64::MAX),
            "too large",
        ),
        ("/covariances/1/form/diagonal/0", json!(-1.0), "is -1"),
        (
            "/covariances/2/form/dense/column_major/0",
            json!(1.0),
            "not positive semidefinite",
        ),
        (
            "/covariances/3/form/factor/rows",
            json!(u64::MAX),
            "has length 2",
        ),
        (
            "/estimator/means/1",
            json!([1.0, 2.0]),
            "x_mean has length 2",
        ),
        ("/moments/count", json!(1), "count is 1"),
        (
            "/moments/scatter/column_major/0",
            json!(0.1),
            "not positive semidefinite",
        ),
        ("/kalman/mean", json!([1.0, 2.0]), "mean has length 2"),
        ("/mixture/components/0/weight", json!(-1.0), "weight is -1"),
        ("/truncated/std_dev", json!(0.0), "std_dev is 0"),
        ("/uniform/support/low", json!(3.0), "high is 2"),
        ("/fir/design/taps", json!([]), "taps has size 0"),
        ("/profile/powers/1", json!(-0.5), "is -0.5"),
    ] {
        let mut file = sample();
        *file.pointer_mut(path).unwrap() = value;
        let message = Models::deserialize(file).err().expect(path).to_string();
        assert!(message.contains(cause), "{path}: {message}");
    }
}

#[test]
fn a_state_space_model_is_stored_whole() {
    let model = lmmse::StateSpace::constant_velocity(1, &[1.0, 2.0], 0.5, 1.0).unwrap();
    let model = model
        .with_controls(dmatrix![0.0; 1.0], dmatrix![1.0, -1.0])
        .unwrap()
        .keeping_covariances();
    let loaded: lmmse::StateSpace =
        serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
    assert_eq!(loaded, model);
}

#[test]
fn a_small_file_that_claims_a_huge_state_is_refused_in_little_memory() {
    let factor = r#"{"rows":16384,"columns":0,"column_major":[]}"#;
    let filter = format!(r#"{{"version":1,"mean":[],"factor":{factor}}}"#);
    let law = format!(
        r#"{{"version":1,"mean":[],"covariance":{{"version":1,"form":{{"factor":{factor}}}}}}}"#
    );
    let used = allocation_counter::measure(|| {
        assert!(
            serde_json::from_str::<KalmanFilter>(&filter)
                .unwrap_err()
                .to_string()
                .contains("mean")
        );
        assert!(
            serde_json::from_str::<Gaussian>(&law)
                .unwrap_err()
                .to_string()
                .contains("factor")
        );
    });
    assert!(used.bytes_max < 10_000);
}
