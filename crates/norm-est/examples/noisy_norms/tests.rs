use crate::input::{self, Numbers};
use crate::{Options, estimate, run};
use clap::Parser;
use ndarray::{Array2, Array3, ArrayD, Axis, ShapeBuilder, array};
use ndarray_npy::WriteNpyExt;
use norm_est::{AdaptiveModel, Complex};
use std::io::Write;

fn npy(array: &impl WriteNpyExt) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn replaced(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let at = bytes
        .windows(from.len())
        .position(|window| window == from.as_bytes())
        .unwrap();
    [&bytes[..at], to.as_bytes(), &bytes[at + to.len()..]].concat()
}

fn read(bytes: &[u8], columns: &[&str]) -> Result<ArrayD<f64>, String> {
    let columns: Vec<String> = columns.iter().map(|&name| name.into()).collect();
    input::from_bytes(bytes, &columns)
        .and_then(Numbers::into_real)
        .map_err(|error| format!("{error:#}"))
}

fn options(flags: &[&str]) -> Options {
    Options::parse_from([&["noisy_norms", "--noise-std", "1"], flags].concat())
}

#[test]
fn reads_numpy_types_orders_and_archives() {
    let expected = Ok(array![[1.0, -2.0], [3.0, 4.0]].into_dyn());
    let shorts = npy(&array![[1i16, -2], [3, 4]]);
    assert_eq!(read(&shorts, &[]), expected);
    assert_eq!(
        read(&npy(&array![[1f32, 3.0], [-2.0, 4.0]].t()), &[]),
        expected
    );
    let halves = replaced(
        &npy(&array![[0x3c00u16, 0xc000], [0x4200, 0x4400]]),
        "u2",
        "f2",
    );
    assert_eq!(read(&halves, &[]), expected);
    assert_eq!(read(&npz(&[("x.npy", shorts.clone())]), &[]), expected);
    let two = npz(&[("x.npy", npy(&array![1.0])), ("y.npy", shorts)]);
    assert_eq!(read(&two, &["y"]), expected);
    assert!(read(&two, &[]).unwrap_err().contains(r#"["x", "y"]"#));
    let complex = array![Complex::new(1f32, -2.0)].into_dyn();
    assert_eq!(
        input::from_bytes(&npy(&complex), &[]).unwrap(),
        Numbers::ComplexSingle(complex)
    );
}

#[test]
fn reads_tables_as_people_save_them() {
    let expected = Ok(array![[1.5, -2.0], [3.0, 4.25]].into_dyn());
    for text in [
        "1.5,-2\n3,4.25",
        "\u{feff}a,b\r\n1.5, -2\r\n\r\n3,4.25\r\n,\r\n",
        "Run 7\n\na;b\n1,5;-2\n3;4,25\n",
        "# a b\n 1.5  -2\n 3.0  4.25\n",
        "a\tb\t\n1.5\t-2\t\n\"3\"\t4.25\t\n",
        ",0,1\n0,1.5,-2\n1,3,4.25\n",
    ] {
        assert_eq!(read(text.as_bytes(), &[]), expected, "{text}");
    }
    assert_eq!(
        read(b"day,b,a\nMon,-2,1.5\nTue,4.25,3\n", &["a", "2"]),
        expected
    );
    let gaps = read(b"1,\n#DIV/0!,2\n,\n3,4\n", &[])
        .unwrap()
        .mapv(f64::is_nan);
    assert_eq!(
        gaps,
        array![[false, true], [true, false], [true, true], [false, false]].into_dyn()
    );
}

#[test]
fn names_what_is_wrong_with_a_file() {
    let good = npy(&array![[1.0, 2.0]]);
    assert!((0..good.len()).all(|len| read(&good[..len], &[]).is_err()));
    for (bytes, words) in [
        (&good[..good.len() - 1], "needs 16 bytes of data, found 15"),
        (
            &replaced(&good, "(1, 2)", "(99999999999, 99999999999)}"),
            "needs",
        ),
        (&replaced(&good, "f8", "U8"), "dtype"),
        (b"a,b\n1,2\n\n3,x\n", r#"line 4, column 2 is "x""#),
        (b"1,x\n3,4\n", r#"line 1, column 2 is "x""#),
        (b"1,2\n3,4\n5\n", "line 3 has 1 cells, expected 2"),
        (b"level\n1,5\n2,5\n", "the header has 1"),
        (b"\x89HDF\r\n\0\0", "unknown format"),
    ] {
        let message = read(bytes, &[]).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
    let negative = Numbers::Double(array![[1.0, f64::NAN], [-1.0, 2.0]].into_dyn());
    let message = estimate::file(negative, 1.0, &options(&["f", "--magnitudes", "2"])).unwrap_err();
    assert!(message.to_string().contains("at [1, 0]"), "{message}");
}

#[test]
fn results_keep_their_places_around_missing_rows_in_either_order() {
    for is_fortran in [false, true] {
        let mut ys =
            Array3::from_shape_fn((3, 4, 2).set_f(is_fortran), |(i, j, k)| (i * j + k) as f64);
        (ys[[0, 1, 0]], ys[[2, 2, 1]]) = (f64::NAN, f64::NAN);
        let complete = ys
            .rows()
            .into_iter()
            .filter(|y| !y.sum().is_nan())
            .flatten()
            .copied();
        let complete = Array2::from_shape_vec((10, 2), complete.collect()).unwrap();
        let model = AdaptiveModel::fit(complete.view(), 1.0).unwrap();
        let results = estimate::file(
            Numbers::Double(ys.clone().into_dyn()),
            1.0,
            &options(&["f"]),
        )
        .unwrap();
        assert_eq!(results.shape(), [3, 4, 3]);
        for (y, found) in ys.rows().into_iter().zip(results.lanes(Axis(2))) {
            match model.estimate(y) {
                Ok(estimate) => assert_eq!(found[0], estimate),
                Err(_) => assert!(found.iter().all(|value| value.is_nan())),
            }
        }
    }
}

#[test]
fn writes_both_formats_and_spares_its_input() {
    let folder = tempfile::tempdir().unwrap();
    let [file, csv, binary, other] =
        ["in.csv", "out.csv", "out.npy", "out.xlsx"].map(|name| folder.path().join(name));
    std::fs::write(&file, "100\n").unwrap();
    let write = |to: &std::path::Path| {
        run(&options(&[
            file.to_str().unwrap(),
            "--output",
            to.to_str().unwrap(),
        ]))
    };
    for path in [csv, binary] {
        write(&path).unwrap();
        let found = input::read(&path, &[]).unwrap().into_real().unwrap();
        assert!((found - array![[100.0, 98.040036, 101.959964]]).abs().sum() < 1e-6);
    }
    assert!(write(&other).is_err() && write(&file).is_err());
}
