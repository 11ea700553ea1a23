//! From a polygon to triangles.

use crate::vector::{Point, add, dot, normal};

/// Triangulates as a fan from the first corner, or by ear clipping if a fan would fold over.
pub fn triangulate(polygon: &[u32], vertices: &[Point], faces: &mut Vec<[u32; 3]>) {
    let normal_of = |face: [u32; 3]| normal(face.map(|it| vertices[it as usize]));
    let up = fan(polygon).map(normal_of).fold([0.0; 3], add);
    let turn = |face| dot(normal_of(face), up);
    if fan(polygon).all(|face| turn(face) >= 0.0) {
        return faces.extend(fan(polygon));
    }

    let mut ring = polygon.to_vec();
    // A polygon that crosses itself may have no ear, and finding the ears of one with thousands of
    // corners may be slow. What is left then becomes a fan.
    let (mut at, mut misses, mut tries) = (0, 0, 0);
    while ring.len() > 3 && misses < ring.len() && tries < 32 * polygon.len() {
        at %= ring.len();
        let ear @ [a, b, c] = [ring.len() - 1, 0, 1].map(|step| ring[(at + step) % ring.len()]);
        let holds = |&other: &u32| {
            let is_corner = ear
                .iter()
                .any(|&it| vertices[it as usize] == vertices[other as usize]);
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
    faces.extend(fan(&ring));
}

fn fan(polygon: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    (2..polygon.len()).map(|i| [polygon[0], polygon[i - 1], polygon[i]])
}
