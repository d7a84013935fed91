//! Project tasks: figures, generated docs, simulations and comparisons with peers.

mod accuracy;
mod compare;
mod datasets;
mod figures;
mod generated;
mod install;
mod plot;
mod simulate;
mod tables;

use anyhow::{Result, anyhow};
use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask", about)]
enum Task {
    /// Simulates the estimators of a norm.
    Simulate(simulate::Options),
    /// Draws the figures under docs/figures/.
    Figures(Check),
    /// Regenerates the figures and the computed pages of docs/, and builds the API docs.
    Docs(Check),
    /// Uses each crate from a new project, by git URL and from its package.
    InstallCheck,
    /// Scores the crates on case files and writes docs/accuracy.md.
    Accuracy(accuracy::Options),
    /// Checks lmmse against published results on the data sets in a folder.
    Datasets(datasets::Options),
    /// Times each feature beside its fastest peer and writes docs/performance.md.
    Compare(compare::Options),
}

#[derive(clap::Args)]
struct Check {
    /// Writes nothing, and fails if a file is stale.
    #[arg(long)]
    check: bool,
}

fn docs(check: bool) -> Result<()> {
    generated::update(&figures::files()?, check)?;
    generated::update(&tables::files()?, check)?;
    accuracy::update_docs(check)?;
    if !check {
        let args = [
            "doc",
            "--workspace",
            "--exclude",
            "xtask",
            "--no-deps",
            "--all-features",
        ];
        install::output(generated::root(), "cargo", &args)?;
    }
    Ok(())
}

/// The task, or clap's reason on one line.
fn parse() -> Result<Task> {
    Task::try_parse().map_err(|error| {
        let text = error.to_string();
        let Some(reason) = text.strip_prefix("error: ") else {
            error.exit()
        };
        let lines: Vec<_> = reason
            .lines()
            .map(str::trim)
            .take_while(|line| !line.is_empty())
            .collect();
        anyhow!(lines.join(" "))
    })
}

fn main() -> std::process::ExitCode {
    let result = parse().and_then(|task| match task {
        Task::Simulate(options) => simulate::run(&options),
        Task::Figures(Check { check }) => generated::update(&figures::files()?, check),
        Task::Docs(Check { check }) => docs(check),
        Task::InstallCheck => install::run(),
        Task::Accuracy(options) => accuracy::run(&options),
        Task::Datasets(options) => datasets::run(&options),
        Task::Compare(options) => compare::run(&options),
    });
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    u8::from(result.is_err()).into()
}
