//! Boxes, points and the transform between two sets of points.

use std::ops::{Add, Mul, Sub};

use serde::Serialize;

/// A box of pixels, which includes all four of its edges. It may reach outside its picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Rect {
    /// The first column.
    pub left: i64,
    /// The first row.
    pub top: i64,
    /// The last column.
    pub right: i64,
    /// The last row.
    pub bottom: i64,
}

impl Rect {
    pub(crate) fn at([left, top]: [i64; 2], [width, height]: [i64; 2]) -> Self {
        Self {
            left,
            top,
            right: left + width - 1,
            bottom: top + height - 1,
        }
    }

    /// Rounds two opposite corners to pixels.
    pub(crate) fn between([first, last]: [Point; 2]) -> Self {
        Self {
            left: first.x.round() as i64,
            top: first.y.round() as i64,
            right: last.x.round() as i64,
            bottom: last.y.round() as i64,
        }
    }

    pub(crate) fn origin(self) -> [i64; 2] {
        [self.left, self.top]
    }

    pub(crate) fn corners(self) -> [Point; 2] {
        [self.origin(), [self.right, self.bottom]].map(Point::from)
    }

    /// Width and height.
    pub(crate) fn size(self) -> [i64; 2] {
        [self.right - self.left + 1, self.bottom - self.top + 1].map(|side| side.max(0))
    }

    /// The number of its pixels.
    pub fn area(self) -> i64 {
        self.size().iter().product()
    }

    /// The same pixels, counted from the corner of `frame`.
    pub(crate) fn within(self, frame: Self) -> Self {
        Self::at([self.left - frame.left, self.top - frame.top], self.size())
    }

    pub(crate) fn grown(self, by: i64) -> Self {
        Self::at(
            self.origin().map(|start| start - by),
            self.size().map(|side| side + 2 * by),
        )
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    /// The smallest box that holds both.
    pub(crate) fn bounding_box(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }

    /// Cuts it into the fewest nearly equal columns and rows whose sides are at most `max`.
    pub(crate) fn tiles(self, max: [i64; 2]) -> Vec<Self> {
        let [columns, rows] = [0, 1].map(|axis| {
            let (start, side) = (self.origin()[axis], self.size()[axis]);
            let parts = (side + max[axis] - 1) / max[axis];
            let edge = |part| start + side * part / parts;
            Vec::from_iter((0..parts).map(|part| (edge(part), edge(part + 1) - edge(part))))
        });
        let row = |&(top, height)| {
            (columns.iter()).map(move |&(left, width)| Self::at([left, top], [width, height]))
        };
        rows.iter().flat_map(row).collect()
    }

    /// Zero for a point inside.
    pub(crate) fn distance_to(self, point: Point) -> f64 {
        let [first, last] = self.corners();
        let nearest = Point::new(
            point.x.max(first.x).min(last.x),
            point.y.max(first.y).min(last.y),
        );
        (nearest - point).length()
    }
}

/// A point, which multiplies as a complex number does: the product rotates and scales it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    pub const fn new(x: f64, y: f64) -> Self {
        Self { x, y }
    }

    pub fn length(self) -> f64 {
        self.x.hypot(self.y)
    }

    /// Where it lies after dlib's filter has halved the picture.
    pub fn halved(self) -> Self {
        self * 0.5 - Self::new(1.25, 0.75)
    }
}

impl From<[i64; 2]> for Point {
    fn from([x, y]: [i64; 2]) -> Self {
        Self::new(x as f64, y as f64)
    }
}

impl Add for Point {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

impl Mul for Point {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self::new(
            self.x * other.x - self.y * other.y,
            self.x * other.y + self.y * other.x,
        )
    }
}

impl Mul<f64> for Point {
    type Output = Self;
    fn mul(self, scale: f64) -> Self {
        Self::new(self.x * scale, self.y * scale)
    }
}

/// Takes `p` to `rotation * p + shift`. The length of `rotation` is the scale.
pub(crate) struct Similarity {
    pub rotation: Point,
    pub shift: Point,
}

impl Similarity {
    /// The one that takes `from` nearest to `to`, by least squares.
    pub fn fit<const N: usize>(from: [Point; N], to: [Point; N]) -> Self {
        let [from_centre, to_centre] = [from, to]
            .map(|points| points.into_iter().fold(Point::default(), Add::add) * (1.0 / N as f64));
        let (mut product, mut spread) = (Point::default(), 0.0);
        for (from, to) in from.into_iter().zip(to) {
            let from = from - from_centre;
            product = product + Point::new(from.x, -from.y) * (to - to_centre);
            spread += from.x * from.x + from.y * from.y;
        }
        let rotation = product * (1.0 / spread);
        Self {
            rotation,
            shift: to_centre - rotation * from_centre,
        }
    }
}
