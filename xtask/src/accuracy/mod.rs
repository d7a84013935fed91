//! Scores the crates on folders of case files, and writes docs/accuracy.md with its plots.

#[path = "../../../crates/specfun/tests/support/mod.rs"]
pub mod cases;
mod estimators;

use crate::generated::{self, Generated, root};
use crate::plot::{Chart, Mark, Scale};
use anyhow::{Context, Error, Result, ensure};
use cases::{FUNCTIONS, Function, Region, TYPICAL_BOUND, UNCONDITIONED_BOUND};
use estimators::ESTIMATORS;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// Prints the scores on this folder of case files, leaving the docs alone.
    folder: Option<PathBuf>,
}

/// The folders that docs/accuracy.md scores: path, heading and description.
const STORED: &[(&str, &str, &str)] = &[
    (
        REGIONS,
        "Special functions by region",
        "The regions are defined in `xtask/reference/make_specfun_cases.py`.",
    ),
    (
        "crates/specfun/tests/cases/edges",
        "Special functions at the extremes",
        "The regions are defined in `xtask/reference/make_specfun_edge_cases.py`. Here cond is\n\
         capped at 1e6, and values that overflow or underflow must do so.",
    ),
    (
        "crates/norm-est/tests/cases",
        "Norm estimators and the noncentral chi law",
        ESTIMATOR_CASES,
    ),
    (
        "crates/lmmse/tests/data",
        "Truncated normal",
        ESTIMATOR_CASES,
    ),
];

const ESTIMATOR_CASES: &str = "The regions are defined in `xtask/reference/make_estimator_cases.py`. \
    These files have no cond,\nso the bound holds outright.";

/// The cases that are plotted, and timed against the peers.
pub const REGIONS: &str = "crates/specfun/tests/cases/regions";

/// The stem of each plot, which is a family in `FUNCTIONS`, and its title.
const PLOTS: [(&str, &str); 9] = [
    ("gamma", "Gamma family"),
    (
        "gamma-inverse",
        "Inverses of the incomplete gamma functions",
    ),
    ("beta", "Incomplete beta functions and their inverses"),
    ("erf", "Scaled error function"),
    ("bessel-i", "Bessel I"),
    ("bessel-k", "Bessel K"),
    ("bessel-jy", "Bessel J and Y"),
    ("hyp1f1", "Kummer's function"),
    ("marcum", "Marcum Q"),
];

/// A few cases at whole orders lie far beyond this, and would squeeze the rest.
const PLOTTED_COND: f64 = 1e8;

/// One function on one region.
struct Score {
    function: Function,
    region: Region,
    /// In eps, one for each case.
    errors: Vec<f64>,
}

impl Score {
    /// Each case's max(1, cond) and error.
    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let conds = self
            .region
            .cases
            .iter()
            .map(|case| case.cond.unwrap_or(1.0).max(1.0));
        conds.zip(self.errors.iter().copied())
    }

    fn misses(&self) -> impl Iterator<Item = String> {
        let Self {
            function,
            region,
            errors,
        } = self;
        let scored = region.cases.iter().zip(errors);
        let missed = scored.filter(|&(case, &error)| error > function.allowed(region, case));
        missed.map(|(case, _)| {
            let (args, found) = (&case.args[..function.arity], (function.call)(&case.args));
            format!(
                "{}{args:?} is {found:e}, not {:e}",
                function.name, case.value
            )
        })
    }

    fn row(&self) -> Vec<String> {
        let mut sorted = self.errors.clone();
        sorted.sort_by(f64::total_cmp);
        let scaled = self
            .points()
            .map(|(cond, error)| error / cond)
            .fold(0.0, f64::max);
        let is_conditioned = self.region.cases.iter().all(|case| case.cond.is_some());
        let bound = if is_conditioned {
            self.function.bound
        } else {
            UNCONDITIONED_BOUND / f64::EPSILON
        };
        let figure = |eps: f64| {
            if eps < 1e4 {
                format!("{eps:.1}")
            } else {
                format!("{eps:.1e}")
            }
        };
        let mut row = vec![
            format!("`{}`", self.function.name),
            self.region.name.clone(),
        ];
        row.push(sorted.len().to_string());
        row.extend([sorted[sorted.len() / 2], sorted[sorted.len() - 1], scaled].map(figure));
        row.extend([format!("{bound:.0}"), self.misses().count().to_string()]);
        row
    }
}

