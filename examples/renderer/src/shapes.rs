//! Meshes that need no file.

use std::collections::HashMap;
use std::f64::consts::TAU;

use crate::vector::{add, unit};
use crate::{Mesh, Point};

/// An icosahedron whose faces are split in four `splits` times, with a diameter of 1.
pub fn sphere(splits: u32) -> Mesh {
    // Two poles, and between them a zigzag of ten.
    let zigzag = (0..10).map(|i| {
        let (sin, cos) = (TAU * f64::from(i) / 10.0).sin_cos();
        unit([sin, if i % 2 == 0 { 0.5 } else { -0.5 }, cos])
    });
    let mut vertices = Vec::from_iter(zigzag.chain([[0.0, 1.0, 0.0], [0.0, -1.0, 0.0]]));
    let mut faces = Vec::from_iter((0..10).flat_map(|a| {
        let (b, c) = ((a + 1) % 10, (a + 2) % 10);
        match a % 2 {
            0 => [[a, b, c], [a, c, 10]],
            _ => [[a, c, b], [a, 11, c]],
        }
    }));
    for _ in 0..splits {
        let mut middles = HashMap::new();
        let mut middle = |a: u32, b: u32| {
            *middles.entry((a.min(b), a.max(b))).or_insert_with(|| {
                vertices.push(unit(add(vertices[a as usize], vertices[b as usize])));
                vertices.len() as u32 - 1
            })
        };
        faces = Vec::from_iter(faces.into_iter().flat_map(|[a, b, c]| {
            let (ab, bc, ca) = (middle(a, b), middle(b, c), middle(c, a));
            [[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]
        }));
    }
    Mesh { vertices, faces }.moved(|point| point.map(|it| it / 2.0))
}

/// A ring round the y axis, of `2 * around * across` triangles, with an outer diameter of 1.
pub fn torus(around: u32, across: u32) -> Mesh {
    let mut mesh = Mesh::default();
    let index = |i: u32, j: u32| i % around * across + j % across;
    for (i, j) in (0..around).flat_map(|i| (0..across).map(move |j| (i, j))) {
        let (x, z) = (TAU * f64::from(i) / f64::from(around)).sin_cos();
        let (y, out) = (TAU * f64::from(j) / f64::from(across)).sin_cos();
        let radius = 0.35 + 0.15 * out;
        mesh.vertices.push([radius * x, 0.15 * y, radius * z]);
        let [a, b, c, d] = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(di, dj)| index(i + di, j + dj));
        mesh.faces.extend([[a, b, c], [a, c, d]]);
    }
    mesh
}

/// A rubber duck of overlapping ellipsoids, facing along x.
pub fn duck() -> Mesh {
    // A centre, three diameters, and a tilt about z.
    const PARTS: [(Point, Point, f64); 9] = [
        ([0.0, 3.0, 0.0], [10.0, 6.0, 7.4], 0.0),
        ([-4.1, 4.7, 0.0], [5.0, 2.6, 3.6], -0.85),
        ([2.5, 7.4, 0.0], [5.0, 5.0, 4.8], 0.0),
        ([5.1, 7.1, 0.0], [3.4, 0.9, 2.6], 0.12),
        ([4.8, 6.6, 0.0], [2.8, 0.8, 2.2], -0.15),
        ([-0.5, 3.5, 3.1], [5.6, 3.0, 1.8], -0.25),
        ([-0.5, 3.5, -3.1], [5.6, 3.0, 1.8], -0.25),
        ([4.0, 8.4, 1.35], [0.8, 0.9, 0.8], 0.0),
        ([4.0, 8.4, -1.35], [0.8, 0.9, 0.8], 0.0),
    ];
    let (ball, mut duck) = (sphere(3), Mesh::default());
    for (centre, [length, height, width], tilt) in PARTS {
        let (sin, cos) = tilt.sin_cos();
        duck.append(&ball.moved(|[x, y, z]| {
            let (x, y) = (x * length, y * height);
            add(centre, [x * cos - y * sin, x * sin + y * cos, z * width])
        }));
    }
    duck
}
