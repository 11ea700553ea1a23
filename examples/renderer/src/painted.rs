//! Depth-tested pictures of a mesh in its own colours. They have no gradient.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use image::{Rgb, RgbImage, RgbaImage, imageops};
use tripod::Buffer;
use tripod_tensor::{Device, Error, Result, Tensor};

use crate::appearance::Paint;
use crate::bins::frame;
use crate::camera::NEAR;
use crate::hard::{BinnedTriangles, kernels, shading};
use crate::{Appearance, Camera, Cameras, Mesh, Size};

/// How a surface's colours become a picture's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lighting {
    /// By lights that move with the camera, as in [`Scene::shaded`](crate::Scene::shaded).
    Lit,
    /// As they are.
    Unlit,
}

/// A mesh on a device, with its colours and mipmapped textures.
pub struct PaintedScene {
    vertices: Tensor,
    faces: Tensor,
    corners: Buffer<kernels::Corner>,
    textures: Buffer<u32>,
}

impl PaintedScene {
    /// Uploads a mesh whose size is about 1. `plain` is for what `appearance` gives no colour.
    pub fn new(
        device: &Device,
        mesh: &Mesh,
        appearance: &Appearance,
        plain: Rgb<u8>,
    ) -> Result<Self> {
        // A buffer that is bound may not be empty.
        let (mut textures, mut starts) = (vec![0], HashMap::new());
        let normals = mesh.corner_normals();
        let mut corners = Vec::with_capacity(normals.len());
        for (paint, normals) in appearance.paints(mesh).zip(normals.chunks(3)) {
            let (colours, uvs, start, is_clamped) = match paint {
                Paint::Corners(colours) => {
                    (colours, Default::default(), kernels::NO_TEXTURE, false)
                }
                Paint::Texture(texture, uvs) => {
                    let end = textures.len() as u32;
                    let start = *starts.entry(Arc::as_ptr(&texture.picture)).or_insert(end);
                    if start == end {
                        append_mipmaps(&texture.picture, &mut textures)?;
                    }
                    ([None; 3], uvs, start, texture.is_clamped)
                }
            };
            corners.extend((0..3).map(|i| {
                let (normal, colour) =
                    (normals[i].map(|it| it as f32), colours[i].unwrap_or(plain));
                kernels::Corner::new(normal, word(&colour), uvs[i], start, is_clamped.into())
            }));
        }
        let (vertices, faces) = mesh.upload(device)?;
        Ok(Self {
            vertices,
            faces,
            corners: device.stream().upload(&corners)?,
            textures: device.stream().upload(&textures)?,
        })
    }

    /// An anti-aliased picture, which is transparent round the mesh.
    pub fn draw(&self, camera: &Camera, size: Size, lighting: Lighting) -> Result<RgbaImage> {
        let device = self.faces.device();
        let points = Cameras::new(device, &[*camera])?.transform(&self.vertices)?;
        let binned = BinnedTriangles::new(&points, &self.faces, size)?;
        let mut colours = device.alloc::<u32>(size)?;
        let call = kernels::paint(
            frame!(kernels, binned.batch),
            NEAR,
            &binned.outlines,
            &binned.planes,
            binned.bins.starts.buffer::<u32>()?,
            binned.bins.ends.buffer::<u32>()?,
            &binned.bins.lists,
            shading(camera, Rgb([0; 3])),
            colours.view_mut().overwritten(),
            u32::from(lighting == Lighting::Lit),
            &self.corners,
            &self.textures,
        );
        device.launch(call.over(size))?;

        let mut picture = RgbaImage::new(size[0] as u32, size[1] as u32);
        for (pixel, word) in picture
            .pixels_mut()
            .zip(device.stream().download(&colours)?)
        {
            pixel.0 = word.to_le_bytes();
        }
        Ok(picture)
    }
}

/// In the layout that `paint.wgsl` describes. Each level is half the one before, down to one texel.
fn append_mipmaps(picture: &RgbImage, words: &mut Vec<u32>) -> Result<()> {
    let (width, height) = picture.dimensions();
    if picture.is_empty() || words.len() + picture.len() > u32::MAX as usize {
        return Err(Error::other(format!(
            "a texture of {width} by {height} is empty, or too large to go with the others"
        )));
    }
    let last = width.max(height).ilog2();
    words.extend([width, height, last]);
    let table = words.len();
    words.resize(table + 1 + last as usize, 0);
    let mut texels = Cow::Borrowed(picture);
    for level in 0..=last {
        if level > 0 {
            let [width, height] = [width, height].map(|it| (it >> level).max(1));
            texels = Cow::Owned(imageops::thumbnail(&*texels, width, height));
        }
        words[table + level as usize] = words.len() as u32;
        words.extend(texels.pixels().map(word));
    }
    Ok(())
}

fn word(&Rgb([red, green, blue]): &Rgb<u8>) -> u32 {
    u32::from_le_bytes([red, green, blue, 0])
}
