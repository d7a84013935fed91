//! Which transforms run, and the two passes over the tiles.

use fearless_simd::prelude::*;

use super::blend::{blend, normalise};
use super::colour::Colour;
use super::cosine::{ALIGNMENT, Cosine, Strips};
use super::extended::Extended;
use super::field::{Area, Field, total};
use super::fourier::Fourier;
use super::gain::Rule;
use crate::Result;
use crate::linalg::simd::vectorised;

/// The transforms and settings for one kind of data.
struct Recipe {
    /// The size and the hop of each cosine transform, in each pass.
    cosines: [&'static [(usize, usize)]; 2],
    /// The size of each Fourier transform, in each pass.
    fouriers: [&'static [usize]; 2],
    /// The threshold on the power of one real number. Noise passes 11 about once in 1,000 times; an
    /// image has weak detail nearly everywhere, and does better with 8.
    threshold: f64,
    /// See [`blend`]. A neighbourhood in an image holds enough pixels to need none.
    caution: f64,
    /// The side of a cell of the blend in frames, and at least in samples.
    cell: (usize, usize),
    /// The most columns and rows that are worked on at once, to stay in the cache.
    tile: [usize; 2],
}

/// Sizes a factor of 4 apart do as well as every power of 2, if the second pass takes those between.
const SERIES: Recipe = Recipe {
    cosines: [&[(2, 1), (8, 1), (32, 4)], &[(4, 1), (16, 4), (64, 16)]],
    fouriers: [&[32, 128, 512, 2048], &[64, 256, 1024]],
    threshold: 11.0,
    caution: 1.7,
    cell: (2, 16),
    tile: [8192, 1],
};

const IMAGE: Recipe = Recipe {
    cosines: [&[(4, 1), (8, 2), (16, 4)]; 2],
    fouriers: [&[]; 2],
    threshold: 8.0,
    caution: 1.0,
    cell: (1, 4),
    tile: [512, 64],
};

/// The threshold on the power of a complex number, which noise passes about once in 1,000 times.
const COMPLEX_THRESHOLD: f64 = 7.0;

/// The transforms for data of one shape in noise of one colour.
pub struct Plan {
    recipe: &'static Recipe,
    cosines: [Vec<Cosine>; 2],
    fouriers: [Vec<Fourier>; 2],
}

/// The outcome of a pass.
pub struct Pass {
    pub removed: Field,
    /// The mean derivative of the output in the input, with the gains' weights held fixed. It is a
    /// rough measure of the risk.
    pub freedom: f64,
}

impl Plan {
    pub fn new(shape: &Field, colour: &Colour) -> Self {
        let recipe = if shape.is_series() { &SERIES } else { &IMAGE };
        let rule = |pass: usize, parts: usize| match (pass, parts) {
            (0, 1) => Rule::Threshold {
                level: recipe.threshold,
                parts,
            },
            (0, _) => Rule::Threshold {
                level: COMPLEX_THRESHOLD,
                parts,
            },
            _ => Rule::Wiener,
        };
        let cosines = |pass: usize| {
            let sizes = recipe.cosines[pass].iter();
            let cosine =
                |&(size, hop): &_| Cosine::new(size, hop, shape, colour, rule(pass, shape.planes));
            sizes.map(cosine).collect()
        };
        let fouriers = |pass: usize| {
            let sizes = recipe.fouriers[pass]
                .iter()
                .filter(|&&size| size <= 2 * shape.width);
            sizes
                .map(|&size| Fourier::new(size, shape.planes, colour, rule(pass, 2)))
                .collect()
        };
        Self {
            recipe,
            cosines: [0, 1].map(cosines),
            fouriers: [0, 1].map(fouriers),
        }
    }

    /// Drops the Fourier transforms that are longer than `size`.
    pub fn up_to(mut self, size: usize) -> Self {
        for fouriers in &mut self.fouriers {
            fouriers.retain(|fourier| fourier.size <= size);
        }
        self
    }

    /// The series continued far enough for every frame, and for at least `margin` samples.
    pub fn extend(&self, noisy: &Field, margin: usize) -> Result<Option<Extended>> {
        let longest = self.fouriers.iter().flatten().map(|fourier| fourier.size);
        let margin = longest.fold(margin, usize::max);
        let extend = || vectorised!(simd => Extended::new(simd, noisy, margin));
        noisy.is_series().then(extend).transpose()
    }

    /// The second pass if there is a `pilot`, and else the first. `extended` is from [`Self::extend`].
    pub fn pass(
        &self,
        noisy: &Field,
        extended: Option<&Extended>,
        pilot: Option<&Field>,
    ) -> Result<Pass> {
        let long_pilot = extended.zip(pilot).map(|(ends, pilot)| ends.around(pilot));
        let long = [
            extended,
            long_pilot
                .as_ref()
                .map(|long| long.as_ref().map_err(Clone::clone))
                .transpose()?,
        ];
        let mut removed = noisy.zeros_like()?;
        let sum = vectorised!(simd => self.run(simd, noisy, pilot, long, &mut removed));
        Ok(Pass {
            removed,
            freedom: sum / noisy.len() as f64,
        })
    }

    fn tiles(&self, field: &Field) -> Vec<Area> {
        let cut = |len: usize, most: usize| {
            let size = len.div_ceil(len.div_ceil(most)).next_multiple_of(ALIGNMENT);
            (0..len)
                .step_by(size)
                .map(move |at| (at, size.min(len - at)))
        };
        let row = |(y, height)| {
            cut(field.width, self.recipe.tile[0]).map(move |(x, width)| Area {
                x,
                y,
                width,
                height,
            })
        };
        cut(field.height, self.recipe.tile[1])
            .flat_map(row)
            .collect()
    }

    /// Fills `removed`, and returns the sum of the derivatives.
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        noisy: &Field,
        pilot: Option<&Field>,
        [long, long_pilot]: [Option<&Extended>; 2],
        removed: &mut Field,
    ) -> f64 {
        let (pass, parts, tiles) = (
            usize::from(pilot.is_some()),
            noisy.planes,
            self.tiles(noisy),
        );
        let (cosines, fouriers) = (&self.cosines[pass], &self.fouriers[pass]);
        let reach = cosines.last().map_or(0, |cosine| cosine.size);
        let margin = [reach, if noisy.is_series() { 0 } else { reach }];
        let [mut data, mut guide, mut strips] = [(); 3].map(|()| Strips::new(tiles[0], margin));
        let (mut result, mut sums, mut freedom) = (Field::default(), Field::default(), 0.0);
        for area in tiles {
            data.load(simd, noisy, area);
            result.reset(area, parts + 1 + pass);
            if let Some(pilot) = pilot {
                guide.load(simd, pilot, area);
                strips.reset(simd, area, parts + 2);
                for cosine in cosines {
                    cosine.add(simd, &data, Some(&guide), &mut strips);
                }
                strips.store(&mut result);
                for (fourier, long) in fouriers.iter().zip(long.iter().cycle()) {
                    fourier.add(simd, long, long_pilot, area, &mut result);
                }
                normalise(&mut result);
            } else {
                // The start is the input itself.
                result.values[parts * area.width * area.height..].fill(1.0);
                for index in 0..cosines.len() + fouriers.len() {
                    sums.reset(area, parts + 2);
                    let size = if let Some(cosine) = cosines.get(index) {
                        strips.reset(simd, area, parts + 2);
                        cosine.add(simd, &data, None, &mut strips);
                        strips.store(&mut sums);
                        cosine.size
                    } else {
                        let fourier = &fouriers[index - cosines.len()];
                        fourier.add(simd, long.expect("a series"), None, area, &mut sums);
                        fourier.size
                    };
                    normalise(&mut sums);
                    let cell = (size * self.recipe.cell.0).max(self.recipe.cell.1);
                    blend(&mut result, &sums, cell, self.recipe.caution);
                }
            }
            for part in 0..parts {
                for y in 0..area.height {
                    let row = &mut removed.row_mut(part, area.y + y)[area.x..][..area.width];
                    row.copy_from_slice(result.row(part, y));
                }
            }
            freedom += total(result.plane(parts), |x| x);
        }
        freedom
    }
}
