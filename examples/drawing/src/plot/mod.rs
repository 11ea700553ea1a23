//! Line charts and scatter plots, saved as SVG or as a picture.

mod axis;
mod figure;

use image::Rgb;

use crate::draw::{self, Colour, INK};
use crate::font;
use axis::Axis;
use figure::{Align, Shape};
pub use figure::{EXTENSIONS, Figure};

const GRID: Colour = Rgb([228, 231, 235]);
const FAINT: Colour = Rgb([100, 107, 116]);
const TITLE: f32 = 17.0;
const LABEL: f32 = 13.0;
const LEGEND_ROW: f32 = 20.0;

/// A named line. Points that are not finite leave a gap.
pub struct Series {
    /// For the legend.
    pub name: String,
    /// `[x, y]`, in order.
    pub points: Vec<[f64; 2]>,
}

impl Series {
    /// From `[x, y]` pairs.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let (name, points) = (name.into(), points.into_iter().collect());
        Self { name, points }
    }
}

/// One pair of axes.
#[derive(Default)]
pub struct Panel {
    /// Above it.
    pub title: String,
    /// Below it.
    pub x_label: String,
    /// Values that the vertical axis takes in besides the data's, such as `[0.0, 1.0]` for a score.
    pub y_includes: Vec<f64>,
    /// The lines.
    pub series: Vec<Series>,
}

/// Panels side by side, each with its ticks and its legend.
pub fn lines(panels: &[Panel]) -> Figure {
    const WIDTH: f32 = 520.0;
    let mut figure = Figure::new(WIDTH * panels.len().max(1) as f32, 380.0);
    for (index, panel) in panels.iter().enumerate() {
        let left = WIDTH * index as f32;
        draw_panel(&mut figure, panel, left + 70.0, left + WIDTH - 30.0);
    }
    figure
}

fn draw_panel(figure: &mut Figure, panel: &Panel, left: f32, right: f32) {
    figure.text([left, 22.0], &panel.title, TITLE, Align::Left, INK);
    let (mut x, mut y) = (left, 48.0);
    for (index, series) in panel.series.iter().enumerate() {
        let width = legend_width(&series.name);
        if x > left && x + width > right {
            (x, y) = (left, y + LEGEND_ROW);
        }
        legend_entry(figure, [x, y], &series.name, draw::palette(index));
        x += width;
    }

    let (top, bottom) = (y + 22.0, 326.0);
    let is_finite = |point: &[f64; 2]| point.iter().all(|it| it.is_finite());
    let points = panel.series.iter().flat_map(|it| &it.points);
    let values = |axis: usize| points.clone().map(move |point| point[axis]);
    let across = Axis::new(values(0), left, right);
    let up = Axis::new(values(1).chain(panel.y_includes.clone()), bottom, top);
    for (x, label) in across.ticks() {
        figure.push(Shape::Path(vec![[x, top], [x, bottom]], 1.0), GRID);
        figure.text([x, bottom + 14.0], &label, LABEL, Align::Centre, FAINT);
    }
    for (y, label) in up.ticks() {
        figure.push(Shape::Path(vec![[left, y], [right, y]], 1.0), GRID);
        figure.text([left - 7.0, y], &label, LABEL, Align::Right, FAINT);
    }
    let corner = vec![[left, top], [left, bottom], [right, bottom]];
    figure.push(Shape::Path(corner, 1.0), FAINT);
    let below = [(left + right) / 2.0, bottom + 36.0];
    figure.text(below, &panel.x_label, LABEL, Align::Centre, INK);

    for (index, series) in panel.series.iter().enumerate() {
        let colour = draw::palette(index);
        for run in series.points.split(|point| !is_finite(point)) {
            let path = Vec::from_iter(run.iter().map(|&[x, y]| [across.place(x), up.place(y)]));
            if series.points.len() <= 40 || path.len() == 1 {
                for &point in &path {
                    figure.push(Shape::Dot(point, 3.0), colour);
                }
            }
            figure.push(Shape::Path(path, 1.8), colour);
        }
    }
}

/// Points at one scale in both directions, without axes. `classes` is empty or has an index into
/// `names` for each point; the first 30 names make the legend. Points that are not finite are left out.
pub fn scatter(title: &str, points: &[[f32; 2]], classes: &[usize], names: &[String]) -> Figure {
    const SIDE: f32 = 760.0;
    const MAX_LEGEND_ENTRIES: usize = 30;
    let listed = &names[..names.len().min(MAX_LEGEND_ENTRIES)];
    let more = (names.len() > MAX_LEGEND_ENTRIES)
        .then(|| format!("and {} more", names.len() - MAX_LEGEND_ENTRIES));
    let widths = listed.iter().chain(&more).map(|name| legend_width(name));
    let mut figure = Figure::new(SIDE + 48.0 + widths.fold(0.0, f32::max), SIDE + 72.0);
    figure.text([24.0, 24.0], title, TITLE, Align::Left, INK);
    let row = |index: usize| [SIDE + 48.0, 60.0 + LEGEND_ROW * index as f32];
    for (index, name) in listed.iter().enumerate() {
        legend_entry(&mut figure, row(index), name, draw::palette(index));
    }
    if let Some(more) = more {
        figure.text(row(MAX_LEGEND_ENTRIES), &more, LABEL, Align::Left, FAINT);
    }

    let [x, y] = [0, 1].map(|axis| axis::range(points.iter().map(|it| f64::from(it[axis]))));
    let scale = f64::from(SIDE) / (x[1] - x[0]).max(y[1] - y[0]);
    let offset = |value: f32, [low, high]: [f64; 2]| {
        ((f64::from(value) - (low + high) / 2.0) * scale) as f32
    };
    let radius = (110.0 / (points.len() as f32).sqrt()).clamp(0.8, 4.0);
    for (index, point) in points.iter().enumerate() {
        let centre = [
            24.0 + SIDE / 2.0 + offset(point[0], x),
            48.0 + SIDE / 2.0 - offset(point[1], y),
        ];
        if centre.iter().all(|it| it.is_finite()) {
            let class = classes.get(index).copied().unwrap_or(0);
            figure.push(Shape::Dot(centre, radius), draw::palette(class));
        }
    }
    figure
}

fn legend_entry(figure: &mut Figure, [x, y]: [f32; 2], name: &str, colour: Colour) {
    figure.push(Shape::Dot([x + 5.0, y], 5.0), colour);
    figure.text([x + 16.0, y], &shortened(name), LABEL, Align::Left, INK);
}

fn legend_width(name: &str) -> f32 {
    34.0 + font::width(&shortened(name), LABEL)
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(32) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}
