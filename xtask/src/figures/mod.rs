//! The figures under docs/figures/.

mod filters;
mod linear;
mod norm;
mod pictures;
mod radio;
mod tracking;

use crate::generated::Generated;
use crate::plot::Chart;
use anyhow::Result;

type Draw = fn() -> Result<Chart>;

const FIGURES: &[(&str, Draw)] = &[
    ("norm-estimates", norm::estimators),
    ("norm-errors", norm::risks),
    ("mmse-by-noise", norm::limits_in_noise),
    ("mmse-by-dimension", norm::limit_in_dimension),
    ("credible-band", norm::credible_band),
    ("uniform-prior", linear::uniform_prior),
    ("orthogonality", linear::orthogonality),
    ("tracking", tracking::track),
    ("denoised", filters::denoised),
    ("equaliser", radio::receiver),
];

pub fn files() -> Result<Vec<Generated>> {
    let files: Result<Vec<_>> = FIGURES
        .iter()
        .map(|(stem, draw)| draw()?.files(stem))
        .collect();
    let picture = Generated::new("figures/denoised-image.svg", pictures::denoised_image()?);
    Ok(files?.into_iter().flatten().chain([picture]).collect())
}

/// The points (x, `f`(x)).
fn curve<E>(
    xs: impl IntoIterator<Item = f64>,
    f: impl Fn(f64) -> Result<f64, E>,
) -> Result<Vec<(f64, f64)>, E> {
    xs.into_iter().map(|x| Ok((x, f(x)?))).collect()
}
