//! The figures under docs/figures/.

mod filters;
mod lecture;
mod letter;
mod pictures;

use crate::generated::Generated;
use crate::plot::Chart;
use anyhow::Result;

type Draw = fn() -> Result<Chart>;

const FIGURES: &[(&str, Draw)] = &[
    ("letter-fig1", letter::estimators),
    ("letter-fig2", letter::risks),
    ("theorem3-noise", letter::limits_in_noise),
    ("theorem3-dimension", letter::limit_in_dimension),
    ("credible-band", letter::credible_band),
    ("uniform-prior", lecture::uniform_prior),
    ("orthogonality", lecture::orthogonality),
    ("denoised", filters::denoised),
    ("equaliser", filters::equaliser),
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
