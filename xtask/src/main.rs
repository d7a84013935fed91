//! Project tasks: figures, generated docs, simulations and comparisons with peers.

mod accuracy;
mod compare;
mod generated;
mod plot;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask", about)]
enum Task {
    /// Scores the crates on case files and writes docs/accuracy.md.
    Accuracy(accuracy::Options),
    /// Times each feature beside its fastest peer and writes docs/performance.md.
    Compare(compare::Options),
}

fn main() -> std::process::ExitCode {
    let result = match Task::parse() {
        Task::Accuracy(options) => accuracy::run(&options),
        Task::Compare(options) => compare::run(&options),
    };
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    u8::from(result.is_err()).into()
}
