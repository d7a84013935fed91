//! Shrinkage in sliding cosine transforms, which suit steps, spikes, trends and images.
//!
//! A tile is cut into as many strips as a vector has lanes, so each operation here works on that many
//! frames at once and no frame has to be gathered.

use fearless_simd::prelude::*;

use super::colour::Colour;
use super::dct::{self, Dct, Secants, Size};
use super::field::{Area, Field, mirrored};
use super::gain::{Rule, frame_weight};

/// The longest hop. Strips start at its multiples, so frames lie alike for any number of lanes.
pub const ALIGNMENT: usize = 16;

/// Added to the power of a frame's mean, which is always kept.
const CERTAIN: f64 = 1e30;

/// A tile with a margin all round, its strips side by side in the lanes.
pub struct Strips<S: Simd> {
    area: Area,
    /// The width of one strip.
    strip: usize,
    margin: [usize; 2],
    columns: usize,
    rows: usize,
    values: Vec<S::f64s>,
}

impl<S: Simd> Strips<S> {
    /// `margin` is across and down.
    pub fn new(area: Area, margin: [usize; 2]) -> Self {
        let mut strips = Self {
            area,
            strip: 0,
            margin,
            columns: 0,
            rows: 0,
            values: Vec::new(),
        };
        strips.move_to(area);
        strips
    }

    fn move_to(&mut self, area: Area) {
        self.area = area;
        self.strip = area
            .width
            .div_ceil(S::f64s::LEN)
            .next_multiple_of(ALIGNMENT);
        // An odd length keeps the rows from competing for the same sets of the cache.
        self.columns = (self.strip + 2 * self.margin[0]) | 1;
        self.rows = area.height + 2 * self.margin[1];
    }

    #[inline(always)]
    pub fn reset(&mut self, simd: S, area: Area, planes: usize) {
        self.move_to(area);
        self.values.clear();
        let len = planes * self.rows * self.columns;
        self.values.resize(len, S::f64s::splat(simd, 0.0));
    }

    /// Takes a tile of `field`, which is mirrored at its borders.
    #[inline(always)]
    pub fn load(&mut self, simd: S, field: &Field, area: Area) {
        self.reset(simd, area, field.planes);
        let [left, top] =
            [(area.x, 0), (area.y, 1)].map(|(at, axis)| at as isize - self.margin[axis] as isize);
        for (index, line) in self.values.chunks_exact_mut(self.columns).enumerate() {
            let y = mirrored(top + (index % self.rows) as isize, field.height);
            let row = field.row(index / self.rows, y);
            for lane in 0..S::f64s::LEN {
                let start = left + (lane * self.strip) as isize;
                let inside = usize::try_from(start)
                    .ok()
                    .and_then(|start| row.get(start..start + line.len()));
                if let Some(inside) = inside {
                    line.iter_mut()
                        .zip(inside)
                        .for_each(|(to, &x)| to.as_mut_slice()[lane] = x);
                } else {
                    for (to, x) in line.iter_mut().zip(start..) {
                        to.as_mut_slice()[lane] = row[mirrored(x, row.len())];
                    }
                }
            }
        }
    }

    /// Writes the tile, without its margin, over a field of the same shape.
    #[inline(always)]
    pub fn store(&self, tile: &mut Field) {
        for plane in 0..tile.planes {
            for y in 0..tile.height {
                let line = &self.values[self.index(plane, self.margin[0], self.margin[1] + y)..];
                for (lane, strip) in tile.row_mut(plane, y).chunks_mut(self.strip).enumerate() {
                    strip
                        .iter_mut()
                        .zip(line)
                        .for_each(|(to, x)| *to = x.as_slice()[lane]);
                }
            }
        }
    }

    #[inline(always)]
    fn index(&self, plane: usize, x: usize, y: usize) -> usize {
        (plane * self.rows + y) * self.columns + x
    }
}

/// What one coefficient's shrinkage needs.
struct Coefficient {
    /// Turns the sum of its squared parts into a power in units of its noise.
    precision: f64,
    /// Its noise, spread over the frame.
    variance: f64,
    /// Makes the transpose the inverse.
    scale: f64,
}

/// One size of sliding transform.
pub struct Cosine {
    pub size: usize,
    hop: usize,
    is_series: bool,
    parts: usize,
    rule: Rule,
    coefficients: Vec<Coefficient>,
    secants: Secants,
}

impl Cosine {
    /// Frames of `size` samples, or `size` by `size` pixels, every `hop`.
    pub fn new(size: usize, hop: usize, shape: &Field, colour: &Colour, rule: Rule) -> Self {
        let height = if shape.is_series() { 1 } else { size };
        let coefficient = |(at, variance): (usize, f64)| {
            let norm = dct::squared_norm(size, at % size) * dct::squared_norm(height, at / size);
            Coefficient {
                precision: 1.0 / (norm * variance * shape.planes as f64),
                variance: variance / (size * height) as f64,
                scale: 1.0 / norm,
            }
        };
        let variances = colour.in_cosines(size, height);
        Self {
            size,
            hop,
            is_series: shape.is_series(),
            parts: shape.planes,
            rule,
            coefficients: variances.into_iter().enumerate().map(coefficient).collect(),
            secants: dct::secants(),
        }
    }

