//! Reads an array of numbers from a `.npy`, `.npz` or CSV file. A missing value is NaN.
//!
//! The examples of more than one crate share this folder, and each uses part of it.
#![allow(dead_code)]

mod npy;
mod text;

use anyhow::{Context, Result, bail};
use ndarray::ArrayD;
use num_complex::{Complex32, Complex64};
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

/// Floats keep their precision, so that a file needs no more memory than its size.
#[derive(Debug, PartialEq)]
pub enum Numbers {
    Single(ArrayD<f32>),
    Double(ArrayD<f64>),
    ComplexSingle(ArrayD<Complex32>),
    ComplexDouble(ArrayD<Complex64>),
}

impl Numbers {
    pub fn into_real(self) -> Result<ArrayD<f64>> {
        match self {
            Self::Single(values) => Ok(values.mapv(f64::from)),
            Self::Double(values) => Ok(values),
            _ => bail!("the numbers are complex, expected real ones"),
        }
    }
}

/// `columns` picks columns of a CSV file, by name or by number from 1, or an array of a `.npz` file.
/// If it is empty, all are read. A CSV file gives two axes.
pub fn read(path: &Path, columns: &[String]) -> Result<Numbers> {
    let mut file = std::fs::File::open(path)?;
    if file.metadata()?.is_file() {
        return from_reader(file.metadata()?.len(), BufReader::new(file), columns);
    }
    let mut piped = Vec::new();
    file.read_to_end(&mut piped)?;
    from_bytes(&piped, columns)
}

pub fn from_bytes(bytes: &[u8], columns: &[String]) -> Result<Numbers> {
    from_reader(bytes.len() as u64, Cursor::new(bytes), columns)
}

fn from_reader(size: u64, mut reader: impl BufRead + Seek, columns: &[String]) -> Result<Numbers> {
    match reader.fill_buf()? {
        [0x93, ..] if columns.is_empty() => npy::read(reader, size),
        [0x93, ..] => bail!("a .npy file has no named columns; leave out --column"),
        [b'P', b'K', 3, 4, ..] => {
            let mut archive =
                zip::ZipArchive::new(reader).context("the .npz file is damaged or cut short")?;
            let names = archive
                .file_names()
                .filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned()));
            let names: Vec<String> = names.collect();
            let name = match (columns, &names[..]) {
                (_, []) => bail!(
                    "unknown format: an archive with no .npy array, such as a workbook; save it as CSV"
                ),
                ([], [name]) => name,
                ([name], _) if names.contains(name) => name,
                _ => bail!("the arrays are {names:?}; pick one with --column NAME"),
            };
            let entry = archive.by_name(&format!("{name}.npy"))?;
            let size = entry.size();
            npy::read(entry, size).with_context(|| format!("array {name:?}"))
        }
        _ => Ok(Numbers::Double(text::read(reader, columns)?.into_dyn())),
    }
}
