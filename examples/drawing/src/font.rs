//! Text in DejaVu Sans, which is built into the program. A `size` is the font's size in pixels.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, Glyph, PxScaleFont, ScaleFont as _, point};

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
});

/// Calls `pixel` with the place and coverage of each pixel of one line of text. `origin` is the left
/// end of its baseline.
pub fn rasterise(text: &str, size: f32, origin: [f32; 2], mut pixel: impl FnMut([f32; 2], f32)) {
    let outlines = (lay_out(text, size).0.into_iter()).filter_map(|it| FONT.outline_glyph(it));
    for outline in outlines {
        let corner = outline.px_bounds().min + point(origin[0].round(), origin[1].round());
        outline.draw(|x, y, coverage| pixel([corner.x + x as f32, corner.y + y as f32], coverage));
    }
}

/// The width of one line of text.
pub fn width(text: &str, size: f32) -> f32 {
    lay_out(text, size).1
}

/// Whether the font has this letter. One that it lacks is drawn as a box.
pub fn has(letter: char) -> bool {
    letter.is_control() || FONT.glyph_id(letter).0 != 0
}

/// The glyphs from left to right, and their total width.
fn lay_out(text: &str, size: f32) -> (Vec<Glyph>, f32) {
    let font = scaled(size);
    let (mut glyphs, mut x) = (Vec::<Glyph>::new(), 0.0);
    for letter in text.chars() {
        let id = font.glyph_id(if letter.is_control() { ' ' } else { letter });
        x += glyphs.last().map_or(0.0, |last| font.kern(last.id, id));
        glyphs.push(id.with_scale_and_position(font.scale, point(x, 0.0)));
        x += font.h_advance(id);
    }
    (glyphs, x)
}

/// ab_glyph's scale is the height of a line, where a font's size is that of its em square.
fn scaled(size: f32) -> PxScaleFont<&'static FontRef<'static>> {
    let em = FONT.units_per_em().unwrap_or(FONT.height_unscaled());
    FONT.as_scaled(size * FONT.height_unscaled() / em)
}
