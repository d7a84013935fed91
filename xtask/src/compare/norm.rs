//! `norm-est` and `sim` beside NumPy and SciPy.

use super::{Options, Peer, Row, Section, seconds_per_call};
use anyhow::Result;
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use lmmse::nalgebra::DMatrix;
use lmmse::{Covariance, Gaussian};
use ndarray::{Array2, ShapeBuilder};
use norm_est::{AdaptiveModel, CorrelatedModel, Estimator::Mmse, NoncentralChi, NormModel};
use rand::{Rng, SeedableRng};
use sim::Runner;
use sim::scenario::{NormsOnly, Scenario, VectorNorm};
use std::hint::black_box;

const SCRIPT: &str = "norm_peers.py";
const NUMBERS: usize = 12_000_000;

fn observations(rows: usize, dim: usize) -> Array2<f64> {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    Array2::from_shape_simple_fn((rows, dim), || {
        2f64.sqrt() * rng.sample::<f64, _>(rand_distr::StandardNormal)
    })
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    Ok(vec![
        adaptive(options)?,
        batches(options)?,
        single_calls(options)?,
        correlated(options)?,
    ])
}

fn adaptive(options: &Options) -> Result<Section> {
    let mut rows = Vec::new();
    let mut add = |case: &str,
                   ours: f64,
                   job: &str,
                   (count, dim): (usize, usize),
                   layout: &str|
     -> Result<()> {
        let peer = options.python_peer(SCRIPT, &[&job, &dim, &count, &layout])?;
        rows.push(Row {
            case: case.into(),
            ours,
            peer,
        });
        Ok(())
    };
    let summarise = |posteriors: norm_est::NormPosteriors| {
        anyhow::Ok((posteriors.means(), posteriors.credible_intervals(0.95)?))
    };
    for (count, name) in [(2000, "2,000"), (1_000_000, "1,000,000")] {
        let mut ys = observations(count, 64);
        for (kind, layout) in [("white", "C"), ("one strong feature", "strong")] {
            if layout == "strong" {
                ys.column_mut(0).mapv_inplace(|y| 4.0 * y);
            }
            let ours = seconds_per_call(|| {
                summarise(AdaptiveModel::fit(ys.view(), 1.0)?.posterior_rows(ys.view())?)
            });
            add(
                &format!("{name} × 64, {kind}"),
                ours,
                "prior_free",
                ys.dim(),
                layout,
            )?;
            if count > 2000 {
                add(
                    &format!("{name} × 64, {kind}, peer gives no interval"),
                    ours,
                    "subtract",
                    ys.dim(),
                    layout,
                )?;
            }
        }
    }
    let magnitudes = observations(10_000_000, 2).map_axis(ndarray::Axis(1), |y| y[0].hypot(y[1]));
    let ours = seconds_per_call(|| {
        summarise(
            AdaptiveModel::fit_magnitudes(magnitudes.view(), 2, 1.0)?
                .posterior_magnitudes(magnitudes.view())?,
        )
    });
    add(
        "10 million magnitudes",
        ours,
        "prior_free",
        (magnitudes.len(), 2),
        "C",
    )?;
    let method = "`AdaptiveModel`: the fit, the estimates and the 95% intervals together. The peer is √max(0, ‖y‖² − nσ²)\n\
                  with the prior-free interval from `special.chndtrinc`, timed on 2,000 rows and scaled.";
    Ok(Section::new("Norms with a learnt prior", method, rows))
}

/// Adds up distant parts of `values` in turn.
#[inline(always)]
fn sum_in_streams<const STREAMS: usize>(simd: impl Simd, values: &[f64]) -> f64 {
    let (lines, mut sums) = (
        values.as_chunks::<8>().0,
        [f64x8::splat(simd, 0.0); STREAMS],
    );
    let len = lines.len() / STREAMS;
    let parts: [_; STREAMS] = std::array::from_fn(|stream| &lines[stream * len..][..len]);
    for index in 0..len {
        for (sum, part) in sums.iter_mut().zip(parts) {
            *sum += f64x8::load_array_ref(simd, &part[index]);
        }
    }
    sums.iter().map(|sum| sum.reduce_sum()).sum()
}

