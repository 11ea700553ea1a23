//! Anti-aliased drawing on a picture. Points are `[x, y]` in pixels from its top left corner, so the
//! first pixel's centre is `[0.5, 0.5]`. Whatever lies outside the picture is left out.

use image::{Rgb, RgbImage};

use crate::font;

/// Red, green and blue.
pub type Colour = Rgb<u8>;

/// The background.
pub const WHITE: Colour = Rgb([255; 3]);
/// Nearly black, for text.
pub const INK: Colour = Rgb([38, 42, 48]);

/// How far the baseline is below the top of a line of text, as a share of its size.
pub(crate) const BASELINE: f32 = 0.8;

/// Ten colours that are easy to tell apart, then lighter and darker tints of them. After 30 they repeat.
pub fn palette(index: usize) -> Colour {
    const HUES: [u32; 10] = [
        0x2a6fdb, 0xf2801d, 0x2ca44e, 0xdc3440, 0x8d5bd4, 0x8c5a3c, 0xe86cc0, 0x70777f, 0xbdb81c,
        0x19b8cf,
    ];
    let [_, colour @ ..] = HUES[index % 10].to_be_bytes();
    match index / 10 % 3 {
        0 => Rgb(colour),
        1 => mix(Rgb(colour), WHITE, 0.5),
        _ => mix(Rgb(colour), INK, 0.55),
    }
}

/// Fills `[left, top, right, bottom]`.
pub fn fill(image: &mut RgbImage, corners: [f32; 4], colour: Colour) {
    let [left, top, right, bottom] = corners;
    let overlap =
        |at: f32, from: f32, to: f32| ((at + 0.5).min(to) - (at - 0.5).max(from)).max(0.0);
    paint(image, corners, colour, |x, y| {
        overlap(x, left, right) * overlap(y, top, bottom)
    });
}

/// A line with round ends.
pub fn line(image: &mut RgbImage, from: [f32; 2], to: [f32; 2], width: f32, colour: Colour) {
    let reach = width / 2.0 + 0.5;
    let (dx, dy) = (to[0] - from[0], to[1] - from[1]);
    let squared_length = (dx * dx + dy * dy).max(1e-12);
    let bounds = [
        from[0].min(to[0]) - reach,
        from[1].min(to[1]) - reach,
        from[0].max(to[0]) + reach,
        from[1].max(to[1]) + reach,
    ];
    paint(image, bounds, colour, |x, y| {
        let (x, y) = (x - from[0], y - from[1]);
        let along = ((x * dx + y * dy) / squared_length).clamp(0.0, 1.0);
        reach - (x - along * dx).hypot(y - along * dy)
    });
}

/// A filled circle.
pub fn dot(image: &mut RgbImage, centre: [f32; 2], radius: f32, colour: Colour) {
    line(image, centre, centre, 2.0 * radius, colour);
}

/// The outline of `[left, top, right, bottom]`, with `label` on a tag unless it is empty. The tag
/// stays inside the picture, and sizes follow the picture's.
pub fn labelled_box(image: &mut RgbImage, corners: [f32; 4], label: &str, colour: Colour) {
    let (width, height) = (image.width() as f32, image.height() as f32);
    let unit = (width.max(height) / 640.0).max(1.0).round();
    let [left, top, right, bottom] = corners.map(f32::round);
    for [x0, y0, x1, y1] in [
        [left, top, right, top],
        [left, bottom, right, bottom],
        [left, top, left, bottom],
        [right, top, right, bottom],
    ] {
        fill(image, [x0 - unit, y0 - unit, x1 + unit, y1 + unit], colour);
    }
    if label.is_empty() {
        return;
    }
    let size = (width.max(height) / 48.0).max(11.0).round();
    let margin = 2.0 * unit;
    let tag = [font::width(label, size), size].map(|side| (side + 2.0 * margin).ceil());
    let x = (left - unit).min(width - tag[0]).max(0.0);
    let y = (top - tag[1]).min(height - tag[1]).max(0.0);
    fill(image, [x, y, x + tag[0], y + tag[1]], colour);
    let [red, green, blue] = colour.0.map(f32::from);
    let is_light = 0.3 * red + 0.59 * green + 0.11 * blue > 150.0;
    let ink = if is_light { INK } else { WHITE };
    text(image, [x + margin, y + margin], label, size, ink);
}

/// One line of text, about `size` pixels high, from its top left corner. The font has the Latin,
/// Greek and Cyrillic alphabets; a letter that it lacks is drawn as a box.
pub fn text(image: &mut RgbImage, [left, top]: [f32; 2], text: &str, size: f32, colour: Colour) {
    font::rasterise(
        text,
        size,
        [left, top + BASELINE * size],
        |[x, y], coverage| {
            paint(image, [x, y, x + 1.0, y + 1.0], colour, |_, _| coverage);
        },
    );
}

/// Blends `colour` into each pixel within `bounds`, by the `coverage` at its centre.
fn paint(
    image: &mut RgbImage,
    bounds: [f32; 4],
    colour: Colour,
    coverage: impl Fn(f32, f32) -> f32,
) {
    if !bounds.iter().all(|it| it.is_finite()) {
        return;
    }
    for y in bounds[1] as u32..(bounds[3].ceil() as u32).min(image.height()) {
        for x in bounds[0] as u32..(bounds[2].ceil() as u32).min(image.width()) {
            let share = coverage(x as f32 + 0.5, y as f32 + 0.5);
            if share > 0.0 {
                image[(x, y)] = mix(image[(x, y)], colour, share.min(1.0));
            }
        }
    }
}

fn mix(from: Colour, to: Colour, share: f32) -> Colour {
    let channel = |i: usize| f32::from(from[i]) * (1.0 - share) + f32::from(to[i]) * share;
    Rgb([0, 1, 2].map(|i| channel(i).round() as u8))
}
