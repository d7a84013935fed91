use norm_est::{
    AdaptiveModel, Complex, Estimator, MagnitudeSummary, NoncentralChi, NormModel, NormSummary,
};
use serde_json::{from_str, to_string};

const MODEL: &str =
    r#"{"version":1,"dim":2,"parts":1,"noise_std":1.0,"signal_std":2.0,"signal_mean":[5.0,0.0]}"#;
const SUMMARY: &str = r#"{"version":1,"len":2,"norm":5.0,"posterior_mean":null}"#;
const CHI: &str = r#"{"version":1,"dof":2.0,"lambda":0.5}"#;

#[test]
fn version_1_opens_and_is_written_unchanged() {
    let model: NormModel = from_str(MODEL).unwrap();
    crate::assert_close(
        model.estimate(Estimator::NormOfMean, &[2.5, 5.0]).unwrap(),
        5.0,
        1e-15,
    );
    assert_eq!(to_string(&model).unwrap(), MODEL);
    let summary = NormSummary::new(&[3.0, 4.0]).unwrap();
    assert_eq!(
        (
            from_str::<NormSummary>(SUMMARY).unwrap(),
            to_string(&summary).unwrap().as_str()
        ),
        (summary, SUMMARY)
    );
    assert_eq!(
        from_str::<NoncentralChi>(CHI).unwrap(),
        NoncentralChi::new(2.0, 0.5).unwrap()
    );
}

#[test]
fn invalid_values_are_refused_by_name() {
    let refusal = |from, to| {
        from_str::<NormModel>(&MODEL.replace(from, to))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal("n\":1", "n\":9").contains("format version is 9"));
    assert!(refusal("n\":1", "n\":3,\"new\":0").contains("format version is 3"));
    assert!(refusal("std\":1.0", "std\":-1.0").contains("noise_std is -1.0"));
    assert!(refusal("5.0,", "").contains("signal_mean has length 1"));
    assert!(from_str::<NormModel<Complex<f64>>>(&MODEL.replace("[5.0,0.0]", "null")).is_err());
    assert!(from_str::<NormSummary>(&SUMMARY.replace("5.0", "-5.0")).is_err());
    assert!(from_str::<NoncentralChi>(&CHI.replace("2.0", "0.0")).is_err());
}

#[cfg(feature = "correlated")]
#[test]
fn a_correlated_model_of_version_1_opens() {
    const STORED: &str = include_str!("../cases/correlated_model_v1.json");
    let model: norm_est::CorrelatedModel = from_str(STORED).unwrap();
    // Its prior is N(0, I), and it measures the first entry exactly.
    let half_normal_mean = model.posterior(&[0.0]).unwrap().mean();
    crate::assert_close(half_normal_mean, std::f64::consts::FRAC_2_PI.sqrt(), 1e-13);
    assert_eq!(to_string(&model).unwrap(), STORED.trim());
    assert!(from_str::<norm_est::CorrelatedModel>(&STORED.replace("[1.0,0.0]", "[1.0]")).is_err());
}

#[test]
fn fitted_models_keep_their_intervals() {
    let ys = crate::normals(&mut crate::seeded(1), (300, 6))
        + ndarray::array![4.0, 0.0, 0.0, 0.0, 0.0, 0.0]
            * crate::normals(&mut crate::seeded(2), (300, 1));
    let intervals = |posteriors: norm_est::Result<norm_est::NormPosteriors>| {
        posteriors.unwrap().credible_intervals(0.9).unwrap()
    };
    macro_rules! round_trip {
        ($type:ty, $model:expr) => {{
            let (model, text) = ($model.unwrap(), to_string(&$model.unwrap()).unwrap());
            let loaded: $type = from_str(&text).unwrap();
            let pairs = intervals(model.posterior_rows(ys.view()))
                .into_iter()
                .zip(intervals(loaded.posterior_rows(ys.view())));
            pairs.for_each(|(before, after)| crate::assert_close(after.1, before.1, 1e-12));
            text
        }};
    }
    round_trip!(NormModel, NormModel::fit(ys.view(), 1.0));
    #[cfg(feature = "correlated")]
    round_trip!(
        norm_est::CorrelatedModel,
        norm_est::CorrelatedModel::fit(
            ys.view(),
            &norm_est::lmmse::Covariance::isotropic(6, 1.0).unwrap()
        )
    );
    let text = round_trip!(AdaptiveModel, AdaptiveModel::fit(ys.view(), 1.0));
    for (from, to) in [
        ("\"dim\":6", "\"dim\":7"),
        ("\"bins\":", "\"bins\":9999"),
        ("\"mean\":", "\"mean\":-1"),
        ("\"weights\":[", "\"weights\":[1"),
        ("\"split\":[[[", "\"split\":[[[1.0,"),
    ] {
        assert!(
            text.contains(from) && from_str::<AdaptiveModel>(&text.replace(from, to)).is_err(),
            "{to}"
        );
    }
    assert!(from_str::<AdaptiveModel<Complex<f64>>>(&text).is_err());
}

#[test]
fn summaries_have_their_documented_form() {
    const MAGNITUDES: &str = r#"{"version":1,"dim":2,"noise_std":2.0,"len":3,"counts":[0,2]}"#;
    let mut summary = MagnitudeSummary::new(2, 2.0).unwrap();
    summary.add(ndarray::aview1(&[0.5, 0.9, 1e9])).unwrap();
    assert_eq!(to_string(&summary).unwrap(), MAGNITUDES);
    assert_eq!(from_str::<MagnitudeSummary>(MAGNITUDES).unwrap(), summary);
    assert!(from_str::<MagnitudeSummary>(&MAGNITUDES.replace(":3", ":1")).is_err());

    let without_checksum = SUMMARY.replace("null", r#"{"norm":5.0,"model":[0.8,5.0]}"#);
    let (model, summary) = (
        from_str::<NormModel>(MODEL).unwrap(),
        from_str(&without_checksum).unwrap(),
    );
    assert_eq!(
        model.estimate_from_summary(Estimator::NormOfMean, &summary),
        Ok(5.0)
    );
}

#[test]
fn a_format_without_names_holds_both_versions() {
    type Stored = (NormModel, NormSummary, u8);
    // The fields of version 1, as tuples.
    let old = (
        (1_u32, 2_usize, 1_usize, 1.0, 2.0, Some(vec![5.0, 0.0])),
        (1_u32, 2_usize, 5.0, Some((5.0, [0.8, 5.0]))),
        7_u8,
    );
    let (model, summary, end): Stored =
        postcard::from_bytes(&postcard::to_allocvec(&old).unwrap()).unwrap();
    assert_eq!(
        (to_string(&model).unwrap().as_str(), summary.len(), end),
        (MODEL, 2, 7)
    );

    let fitted =
        NormModel::fit(crate::normals(&mut crate::seeded(3), (20, 2)).view(), 0.5).unwrap();
    let new: Stored = (fitted, model.summarize(0, &[1.0, 2.0]).unwrap(), 7);
    assert_eq!(to_string(&new).unwrap().matches("\"version\":2").count(), 2);
    let loaded: Stored = postcard::from_bytes(&postcard::to_allocvec(&new).unwrap()).unwrap();
    assert_eq!(to_string(&loaded).unwrap(), to_string(&new).unwrap());
}
