//! Each root module of a crate uses only those before it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The text without its comments, which may link anywhere.
fn code(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines()
        .filter_map(|line| line.split("//").next())
        .collect::<Vec<_>>()
        .join(" ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The paths that a `use` tree starts, given the text from its first name or brace on.
fn branches(text: &str) -> Vec<&str> {
    let Some(inside) = text.strip_prefix('{') else {
        return vec![text];
    };
    let (mut depth, mut start, mut found) = (0, 0, Vec::new());
    for (at, c) in inside.char_indices() {
        if depth == 0 && matches!(c, ',' | '}') {
            found.push(&inside[start..at]);
            start = at + 1;
        }
        depth += i32::from(c == '{') - i32::from(c == '}');
        if depth < 0 {
            break;
        }
    }
    found
}

fn assert_layered(name: &str, layers: &str) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../crates/{name}/src"));
    let (layers, front): (Vec<_>, _) = (words(layers).collect(), code(&source.join("lib.rs")));
    let mut declared: Vec<_> = front
        .split("mod ")
        .skip(1)
        .filter_map(|rest| words(rest).next())
        .collect();
    declared.sort_by_key(|module| layers.iter().position(|layer| layer == module));
    assert!(declared == layers && layers.len() <= 12, "{declared:?}");

    // A name at the root belongs to the module that it is taken from.
    let mut level: BTreeMap<&str, usize> = layers.iter().copied().zip(0..).collect();
    for branch in front
        .split("use ")
        .skip(1)
        .flat_map(|rest| branches(rest.split(';').next().unwrap()))
    {
        if let Some(home) = words(branch)
            .next()
            .and_then(|first| layers.iter().position(|&layer| layer == first))
        {
            words(branch).for_each(|word| _ = level.entry(word).or_insert(home));
        }
    }
    let mut uses = 0;
    for (own, layer) in layers.iter().enumerate() {
        for file in files(&source.join(layer)) {
            let text = code(&file);
            for used in text
                .split("crate::")
                .skip(1)
                .flat_map(branches)
                .filter_map(|branch| words(branch).next())
            {
                assert!(
                    level.get(used).is_none_or(|&other| other <= own),
                    "{} uses {used}",
                    file.display()
                );
                uses += usize::from(level.contains_key(used));
            }
        }
    }
    assert!(uses > 50, "only {uses} uses were read");
}

#[test]
fn lmmse_is_layered() {
    assert_layered(
        "lmmse",
        "error linalg covariance solve gaussian estimator univariate state_space wiener radio stored",
    );
}

#[test]
fn norm_est_is_layered() {
    assert_layered(
        "norm-est",
        "error rows law white correlated adaptive goodness stored",
    );
}
