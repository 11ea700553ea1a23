//! Triangle meshes on the host.

use std::collections::HashMap;

use tripod_tensor::{Device, Result, Tensor};

use crate::vector::{self, Point, add, dot, length, sub, times, unit};

/// Triangles that may share their corners.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    /// Their positions.
    pub vertices: Vec<Point>,
    /// Indexes into `vertices`, from 0.
    pub faces: Vec<[u32; 3]>,
}

/// Where the device's coordinates lie in the user's. The device works near its origin and at a size
/// of about 1, so that `f32`, the near plane and a learning rate suit every mesh.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The device's origin.
    pub centre: Point,
    /// The device's unit.
    pub size: f64,
}

impl Placement {
    /// From the user's coordinates to the device's.
    pub fn to_device(&self, point: Point) -> Point {
        times(sub(point, self.centre), self.size.recip())
    }

    /// From the device's coordinates to the user's.
    pub fn to_user(&self, point: Point) -> Point {
        add(times(point, self.size), self.centre)
    }
}

impl Mesh {
    /// The centre and longest side of the box round the faces. A vertex of no face does not count.
    pub fn placement(&self) -> Placement {
        let (mut low, mut high) = ([f64::MAX; 3], [f64::MIN; 3]);
        for corner in self.corners() {
            low = std::array::from_fn(|i| low[i].min(corner[i]));
            high = std::array::from_fn(|i| high[i].max(corner[i]));
        }
        let size = sub(high, low).into_iter().fold(0.0, f64::max);
        Placement {
            centre: times(add(low, high), 0.5),
            size: if size.is_normal() { size } else { 1.0 },
        }
    }

    /// Centred, with a longest side of 1.
    #[must_use]
    pub fn normalised(&self) -> Self {
        let placement = self.placement();
        self.moved(|point| placement.to_device(point))
    }

    /// With `change` applied to each vertex.
    #[must_use]
    pub fn moved(&self, change: impl Fn(Point) -> Point) -> Self {
        Self {
            vertices: self.vertices.iter().copied().map(change).collect(),
            faces: self.faces.clone(),
        }
    }

    /// How far its faces reach from `centre`.
    pub fn radius(&self, centre: Point) -> f64 {
        let distances = self.corners().map(|corner| length(sub(corner, centre)));
        distances.fold(0.0, f64::max)
    }

    /// Adds the faces of another mesh.
    pub fn append(&mut self, other: &Self) {
        let first = self.vertices.len() as u32;
        self.vertices.extend(&other.vertices);
        let faces = other.faces.iter().map(|face| face.map(|it| first + it));
        self.faces.extend(faces);
    }

    /// The mesh with one vertex at each position, and the new index of each old vertex.
    pub(crate) fn welded(&self) -> (Self, Vec<u32>) {
        let (mut vertices, mut known) = (Vec::new(), HashMap::new());
        let remap = Vec::from_iter(self.vertices.iter().map(|&point| {
            // Adding zero makes -0 into 0.
            let key = point.map(|it| (it + 0.0).to_bits());
            *known.entry(key).or_insert_with(|| {
                vertices.push(point);
                vertices.len() as u32 - 1
            })
        }));
        let faces = self.faces.iter();
        let faces = faces
            .map(|face| face.map(|it| remap[it as usize]))
            .collect();
        (Self { vertices, faces }, remap)
    }

    /// A normal for each corner: the mean of those of the faces round it, leaving out any beyond a
    /// crease. So a cylinder has a smooth side and sharp rims.
    pub(crate) fn corner_normals(&self) -> Vec<Point> {
        const COSINE_OF_CREASE: f64 = 0.64;
        // Bounds the work at the hub of a huge fan, which then looks faceted.
        const MAX_NEIGHBOURS: usize = 256;
        let (welded, _) = self.welded();
        let areas = Vec::from_iter(
            self.faces
                .iter()
                .map(|&it| vector::normal(self.triangle(it))),
        );
        let normals = Vec::from_iter(areas.iter().copied().map(unit));
        let mut corners = Vec::from_iter(welded.faces.as_flattened().iter().zip(0u32..));
        corners.sort_unstable();

        let mut smooth = vec![[0.0; 3]; corners.len()];
        for fan in corners.chunk_by(|a, b| a.0 == b.0) {
            for &(_, corner) in fan {
                let own = normals[corner as usize / 3];
                let faces = fan.iter().map(|&(_, other)| other as usize / 3);
                let alike = faces.filter(|&face| dot(normals[face], own) > COSINE_OF_CREASE);
                smooth[corner as usize] = match fan.len() <= MAX_NEIGHBOURS {
                    true => unit(alike.map(|face| areas[face]).fold([0.0; 3], add)),
                    false => own,
                };
            }
        }
        smooth
    }

    /// `[vertices, 3]` positions and `[faces, 3]` indexes.
    pub fn upload(&self, device: &Device) -> Result<(Tensor, Tensor)> {
        let numbers = Vec::from_iter(self.vertices.as_flattened().iter().map(|&it| it as f32));
        Ok((
            Tensor::from_slice(device, &numbers, [self.vertices.len(), 3])?,
            Tensor::from_slice(device, self.faces.as_flattened(), [self.faces.len(), 3])?,
        ))
    }

    pub(crate) fn triangle(&self, face: [u32; 3]) -> [Point; 3] {
        face.map(|vertex| self.vertices[vertex as usize])
    }

    fn corners(&self) -> impl Iterator<Item = Point> {
        self.faces.iter().flat_map(|&face| self.triangle(face))
    }
}
