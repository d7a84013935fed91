//! Charts, as SVG and as the CSV of their data.

use crate::generated::Generated;
use anyhow::{Result, ensure};
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::ops::Range;

/// plotters rounds to whole pixels, so charts are drawn this much larger than they are shown.
const ZOOM: i32 = 8;
const WIDTH: i32 = 820;
const HEIGHT: i32 = 460;
const LEGEND_WIDTH: i32 = 200;

/// Okabe and Ito's colours, which stay distinct under the common colour-vision deficiencies.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(0, 0, 0),
    RGBColor(230, 159, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    Dashed,
    Dotted,
    Circles,
    /// Small dots, for clouds of points.
    Dots,
    /// A shaded polygon.
    Band,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Linear,
    Log,
}

struct Series {
    name: String,
    mark: Mark,
    colour: usize,
    points: Vec<(f64, f64)>,
}

pub struct Chart {
    title: String,
    axes: [(String, Scale); 2],
    series: Vec<Series>,
}

impl Chart {
    pub fn new(title: &str, x: (&str, Scale), y: (&str, Scale)) -> Self {
        let axes = [x, y].map(|(label, scale)| (label.to_owned(), scale));
        Self {
            title: title.to_owned(),
            axes,
            series: Vec::new(),
        }
    }

    /// Adds a series in the palette's colour number `colour`. A log axis leaves out values ≤ 0,
    /// and the legend a series without a name.
    pub fn add(
        &mut self,
        name: &str,
        mark: Mark,
        colour: usize,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) {
        // Seven digits hide the last bits, which differ between CPUs.
        let round = |value: f64| format!("{value:.6e}").parse().unwrap_or(f64::NAN);
        let shown = |value: f64, axis: usize| {
            value.is_finite() && (value > 0.0 || self.axes[axis].1 == Scale::Linear)
        };
        let points = points.into_iter().map(|(x, y)| (round(x), round(y)));
        let points = points
            .filter(|&(x, y)| shown(x, 0) && shown(y, 1))
            .collect();
        self.series.push(Series {
            name: name.to_owned(),
            mark,
            colour,
            points,
        });
    }

    /// `stem`.svg and `stem`.csv under docs/figures/.
    pub fn files(&self, stem: &str) -> Result<[Generated; 2]> {
        let file =
            |extension, contents| Generated::new(&format!("figures/{stem}.{extension}"), contents);
        Ok([file("svg", self.svg()?), file("csv", self.csv()?)])
    }

    fn csv(&self) -> Result<String> {
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(["series", &self.axes[0].0, &self.axes[1].0])?;
        for series in &self.series {
            series
                .points
                .iter()
                .try_for_each(|(x, y)| table.serialize((&series.name, x, y)))?;
        }
        Ok(String::from_utf8(table.into_inner()?)?)
    }

