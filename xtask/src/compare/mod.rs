//! Times each feature beside its fastest peer and writes docs/performance.md.

mod avx2;
mod lmmse;
mod norm;
mod radio;
mod specfun;
mod state_space;
mod wiener;

use crate::generated::{self, Generated, root};
use anyhow::{Context, Result, ensure};
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

const PYTHON_PEERS: &str = "numpy scipy statsmodels scikit-image PyWavelets";

type Measure = fn(&Options) -> Result<Vec<Section>>;

/// Each part of the comparison, by the name that selects it.
const PARTS: &[(&str, Measure)] = &[
    ("norm-est", norm::measure),
    ("sim", norm::measure_sim),
    ("lmmse", lmmse::measure),
    ("state-space", state_space::measure),
    ("wiener", wiener::measure),
    ("radio", radio::measure),
    ("specfun", specfun::measure),
];

#[derive(clap::Args)]
pub struct Options {
    /// Runs only these parts and prints them, leaving the docs alone.
    parts: Vec<String>,
    /// The Python that has NumPy and SciPy.
    #[arg(long, default_value = "python3")]
    python: String,
    /// Holds everyone to AVX2, in a build of its own, and writes docs/performance-avx2.md.
    #[arg(long)]
    avx2: bool,
}

/// One table of docs/performance.md.
pub struct Section {
    pub title: String,
    /// What is timed and how, in Markdown.
    pub method: String,
    pub rows: Vec<Row>,
    /// Markdown that follows the table, such as a geometric mean. May be empty.
    pub summary: String,
}

pub struct Row {
    pub case: String,
    /// Our seconds per call.
    pub ours: f64,
    pub peer: Peer,
}

pub struct Peer {
    pub name: String,
    /// Seconds per call.
    pub seconds: f64,
}

/// Seconds per call: the best of at least 5 passes of at least 1 ms, over at least 0.3 s.
pub fn seconds_per_call<T>(mut call: impl FnMut() -> T) -> f64 {
    let (start, mut calls, mut passes, mut best) = (Instant::now(), 1u32, 0, f64::INFINITY);
    while passes < 5 || start.elapsed() < Duration::from_millis(300) {
        let pass = Instant::now();
        (0..calls).for_each(|_| drop(black_box(call())));
        match pass.elapsed().as_secs_f64() {
            ..1e-3 if calls < 1 << 30 => calls *= 2,
            seconds => (passes, best) = (passes + 1, best.min(seconds / f64::from(calls))),
        }
    }
    best
}

impl Options {
    /// Runs `xtask/peers/SCRIPT ARGS` on one thread and returns the fastest form that it reports
    /// through `timing.report`.
    pub fn python_peer(&self, script: &str, args: &[&dyn ToString]) -> Result<Peer> {
        let install = format!(
            "install the peers with `{} -m pip install {PYTHON_PEERS}`, or pass --python",
            self.python
        );
        let output = Command::new(&self.python)
            .arg(root().join("xtask/peers").join(script))
            .args(args.iter().map(|arg| arg.to_string()))
            .envs(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"].map(|name| (name, "1")))
            // These would hold OpenBLAS to slower kernels than it picks by itself.
            .env_remove("OPENBLAS_CORETYPE")
            .env_remove("OPENBLAS_L2_SIZE")
            .envs(avx2::PEERS.into_iter().filter(|_| avx2::HELD))
            .output()
            .with_context(|| format!("cannot run {}; {install}", self.python))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{script}: {}; {install}",
            errors.lines().last().unwrap_or("failed")
        );
        let text = String::from_utf8(output.stdout)?;
        let forms = text.lines().filter_map(|line| {
            let (name, seconds) = line.split_once('\t')?;
            Some(Peer {
                name: name.to_owned(),
                seconds: seconds.parse().ok()?,
            })
        });
        forms
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
            .with_context(|| format!("{script} timed nothing"))
    }
}

fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (unit, name) = units
        .into_iter()
        .find(|&(unit, _)| seconds >= unit)
        .unwrap_or((1e-9, "ns"));
    format!(
        "{:.*} {name}",
        usize::from(seconds / unit < 100.0),
        seconds / unit
    )
}

impl Section {
    fn new(title: &str, method: &str, rows: Vec<Row>) -> Self {
        Self {
            title: title.into(),
            method: method.into(),
            rows,
            summary: String::new(),
        }
    }

    fn markdown(&self) -> String {
        let rows = self.rows.iter().map(|row| {
            let ratio = row.peer.seconds / row.ours;
            let (ours, theirs) = (duration(row.ours), duration(row.peer.seconds));
            vec![
                row.case.clone(),
                ours,
                row.peer.name.clone(),
                theirs,
                format!("{ratio:.2}"),
            ]
        });
        let table = generated::table(&["Case", "Ours", "Fastest peer", "Its time", "Ratio"], rows);
        let text = format!(
            "\n## {}\n\n{}\n\n{table}\n{}",
            self.title, self.method, self.summary
        );
        text.trim_end().to_owned() + "\n"
    }
}

fn introduction(options: &Options) -> Result<String> {
    let describe = Command::new(&options.python)
        .arg(root().join("xtask/peers/timing.py"))
        .output()?;
    let rustc = Command::new("rustc").arg("--version").output()?;
    let method = if avx2::HELD {
        "# Performance with AVX2\n\n\
         Written by one run of `cargo xtask compare --avx2`, by the method of [performance.md](performance.md).\n\
         Our kernels, faer's products, NumPy and OpenBLAS are all held to AVX2."
            .into()
    } else {
        format!(
            "# Performance\n\n\
             Written by one run of `cargo xtask compare`, which needs a C++ compiler, GSL, Boost.Math, and\n\
             Python with `{PYTHON_PEERS}`. [Another page](performance-avx2.md) has the\n\
             same cases with AVX2 only. `cargo bench --workspace` times more sizes, without peers.\n\n\
             Every time is the best of repeated passes, on one thread unless the case says otherwise, in a\n\
             default release build: no `target-cpu=native` and no LTO. A peer is timed in each form that we\n\
             know, and its fastest counts. The ratio is the peer's time over ours, so below 1 is a loss.\n\
             Times vary by about 25% from run to run."
        )
    };
    Ok(format!(
        "{method}\n\nMeasured on {}; {}.\n",
        String::from_utf8(describe.stdout)?.trim(),
        String::from_utf8(rustc.stdout)?.trim(),
    ))
}

pub fn run(options: &Options) -> Result<()> {
    if options.avx2 && !avx2::HELD {
        return avx2::rerun();
    }
    let names: Vec<_> = PARTS.iter().map(|part| part.0).collect();
    for part in &options.parts {
        ensure!(
            names.contains(&part.as_str()),
            "no part is called {part}; choose from {}",
            names.join(", ")
        );
    }
    let mut page = String::new();
    for (name, measure) in PARTS {
        if options.parts.is_empty() || options.parts.iter().any(|part| part == name) {
            let text: String = measure(options)?.iter().map(Section::markdown).collect();
            print!("{text}");
            page += &text;
        }
    }
    if options.parts.is_empty() {
        generated::update(
            &[Generated::new(
                if avx2::HELD {
                    "performance-avx2.md"
                } else {
                    "performance.md"
                },
                introduction(options)? + &page,
            )],
            false,
        )?;
    }
    Ok(())
}
