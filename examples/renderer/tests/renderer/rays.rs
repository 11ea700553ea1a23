//! The reference for the depth-tested rasterisers: ray casting in `f64`.

use tripod_renderer::{Mesh, Point, Size};

/// The first face that a ray meets and its corners' weights there, by Cramer's rule.
pub fn cast(mesh: &Mesh, eye: Point, ray: Point) -> Option<(usize, [f64; 3])> {
    let minus = |a: Point, b: Point| [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    let det = |a: Point, b: Point, c: Point| {
        a[0] * (b[1] * c[2] - b[2] * c[1])
            + a[1] * (b[2] * c[0] - b[0] * c[2])
            + a[2] * (b[0] * c[1] - b[1] * c[0])
    };
    let hits = mesh.faces.iter().enumerate().filter_map(|(index, face)| {
        let [a, b, c] = face.map(|it| mesh.vertices[it as usize]);
        let (ab, ac, to_a) = (minus(a, b), minus(a, c), minus(a, eye));
        let whole = det(ab, ac, ray);
        let [u, v, depth] =
            [det(to_a, ac, ray), det(ab, to_a, ray), det(ab, ac, to_a)].map(|it| it / whole);
        let is_hit = u >= 0.0 && v >= 0.0 && u + v <= 1.0 && depth >= 1e-3;
        is_hit.then_some((depth, (index, [1.0 - u - v, u, v])))
    });
    hits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// [`cast`] through each pixel's centre, row by row. `camera` is `Camera::parameters`.
pub fn hits(mesh: &Mesh, camera: &[f64], [width, height]: Size) -> Vec<Option<(usize, [f64; 3])>> {
    let [(rise, run), (sin, cos)] = [4, 5].map(|i| camera[i].to_radians().sin_cos());
    let to_world = |[x, y, z]: Point| {
        let (y, z) = (y * run + z * rise, z * run - y * rise);
        [x * cos + z * sin, y, z * cos - x * sin]
    };
    let offset = to_world([0.0, 0.0, camera[3]]);
    let eye = [0, 1, 2].map(|i| camera[i] + offset[i]);
    let slope = (camera[6] / 2.0).to_radians().tan() / height as f64;
    let hit = |pixel: usize| {
        let x = (2 * (pixel % width) + 1) as f64 - width as f64;
        let y = height as f64 - (2 * (pixel / width) + 1) as f64;
        cast(mesh, eye, to_world([x * slope, y * slope, -1.0]))
    };
    (0..width * height).map(hit).collect()
}

/// A bilinear lookup in a texture that repeats. `texel` takes a column, and a row from the top.
pub fn lookup(size: Size, [u, v]: [f64; 2], texel: impl Fn(usize, usize) -> f64) -> f64 {
    let taps = |place: f64, side: usize| {
        let place = place * side as f64 - 0.5;
        [place.floor(), place.floor() + 1.0].map(|it| {
            (
                it.rem_euclid(side as f64) as usize,
                1.0 - (it - place).abs(),
            )
        })
    };
    let row = |y| -> f64 {
        taps(u, size[0])
            .iter()
            .map(|&(x, it)| it * texel(x, y))
            .sum()
    };
    taps(1.0 - v, size[1])
        .iter()
        .map(|&(y, it)| it * row(y))
        .sum()
}
