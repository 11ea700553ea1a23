//! UVs for a mesh that has none, by box projection.

use std::collections::HashMap;

use crate::vector::normal;
use crate::{Mesh, Uvs};

/// The space round each chart, so that filtering does not mix one with the next.
const GUTTER_IN_TEXELS: f64 = 3.0;

/// Joined faces that face the same way, projected along that axis.
struct Chart {
    faces: Vec<usize>,
    low: [f64; 2],
    size: [f64; 2],
}

/// UVs for each face, in a square texture of `side` texels a side. All the charts have one scale, and
/// lie apart. A chart overlaps itself only where a surface winds over itself, as a spiral ramp does.
pub fn unwrap_uvs(mesh: &Mesh, side: usize) -> Vec<Uvs> {
    let (mesh, _) = mesh.normalised().welded();
    let (mut directions, mut flat) = (Vec::new(), Vec::new());
    for &face in &mesh.faces {
        let corners = mesh.triangle(face);
        let normal = normal(corners);
        let longer = |a: usize, b: usize| {
            if normal[b].abs() > normal[a].abs() {
                b
            } else {
                a
            }
        };
        let axis = longer(longer(0, 1), 2);
        let sign = normal[axis].signum();
        directions.push((axis, sign > 0.0));
        // As it is seen from outside, with y up where that can be.
        flat.push(corners.map(|[x, y, z]| [[-sign * z, y], [x, -sign * z], [sign * x, y]][axis]));
    }
    let mut charts = Vec::from_iter(groups(&mesh, &directions).into_iter().map(|faces| {
        let along = |i: usize| faces.iter().flat_map(|&it| flat[it]).map(move |it| it[i]);
        let low = [0, 1].map(|i| along(i).fold(f64::MAX, f64::min));
        let size = [0, 1].map(|i| along(i).fold(f64::MIN, f64::max) - low[i]);
        Chart { faces, low, size }
    }));
    charts.sort_by(|a, b| b.size[1].total_cmp(&a.size[1]));

    // However many the charts are, their gutters leave room for them.
    let gutter = (GUTTER_IN_TEXELS / side as f64).min(0.2 / (charts.len() as f64).sqrt());
    let (mut scale, mut too_large) = (0.0, 1e3);
    for _ in 0..32 {
        let middle = f64::midpoint(scale, too_large);
        let is_inside = |(chart, corner): (&Chart, [f64; 2])| {
            (0..2).all(|i| corner[i] + middle * chart.size[i] + gutter <= 1.0)
        };
        match shelved(&charts, middle, gutter).all(is_inside) {
            true => scale = middle,
            false => too_large = middle,
        }
    }
    let mut uvs = vec![Uvs::default(); flat.len()];
    for (chart, corner) in shelved(&charts, scale, gutter) {
        let placed =
            |at: [f64; 2]| [0, 1].map(|i| (corner[i] + scale * (at[i] - chart.low[i])) as f32);
        for &face in &chart.faces {
            uvs[face] = flat[face].map(placed);
        }
    }
    uvs
}

/// The sets of faces that have one direction and are joined by edges, found by union-find.
fn groups(mesh: &Mesh, directions: &[(usize, bool)]) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut face: usize) -> usize {
        while parents[face] != face {
            parents[face] = parents[parents[face]];
            face = parents[face];
        }
        face
    }
    let (mut parents, mut owners) = (Vec::from_iter(0..directions.len()), HashMap::new());
    for (face, &[a, b, c]) in mesh.faces.iter().enumerate() {
        for (from, to) in [(a, b), (b, c), (c, a)] {
            owners.insert((from, to, directions[face]), face);
            if let Some(&other) = owners.get(&(to, from, directions[face])) {
                let other = root(&mut parents, other);
                parents[other] = face;
            }
        }
    }
    let mut groups = vec![Vec::new(); parents.len()];
    for face in 0..parents.len() {
        groups[root(&mut parents, face)].push(face);
    }
    groups.retain(|it| !it.is_empty());
    groups
}

/// Each chart's low corner, when they are laid in rows of width 1.
fn shelved(charts: &[Chart], scale: f64, gutter: f64) -> impl Iterator<Item = (&Chart, [f64; 2])> {
    let (mut left, mut bottom, mut top) = (0.0, 0.0, 0.0f64);
    charts.iter().map(move |chart| {
        let [width, height] = chart.size.map(|it| scale * it + 2.0 * gutter);
        if left + width > 1.0 {
            (left, bottom) = (0.0, top);
        }
        let corner = [left + gutter, bottom + gutter];
        (left, top) = (left + width, top.max(bottom + height));
        (chart, corner)
    })
}
