//! NumPy arrays of any numeric type.

use super::Numbers::{self, ComplexDouble, ComplexSingle, Double, Single};
use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use ndarray_npy::ReadableElement;
use ndarray_npy::npy::header::{Header, Layout};
use std::io::Read;

/// `size` counts the header too.
pub fn read(reader: impl Read, size: u64) -> Result<Numbers> {
    let mut reader = reader.take(size);
    let mut header = Header::from_reader(&mut reader).context("not a .npy file, or cut short")?;
    let dtype = header.type_descriptor.clone();
    macro_rules! widened {
        ($type:ty) => {
            Double(array::<$type>(reader, &header)?.mapv(|value| value as f64))
        };
    }
    Ok(
        match dtype
            .as_string()
            .map(|name| name.trim_start_matches(['<', '>', '|']))
        {
            Some("f8") => Double(array(reader, &header)?),
            Some("f4") => Single(array(reader, &header)?),
            Some("c16") => ComplexDouble(array(reader, &header)?),
            Some("c8") => ComplexSingle(array(reader, &header)?),
            Some("f2") => {
                header.type_descriptor = dtype.to_string().replace('f', "u").parse()?;
                Single(array(reader, &header)?.mapv(|bits| half::f16::from_bits(bits).to_f32()))
            }
            Some("i8") => widened!(i64),
            Some("i4") => widened!(i32),
            Some("i2") => widened!(i16),
            Some("i1") => widened!(i8),
            Some("u8") => widened!(u64),
            Some("u4") => widened!(u32),
            Some("u2") => widened!(u16),
            Some("u1") => widened!(u8),
            _ => bail!("the dtype is {dtype}, expected a float, complex or integer type"),
        },
    )
}

fn array<T: ReadableElement>(data: std::io::Take<impl Read>, header: &Header) -> Result<ArrayD<T>> {
    let (shape, found) = (&header.shape, data.limit());
    let len = shape
        .iter()
        .fold(1, |len: usize, &side| len.saturating_mul(side));
    let needed = len.saturating_mul(size_of::<T>());
    ensure!(
        needed as u64 == found,
        "the shape {shape:?} needs {needed} bytes of data, found {found}"
    );
    std::hint::black_box(&mut Vec::<T>::new())
        .try_reserve_exact(len)
        .context("the array does not fit in memory")?;
    let values = T::read_to_end_exact_vec(data, &header.type_descriptor, len)?;
    Ok(ArrayD::from_shape_vec(
        IxDyn(shape).set_f(header.layout == Layout::Fortran),
        values,
    )?)
}
