//! Shapes, text and plots.

use image::{RgbImage, imageops};
use tripod_examples_drawing::draw;
use tripod_examples_drawing::plot::{self, Panel, Series};

#[test]
fn a_dot_has_its_area_and_wild_shapes_are_cut_off() {
    let mut image = RgbImage::new(40, 40);
    draw::dot(&mut image, [20.3, 19.6], 10.0, draw::WHITE);
    let area: f32 = image.pixels().map(|it| f32::from(it[0]) / 255.0).sum();
    assert!((area - 314.16).abs() < 2.0, "{area}");

    let colour = draw::palette(0);
    draw::line(&mut image, [f32::NAN; 2], [f32::INFINITY; 2], 2.0, colour);
    draw::labelled_box(&mut image, [-1e9, -50.0, 1e9, 30.0], "猫 0.9", colour);
    assert_eq!([image[(0, 0)], image[(39, 30)]], [colour; 2]);
    assert_eq!(image[(20, 20)], draw::WHITE);
}

#[test]
fn a_chart_has_round_ticks_gaps_and_its_text_as_text() {
    let points = [[0.0, 0.31], [100.0, 0.9], [200.0, f64::NAN], [299.0, 0.5]];
    let panel = Panel {
        title: "<b> & \u{1}".into(),
        series: vec![Series::new("loss", points), Series::new("none", [])],
        y_includes: vec![0.0, 1.0],
        ..Panel::default()
    };
    let figure = plot::lines(&[panel, Panel::default()]);
    let svg = figure.to_svg();
    for part in [">&lt;b&gt; &amp;  <", ">0.0<", ">0.2<", ">1.0<", ">300<"] {
        assert!(svg.contains(part), "no {part} in {svg}");
    }
    assert!(!svg.contains("NaN"));
    assert_eq!(figure.to_picture().dimensions(), (1040, 380));
}

#[test]
fn a_scatter_plot_keeps_its_proportions() {
    let points = [[0.0, 0.0], [2.0, 1.0], [f32::NAN, 0.0]];
    let image = plot::scatter("", &points, &[0, 1, 0], &[]).to_picture();
    assert_eq!(image[(24, 618)], draw::palette(0));
    assert_eq!(image[(784, 238)], draw::palette(1));
}

/// What a scatter plot's legend draws for one name, without the dot before it.
fn legend_text(name: char) -> RgbImage {
    let plot = plot::scatter("", &[], &[], &[name.into()]).to_picture();
    imageops::crop_imm(&plot, 821, 48, 20, 24).to_image()
}

#[test]
fn a_legend_draws_cyrillic_and_greek_letters() {
    // The font has no such letter, so this is what a missing glyph looks like.
    let mut seen = vec![legend_text(' '), legend_text('猫'), legend_text('?')];
    for letter in "БДЖЯбджщяёїΔΞΣΩαβλξψώ".chars() {
        let drawn = legend_text(letter);
        assert!(!seen.contains(&drawn), "{letter} has no glyph of its own");
        seen.push(drawn);
    }

    // Cyrillic Ge and Greek Gamma are a stem on the left and a bar along the top.
    for letter in ['\u{413}', '\u{393}'] {
        let drawn = legend_text(letter);
        let inked = drawn.enumerate_pixels().filter(|it| it.2[0] < 180);
        let inked = Vec::from_iter(inked.map(|(x, y, _)| (x, y)));
        let (left, top) = inked[0];
        let stem = inked.iter().filter(|it| it.0 == left).count();
        let bar = inked.iter().filter(|it| it.1 == top).count();
        assert!(stem >= 9 && bar >= 5, "{letter}: {inked:?}");
        assert!(inked.iter().all(|&(x, y)| x <= left + 1 || y <= top + 1));
    }
}
