//! A plot as a list of shapes, which is written as SVG or drawn in pixels.

use std::path::Path;

use anyhow::Result;
use image::RgbImage;
use tripod_examples::{console, files, picture};

use crate::draw::{self, Colour};
use crate::font;

/// The endings that [`Figure::save`] takes, for [`files::check_output`].
pub const EXTENSIONS: &[&str] = &["svg", "png", "jpg", "jpeg"];

/// How far the middle of a capital letter is below the top of its line, as a share of the size.
const MIDDLE: f32 = 0.45;

/// A finished plot.
pub struct Figure {
    size: [u32; 2],
    shapes: Vec<(Shape, Colour)>,
}

pub enum Shape {
    /// Points and width.
    Path(Vec<[f32; 2]>, f32),
    /// Centre and radius.
    Dot([f32; 2], f32),
    /// Centred vertically on `at`.
    Text {
        at: [f32; 2],
        text: String,
        size: f32,
        align: Align,
    },
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
}

impl Figure {
    pub(super) fn new(width: f32, height: f32) -> Self {
        Self {
            size: [width as u32, height as u32],
            shapes: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, shape: Shape, colour: Colour) {
        self.shapes.push((shape, colour));
    }

    pub(super) fn text(&mut self, at: [f32; 2], text: &str, size: f32, align: Align, ink: Colour) {
        let text = text.to_owned();
        self.push(
            Shape::Text {
                at,
                text,
                size,
                align,
            },
            ink,
        );
    }

    /// Writes an SVG, a PNG or a JPEG, as the name says: the whole file or none of it.
    pub fn save(&self, path: &Path) -> Result<()> {
        files::check_output(path, EXTENSIONS)?;
        match &*files::extension(path) {
            "svg" => files::write(path, self.to_svg()),
            _ => {
                if let Some(letter) = self.missing_letter() {
                    console::note(format_args!(
                        "warning: the font lacks `{letter}`, so {} shows a box for it; an SVG plot \
                         has every letter",
                        path.display()
                    ));
                }
                picture::save(path, &self.to_picture())
            }
        }
    }

    fn missing_letter(&self) -> Option<char> {
        self.shapes.iter().find_map(|(shape, _)| match shape {
            Shape::Text { text, .. } => text.chars().find(|&it| !font::has(it)),
            _ => None,
        })
    }

    /// Draws it in pixels.
    pub fn to_picture(&self) -> RgbImage {
        let mut image = RgbImage::from_pixel(self.size[0], self.size[1], draw::WHITE);
        for &(ref shape, colour) in &self.shapes {
            match *shape {
                Shape::Path(ref points, width) => {
                    // A hairline is sharp only through the centres of pixels.
                    let snap = |it: f32| if width <= 1.0 { it.floor() + 0.5 } else { it };
                    for pair in points.windows(2) {
                        draw::line(
                            &mut image,
                            pair[0].map(snap),
                            pair[1].map(snap),
                            width,
                            colour,
                        );
                    }
                }
                Shape::Dot(centre, radius) => draw::dot(&mut image, centre, radius, colour),
                Shape::Text {
                    at: [x, y],
                    ref text,
                    size,
                    align,
                } => {
                    let shift = font::width(text, size) * [0.0, 0.5, 1.0][align as usize];
                    draw::text(
                        &mut image,
                        [x - shift, y - size * MIDDLE],
                        text,
                        size,
                        colour,
                    );
                }
            }
        }
        image
    }

    /// As a whole SVG document.
    pub fn to_svg(&self) -> String {
        let [width, height] = self.size;
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
             viewBox='0 0 {width} {height}' font-family='sans-serif' stroke-linejoin='round'>\n\
             <rect width='100%' height='100%' fill='white'/>\n"
        );
        for (shape, colour) in &self.shapes {
            let colour = format!("#{:02x}{:02x}{:02x}", colour[0], colour[1], colour[2]);
            svg += &match shape {
                Shape::Path(points, width) => {
                    let points =
                        Vec::from_iter(points.iter().map(|[x, y]| format!("{x:.1},{y:.1}")));
                    format!(
                        "<polyline points='{}' fill='none' stroke='{colour}' stroke-width='{width}'/>\n",
                        points.join(" ")
                    )
                }
                Shape::Dot([x, y], radius) => {
                    format!("<circle cx='{x:.1}' cy='{y:.1}' r='{radius:.1}' fill='{colour}'/>\n")
                }
                Shape::Text {
                    at: [x, y],
                    text,
                    size,
                    align,
                } => format!(
                    "<text x='{x:.1}' y='{:.1}' font-size='{size}' text-anchor='{}' fill='{colour}'>{}</text>\n",
                    y + size * (draw::BASELINE - MIDDLE),
                    ["start", "middle", "end"][*align as usize],
                    escaped(text)
                ),
            };
        }
        svg + "</svg>\n"
    }
}

fn escaped(text: &str) -> String {
    let is_forbidden = |it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}');
    text.replace(is_forbidden, " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
