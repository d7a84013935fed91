//! Project tasks: figures, generated docs, simulations and comparisons with peers.

mod compare;
mod generated;
mod plot;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask", about)]
enum Task {
    /// Times each feature beside its fastest peer and writes docs/performance.md.
    Compare(compare::Options),
}

fn main() -> std::process::ExitCode {
    let result = match Task::parse() {
        Task::Compare(options) => compare::run(&options),
    };
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    u8::from(result.is_err()).into()
}