/// The least that any estimator could take on these values.
fn plain_read(values: &[f64]) -> Peer {
    let seconds = [
        seconds_per_call(|| dispatch!(Level::new(), simd => sum_in_streams::<4>(simd, values))),
        seconds_per_call(|| dispatch!(Level::new(), simd => sum_in_streams::<8>(simd, values))),
        seconds_per_call(|| dispatch!(Level::new(), simd => sum_in_streams::<12>(simd, values))),
    ];
    Peer {
        name: "a sum in 4, 8 or 12 streams".into(),
        seconds: seconds.into_iter().fold(f64::INFINITY, f64::min),
    }
}

fn batches(options: &Options) -> Result<Section> {
    let (mut rows, mut reads) = (Vec::new(), Vec::new());
    let mut add = |case: String, ours: f64, job: &str, dim: usize, layout: &str| -> Result<()> {
        let peer = options.python_peer(SCRIPT, &[&job, &dim, &(NUMBERS / dim), &layout])?;
        rows.push(Row { case, ours, peer });
        Ok(())
    };
    for dim in [1, 2, 3, 7, 12, 33, 64, 200, 1024, 5000] {
        let (ys, model) = (observations(NUMBERS / dim, dim), NormModel::new(dim, 1.0)?);
        let ours = seconds_per_call(|| model.estimate_rows(Mmse, ys.view()));
        if dim >= 7 {
            let peer = plain_read(ys.as_slice().unwrap_or_default());
            reads.push(Row {
                case: format!("n = {dim}, peer only reads the array"),
                ours,
                peer,
            });
        }
        if [3, 64, 1024].contains(&dim) {
            add(format!("n = {dim}"), ours, "optimal", dim, "C")?;
        }
        add(
            format!("n = {dim}, peer does the shortcut"),
            ours,
            "plug_in",
            dim,
            "C",
        )?;
        if dim <= 2 {
            let mut out = vec![0.0; ys.nrows()];
            let ours = seconds_per_call(|| model.estimate_rows_into(Mmse, ys.view(), &mut out));
            add(
                format!("n = {dim}, into a buffer, peer does the shortcut"),
                ours,
                "plug_in_into",
                dim,
                "C",
            )?;
        }
        if dim == 33 {
            let (single, mut fortran) = (ys.mapv(|y| y as f32), Array2::zeros(ys.dim().f()));
            fortran.assign(&ys);
            let ours = seconds_per_call(|| model.estimate_rows(Mmse, single.view()));
            add(
                "n = 33, f32, peer does the shortcut".into(),
                ours,
                "plug_in",
                dim,
                "f32",
            )?;
            let ours = seconds_per_call(|| model.estimate_rows(Mmse, fortran.view()));
            add(
                "n = 33, Fortran order, peer does the shortcut".into(),
                ours,
                "plug_in",
                dim,
                "F",
            )?;
        }
    }
    rows.append(&mut reads);
    let method = "`estimate_rows(Mmse)` on 12 million numbers at σ = 1, the allocation of the result included.\n\
                  SciPy's `hyp1f1` is timed even where it returns infinity. Where the peer does only the cheap\n\
                  shortcut √E[‖X‖² | y], we still compute the optimal estimate.";
    let summary = "At n = 1 and 2, most of our time goes to page faults in the result. NumPy avoids them by asking\n\
                   for huge pages, which takes `unsafe` in Rust. `estimate_rows_into` reuses a buffer instead.";
    Ok(Section {
        summary: summary.into(),
        ..Section::new("Norms of a batch", method, rows)
    })
}

