//! Holds us and the peers to AVX2, on a processor that has AVX-512.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::generated::root;
use crate::install::output;

/// Whether this program is the build that [`rerun`] makes.
pub const HELD: bool = cfg!(disable_dispatch_avx512);

/// The variables that hold NumPy and OpenBLAS.
pub const PEERS: [(&str, &str); 2] = [
    ("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR"),
    ("OPENBLAS_CORETYPE", "Haswell"),
];

/// faer has no switch for its products, so they get a copy of it that never detects AVX-512.
fn copy_faer(to: &Path) -> Result<()> {
    let metadata: serde_json::Value = serde_json::from_str(&output(
        root(),
        "cargo",
        &["metadata", "--format-version", "1"],
    )?)?;
    let faer = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|package| package["name"] == "faer");
    let manifest = faer
        .and_then(|faer| faer["manifest_path"].as_str())
        .context("faer is not a dependency")?;
    std::fs::create_dir_all(to)?;
    output(to, "cp", &["-R", &manifest.replace("Cargo.toml", "."), "."])?;
    for name in ["mod.rs", "triangular.rs", "internal/mod.rs"] {
        let path = to.join("src/linalg/matmul").join(name);
        let text = std::fs::read_to_string(&path)?;
        ensure!(
            text.contains("Some(InstrSet::Avx512)"),
            "faer has changed how it picks its products"
        );
        std::fs::write(
            path,
            text.replace("Some(InstrSet::Avx512)", "Some(InstrSet::Avx256)"),
        )?;
    }
    Ok(())
}

/// Builds this program again without AVX-512, and runs it with the same arguments.
pub fn rerun() -> Result<()> {
    let (target, lock) = (root().join("target/avx2"), root().join("Cargo.lock"));
    let faer = target.join("faer");
    if !faer.exists() {
        copy_faer(&faer)?;
    }
    // The patch would stay in the lock file.
    let locked = std::fs::read(&lock)?;
    let built = Command::new("cargo")
        .args(["build", "--release", "--package", "xtask", "--config"])
        .arg(format!("patch.crates-io.faer.path='{}'", faer.display()))
        .env("CARGO_TARGET_DIR", &target)
        .env("RUSTFLAGS", "--cfg disable_dispatch_avx512")
        .current_dir(root())
        .status();
    std::fs::write(lock, locked)?;
    ensure!(built?.success(), "the build without AVX-512 failed");
    let status = Command::new(target.join("release/xtask"))
        .args(std::env::args_os().skip(1))
        .status()?;
    ensure!(status.success(), "the comparison without AVX-512 failed");
    Ok(())
}
