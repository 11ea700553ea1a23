//! From a polygon to triangles.

use crate::vector::{Point, add, dot, normal};

/// Triangulates as a fan from the first corner, or by ear clipping if a fan would fold over. The
/// faces are indexes into `polygon`.
pub fn triangulate(polygon: &[Point], faces: &mut Vec<[usize; 3]>) {
    let normal_of = |face: [usize; 3]| normal(face.map(|it| polygon[it]));
    let up = fan(polygon.len()).map(normal_of).fold([0.0; 3], add);
    let turn = |face| dot(normal_of(face), up);
    if fan(polygon.len()).all(|face| turn(face) >= 0.0) {
        return faces.extend(fan(polygon.len()));
    }

    let mut ring = Vec::from_iter(0..polygon.len());
    // A polygon that crosses itself may have no ear, and finding the ears of one with thousands of
    // corners may be slow. What is left then becomes a fan.
    let (mut at, mut misses, mut tries) = (0, 0, 0);
    while ring.len() > 3 && misses < ring.len() && tries < 32 * polygon.len() {
        at %= ring.len();
        let ear @ [a, b, c] = [ring.len() - 1, 0, 1].map(|step| ring[(at + step) % ring.len()]);
        let holds = |&other: &usize| {
            let is_corner = ear.iter().any(|&it| polygon[it] == polygon[other]);
            let sides = [[a, b, other], [b, c, other], [c, a, other]];
            !is_corner && sides.into_iter().all(|side| turn(side) >= 0.0)
        };
        if turn(ear) > 0.0 && !ring.iter().any(holds) {
            faces.push(ear);
            ring.remove(at);
            misses = 0;
        } else {
            (at, misses) = (at + 1, misses + 1);
        }
        tries += 1;
    }
    faces.extend(fan(ring.len()).map(|face| face.map(|it| ring[it])));
}

fn fan(corners: usize) -> impl Iterator<Item = [usize; 3]> {
    (2..corners).map(|i| [0, i - 1, i])
}