fn single_calls(options: &Options) -> Result<Section> {
    let mut rows = Vec::new();
    let mut add = |case: String, ours: f64, job: &str, dim: usize| -> Result<()> {
        rows.push(Row {
            case,
            ours,
            peer: options.python_peer(SCRIPT, &[&job, &dim, &1000, &"C"])?,
        });
        Ok(())
    };
    for dim in [3, 64, 1024] {
        let ys = observations(1000, dim);
        let y = ys.row(0).to_vec();
        let ours = seconds_per_call(|| NormModel::new(dim, black_box(1.0))?.estimate(Mmse, &y));
        add(
            format!("one estimate on a new model, n = {dim}"),
            ours,
            "single",
            dim,
        )?;
        let law =
            |y: ndarray::ArrayView1<f64>| NoncentralChi::new(dim as f64, (y.dot(&y) / 2.0).sqrt());
        let laws = ys.outer_iter().map(law).collect::<Result<Vec<_>, _>>()?;
        let each = |f: &dyn Fn(&NoncentralChi) -> f64| {
            seconds_per_call(|| laws.iter().map(f).sum::<f64>()) / 1000.0
        };
        add(
            format!("quantile, {dim} degrees of freedom"),
            each(&|law| law.quantile(0.025) + law.quantile(0.975)) / 2.0,
            "quantile",
            dim,
        )?;
        let (order, seen) = (dim as f64 / 2.0, (2.0 * dim as f64).sqrt() + 3.0);
        add(
            format!("noncentrality for a tail, {dim} degrees of freedom"),
            each(&|law| specfun::marcum_p_inv_a(order, law.lambda() + seen, 0.025)),
            "noncentrality",
            dim,
        )?;
        add(
            format!("degrees of freedom for a tail, near {dim}"),
            each(&|law| specfun::marcum_p_inv_m(law.lambda(), law.lambda() + seen, 0.025)),
            "order",
            dim,
        )?;
        add(
            format!("upper tail, {dim} degrees of freedom"),
            each(&|law| law.sf((2.0 * dim as f64).sqrt())),
            "tail",
            dim,
        )?;
    }
    let method = "Time per value. The laws are the posteriors of 1,000 rows at σ = 1, which SciPy gets as one array.\n\
                  The quantiles are at 2.5% and 97.5%.";
    Ok(Section::new(
        "Single estimates and the noncentral chi law",
        method,
        rows,
    ))
}

fn correlated(options: &Options) -> Result<Section> {
    let mut rows = Vec::new();
    for dim in [7, 64, 200] {
        let covariance = Covariance::dense(DMatrix::from_fn(dim, dim, |i, j| {
            0.9f64.powi(i.abs_diff(j) as i32)
        }))?;
        let model = CorrelatedModel::new(
            &Gaussian::zero_mean(covariance),
            &Covariance::isotropic(dim, 1.0)?,
        )?;
        let ys = observations(2000, dim);
        let ours = seconds_per_call(|| model.estimate_rows(ys.view())) / 2000.0;
        for (job, case) in [
            ("fresh_draws", "fresh draws for each row"),
            ("shared_draws", "draws shared by all rows"),
        ] {
            let peer = options.python_peer(SCRIPT, &[&job, &dim, &2000, &"C"])?;
            rows.push(Row {
                case: format!("n = {dim}, {case}"),
                ours,
                peer,
            });
        }
    }
    let method = "Time per row of `CorrelatedModel::estimate_rows`, with correlations 0.9^|i − j| and σ = 1, set-up\n\
                  aside. The peer is a Monte Carlo mean of 4,000 draws a row, good to about 3 digits where ours has\n\
                  12. With shared draws, made beforehand, its work is one matrix product.";
    Ok(Section::new("Correlated norms", method, rows))
}

pub fn measure_sim(options: &Options) -> Result<Vec<Section>> {
    fn time(threads: usize, trials: u64, scenario: &impl Scenario) -> Result<f64> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?;
        Ok(
            pool.install(|| seconds_per_call(|| Runner::new(1, trials).simulate(scenario)))
                / trials as f64,
        )
    }
    let mut rows = Vec::new();
    for dim in [3, 10, 100, 1000] {
        let trials = 5_000_000 / dim.max(10);
        let (ours, peer) = (
            time(1, trials as u64, &VectorNorm::new(dim, 1.0)?)?,
            options.python_peer(SCRIPT, &[&"experiment", &dim, &trials, &"C"])?,
        );
        rows.push(Row {
            case: format!("full vectors, n = {dim}"),
            ours,
            peer,
        });
    }
    let ourselves = |name: &str, seconds| Peer {
        name: name.into(),
        seconds,
    };
    let vectors = VectorNorm::new(100, 1.0)?;
    let (ours, peer) = (
        time(2, 2_000_000, &vectors)?,
        ourselves("ours on one thread", time(1, 2_000_000, &vectors)?),
    );
    rows.push(Row {
        case: "full vectors, n = 100, two threads".into(),
        ours,
        peer,
    });
    let norms = |dim| time(1, 500_000, &NormsOnly::new(dim, 1.0)?);
    rows.push(Row {
        case: "norms only, n = 10⁹".into(),
        ours: norms(1_000_000_000)?,
        peer: ourselves("ours at n = 10", norms(10)?),
    });
    let method = "Time per trial of the norm experiment at σ = 1: draw, apply the four estimators, and summarise.\n\
                  The peer keeps only each MSE and its standard error, and works in chunks that fit the cache.";
    Ok(vec![Section::new("Simulation", method, rows)])
}
