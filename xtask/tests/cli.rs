//! The tasks as a user runs them.

use std::path::Path;
use std::process::{Command, Output};

fn xtask(args: &str, more: &[&Path]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_xtask"))
        .args(args.split(' '))
        .args(more)
        .output()
        .unwrap()
}

#[test]
fn simulate_writes_csv_that_agrees_with_theory() {
    let output = xtask(
        "simulate --dim 3 --noise-std 1 --trials 20000 --seed 5 --format csv",
        &[],
    );
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(&output.stdout[..])
            .deserialize()
            .map(Result::unwrap)
            .collect();
    let exact = [
        1.18028136579451,
        0.590140682897256,
        0.357165017681861,
        0.346013313734624,
    ];
    assert_eq!((rows.len(), rows[3]["estimator"].as_str()), (4, "optimal"));
    for (row, exact) in rows.iter().zip(exact) {
        let number = |column: &str| row[column].parse::<f64>().unwrap();
        assert!(
            (number("exact") - exact).abs() < 1e-13
                && (number("mse") - exact).abs() < 4.0 * number("std_error")
        );
    }
    assert!(output.stderr.is_empty());
}

#[test]
fn a_sweep_gives_json_and_a_plot() {
    let folder = tempfile::tempdir().unwrap();
    let plot = folder.path().join("sweep.svg");
    let output = xtask(
        "simulate --dim 2,9 --noise-std 0,0.5,40 --trials 50 --full-vectors --format json --plot",
        &[&plot],
    );
    assert_eq!(
        serde_json::from_slice::<Vec<serde_json::Value>>(&output.stdout)
            .unwrap()
            .len(),
        24
    );
    assert!(
        std::fs::read_to_string(plot)
            .unwrap()
            .contains("optimal, n = 9")
    );
}

#[test]
fn bad_arguments_get_one_line() {
    let cases = [
        ("--dim 0 --noise-std 1", "dim is 0"),
        ("--dim x --noise-std 1", "--dim"),
        ("--dim 3 --noise-std -1", "noise_std is -1"),
        ("--dim 3 --noise-std nan", "noise_std is NaN"),
        ("--dim 3", "--noise-std"),
        ("--dim 3 --noise-std 1 --trials 0", "--trials"),
        ("--dim 3 --noise-std 1 --format xml", "csv, json"),
        (
            "--dim 3 --noise-std 1 --plot no/such/folder.svg",
            "no folder",
        ),
    ];
    for (args, reason) in cases {
        let output = xtask(&format!("simulate {args}"), &[]);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && message.lines().count() == 1 && message.contains(reason),
            "{message}"
        );
    }
}

#[test]
fn every_test_named_on_the_results_page_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let sources: String = ["norm-est", "lmmse", "sim"]
        .iter()
        .flat_map(|name| {
            std::fs::read_dir(root.join(format!("crates/{name}/tests/suite"))).unwrap()
        })
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap_or_default())
        .collect();
    let page = std::fs::read_to_string(root.join("docs/results.md")).unwrap();
    let rows = page
        .lines()
        .filter(|line| line.matches('|').count() >= 4 && line.ends_with("` |"));
    let names: Vec<_> = rows
        .flat_map(|row| {
            row.rsplit(" | ")
                .next()
                .unwrap()
                .split('`')
                .skip(1)
                .step_by(2)
        })
        .collect();
    assert!(names.len() > 25);
    for name in names {
        assert!(
            sources.contains(&format!("fn {name}")),
            "no test is called {name}"
        );
    }
}