fn functions() -> impl Iterator<Item = &'static Function> {
    FUNCTIONS.iter().chain(ESTIMATORS)
}

/// Scores a folder in which every case file must count, so a misspelt name cannot pass.
fn score_all(folder: &Path) -> Result<Vec<Score>> {
    let files =
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    for file in files {
        let path = file?.path();
        let is_known = functions().any(|function| function.file_in(folder) == path);
        let is_csv = path.extension().is_some_and(|extension| extension == "csv");
        ensure!(
            is_known || !is_csv,
            "{} is not named after a function",
            path.display()
        );
    }
    score(folder)
}

fn score(folder: &Path) -> Result<Vec<Score>> {
    let mut scores = Vec::new();
    for &function in functions() {
        for region in function.regions(folder).map_err(Error::msg)? {
            let errors = region
                .cases
                .iter()
                .map(|case| case.error((function.call)(&case.args)));
            scores.push(Score {
                function,
                errors: errors.collect(),
                region,
            });
        }
    }
    ensure!(!scores.is_empty(), "{} holds no cases", folder.display());
    Ok(scores)
}

fn table(scores: &[Score]) -> String {
    let header = [
        "Function",
        "Region",
        "Cases",
        "Median",
        "Worst",
        "Worst/cond",
        "Bound",
        "Misses",
    ];
    generated::table(&header, scores.iter().map(Score::row))
}

fn ensure_no_miss(scores: &[Score]) -> Result<()> {
    let misses: Vec<_> = scores.iter().flat_map(Score::misses).collect();
    let first = &misses[..misses.len().min(10)];
    ensure!(
        misses.is_empty(),
        "{} case(s) miss their bound:\n{}",
        misses.len(),
        first.join("\n")
    );
    Ok(())
}

fn plot(scores: &[Score], family: &str, title: &str) -> Result<Generated> {
    let axes = (
        ("max(1, condition number)", Scale::Log),
        ("error in eps", Scale::Log),
    );
    let mut chart = Chart::new(title, axes.0, axes.1);
    let members: Vec<_> = scores
        .iter()
        .filter(|score| score.function.family == family)
        .collect();
    let functions = members.chunk_by(|a, b| a.function.name == b.function.name);
    for (colour, regions) in functions.enumerate() {
        // Every other case, which keeps the file small.
        let points = regions.iter().flat_map(|score| score.points().step_by(2));
        let points = points.filter(|&(cond, _)| cond <= PLOTTED_COND);
        chart.add(regions[0].function.name, Mark::Dots, colour, points);
    }
    let bound = members
        .first()
        .context("a plot has no cases")?
        .function
        .bound;
    let widest = members
        .iter()
        .flat_map(|score| score.points())
        .fold(1.0, |w, p| p.0.max(w))
        .min(PLOTTED_COND);
    chart.add(
        "bound",
        Mark::Dashed,
        3,
        [(1.0, bound), (widest, bound * widest)],
    );
    Ok(Generated::new(
        &format!("figures/accuracy-{family}.svg"),
        chart.svg()?,
    ))
}

fn introduction() -> String {
    let plots = PLOTS.map(|(stem, title)| format!("![{title}](figures/accuracy-{stem}.svg)\n"));
    format!(
        "# Accuracy\n\n\
         Written by `cargo xtask accuracy`. To score inputs of your own, or a fresh seed:\n\n\
         ```sh\n\
         python3 xtask/reference/make_specfun_cases.py fresh --seed 7   # needs python-flint and SciPy\n\
         cargo xtask accuracy fresh                                     # fails on a miss\n\
         ```\n\n\
         A case file is named after its function. Its columns are a region, the arguments, the true\n\
         value and, optionally, the relative condition number cond = Σ |xᵢ ∂f/∂xᵢ / f|.\n\n\
         Errors are relative, in eps = 2⁻⁵². Rounding the arguments alone can cost cond/2 eps, so a\n\
         case misses if its error exceeds the bound times max(1, cond). In the region `typical`, a\n\
         special function without zeros also misses above {TYPICAL_BOUND} eps whatever cond is. A row\n\
         whose cond is left empty misses above {UNCONDITIONED_BOUND:e}, and a NaN always misses. The last\n\
         digit of a figure depends on the platform's `exp`, `ln` and `sin`.\n\n\
         ## Error against conditioning\n\n{}",
        plots.join("\n")
    )
}

