//! Takes each problem to the first method that is accurate for it: the lanes in the precision of
//! the samples, the lanes in double precision, and last [`Lmmse`].

use nalgebra::DMatrix;

use super::job::{Job, Noise, Output};
use super::solve;
use super::whiten::LEAST_UNEXPLAINED;
use crate::linalg::scalar::{compiled_once, reals};
use crate::linalg::semidefinite::Hermitian;
use crate::linalg::simd::vectorised;
use crate::radio::sample::{Parts, Real};
use crate::{Covariance, Error, Gaussian, Lmmse, Result, Scalar, check, hermitian_eigen};

/// A larger `[H; I]`, or noise covariance, overflows the cache in the lanes, and suits blocked
/// routines.
const MOST_IN_LANES: usize = 8192;
const MOST_ANTENNAS_TO_FACTORISE: usize = 256;

/// The noise of an equaliser, in the forms that the methods take.
#[derive(Clone, Debug)]
pub struct Background<W: Scalar> {
    pub covariance: Covariance<W>,
    variances: Vec<f64>,
    /// See [`Noise::Factor`]. Only for a dense covariance that is clearly of full rank.
    factor: Option<DMatrix<W>>,
    /// See [`Noise::LowRank`].
    low_rank: Option<(Vec<f64>, DMatrix<W>)>,
}

impl<W: Scalar> Background<W> {
    pub fn new(covariance: &Covariance<W>) -> Self {
        let dense = covariance
            .as_dense()
            .map(|dense| Hermitian::trusted(dense.matrix.clone()));
        let mut factor = dense.and_then(|matrix| matrix.cholesky_above(LEAST_UNEXPLAINED));
        if let Some(factor) = &mut factor {
            factor.set_diagonal(&factor.map_diagonal(W::recip));
        }
        Self {
            covariance: covariance.clone(),
            variances: covariance.variances().data.into(),
            low_rank: factor
                .as_ref()
                .and_then(|_| low_rank(&covariance.as_dense()?.matrix)),
            factor,
        }
    }
}

/// Splits a covariance that is white but for a few directions, to within its rounding.
fn low_rank<W: Scalar>(matrix: &DMatrix<W>) -> Option<(Vec<f64>, DMatrix<W>)> {
    /// Each direction costs what four antennas do in the factor, and runs at half the rate.
    const ANTENNAS_FOR_EACH: usize = 8;
    /// How far rounding moves an eigenvalue, as a share of the largest.
    const ROUNDING: f64 = 16.0 * f64::EPSILON;
    /// The most that this may be of the white noise.
    const MOST_BLUR: f64 = 1e-4;
    let dim = matrix.nrows();
    if !(ANTENNAS_FOR_EACH..=MOST_ANTENNAS_TO_FACTORISE).contains(&dim) {
        return None;
    }
    let (values, vectors) = hermitian_eigen(matrix).ok()?;
    let (values, blur) = (values.as_slice(), ROUNDING * values[dim - 1]);
    let white = values.partition_point(|&value| value <= values[0] + blur);
    (blur <= MOST_BLUR * values[0] && (dim - white) * ANTENNAS_FOR_EACH <= dim).then(|| {
        let variances = [&[values[white / 2]], &values[white..]].concat();
        (variances, vectors.columns(white, dim - white).into_owned())
    })
}

/// Covariances that replace the background, and how many problems share each.
pub type Groups<'a> = Option<(Parts<'a>, usize)>;

compiled_once! {
    pub fn run(job: &Job, background: &Background<T>, groups: Groups, out: Output) -> Result<()> = run_in_turn
}

