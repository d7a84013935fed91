//! All integration tests, in one binary so that they link once.

/// Runs a test that is generic over the scalar for both `f64` and `Complex<f64>`.
macro_rules! real_and_complex {
    ($($test:ident),+ $(,)?) => {
        mod real {
            $(#[test] fn $test() { super::$test::<f64>(); })+
        }
        mod complex {
            $(#[test] fn $test() { super::$test::<lmmse::Complex<f64>>(); })+
        }
    };
}

mod allocations;
mod bad_input;
mod denoising;
mod estimator;
mod fir;
mod fitting;
mod gaussian;
mod images;
mod kalman;
mod lecture;
mod moments;
mod published_series;
mod radio;
mod radio_bits;
mod radio_channel;
mod reference_models;
mod reference_series;
mod rounding;
mod sequential;
mod spectral;
mod state_space;
#[cfg(feature = "serde")]
mod stored;
mod support;
mod univariate;
