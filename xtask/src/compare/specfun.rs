//! The special functions beside Boost, GSL, glibc and the xsf and libm crates.

mod drawn;

use super::{Options, Peer, Row, Section};
use crate::accuracy::REGIONS;
use crate::accuracy::cases::{Call, FUNCTIONS, Function, Region};
use crate::generated::root;
use anyhow::{Context, Error, Result, ensure};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

const INSTALL: &str = "install a C++17 compiler, GSL and Boost.Math \
    (Debian: `apt install g++ libgsl-dev libboost-math-dev`), or set CXX and CXXFLAGS";

/// The names that peers.cpp takes, and those that the tables show.
const NATIVE_PEERS: [(&str, &str); 4] = [
    ("boost_double", "Boost"),
    ("boost", "Boost (long double)"),
    ("gsl", "GSL"),
    ("glibc", "glibc"),
];

/// Everyone is timed this many times in turn, so that a busy spell cannot hit one side only.
const ROUNDS: usize = 3;

/// The values that one library gave on one region, and its seconds per call.
struct Run {
    values: Vec<f64>,
    seconds: f64,
}

/// The Rust crates that have this function.
fn rust_forms(name: &str) -> impl Iterator<Item = (&'static str, Call)> {
    let forms = [("xsf", xsf_form(name)), ("libm", libm_form(name))];
    forms
        .into_iter()
        .filter_map(|(peer, form)| Some((peer, form?)))
}

/// Picks the form for order 0, for order 1 or for any other.
macro_rules! by_order {
    ($zero:expr, $one:expr, $other:expr) => {
        |&[nu, x, ..]| match nu {
            0.0 => $zero(x),
            1.0 => $one(x),
            _ => $other(nu, x),
        }
    };
}

fn libm_form(name: &str) -> Option<Call> {
    fn if_whole(form: fn(i32, f64) -> f64) -> impl Fn(f64, f64) -> f64 {
        move |nu, x| {
            if nu == f64::from(nu as i32) {
                form(nu as i32, x)
            } else {
                f64::NAN
            }
        }
    }
    Some(match name {
        "gamma" => |&[x, ..]| libm::tgamma(x),
        "ln_gamma" => |&[x, ..]| libm::lgamma(x),
        "erfc" => |&[x, ..]| libm::erfc(x),
        "gaussian_q" => |&[x, ..]| 0.5 * libm::erfc(x * std::f64::consts::FRAC_1_SQRT_2),
        "bessel_j" => by_order!(libm::j0, libm::j1, if_whole(libm::jn)),
        "bessel_y" => by_order!(libm::y0, libm::y1, if_whole(libm::yn)),
        _ => return None,
    })
}

