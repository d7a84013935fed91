//! Reads a NumPy file of any real type as rows of `f64`.

use anyhow::{Context, Result, bail, ensure};
use ndarray::{Array2, ShapeBuilder};
use ndarray_npy::ReadableElement;
use ndarray_npy::npy::header::{Header, Layout};

/// A one-dimensional array is one row.
pub fn rows(mut bytes: &[u8]) -> Result<Array2<f64>> {
    let header = Header::from_reader(&mut bytes).context("not a .npy file, or cut short")?;
    let shape = match header.shape[..] {
        [dim] => (1, dim),
        [rows, dim] => (rows, dim),
        _ => bail!(
            "the shape is {:?}, expected one vector per row",
            header.shape
        ),
    };
    let dtype = &header.type_descriptor;
    let len = shape.0.saturating_mul(shape.1);
    macro_rules! read {
        ($type:ty) => {
            read!($type, dtype, |value| value as f64)
        };
        ($type:ty, $dtype:expr, $convert:expr) => {{
            let needed = len.saturating_mul(size_of::<$type>());
            ensure!(
                needed == bytes.len(),
                "the shape {shape:?} needs {needed} bytes of data, found {}",
                bytes.len()
            );
            <$type>::read_to_end_exact_vec(bytes, $dtype, len)?
                .into_iter()
                .map($convert)
                .collect()
        }};
    }
    let values: Vec<f64> = match dtype
        .as_string()
        .map(|name| name.trim_start_matches(['<', '>', '|']))
    {
        Some("f8") => read!(f64, dtype, f64::from),
        Some("f4") => read!(f32),
        Some("f2") => {
            let bits = dtype.to_string().replace('f', "u").parse()?;
            read!(u16, &bits, |bits| half::f16::from_bits(bits).to_f64())
        }
        Some("i8") => read!(i64),
        Some("i4") => read!(i32),
        Some("i2") => read!(i16),
        Some("i1") => read!(i8),
        Some("u8") => read!(u64),
        Some("u4") => read!(u32),
        Some("u2") => read!(u16),
        Some("u1") => read!(u8),
        _ => bail!("the dtype is {dtype}, expected a float or integer type"),
    };
    Ok(Array2::from_shape_vec(
        shape.set_f(header.layout == Layout::Fortran),
        values,
    )?)
}

#[cfg(test)]
mod tests {
    use super::rows;
    use ndarray::{Array3, array};
    use ndarray_npy::WriteNpyExt;

    fn bytes(array: &impl WriteNpyExt) -> Vec<u8> {
        let mut bytes = Vec::new();
        array.write_npy(&mut bytes).unwrap();
        bytes
    }

    fn replaced(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
        let at = bytes
            .windows(from.len())
            .position(|window| window == from.as_bytes())
            .unwrap();
        [&bytes[..at], to.as_bytes(), &bytes[at + to.len()..]].concat()
    }

    #[test]
    fn reads_types_and_orders() {
        let expected = array![[1.0, -2.0], [3.0, 4.0]];
        assert_eq!(rows(&bytes(&array![[1i16, -2], [3, 4]])).unwrap(), expected);
        assert_eq!(
            rows(&bytes(&array![[1f32, 3.0], [-2.0, 4.0]].t())).unwrap(),
            expected
        );
        let halves = replaced(
            &bytes(&array![[0x3c00u16, 0xc000], [0x4200, 0x4400]]),
            "u2",
            "f2",
        );
        assert_eq!(rows(&halves).unwrap(), expected);
        assert_eq!(rows(&bytes(&array![7u8, 9])).unwrap(), array![[7.0, 9.0]]);
    }

    #[test]
    fn names_what_is_wrong_with_a_file() {
        let good = bytes(&array![[1.0, 2.0]]);
        let message = |bytes: &[u8]| rows(bytes).unwrap_err().to_string();
        assert!((0..good.len()).all(|len| rows(&good[..len]).is_err()));
        assert!(message(&good[..good.len() - 1]).contains("needs 16 bytes of data, found 15"));
        assert!(
            message(&replaced(&good, "(1, 2)", "(99999999999, 99999999999)}")).contains("needs")
        );
        assert!(message(&replaced(&good, "f8", "c8")).contains("dtype"));
        assert!(message(&bytes(&Array3::<f64>::zeros((1, 2, 3)))).contains("[1, 2, 3]"));
    }
}
