//! Tables in text: separated by commas, semicolons, tabs or spaces, with or without a header.

use anyhow::{Context, Result, bail, ensure};
use ndarray::Array2;
use std::io::Read;

const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "<na>", "null", "none", "?"];

pub fn read(reader: impl Read, columns: &[String]) -> Result<Array2<f64>> {
    let mut bytes = Vec::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(reader)
        .read_to_end(&mut bytes)?;
    ensure!(
        !bytes.contains(&0),
        "unknown format, expected .npy, .npz or CSV"
    );
    let text = String::from_utf8_lossy(&bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('−', "-");
    let lines: Vec<&str> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let typical = lines.get(lines.len() / 2).context("the file is empty")?;
    let unquoted: String = typical.split('"').step_by(2).collect();
    let delimiter = b"\t;|,"
        .iter()
        .copied()
        .find(|&mark| unquoted.contains(char::from(mark)));
    let delimiter = delimiter.unwrap_or(if unquoted.trim().contains(' ') {
        b' '
    } else {
        b','
    });
    // A comma that does not separate cells is a decimal one, unless points are.
    let has_decimal_comma = delimiter != b',' && !typical.contains('.');
    let number = |cell: &str| {
        cell.parse().ok().or_else(|| {
            has_decimal_comma.then(|| cell.replacen(',', ".", 1).parse::<f64>().ok())?
        })
    };
    // Spreadsheets write errors such as #DIV/0! and #NAME?.
    let is_error =
        |cell: &str| cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    let is_missing =
        |cell: &str| is_error(cell) || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word));

    let mut records = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let (mut header, mut picked, mut width) = (Vec::<String>::new(), Vec::new(), 0);
    let (mut values, mut filled, mut record) = (Vec::new(), 0, csv::StringRecord::new());
    while records.read_record(&mut record)? {
        // The reader counts a record from the blank lines before it.
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        let line = || {
            1 + text[..text.len() - text[start..].trim_start_matches('\n').len()]
                .matches('\n')
                .count()
        };
        let mut cells: Vec<&str> = record
            .iter()
            .map(str::trim)
            .filter(|cell| delimiter != b' ' || !cell.is_empty())
            .collect();
        let is_comment = cells
            .first()
            .is_some_and(|cell| cell.starts_with('#') && !is_missing(cell));
        if text[start..]
            .trim_start_matches('\n')
            .lines()
            .next()
            .is_none_or(|line| line.trim().is_empty())
            || is_comment && width > 0
        {
            continue;
        }
        if width == 0 {
            let has_words = cells.iter().any(|cell| !is_missing(cell));
            if is_comment
                || is_numbering(&cells)
                || has_words && cells.iter().all(|cell| number(cell).is_none())
            {
                eprintln!("line {} is taken for a heading", line());
                cells.retain(|&cell| cell != "#");
                header = cells
                    .iter()
                    .map(|cell| cell.trim_start_matches(['#', ' ']).into())
                    .collect();
                // A comment is taken for the names only where some are asked for.
                header.truncate(if is_comment && columns.is_empty() {
                    0
                } else {
                    usize::MAX
                });
                continue;
            }
            if header.is_empty() && !has_words && cells.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            // A delimiter at the end of each line makes no column.
            let is_unnamed = header.get(cells.len() - 1).is_none_or(String::is_empty);
            let is_spare = is_unnamed
                && cells.len() > 1
                && cells.ends_with(&[""])
                && lines[lines.len() / 2..]
                    .iter()
                    .all(|line| line.trim_end_matches(' ').ends_with(char::from(delimiter)));
            width = (cells.len() - usize::from(is_spare)).max(1);
            let named = header
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(width, |last| last + 1);
            ensure!(
                named == width,
                "line {} has {width} cells, but the header has {named}",
                line()
            );
            picked = pick(columns, &header, width)?;
        }
        let is_blank = cells.iter().all(|cell| cell.is_empty());
        let fits = cells.len() >= width && cells[width..].iter().all(|cell| cell.is_empty());
        ensure!(
            fits || is_blank,
            "line {} has {} cells, expected {width}",
            line(),
            cells.len()
        );
        for &column in &picked {
            let cell = cells.get(column).unwrap_or(&"");
            match number(cell) {
                Some(value) => values.push(value),
                None if is_missing(cell) => values.push(f64::NAN),
                None => bail!(
                    "line {}, column {} is {cell:?}, expected a number; --column picks the columns to read",
                    line(),
                    column + 1
                ),
            }
        }
        if !is_blank || width == 1 {
            filled = values.len();
        }
    }
    ensure!(
        filled > 0,
        "there is no row of numbers, expected .npy, .npz or CSV"
    );
    // Spreadsheets leave empty rows at the end.
    values.truncate(filled);
    Ok(Array2::from_shape_vec(
        (filled / picked.len(), picked.len()),
        values,
    )?)
}

/// Whether this is the header 0, 1, 2, … that pandas gives unnamed columns.
fn is_numbering(cells: &[&str]) -> bool {
    let names = cells.strip_prefix(&[""]).unwrap_or(cells);
    cells.len() > 1
        && !names.is_empty()
        && names
            .iter()
            .enumerate()
            .all(|(i, name)| *name == i.to_string())
}

fn pick(columns: &[String], header: &[String], width: usize) -> Result<Vec<usize>> {
    if columns.is_empty() {
        // pandas and R write the row labels first, with no name.
        let has_labels = width > 1 && header.first().is_some_and(String::is_empty);
        return Ok((usize::from(has_labels)..width).collect());
    }
    let find = |name: &String| {
        let numbered = name
            .parse()
            .ok()
            .filter(|number| (1..=width).contains(number))
            .map(|number| number - 1);
        let named = || {
            header
                .iter()
                .take(width)
                .position(|title| title.eq_ignore_ascii_case(name))
        };
        numbered.or_else(named).with_context(|| {
            format!("there is no column {name:?}, expected 1 to {width} or one of {header:?}")
        })
    };
    columns.iter().map(find).collect()
}
