//! Depth-tested pictures, which have no gradient.

use image::{Rgb, RgbImage};
use tripod::Buffer;
use tripod_tensor::{Device, Result, Tensor};

use crate::bins::{Batch, Bins, frame};
use crate::camera::NEAR;
use crate::{Camera, Cameras, Mesh, Point, Size};

tripod::kernels!(pub mod kernels = ["kernels/frame.wgsl", "kernels/hard.wgsl", "kernels/paint.wgsl"]);

/// The samples in each pixel of a shaded picture.
const SAMPLES: u32 = 8;

/// A mesh on a device. Both sides of its faces are seen.
pub struct Scene {
    device: Device,
    vertices: Tensor,
    faces: Tensor,
    normals: Buffer<[f32; 4]>,
}

/// The triangles, projected by some cameras and sorted into tiles.
pub struct BinnedTriangles {
    pub batch: Batch,
    pub outlines: Buffer<kernels::Outline>,
    pub planes: Buffer<[f32; 4]>,
    pub bins: Bins,
}

impl Scene {
    /// Uploads a mesh whose size is about 1.
    pub fn new(device: &Device, mesh: &Mesh) -> Result<Self> {
        let (vertices, faces) = mesh.upload(device)?;
        let normals = Vec::from_iter(mesh.corner_normals().into_iter().map(padded));
        Ok(Self {
            device: device.clone(),
            vertices,
            faces,
            normals: device.stream().upload(&normals)?,
        })
    }

    /// `[views, height, width]`: the index of the face at each pixel's centre, or -1.
    pub fn visible_faces(&self, cameras: &Cameras, size: Size) -> Result<Tensor> {
        self.bin(cameras, size)?.visible_faces(&self.device)
    }

    /// `[views, height, width]`: whether the mesh covers each pixel's centre.
    pub fn silhouettes(&self, cameras: &Cameras, size: Size) -> Result<Tensor> {
        self.visible_faces(cameras, size)?.ge(0)
    }

    /// A lit, anti-aliased picture on white.
    pub fn shaded(&self, camera: &Camera, size: Size, colour: Rgb<u8>) -> Result<RgbImage> {
        let cameras = Cameras::new(&self.device, &[*camera])?;
        let BinnedTriangles {
            batch,
            outlines,
            planes,
            bins,
        } = self.bin(&cameras, size)?;
        let mut colours = self.device.alloc::<u32>(size)?;
        let call = kernels::shade(
            frame!(kernels, batch),
            NEAR,
            &outlines,
            &planes,
            bins.starts.buffer::<u32>()?,
            bins.ends.buffer::<u32>()?,
            &bins.lists,
            shading(camera, colour),
            &self.normals,
            colours.view_mut().overwritten(),
        );
        self.device.launch(call.over(size))?;

        let mut picture = RgbImage::new(size[0] as u32, size[1] as u32);
        for (pixel, word) in picture
            .pixels_mut()
            .zip(self.device.stream().download(&colours)?)
        {
            let [rgb @ .., _] = word.to_le_bytes();
            *pixel = Rgb(rgb);
        }
        Ok(picture)
    }

    fn bin(&self, cameras: &Cameras, size: Size) -> Result<BinnedTriangles> {
        BinnedTriangles::new(&cameras.transform(&self.vertices)?, &self.faces, size)
    }
}

impl BinnedTriangles {
    /// `points` are from [`Cameras::transform`].
    pub fn new(points: &Tensor, faces: &Tensor, size: Size) -> Result<Self> {
        let (device, points) = (faces.device(), points.detach().contiguous()?);
        let (views, triangles) = (points.size(0)?, faces.size(0)?);
        let batch = Batch {
            views,
            triangles,
            size,
        };
        let mut outlines = device.alloc([views, triangles])?;
        let mut planes = device.alloc([views, triangles])?;
        let call = kernels::set_up(
            frame!(kernels, batch),
            NEAR,
            points.buffer::<f32>()?,
            faces.buffer::<u32>()?,
            &mut outlines,
            &mut planes,
        );
        device.launch(call.over([triangles, views]))?;
        let bins = Bins::new(device, batch, &outlines)?;
        Ok(Self {
            batch,
            outlines,
            planes,
            bins,
        })
    }

    pub fn visible_faces(&self, device: &Device) -> Result<Tensor> {
        let mut faces = device.alloc::<i32>(self.batch.shape())?;
        let call = kernels::visible(
            frame!(kernels, self.batch),
            NEAR,
            &self.outlines,
            &self.planes,
            self.bins.starts.buffer::<u32>()?,
            self.bins.ends.buffer::<u32>()?,
            &self.bins.lists,
            faces.view_mut().overwritten(),
        );
        device.launch(call.over(self.batch.pixels()))?;
        Tensor::from_buffer(device, faces, self.batch.shape())
    }
}

pub fn shading(camera: &Camera, colour: Rgb<u8>) -> kernels::Shading {
    let rotation = [0, 1, 2].map(|i| padded(camera.axes().map(|axis| axis[i])));
    let colour = colour.0.map(|it| f32::from(it) / 255.0);
    kernels::Shading::new(rotation, colour, camera.zoom() as f32, SAMPLES)
}

/// A `vec3f` as an array or a matrix holds it.
fn padded([x, y, z]: Point) -> [f32; 4] {
    [x as f32, y as f32, z as f32, 0.0]
}