    pub fn svg(&self) -> Result<String> {
        ensure!(
            self.series.iter().any(|series| !series.points.is_empty()),
            "there is nothing to plot"
        );
        let (x, y) = (self.range(0, 0.02), self.range(1, 0.05));
        let svg = match (self.axes[0].1, self.axes[1].1) {
            (Scale::Linear, Scale::Linear) => self.draw(x, y),
            (Scale::Linear, Scale::Log) => self.draw(x, y.log_scale()),
            (Scale::Log, Scale::Linear) => self.draw(x.log_scale(), y),
            (Scale::Log, Scale::Log) => self.draw(x.log_scale(), y.log_scale()),
        }?;
        let size = |zoom| format!(r#"width="{}" height="{}""#, WIDTH * zoom, HEIGHT * zoom);
        Ok(svg.replacen(&size(ZOOM), &size(1), 1))
    }

    fn range(&self, axis: usize, margin: f64) -> Range<f64> {
        let log = self.axes[axis].1 == Scale::Log;
        let values = self
            .series
            .iter()
            .flat_map(|series| &series.points)
            .map(|&(x, y)| [x, y][axis]);
        let values = values.map(|value| if log { value.ln() } else { value });
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), v| {
            (low.min(v), high.max(v))
        });
        let pad = if high > low {
            margin * (high - low)
        } else {
            0.5 * high.abs().max(1.0)
        };
        if log {
            (low - pad).exp()..(high + pad).exp()
        } else {
            low - pad..high + pad
        }
    }

    fn draw<X, Y>(&self, x: X, y: Y) -> Result<String>
    where
        X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let mut svg = String::new();
        let size = ((WIDTH * ZOOM) as u32, (HEIGHT * ZOOM) as u32);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let font = |size: i32| TextStyle::from(("sans-serif", size * ZOOM));
        let tick = |axis: usize, value: f64| match value.abs() {
            // plotters reaches 0 by adding steps, with their rounding.
            size if self.axes[axis].1 == Scale::Linear
                && size < 1e-12 * self.range(axis, 0.0).start.abs() =>
            {
                "0".to_owned()
            }
            0.0 => "0".to_owned(),
            1e-3..1e5 => format!("{}", value as f32),
            _ => format!("{:e}", value as f32),
        };
        page.fill(&WHITE)?;
        page.draw_text(&self.title, &font(20), (80 * ZOOM, 14 * ZOOM))?;
        let mut chart = ChartBuilder::on(&page)
            .margin(10 * ZOOM)
            .margin_top(44 * ZOOM)
            .margin_right(LEGEND_WIDTH * ZOOM)
            .x_label_area_size(46 * ZOOM)
            .y_label_area_size(70 * ZOOM)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(225, 225, 225).stroke_width(ZOOM as u32))
            .axis_style(BLACK.stroke_width(ZOOM as u32))
            .set_all_tick_mark_size(4 * ZOOM)
            .label_style(font(16))
            .axis_desc_style(font(18))
            .x_label_formatter(&|x| tick(0, *x))
            .y_label_formatter(&|y| tick(1, *y))
            .x_desc(&self.axes[0].0)
            .y_desc(&self.axes[1].0)
            .draw()?;
        for series in &self.series {
            series.draw(
                &page,
                series
                    .points
                    .iter()
                    .map(|point| chart.backend_coord(point))
                    .collect(),
            )?;
        }
        let legend = self.series.iter().filter(|series| !series.name.is_empty());
        let line_height = ((HEIGHT - 70) / legend.clone().count().max(1) as i32).clamp(1, 24);
        for (series, line) in legend.zip(0..) {
            let at = |dx: i32, dy: i32| {
                (
                    (WIDTH - LEGEND_WIDTH + 12 + dx) * ZOOM,
                    (56 + line * line_height + dy) * ZOOM,
                )
            };
            let key = match series.mark {
                Mark::Band => vec![at(0, -6), at(28, -6), at(28, 6), at(0, 6)],
                Mark::Circles | Mark::Dots => vec![at(14, 0)],
                _ => vec![at(0, 0), at(28, 0)],
            };
            series.draw(&page, key)?;
            let style = font(line_height.min(16)).pos(Pos::new(HPos::Left, VPos::Center));
            page.draw_text(&series.name, &style, at(36, 0))?;
        }
        page.present()?;
        drop((chart, page));
        Ok(svg)
    }
}

impl Series {
    fn draw(
        &self,
        page: &DrawingArea<SVGBackend, plotters::coord::Shift>,
        pixels: Vec<(i32, i32)>,
    ) -> Result<()> {
        let colour = PALETTE[self.colour % PALETTE.len()];
        let stroke = colour.stroke_width(2 * ZOOM as u32);
        let circles = |radius, style: ShapeStyle| {
            pixels
                .iter()
                .try_for_each(|&at| page.draw(&Circle::new(at, radius, style)))
        };
        Ok(match self.mark {
            Mark::Line => page.draw(&PathElement::new(pixels, stroke)),
            Mark::Dashed => page.draw(&DashedPathElement::new(pixels, 9 * ZOOM, 5 * ZOOM, stroke)),
            Mark::Dotted => page.draw(&DashedPathElement::new(pixels, 3 * ZOOM, 4 * ZOOM, stroke)),
            Mark::Circles => circles(4 * ZOOM, colour.stroke_width(3 * ZOOM as u32 / 2)),
            Mark::Dots => circles(2 * ZOOM, colour.mix(0.7).filled()),
            Mark::Band => page.draw(&Polygon::new(pixels, colour.mix(0.2).filled())),
        }?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let mut chart = Chart::new("<script>", ("a,\"b\"", Scale::Linear), ("y", Scale::Log));
        chart.add("R&D", Mark::Line, 0, [(0.0, 1.0), (1.0, 0.0), (2.0, 3.0)]);
        let svg = chart.svg().unwrap();
        assert!(svg.contains("&lt;script&gt;") && svg.contains("R&amp;D"));
        assert_eq!(
            chart.csv().unwrap(),
            "series,\"a,\"\"b\"\"\",y\nR&D,0.0,1.0\nR&D,2.0,3.0\n"
        );
    }
}
