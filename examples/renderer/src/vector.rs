//! Vectors on the host. They are `f64`, since a mesh may lie far from its origin.

use std::array::from_fn;

/// x, y and z.
pub type Point = [f64; 3];

pub fn add(a: Point, b: Point) -> Point {
    from_fn(|i| a[i] + b[i])
}

pub fn sub(a: Point, b: Point) -> Point {
    from_fn(|i| a[i] - b[i])
}

pub fn times(a: Point, factor: f64) -> Point {
    a.map(|it| it * factor)
}

pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Point, b: Point) -> Point {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

pub fn length(a: Point) -> f64 {
    dot(a, a).sqrt()
}

/// Zero stays zero.
pub fn unit(a: Point) -> Point {
    times(a, length(a).max(f64::MIN_POSITIVE).recip())
}

/// A triangle's normal, twice as long as its area.
pub fn normal([a, b, c]: [Point; 3]) -> Point {
    cross(sub(b, a), sub(c, a))
}
