//! `norm-est` and `sim` beside NumPy and SciPy.

use super::{Options, Peer, Row, Section, seconds_per_call};
use anyhow::Result;
use lmmse::nalgebra::DMatrix;
use lmmse::{Covariance, Gaussian};
use ndarray::{Array2, ShapeBuilder};
use norm_est::{CorrelatedModel, Estimator::Mmse, NoncentralChi, NormModel};
use rand::{Rng, SeedableRng};
use sim::Runner;
use sim::scenario::{Letter, LetterNorms, Scenario};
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
        batches(options)?,
        single_calls(options)?,
        correlated(options)?,
    ])
}

fn batches(options: &Options) -> Result<Section> {
    let mut rows = Vec::new();
    let mut add = |case: String, ours: f64, job: &str, dim: usize, layout: &str| -> Result<()> {
        let peer = options.python_peer(SCRIPT, &[&job, &dim, &(NUMBERS / dim), &layout])?;
        rows.push(Row { case, ours, peer });
        Ok(())
    };
    for dim in [1, 2, 3, 7, 12, 33, 64, 200, 1024, 5000] {
        let (ys, model) = (observations(NUMBERS / dim, dim), NormModel::new(dim, 1.0)?);
        let ours = seconds_per_call(|| model.estimate_rows(Mmse, ys.view()));
        if [3, 64, 1024].contains(&dim) {
            add(format!("n = {dim}"), ours, "optimal", dim, "C")?;
        }
        add(
            format!("n = {dim}, peer does plug-in 2"),
            ours,
            "plug_in",
            dim,
            "C",
        )?;
        if dim == 33 {
            let (single, mut fortran) = (ys.mapv(|y| y as f32), Array2::zeros(ys.dim().f()));
            fortran.assign(&ys);
            let ours = seconds_per_call(|| model.estimate_rows(Mmse, single.view()));
            add(
                "n = 33, f32, peer does plug-in 2".into(),
                ours,
                "plug_in",
                dim,
                "f32",
            )?;
            let ours = seconds_per_call(|| model.estimate_rows(Mmse, fortran.view()));
            add(
                "n = 33, Fortran order, peer does plug-in 2".into(),
                ours,
                "plug_in",
                dim,
                "F",
            )?;
        }
    }
    let method = "`estimate_rows(Mmse)` on 12 million numbers at σ = 1, the allocation of the result included.\n\
                  SciPy's `hyp1f1` is timed even where it returns infinity. Where the peer does only the cheap\n\
                  plug-in 2, we still compute the optimal estimate.";
    let summary = "At n = 1 and 2, most of our time goes to page faults in the result. NumPy avoids them by asking\n\
                   for huge pages, which safe Rust cannot do. `estimate_rows_into` reuses a buffer instead.";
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
            time(1, trials as u64, &Letter::new(dim, 1.0)?)?,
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
    let vectors = Letter::new(100, 1.0)?;
    let (ours, peer) = (
        time(2, 2_000_000, &vectors)?,
        ourselves("ours on one thread", time(1, 2_000_000, &vectors)?),
    );
    rows.push(Row {
        case: "full vectors, n = 100, two threads".into(),
        ours,
        peer,
    });
    let norms = |dim| time(1, 500_000, &LetterNorms::new(dim, 1.0)?);
    rows.push(Row {
        case: "norms only, n = 10⁹".into(),
        ours: norms(1_000_000_000)?,
        peer: ourselves("ours at n = 10", norms(10)?),
    });
    let method = "Time per trial of the letter's experiment at σ = 1: draw, apply the four estimators, and summarise.\n\
                  The peer keeps only each MSE and its standard error, and works in chunks that fit the cache.";
    Ok(vec![Section::new("Simulation", method, rows)])
}
