//! Uses each crate alone, from a new project outside the checkout, as its README says.

use crate::generated::root;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::{Command, Stdio};

/// Each crate and all its features.
const CRATES: [(&str, &[&str]); 4] = [
    ("specfun", &[]),
    ("norm-est", &["correlated", "rayon", "serde"]),
    ("lmmse", &["serde"]),
    ("sim", &["serde"]),
];

/// Runs a program in `folder` and returns what it printed.
pub fn output(folder: &Path, program: &str, args: &[&str]) -> Result<String> {
    let run = Command::new(program)
        .args(args)
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output();
    let run = run.with_context(|| format!("cannot run {program}"))?;
    ensure!(
        run.status.success(),
        "`{program} {}` failed in {}",
        args.join(" "),
        folder.display()
    );
    Ok(String::from_utf8(run.stdout)?)
}

/// The first example of a README, as a program.
fn program(readme: &str) -> Result<String> {
    let example = readme
        .split("```rust")
        .nth(1)
        .and_then(|rest| rest.split("```").next());
    let lines = example
        .context("the README has no example")?
        .lines()
        .filter(|line| !line.starts_with("# "));
    let body = lines.collect::<Vec<_>>().join("\n");
    Ok(format!(
        "fn main() -> Result<(), Box<dyn std::error::Error>> {{{body}\nOk(())\n}}\n"
    ))
}

/// Installs `noisy_norms` as the README says, and runs it on its own data and on a file.
fn install_tool(scratch: &Path, target: &str) -> Result<()> {
    let prefix = scratch.display().to_string();
    let install = [
        "install",
        "-q",
        "--locked",
        "--debug",
        "--path",
        "crates/norm-est",
        "--example",
        "noisy_norms",
        "--root",
        &prefix,
        "--target-dir",
        target,
    ];
    output(root(), "cargo", &install)?;
    let tool = format!("{prefix}/bin/noisy_norms");
    let shown = output(scratch, &tool, &[])?;
    ensure!(
        shown.contains("digits") && shown.contains("breast cancer"),
        "noisy_norms showed {shown}"
    );
    std::fs::write(scratch.join("rows.csv"), "x,y\n300,400\n")?;
    let line = output(scratch, &tool, &["rows.csv", "--noise-std", "1"])?;
    let estimate: f64 = line.split('\t').next().unwrap_or("").parse()?;
    ensure!((estimate - 500.0).abs() < 0.01, "noisy_norms gave {line}");
    let tree = output(
        root(),
        "cargo",
        &["tree", "-q", "-p", "norm-est", "-e", "normal,dev"],
    )?;
    ensure!(!tree.contains("faer"), "noisy_norms needs faer");
    println!("ok: noisy_norms installed");
    Ok(())
}

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (scratch, version) = (scratch.path(), env!("CARGO_PKG_VERSION"));
    let target = root().join("target/install-check").display().to_string();
    // The projects below build what the archives hold, so cargo need not verify them first.
    let package = [
        "package",
        "-q",
        "--workspace",
        "--exclude",
        "xtask",
        "--no-verify",
        "--allow-dirty",
        "--target-dir",
        &target,
    ];
    output(root(), "cargo", &package)?;
    let alone = [
        "package",
        "-q",
        "-p",
        "norm-est",
        "--no-verify",
        "--allow-dirty",
        "--target-dir",
        &format!("{target}/alone"),
    ];
    let alone = Command::new("cargo")
        .args(alone)
        .current_dir(root())
        .output()?;
    ensure!(
        String::from_utf8_lossy(&alone.stderr).contains("specfun") && !alone.status.success(),
        "norm-est can be packaged against the specfun on crates.io"
    );
    let mut patches = String::from("[patch.crates-io]\n");
    for (name, _) in CRATES {
        output(
            scratch,
            "tar",
            &["-xzf", &format!("{target}/package/{name}-{version}.crate")],
        )?;
        patches += &format!("{name} = {{ path = '../{name}-{version}' }}\n");
    }
    let git = format!(
        "git = 'file://{}', rev = '{}'",
        root().display(),
        output(root(), "git", &["rev-parse", "HEAD"])?.trim()
    );
    install_tool(scratch, &target)?;
    for (name, all) in CRATES {
        let archive = format!("path = '../{name}-{version}'");
        for (label, source, patches) in [("git", &git, ""), ("its archive", &archive, &patches)] {
            for features in std::collections::BTreeSet::from([&[], all]) {
                let project = scratch.join("user");
                std::fs::create_dir_all(project.join("src"))?;
                let manifest = format!(
                    "[package]\nname = 'user'\nedition = '2024'\n[profile.dev]\ndebug = false\n\
                     [dependencies]\n{name} = {{ {source}, features = {features:?} }}\n{patches}"
                );
                std::fs::write(project.join("Cargo.toml"), manifest)?;
                let readme =
                    std::fs::read_to_string(scratch.join(format!("{name}-{version}/README.md")))?;
                std::fs::write(project.join("src/main.rs"), program(&readme)?)?;
                output(&project, "cargo", &["run", "-q", "--target-dir", &target])?;
                let tree = output(&project, "cargo", &["tree", "-q", "--prefix", "none"])?;
                let ours = |line: &&str| {
                    CRATES
                        .iter()
                        .any(|(name, _)| line.starts_with(&format!("{name} v")))
                };
                ensure!(
                    tree.lines().filter(ours).all(|line| line.contains('/')),
                    "{name} took a namesake from crates.io"
                );
                let is_light = !tree.contains("nalgebra") && !tree.contains("faer");
                ensure!(
                    is_light || name != "norm-est" || !features.is_empty(),
                    "norm-est pulls in nalgebra or faer"
                );
                println!("ok: {name} from {label} with features {features:?}");
            }
        }
    }
    Ok(())
}
