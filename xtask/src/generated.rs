//! Generated files: written, or checked against what is committed.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

/// The workspace's top folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

/// A file under docs/ and what it should hold.
pub struct Generated {
    path: PathBuf,
    contents: String,
}

impl Generated {
    /// `name` is relative to docs/.
    pub fn new(name: &str, contents: String) -> Self {
        Self {
            path: Path::new("docs").join(name),
            contents,
        }
    }

    fn is_current(&self) -> bool {
        let found = std::fs::read_to_string(root().join(&self.path));
        // By lines, since git may have changed the line endings. A picture's bytes depend on the
        // compressor and on single-precision rounding, so its caption stands for it.
        fn lines(text: &str) -> impl Iterator<Item = Option<&str>> {
            text.lines().map(|line| line.split(";base64,").next())
        }
        found.is_ok_and(|found| lines(&found).eq(lines(&self.contents)))
    }
}

/// Writes the files that differ or, under `check`, fails and names them.
pub fn update(files: &[Generated], check: bool) -> Result<()> {
    let stale: Vec<_> = files.iter().filter(|file| !file.is_current()).collect();
    if check {
        let names: Vec<_> = stale
            .iter()
            .map(|file| file.path.display().to_string())
            .collect();
        ensure!(
            stale.is_empty(),
            "stale: {}; run again without --check",
            names.join(", ")
        );
    }
    for file in stale {
        let path = root().join(&file.path);
        std::fs::create_dir_all(path.parent().unwrap_or(root()))
            .and_then(|()| std::fs::write(&path, &file.contents))
            .with_context(|| format!("cannot write {}", path.display()))?;
        println!("wrote {}", file.path.display());
    }
    Ok(())
}

/// A Markdown table.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = format!(
        "| {} |\n|{}\n",
        header.join(" | "),
        " --- |".repeat(header.len())
    );
    text.extend(
        rows.into_iter()
            .map(|row| format!("| {} |\n", row.join(" | "))),
    );
    text
}
