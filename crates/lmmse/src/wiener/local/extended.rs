//! What a long frame sees beyond the ends of a series.

use fearless_simd::prelude::*;

use super::field::Field;
use crate::Result;
use crate::linalg::simd::dot;

/// The order of the predictor that continues a series: enough for a trend and a dozen tones.
const ORDER: usize = 32;
/// Fewer samples than this for each coefficient of the predictor would fit the noise.
const SAMPLES_PER_ORDER: usize = 6;
/// The predictor is fitted to this many samples at an end.
const FITTED: usize = 2048;

/// A series continued beyond both ends by linear prediction. A mirror would break a tone's phase,
/// which long frames would spread far inside.
pub struct Extended {
    pub field: Field,
    pub margin: usize,
}

impl Extended {
    pub fn new<S: Simd>(simd: S, series: &Field, margin: usize) -> Result<Self> {
        let len = series.width;
        let mut field = Field::zeros(len + 2 * margin, 1, series.planes)?;
        for plane in 0..series.planes {
            let (from, row) = (series.plane(plane), field.row_mut(plane, 0));
            row[margin..][..len].copy_from_slice(from);
            let end = predict(simd, &from[len - len.min(FITTED)..], margin);
            row[margin + len..].copy_from_slice(&end);
            let backwards: Vec<f64> = from.iter().take(FITTED).rev().copied().collect();
            row[..margin].copy_from_slice(&predict(simd, &backwards, margin));
            row[..margin].reverse();
        }
        Ok(Self { field, margin })
    }

    /// The same continuation around another series.
    pub fn around(&self, series: &Field) -> Result<Self> {
        let mut field = self.field.zeros_like()?;
        for plane in 0..series.planes {
            let (from, row) = (self.field.plane(plane), field.row_mut(plane, 0));
            let end = self.margin + series.width;
            row[..self.margin].copy_from_slice(&from[..self.margin]);
            row[self.margin..end].copy_from_slice(series.plane(plane));
            row[end..].copy_from_slice(&from[end..]);
        }
        Ok(Self { field, ..*self })
    }
}

/// The next `count` values by Burg's method, whose predictor is always stable.
fn predict<S: Simd>(simd: S, series: &[f64], count: usize) -> Vec<f64> {
    // Once this small beside the noise, the prediction would only decay into subnormal numbers.
    const NEGLIGIBLE: f64 = 1e-30;
    simd.vectorize(
        #[inline(always)]
        || {
            let mean = series.iter().sum::<f64>() / series.len() as f64;
            let mut values: Vec<f64> = series.iter().map(|x| x - mean).collect();
            let (mut ahead, mut behind) = (values.clone(), values.clone());
            let (order, mut filter) = (ORDER.min(series.len() / SAMPLES_PER_ORDER), vec![1.0]);
            for lag in 1..=order {
                let (ahead, behind) = (&mut ahead[lag..], &mut behind[..series.len() - lag]);
                let power = dot(simd, ahead, ahead) + dot(simd, behind, behind);
                let reflection = -2.0 * dot(simd, ahead, behind) / (power + NEGLIGIBLE);
                for (a, b) in ahead.iter_mut().zip(behind) {
                    (*a, *b) = (*a + reflection * *b, *b + reflection * *a);
                }
                filter.push(0.0);
                let pairs = filter.iter().zip(filter.iter().rev());
                filter = pairs.map(|(a, b)| a + reflection * b).collect();
            }
            let weights: Vec<f64> = filter[1..].iter().rev().map(|a| -a).collect();
            // Rounding can undo the stability of a predictor with several poles on the unit circle.
            let limit = 4.0 * values.iter().fold(0.0, |most, x| x.abs().max(most));
            for _ in 0..count {
                let next = dot(simd, &weights, &values[values.len() - order..]);
                values.push(if next.abs() < NEGLIGIBLE {
                    0.0
                } else {
                    next.max(-limit).min(limit)
                });
            }
            values[series.len()..].iter().map(|x| x + mean).collect()
        },
    )
}