/// Forms that xsf lacks are composed the obvious way.
fn xsf_form(name: &str) -> Option<Call> {
    Some(match name {
        "gamma" => |&[x, ..]| xsf::gamma(x),
        "ln_gamma" => |&[x, ..]| xsf::gammaln(x),
        "digamma" => |&[x, ..]| xsf::digamma(x),
        "pochhammer" => |&[x, a, ..]| xsf::pow_rising(x, a),
        "gamma_p" => |&[a, x, ..]| xsf::gammainc(a, x),
        "gamma_q" => |&[a, x, ..]| xsf::gammaincc(a, x),
        "trigamma" => |&[x, ..]| xsf::polygamma(1, x),
        "gamma_p_inv" => |&[a, p, ..]| xsf::gammaincinv(a, p),
        "gamma_q_inv" => |&[a, q, ..]| xsf::gammainccinv(a, q),
        "beta_p" => |&[a, b, x, _]| xsf::betainc(a, b, x),
        "beta_q" => |&[a, b, x, _]| xsf::betaincc(a, b, x),
        "beta_p_inv" => |&[a, b, p, _]| xsf::betaincinv(a, b, p),
        "beta_q_inv" => |&[a, b, q, _]| xsf::betainccinv(a, b, q),
        "erfc" => |&[x, ..]| xsf::erfc(x),
        "gaussian_q" => |&[x, ..]| xsf::ndtr(-x),
        "erfcx" => |&[x, ..]| xsf::erfcx(x),
        "bessel_i" => by_order!(xsf::bessel_i0, xsf::bessel_i1, xsf::bessel_i),
        "bessel_i_scaled" => by_order!(xsf::bessel_i0e, xsf::bessel_i1e, xsf::bessel_ie),
        "ln_bessel_i" => |&[nu, x, ..]| xsf::bessel_ie(nu, x).ln() + x,
        "bessel_i_ratio" => |&[nu, x, ..]| xsf::iv_ratio(nu + 1.0, x),
        "bessel_k" => by_order!(xsf::bessel_k0, xsf::bessel_k1, xsf::bessel_k),
        "bessel_k_scaled" => by_order!(xsf::bessel_k0e, xsf::bessel_k1e, xsf::bessel_ke),
        "ln_bessel_k" => |&[nu, x, ..]| xsf::bessel_ke(nu, x).ln() - x,
        "bessel_j" => by_order!(xsf::bessel_j0, xsf::bessel_j1, xsf::bessel_j),
        "bessel_y" => by_order!(xsf::bessel_y0, xsf::bessel_y1, xsf::bessel_y),
        "hyp1f1" => |&[a, b, x, _]| xsf::hyp1f1(a, b, x),
        "ln_hyp1f1" => |&[a, b, x, _]| xsf::hyp1f1(a, b, x).ln(),
        "marcum_q" => |&[m, a, b, _]| 1.0 - xsf::chndtr(b * b, 2.0 * m, a * a),
        _ => return None,
    })
}

/// Times as peers.cpp does: the best of up to 200 passes over all cases, in about 10 ms.
fn run_here(call: Call, region: &Region) -> Run {
    let (call, start) = (black_box(call), Instant::now());
    let (mut values, mut best) = (vec![0.0; region.cases.len()], Duration::MAX);
    for pass in 0..200 {
        if start.elapsed() > Duration::from_millis(if pass < 5 { 1000 } else { 10 }) {
            break;
        }
        let pass = Instant::now();
        values
            .iter_mut()
            .zip(&region.cases)
            .for_each(|(value, case)| *value = call(&case.args));
        best = best.min(pass.elapsed());
    }
    Run {
        seconds: best.as_secs_f64() / values.len() as f64,
        values,
    }
}

