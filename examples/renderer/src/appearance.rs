//! A mesh's colours, on the host.

use std::sync::Arc;

use image::{Rgb, RgbImage};

use crate::Mesh;

/// Where a face's corners lie in a texture. u runs to the right and v upwards, each from 0 to 1.
pub type Uvs = [[f32; 2]; 3];

/// The colours of a [`Mesh`]. A face takes the first that it has of its texture, its vertices'
/// colours and its material's colour. A list may end early, which counts as `None` for the rest.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Appearance {
    /// What `face_materials` refers to.
    pub materials: Vec<Material>,
    /// For each face, an index into `materials`.
    pub face_materials: Vec<Option<u32>>,
    /// For each face. A texture is drawn only where there are some.
    pub uvs: Vec<Option<Uvs>>,
    /// For each vertex.
    pub vertex_colours: Vec<Option<Rgb<u8>>>,
}

/// What some faces are painted with.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Material {
    /// MTL's `Kd`.
    pub colour: Option<Rgb<u8>>,
    /// MTL's `map_Kd`.
    pub texture: Option<Texture>,
}

/// A picture, and how it is laid on faces.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Texture {
    /// Materials that share one take a device's memory once.
    pub picture: Arc<RgbImage>,
    /// Multiplies the UVs.
    pub scale: [f32; 2],
    /// Is then added to them.
    pub offset: [f32; 2],
    /// Whether the picture's border goes on outside 0 to 1. If not, the picture repeats.
    pub is_clamped: bool,
}

impl Texture {
    /// One that repeats, and takes UVs as they are.
    pub fn new(picture: impl Into<Arc<RgbImage>>) -> Self {
        Self {
            picture: picture.into(),
            scale: [1.0; 2],
            offset: [0.0; 2],
            is_clamped: false,
        }
    }
}

/// What one face is drawn with.
pub enum Paint<'a> {
    Texture(&'a Texture, Uvs),
    Corners([Option<Rgb<u8>>; 3]),
}

impl Appearance {
    /// One texture on all the faces.
    pub fn textured(uvs: &[Uvs], picture: RgbImage) -> Self {
        let (colour, texture) = (None, Some(Texture::new(picture)));
        Self {
            materials: vec![Material { colour, texture }],
            face_materials: vec![Some(0); uvs.len()],
            uvs: uvs.iter().copied().map(Some).collect(),
            vertex_colours: Vec::new(),
        }
    }

    /// Whether it gives no face of the mesh a colour.
    pub fn is_plain(&self, mesh: &Mesh) -> bool {
        (self.paints(mesh)).all(|it| matches!(it, Paint::Corners([None, None, None])))
    }

    /// The UVs, if they lay all the faces in one texture: the faces have one material, and lie from
    /// 0 to 1 with room for each. Exporters give a mesh that was never unwrapped UVs that do not.
    pub fn atlas(&self, mesh: &Mesh) -> Option<Vec<Uvs>> {
        let faces = 0..mesh.faces.len();
        let uvs: Vec<Uvs> = faces
            .clone()
            .map(|it| entry(&self.uvs, it))
            .collect::<Option<_>>()?;
        let material = |face| entry(&self.face_materials, face);
        let is_one = faces.into_iter().all(|it| material(it) == material(0));
        let numbers = uvs.as_flattened().as_flattened();
        let is_inside = numbers.iter().all(|it| (-0.1..=1.1).contains(it));
        let area = |&[a, b, c]: &Uvs| {
            f64::from((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])).abs() / 2.0
        };
        let has_room = (0.01..=1.1).contains(&uvs.iter().map(area).sum::<f64>());
        (is_one && is_inside && has_room).then_some(uvs)
    }

    pub(crate) fn paints<'a>(&'a self, mesh: &'a Mesh) -> impl Iterator<Item = Paint<'a>> {
        mesh.faces.iter().enumerate().map(|(face, vertices)| {
            let material = entry(&self.face_materials, face);
            let material = material.and_then(|it| self.materials.get(it as usize));
            let texture = material.and_then(|it| it.texture.as_ref());
            if let Some((texture, uvs)) = texture.zip(entry(&self.uvs, face)) {
                let placed =
                    |uv: [f32; 2]| [0, 1].map(|i| uv[i] * texture.scale[i] + texture.offset[i]);
                return Paint::Texture(texture, uvs.map(placed));
            }
            let colour = material.and_then(|it| it.colour);
            Paint::Corners(vertices.map(|it| entry(&self.vertex_colours, it as usize).or(colour)))
        })
    }
}

fn entry<T: Copy>(list: &[Option<T>], index: usize) -> Option<T> {
    *list.get(index)?
}