fn run_in_turn<W: Scalar>(
    job: &Job,
    background: &Background<W>,
    groups: Groups,
    mut out: Output,
) -> Result<()> {
    let noise = match (groups, background.covariance.as_dense(), &background.factor) {
        (Some((matrices, size)), ..) => Noise::Covariances(matrices, size),
        (None, None, _) => Noise::Variances(&background.variances),
        _ if let Some((variances, directions)) = &background.low_rank
            && job.added.len() <= job.problems =>
        {
            let directions = reals(directions.as_slice());
            Noise::LowRank {
                variances,
                directions,
            }
        }
        (None, Some(_), Some(factor)) if job.added.is_empty() => {
            Noise::Factor(reals(factor.as_slice()))
        }
        (None, Some(dense), _) => {
            Noise::Covariances(Parts::Double(reals(dense.matrix.as_slice())), usize::MAX)
        }
    };
    let is_given_singular =
        groups.is_none() && job.added.is_empty() && matches!(noise, Noise::Covariances(..));
    let is_too_large = (job.antennas + job.streams).saturating_mul(job.streams) > MOST_IN_LANES
        || matches!(noise, Noise::Covariances(..)) && job.antennas > MOST_ANTENNAS_TO_FACTORISE;
    // Strong interference leaves nothing of the weakest noise in a factorisation in `f32`.
    let suits_single = match noise {
        Noise::Variances(_) | Noise::LowRank { .. } => true,
        Noise::Factor(_) => background
            .variances
            .iter()
            .all(|variance| (f32::TINY..f32::HUGE).contains(variance)),
        Noise::Covariances(..) => false,
    };
    let mut doubtful: Option<Vec<usize>> = None;
    if !is_too_large && !is_given_singular {
        if suits_single && job.received.is_single() {
            doubtful = Some(in_lanes::<f32, W>((job, noise), None, &mut out));
        }
        if doubtful
            .as_ref()
            .is_none_or(|doubtful| !doubtful.is_empty())
        {
            doubtful = Some(in_lanes::<f64, W>(
                (job, noise),
                doubtful.as_deref(),
                &mut out,
            ));
        }
    }
    for problem in doubtful.unwrap_or_else(|| (0..job.problems).collect()) {
        let noise = noise_of(job, &background.covariance, groups, problem)?;
        solve_one(
            job,
            noise.as_ref().unwrap_or(&background.covariance),
            problem,
            &mut out,
        )?;
    }
    Ok(())
}

fn in_lanes<R: Real, W: Scalar>(
    job: (&Job, Noise),
    chosen: Option<&[usize]>,
    out: &mut Output,
) -> Vec<usize> {
    if W::PARTS == 1 {
        vectorised!(simd => solve::equalise::<R, _, 1>(simd, job, chosen, out))
    } else {
        vectorised!(simd => solve::equalise::<R, _, 2>(simd, job, chosen, out))
    }
}

/// The noise of one problem, unless it is the background.
fn noise_of<W: Scalar>(
    job: &Job,
    background: &Covariance<W>,
    groups: Groups,
    problem: usize,
) -> Result<Option<Covariance<W>>> {
    let dim = job.antennas;
    let own = groups.map(|(matrices, size)| {
        let entries = matrices.item("covariances", problem / size, dim * dim)?;
        Covariance::dense(DMatrix::<W>::from_vec(dim, dim, entries)).map_err(|cause| Error::At {
            place: "group",
            index: problem / size,
            cause: Box::new(cause),
        })
    });
    let own = own.transpose()?;
    if job.added.is_empty() {
        return Ok(own);
    }
    let noise = own.as_ref().unwrap_or(background);
    let Some(dense) = noise.as_dense() else {
        let variances = (0..dim).map(|i| noise.variance(i) + job.added(problem, i));
        return Covariance::diagonal(Vec::from_iter(variances)).map(Some);
    };
    let rank = dense.factor.ncols();
    let mut factor = dense.factor.clone().insert_columns(rank, dim, W::zero());
    (0..dim).for_each(|i| factor[(i, rank + i)] = W::from_real(job.added(problem, i).sqrt()));
    Covariance::from_factor(factor).map(Some)
}

fn solve_one<W: Scalar>(
    job: &Job,
    noise: &Covariance<W>,
    problem: usize,
    out: &mut Output,
) -> Result<()> {
    let (antennas, streams) = (job.antennas, job.streams);
    let h = DMatrix::from_vec(
        antennas,
        streams,
        job.channels.item("channels", problem, antennas * streams)?,
    );
    let y = job.received.item::<W>("received", problem, antennas)?;
    let prior = Gaussian::zero_mean(Covariance::isotropic(streams, 1.0)?);
    let estimator = Lmmse::from_linear_model(&prior, &h, noise)?;
    let mut symbols = estimator.estimate(y)?;
    for i in 0..streams {
        let error = estimator.error_covariance()[(i, i)].real();
        // The two are equal, but the first cancels for a weak stream.
        let gain = if error < 0.5 {
            1.0 - error
        } else {
            estimator.gain().row(i).tr_dot(&h.column(i)).real().max(0.0)
        };
        if job.unbiased && gain > 0.0 {
            symbols[i] = symbols[i].unscale(gain);
        }
        out.sinr.set(problem * streams + i, &[gain / error]);
    }
    let parts = reals(symbols.as_slice());
    let stored = |&part: &f64| {
        if job.received.is_single() {
            f32::narrow(part).widen()
        } else {
            part
        }
    };
    check::no_overflow("the estimate", &Vec::from_iter(parts.iter().map(stored)))?;
    out.symbols.set(problem * parts.len(), parts);
    Ok(())
}