/// Compiles peers.cpp beside this program.
fn build_native_peers() -> Result<PathBuf> {
    let program = std::env::current_exe()?.with_file_name("specfun-peers");
    let compiler = std::env::var("CXX").unwrap_or_else(|_| "c++".to_owned());
    let output = Command::new(&compiler)
        .args(["-std=c++17", "-O2"])
        .arg(root().join("xtask/peers/peers.cpp"))
        .args(
            std::env::var("CXXFLAGS")
                .unwrap_or_default()
                .split_whitespace(),
        )
        .args(["-lgsl", "-lgslcblas", "-o"])
        .arg(&program)
        .output()
        .with_context(|| format!("cannot run {compiler}; {INSTALL}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let cause = errors
        .lines()
        .find(|line| line.contains("error"))
        .unwrap_or("failed");
    ensure!(output.status.success(), "{cause}; {INSTALL}");
    Ok(program)
}

/// One run for each region that the peer got through: none if it lacks the function.
fn run_native(program: &Path, peer: &str, file: &Path) -> Result<Vec<Run>> {
    let output = Command::new(program).arg(peer).arg(file).output()?;
    let mut runs: Vec<Run> = Vec::new();
    for line in String::from_utf8(output.stdout)?.lines() {
        let number: f64 = line.rsplit(' ').next().unwrap_or(line).parse()?;
        match runs.last_mut() {
            Some(run) if !line.starts_with('#') => run.values.push(number),
            _ => runs.push(Run {
                values: Vec::new(),
                seconds: number * 1e-9,
            }),
        }
    }
    Ok(runs)
}

/// For each region, our time and the fastest peer that is within our bound on every case.
fn race(
    program: &Path,
    function: &Function,
    regions: &[Region],
) -> Result<Vec<(f64, Option<Peer>)>> {
    let file = function.file_in(&root().join(REGIONS));
    let here = |call| {
        regions
            .iter()
            .map(|region| run_here(call, region))
            .collect::<Vec<_>>()
    };
    let mut best: Vec<(f64, Option<Peer>)> = regions.iter().map(|_| (f64::MAX, None)).collect();
    for _ in 0..ROUNDS {
        let forms = rust_forms(function.name);
        let mut peers: Vec<_> = forms.map(|(name, form)| (name, here(form))).collect();
        for (key, name) in NATIVE_PEERS {
            peers.push((name, run_native(program, key, &file)?));
        }
        for (run, (ours, _)) in here(function.call).iter().zip(&mut best) {
            *ours = ours.min(run.seconds);
        }
        for (name, runs) in peers {
            for ((run, region), (_, fastest)) in runs.iter().zip(regions).zip(&mut best) {
                let mut scored = region.cases.iter().zip(&run.values);
                let is_accurate = scored
                    .all(|(case, &value)| case.error(value) <= function.allowed(region, case));
                if is_accurate
                    && fastest
                        .as_ref()
                        .is_none_or(|peer| run.seconds < peer.seconds)
                {
                    *fastest = Some(Peer {
                        name: name.to_owned(),
                        seconds: run.seconds,
                    });
                }
            }
        }
    }
    Ok(best)
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let program = build_native_peers()?;
    let (mut typical, mut others, mut unrivalled) = (Vec::new(), Vec::new(), 0);
    let mut ln_ratios = Vec::new();
    for function in FUNCTIONS {
        let regions = function
            .regions(&root().join(REGIONS))
            .map_err(Error::msg)?;
        if regions.is_empty() {
            continue;
        }
        let is_headline = !["gamma", "gamma-inverse", "beta", "erf"].contains(&function.family);
        let results = race(&program, function, &regions)?;
        for (region, (ours, peer)) in regions.iter().zip(results) {
            let case = format!("`{}`, {}", function.name, region.name);
            let Some(peer) = peer else {
                unrivalled += 1;
                continue;
            };
            let is_typical = region.name == "typical";
            if is_typical && is_headline {
                ln_ratios.push((peer.seconds / ours).ln());
            }
            let rows = if is_typical {
                &mut typical
            } else {
                &mut others
            };
            rows.push(Row { case, ours, peer });
        }
    }
    let mean = (ln_ratios.iter().sum::<f64>() / ln_ratios.len() as f64).exp();
    let ratio = |row: &Row| row.peer.seconds / row.ours;
    others.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let losses = others.iter().take_while(|row| ratio(row) < 1.0);
    let losses: Vec<_> = losses
        .map(|row| format!("{} ({:.2})", row.case, ratio(row)))
        .collect();
    let summary = format!(
        "The geometric mean of the ratios for the Bessel, 1F1 and Marcum functions is {mean:.2}.\n\n\
         In the {} other regions where a peer meets the bound, the median ratio is {:.1} and the\n\
         highest {:.0}. In {unrivalled} more, no peer meets it. We lose in {}: {}.",
        others.len(),
        ratio(&others[others.len() / 2]),
        ratio(&others[others.len() - 1]),
        losses.len(),
        losses.join("; "),
    );
    let method = "Each function runs over the typical cases of [accuracy.md](accuracy.md). A peer counts only if\n\
                  it meets the bound given there on every case. The peers are Boost.Math (with and without\n\
                  promotion to long double), GSL and glibc, built with `-O2`, and the `xsf` and `libm`\n\
                  crates.";
    let by_region = Section {
        summary,
        ..Section::new("Special functions", method, typical)
    };
    Ok(vec![
        by_region,
        drawn::slices(options, &program)?,
        drawn::marcum_inverses(&program)?,
    ])
}
