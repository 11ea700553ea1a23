//! Values as flags and camera files give them.

use image::Rgb;

use crate::{Point, Size};

const MAX_SIDE: usize = 4096;

type Parsed<T> = Result<T, String>;

fn within(text: &str, is_allowed: impl Fn(f64) -> bool, expected: &str) -> Parsed<f64> {
    let number = text.trim().parse().ok().filter(|&it| is_allowed(it));
    number.ok_or_else(|| format!("expected {expected}"))
}

pub fn number(text: &str) -> Parsed<f64> {
    within(text, |it| it.abs() <= 1e30, "a number")
}

pub fn positive(text: &str) -> Parsed<f64> {
    within(text, |it| (1e-30..=1e30).contains(&it), "a number above 0")
}

pub fn weight(text: &str) -> Parsed<f64> {
    within(
        text,
        |it| (0.0..=100.0).contains(&it),
        "a number from 0 to 100",
    )
}

pub fn field_of_view(text: &str) -> Parsed<f64> {
    within(
        text,
        |it| (0.1..=170.0).contains(&it),
        "from 0.1 to 170 degrees",
    )
}

pub fn point(text: &str) -> Parsed<Point> {
    let numbers: Parsed<Vec<f64>> = text.split(',').map(number).collect();
    let point = numbers.ok().and_then(|it| it.try_into().ok());
    point.ok_or_else(|| "expected three numbers, as in 0,1.5,0".to_owned())
}

pub fn size(text: &str) -> Parsed<Size> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let side = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|it| (1..=MAX_SIDE).contains(it))
    };
    let size = side(width).zip(side(height)).map(Size::from);
    size.ok_or_else(|| format!("expected 512 or 640x480, say, with sides from 1 to {MAX_SIDE}"))
}

pub fn colour(text: &str) -> Parsed<Rgb<u8>> {
    let digits = text.trim_start_matches('#');
    match u32::from_str_radix(digits, 16).map(u32::to_be_bytes) {
        Ok([_, rgb @ ..]) if digits.len() == 6 => Ok(Rgb(rgb)),
        _ => Err("expected six hexadecimal digits, as in f2b134".to_owned()),
    }
}