    /// Adds to `sums`, with each frame's weight: what it removes from each part, its derivative, and 1.
    pub fn add<S: Simd>(
        &self,
        simd: S,
        noisy: &Strips<S>,
        pilot: Option<&Strips<S>>,
        sums: &mut Strips<S>,
    ) {
        macro_rules! slide {
            ($width:literal, $height:literal) => {
                simd.vectorize(
                    #[inline(always)]
                    || self.slide::<S, $width, $height>(simd, noisy, pilot, sums),
                )
            };
        }
        match (self.is_series, self.size) {
            (true, 2) => slide!(2, 1),
            (true, 4) => slide!(4, 1),
            (true, 8) => slide!(8, 1),
            (true, 16) => slide!(16, 1),
            (true, 32) => slide!(32, 1),
            (true, 64) => slide!(64, 1),
            (false, 4) => slide!(4, 4),
            (false, 8) => slide!(8, 8),
            (false, 16) => slide!(16, 16),
            _ => unreachable!("the plans use no other size"),
        }
    }

    /// The frames of one band of `H` rows share the transforms of its columns.
    #[inline(always)]
    fn slide<S: Simd, const W: usize, const H: usize>(
        &self,
        simd: S,
        noisy: &Strips<S>,
        pilot: Option<&Strips<S>>,
        sums: &mut Strips<S>,
    ) where
        Size<W>: Dct<W>,
        Size<H>: Dct<H>,
    {
        let zero = S::f64s::splat(simd, 0.0);
        let (parts, hop, hop_down) = (self.parts, self.hop, self.hop.min(H));
        let (left, top) = (noisy.margin[0] + hop - W, noisy.margin[1] + hop_down - H);
        let span = noisy.strip + 2 * (W - hop);
        let (stride, sources) = (span | 1, 1 + usize::from(pilot.is_some()));
        let mut band = vec![zero; sources * parts * H * stride];
        let mut removed = vec![zero; parts * H * stride];
        // The derivative and the weight are constant over each hop.
        let mut cells = vec![[zero; 2]; span / hop];
        let mut frames = vec![[[zero; W]; H]; sources * parts];
        let mut shares = [[zero; W]; H];
        let coefficients = &self.coefficients[..W * H];

        for y in (top..noisy.margin[1] + noisy.area.height).step_by(hop_down) {
            for (index, band) in band.chunks_exact_mut(H * stride).enumerate() {
                let source = pilot.filter(|_| index >= parts).unwrap_or(noisy);
                let rows = &source.values[source.index(index % parts, left, y)..];
                for x in 0..span {
                    let mut column = [zero; H];
                    (0..H).for_each(|i| column[i] = rows[i * source.columns + x]);
                    Size::<H>::forward(&mut column, &self.secants);
                    (0..H).for_each(|i| band[i * stride + x] = column[i]);
                }
            }
            removed.fill(zero);
            cells.fill([zero; 2]);
            for (cell, x) in (0..=span - W).step_by(hop).enumerate() {
                for (index, row) in frames.as_flattened_mut().iter_mut().enumerate() {
                    let mut values = *band[index * stride + x..]
                        .first_chunk()
                        .expect("a whole frame");
                    Size::<W>::forward(&mut values, &self.secants);
                    *row = values;
                }
                let shares = shares.as_flattened_mut();
                let first = frames[(sources - 1) * parts].as_flattened();
                let last = frames[sources * parts - 1].as_flattened();
                for k in 0..W * H {
                    let other = if parts == 2 { last[k] * last[k] } else { zero };
                    shares[k] = first[k].mul_add(first[k], other) * coefficients[k].precision;
                }
                shares[0] += CERTAIN;
                let [risk, derivative] = self.rule.apply(
                    simd,
                    shares,
                    #[inline(always)]
                    |k| S::f64s::splat(simd, coefficients[k].variance),
                );
                let weight = frame_weight(simd, risk, W / hop * (H / hop_down));
                for sums in &mut cells[cell..][..W / hop] {
                    *sums = [derivative.mul_add(weight, sums[0]), sums[1] + weight];
                }
                for (index, row) in frames[..parts].as_flattened().iter().enumerate() {
                    let (mut values, at) = (*row, index % H * W);
                    for k in 0..W {
                        values[k] *= shares[at + k] * coefficients[at + k].scale;
                    }
                    Size::<W>::transpose(&mut values, &self.secants);
                    let sums = &mut removed[index * stride + x..][..W];
                    for k in 0..W {
                        sums[k] = values[k].mul_add(weight, sums[k]);
                    }
                }
            }

            let columns = sums.columns;
            for (part, band) in removed.chunks_exact(H * stride).enumerate() {
                let start = sums.index(part, left, y);
                let rows = &mut sums.values[start..];
                for x in W - hop..W - hop + noisy.strip {
                    let mut column = [zero; H];
                    (0..H).for_each(|i| column[i] = band[i * stride + x]);
                    Size::<H>::transpose(&mut column, &self.secants);
                    (0..H).for_each(|i| rows[i * columns + x] += column[i]);
                }
            }
            for which in 0..2 {
                for i in 0..H {
                    let start = sums.index(parts + which, noisy.margin[0], y + i);
                    let row = sums.values[start..][..noisy.strip].chunks_exact_mut(hop);
                    for (values, cell) in row.zip(&cells[W / hop - 1..]) {
                        for value in values {
                            *value += cell[which];
                        }
                    }
                }
            }
        }
    }
}
