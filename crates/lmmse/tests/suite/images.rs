use lmmse::nalgebra::DMatrix;
use lmmse::{Complex, deblur_image, denoise_image};

use crate::support::*;

/// Shading, a disc, a slanted edge and stripes, with values from about 0 to 1.
fn scene(y: usize, x: usize) -> f64 {
    let (x, y) = (x as f64, y as f64);
    let disc = f64::from((x - 40.0).hypot(y - 45.0) < 22.0);
    let stripes = f64::from(x + 0.4 * y > 95.0) * (0.2 + 0.15 * (0.5 * x + 0.3 * y).sin());
    0.1 + 0.003 * y + 0.4 * disc + stripes
}

fn error(found: &DMatrix<f64>, truth: &DMatrix<f64>) -> f64 {
    mean_square_gap(found.as_slice(), truth.as_slice())
}

#[test]
fn an_image_is_denoised_up_to_its_borders_with_its_predicted_error() {
    let mut draws = Draws::new(90);
    for (rows, columns) in [(97, 130), (600, 110)] {
        let clean = DMatrix::from_fn(rows, columns, scene);
        let noisy = &clean + draws.matrix::<f64>(rows, columns) * 0.08;
        let found = denoise_image(&noisy, None).unwrap();
        assert_near(found.noise_variance, 0.0064, 0.1);
        let whole = error(&found.image, &clean);
        assert!(
            whole < 0.0064 / 8.0 && (0.5..2.0).contains(&(found.mse / whole)),
            "{whole} {}",
            found.mse
        );
        let gaps = found.image - clean;
        let sides = [0, rows - 1]
            .map(|y| gaps.row(y).norm_squared())
            .into_iter();
        let rim: f64 = sides
            .chain([0, columns - 1].map(|x| gaps.column(x).norm_squared()))
            .sum();
        assert!(rim / (2 * (rows + columns)) as f64 <= 0.0064 / 4.0);
    }
}

#[test]
fn a_complex_image_is_denoised() {
    let clean = DMatrix::from_fn(80, 90, |y, x| Complex::cis(0.1 * x as f64) * scene(y, x));
    let noisy = &clean + Draws::new(91).matrix::<Complex<f64>>(80, 90).scale(0.1);
    let found = denoise_image(&noisy, None).unwrap().image;
    assert!(mean_square_gap(found.as_slice(), clean.as_slice()) < 0.01 / 6.0);
}

#[test]
fn images_of_any_shape_are_taken_and_clean_ones_are_unchanged() {
    let mut draws = Draws::new(92);
    for (rows, columns) in [(1, 1), (1, 40), (40, 1), (2, 3), (3, 70), (70, 2), (17, 17)] {
        let clean = DMatrix::from_fn(rows, columns, |y, x| f64::from(x > 20 || y > 30));
        assert_eq!(denoise_image(&clean, None).unwrap().image, clean);
        let noise = draws.matrix::<f64>(rows, columns) * 0.1;
        let found = denoise_image(&(&clean + &noise), Some(0.01)).unwrap().image;
        assert!(error(&found, &clean) <= 1.5 * noise.norm_squared() / noise.len() as f64);
        for level in [None, Some(0.01), Some(1e300)] {
            let doubled =
                deblur_image(&(&clean + &noise), &DMatrix::repeat(1, 1, 0.5), level).unwrap();
            assert!(doubled.image.shape() == (rows, columns) && doubled.image.amax() < 4.0);
        }
    }
}

#[test]
fn a_blur_is_undone_without_ringing_from_the_borders() {
    let (mut draws, size) = (Draws::new(93), 120);
    let lopsided = DMatrix::from_fn(4, 7, |y, x| f64::from(x / 2 == y) * (1.0 + x as f64) / 28.0);
    for (blur, noise_std) in [(DMatrix::repeat(5, 5, 0.04), 0.005), (lopsided, 0.001)] {
        let (rows, columns) = blur.shape();
        // The scene goes on beyond the picture, as it does for a camera.
        let sharp = DMatrix::from_fn(size, size, |y, x| scene(y + 10, x + 10));
        let blurred = DMatrix::from_fn(size, size, |y, x| {
            let source = |i, j| scene(y + 10 + rows / 2 - i, x + 10 + columns / 2 - j);
            DMatrix::from_fn(rows, columns, source).dot(&blur)
        });
        let seen = &blurred + draws.matrix::<f64>(size, size) * noise_std;
        let found = deblur_image(&seen, &blur, None).unwrap();
        assert_near(found.noise_variance, noise_std * noise_std, 0.35);
        assert!(error(&found.image, &sharp) < 0.25 * error(&seen, &sharp));
        // The scene is smooth along its left and lower borders, and far from the opposite ones.
        let gaps = found.image - &sharp;
        assert!(
            gaps.view((0, 0), (size, 4)).amax() < 0.04
                && gaps.view((size - 4, 0), (4, 25)).amax() < 0.04
        );
    }
}

#[test]
fn bad_images_are_refused_by_name() {
    let (mut image, blur) = (DMatrix::repeat(8, 8, 1.0), DMatrix::repeat(3, 3, 1.0));
    assert_refused(denoise_image(&image, Some(-1.0)), "noise_variance is -1");
    assert_refused(
        denoise_image(&DMatrix::<f64>::zeros(0, 3), None),
        "noisy has size 0",
    );
    assert_refused(
        deblur_image(&blur, &image, None),
        "the blur's height is too large",
    );
    assert_refused(
        deblur_image(&image, &(&blur * 0.0), None),
        "the sum of blur is 0",
    );
    assert_close(
        &deblur_image(&image, &blur, None).unwrap().image,
        &(&image / 9.0),
        1e-12,
    );
    image[(2, 5)] = f64::NAN;
    assert_refused(denoise_image(&image, None), "NaN at row 2, column 5");
    assert_refused(deblur_image(&image, &blur, None), "NaN at row 2, column 5");
}
