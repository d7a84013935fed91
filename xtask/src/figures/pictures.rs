//! The figure that shows an image before and after.

use anyhow::Result;
use base64::Engine;
use lmmse::Scalar;
use lmmse::nalgebra::DMatrix;
use sim::Runner;
use std::fmt::Write;

const SIDE: usize = 96;
/// The pixels are shown this much larger.
const ZOOM: usize = 2;
const GAP: usize = 12;

/// Shading, a ring, a dark square and rings of rising frequency, with values from 0 to 1.
fn scene(y: usize, x: usize) -> f64 {
    let (x, y) = (x as f64, y as f64);
    let (ring, ripple) = ((x - 32.0).hypot(y - 32.0), (x - 100.0).hypot(y - 100.0));
    match () {
        () if (12.0..22.0).contains(&ring) => 0.85,
        () if (x - 74.0).abs() + (y - 26.0).abs() < 17.0 => 0.1,
        () if ripple < 52.0 => 0.5 + 0.25 * (ripple * ripple / 140.0).cos(),
        () => 0.25 + y / 300.0,
    }
}

fn png(image: &DMatrix<f64>) -> Result<String> {
    let grey = |value: &f64| (value * 255.0).round() as u8;
    let pixels: Vec<u8> = image.transpose().iter().map(grey).collect();
    let mut bytes = Vec::new();
    let mut writer = png::Encoder::new(&mut bytes, SIDE as u32, SIDE as u32).write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(base64::engine::general_purpose::STANDARD.encode(bytes))
}

pub fn denoised_image() -> Result<String> {
    let mut rng = Runner::new(7, 1).rng_for(0);
    let mut noise =
        |std: f64| DMatrix::from_fn(SIDE, SIDE, |_, _| std * f64::standard_normal(&mut rng));
    let sharp = DMatrix::from_fn(SIDE, SIDE, |y, x| scene(y + 3, x + 3));
    let noisy = &sharp + noise(0.12);
    let around = |y, x| DMatrix::from_fn(7, 7, |i, j| scene(y + i, x + j)).mean();
    let blurred = DMatrix::from_fn(SIDE, SIDE, around) + noise(0.005);
    let denoised = lmmse::denoise_image(&noisy, None)?.image;
    let deblurred = lmmse::deblur_image(&blurred, &DMatrix::repeat(7, 7, 1.0 / 49.0), None)?.image;
    let panels = [
        ("Noisy", noisy),
        ("Denoised", denoised),
        ("Blurred", blurred),
        ("Deblurred", deblurred),
    ];

    let side = SIDE * ZOOM;
    let (width, height) = (4 * (side + GAP) + GAP, side + 4 * GAP);
    let mut svg = format!(
        "<svg width=\"{width}\" height=\"{height}\" xmlns=\"http://www.w3.org/2000/svg\" \
         font-family=\"sans-serif\" font-size=\"15\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    for (index, (name, image)) in panels.iter().enumerate() {
        let psnr = -10.0 * ((image - &sharp).norm_squared() / sharp.len() as f64).log10();
        let (x, y) = (GAP + index * (side + GAP), 3 * GAP);
        writeln!(
            svg,
            r#"<text x="{x}" y="{}">{name}, PSNR {psnr:.1} dB</text>"#,
            2 * GAP
        )?;
        writeln!(
            svg,
            r#"<image x="{x}" y="{y}" width="{side}" height="{side}" style="image-rendering:pixelated" href="data:image/png;base64,{}"/>"#,
            png(image)?
        )?;
    }
    Ok(svg + "</svg>\n")
}