/// Whether two pages differ at most as they can between platforms: in the size of an error.
fn agree(page: &str, other: &str) -> bool {
    let close = |(a, b): (&str, &str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) if a.contains('.') => x.max(y) <= 8.0 * x.min(y).max(1.0),
        _ => a == b,
    };
    let (words, others) = (page.split_whitespace(), other.split_whitespace());
    words.clone().count() == others.clone().count() && words.zip(others).all(close)
}

/// Writes docs/accuracy.md and its plots or, under `check`, fails if they are stale.
pub fn update_docs(check: bool) -> Result<()> {
    let (mut page, mut files) = (introduction(), Vec::new());
    for &(folder, heading, description) in STORED {
        let scores = score(&root().join(folder))?;
        ensure_no_miss(&scores)?;
        page += &format!("\n## {heading}\n\n{description}\n\n{}", table(&scores));
        for (family, title) in PLOTS.into_iter().filter(|_| folder == REGIONS) {
            files.push(plot(&scores, family, title)?);
        }
    }
    if !check {
        files.push(Generated::new("accuracy.md", page));
        return generated::update(&files, false);
    }
    // The plots show last bits, which differ between platforms, so the tables stand in for them.
    let docs = root().join("docs");
    let stored = std::fs::read_to_string(docs.join("accuracy.md")).unwrap_or_default();
    let has_plot = |(stem, _)| docs.join(format!("figures/accuracy-{stem}.svg")).exists();
    let is_current = agree(&page, &stored) && PLOTS.into_iter().all(has_plot);
    ensure!(
        is_current,
        "stale: docs/accuracy.md or its plots; run `cargo xtask accuracy`"
    );
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let Some(folder) = &options.folder else {
        return update_docs(false);
    };
    let scores = score_all(folder)?;
    print!("{}", table(&scores));
    ensure_no_miss(&scores)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(name: &str, contents: &str) -> Result<()> {
        let folder = tempfile::tempdir()?;
        std::fs::write(
            folder.path().join(name),
            format!("region,x,value,cond\n{contents}"),
        )?;
        ensure_no_miss(&score_all(folder.path())?)
    }

    #[test]
    fn wrong_values_and_malformed_files_fail() {
        verdict(
            "gamma.csv",
            "r,5,24,1\nr,5,24.000000001,\nr,5,24.000000001,1e6",
        )
        .unwrap();
        for (name, contents, message) in [
            ("gamma.csv", "r,5,24.000000001,1", "miss their bound"),
            ("gamma.csv", "r,5,24.00000001,", "miss their bound"),
            (
                "gamma.csv",
                "typical,5,24.000000001,1e6",
                "miss their bound",
            ),
            ("gamma.csv", "r,-1,24,1e300", "is NaN"),
            ("gamma.csv", "r,five,24,1", "gamma.csv:2"),
            ("gamma.csv", "", "no cases"),
            ("gama.csv", "r,5,24,1", "not named after a function"),
        ] {
            let error = verdict(name, contents).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn pages_agree_only_up_to_last_bits() {
        assert!(agree("| 100 | 0.4 | 2.1e5 |", "| 100 | 1.5 | 4.0e5 |"));
        assert!(!agree("| 100 | 0.4 |", "| 101 | 0.4 |"));
        assert!(!agree("| 100 | 0.4 |", "| 100 | 40.0 |"));
        assert!(!agree("| 100 | 0.4 |", "| 100 |"));
    }
}
