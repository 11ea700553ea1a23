//! Colour pictures with a gradient, in nvdiffrast's steps: rasterise, interpolate, texture, and edges.

use tripod_tensor::{DType, Error, Result, Tensor};

use crate::bins::{Batch, frame};
use crate::hard::BinnedTriangles;
use crate::{Cameras, Size};

tripod::kernels!(mod kernels = ["kernels/frame.wgsl", "kernels/fragments.wgsl"]);

/// The point of a mesh that each pixel's centre sees. What is made from it has a gradient for the
/// vertices and the cameras.
pub struct Fragments {
    batch: Batch,
    /// `[views, height, width]`: the face, or -1.
    visible: Tensor,
    /// The same, with some face in place of -1.
    faces: Tensor,
    /// `[views, height, width, 3, 3]`: that face's corners, from [`Cameras::transform`].
    corners: Tensor,
    /// `[views, height, width, 3]`: barycentric, and 0 where there is no face.
    weights: Tensor,
}

impl Fragments {
    /// Rasterises `[vertices, 3]` positions and `[faces, 3]` indexes, of a mesh whose size is about 1.
    pub fn new(vertices: &Tensor, faces: &Tensor, cameras: &Cameras, size: Size) -> Result<Self> {
        let ([_, 3], [(1..), 3]) = (vertices.shape(), faces.shape()) else {
            let (vertices, faces) = (vertices.shape(), faces.shape());
            return Err(Error::other(format!(
                "vertices of shape {vertices:?} and faces of shape {faces:?} are not a triangle mesh"
            )));
        };
        let (device, points) = (vertices.device(), cameras.transform(vertices)?);
        let binned = BinnedTriangles::new(&points, &faces.contiguous()?, size)?;
        let (batch, visible) = (binned.batch, binned.visible_faces(device)?);
        let Batch {
            views, triangles, ..
        } = batch;

        // Empty pixels take the faces in turn. A GPU would add their zeros to one face one at a time.
        let spread = Tensor::arange(device, 0..visible.numel())?.rem(triangles as u32)?;
        let seen = visible
            .ge(0)?
            .where_cond(visible.cast(DType::U32)?, spread.reshape(batch.shape())?)?;
        let view = Tensor::arange(device, 0..views)?.reshape([views, 1, 1])?;
        let corners = points
            .index_select(1, faces)?
            .reshape([views * triangles, 3, 3])?;
        let corners = corners.index_select(0, &view.mul(triangles as u32)?.add(&seen)?)?;
        Ok(Self {
            weights: weigh(batch, &visible, &corners)?,
            batch,
            visible,
            faces: seen,
            corners,
        })
    }

    /// `[views, height, width, 1]`: 1 where there is a face, and 0 elsewhere.
    pub fn coverage(&self) -> Result<Tensor> {
        self.visible.ge(0)?.cast(DType::F32)?.unsqueeze(3)
    }

    /// From `[faces, 3, channels]` values at the corners, such as UVs or colours, to
    /// `[views, height, width, channels]`. It is 0 where there is no face.
    pub fn interpolate(&self, values: &Tensor) -> Result<Tensor> {
        let (faces, shape) = (self.batch.triangles, values.shape());
        if !matches!(*shape, [count, 3, _] if count == faces) {
            return Err(Error::other(format!(
                "values at the corners are [{faces}, 3, channels], but these are {shape:?}"
            )));
        }
        let values = values.index_select(0, &self.faces)?;
        values.mul(self.weights.unsqueeze(4)?)?.sum(3)
    }

    /// The same `[views, height, width, channels]` picture, whose gradient now also moves the edges
    /// where the mesh hides the background or itself. That part is estimated from the pixels on
    /// either side of each edge, so it comes near to the truth over many pixels, and not at one.
    pub fn with_edge_gradient(&self, picture: &Tensor) -> Result<Tensor> {
        let (batch, shape) = (self.batch, picture.shape());
        let channels = match shape.split_last() {
            Some((&channels @ 1.., pixels)) if pixels == batch.shape() => channels as u32,
            _ => {
                let [views, height, width] = batch.shape();
                return Err(Error::other(format!(
                    "a picture of these fragments is [{views}, {height}, {width}, channels], but this is {shape:?}"
                )));
            }
        };
        let (visible, corners) = (self.visible.clone(), self.corners.detach());
        let saved = picture.detach().contiguous()?;
        let inputs = [picture, &self.corners];
        Ok(saved.clone().with_gradient(inputs, move |gradient, _| {
            let (device, gradient) = (saved.device(), gradient.contiguous()?);
            let mut result = device.alloc::<f32>(corners.shape())?;
            let call = kernels::edges_backward(
                frame!(kernels, batch),
                visible.buffer::<i32>()?,
                corners.buffer::<f32>()?,
                channels,
                saved.buffer::<f32>()?,
                gradient.buffer::<f32>()?,
                result.view_mut().overwritten(),
            );
            device.launch(call.over(batch.pixels()))?;
            let result = Tensor::from_buffer(device, result, corners.shape())?;
            Ok([Some(gradient), Some(result)])
        }))
    }
}

fn weigh(batch: Batch, visible: &Tensor, corners: &Tensor) -> Result<Tensor> {
    let (device, visible, saved) = (corners.device(), visible.clone(), corners.detach());
    let shape = &corners.shape()[..4];
    let mut weights = device.alloc::<f32>(shape)?;
    let call = kernels::weigh(
        frame!(kernels, batch),
        visible.buffer::<i32>()?,
        saved.buffer::<f32>()?,
        weights.view_mut().overwritten(),
    );
    device.launch(call.over(batch.pixels()))?;
    let weights = Tensor::from_buffer(device, weights, shape)?;
    Ok(weights.with_gradient([corners], move |gradient, _| {
        let (device, gradient) = (saved.device(), gradient.contiguous()?);
        let mut result = device.alloc::<f32>(saved.shape())?;
        let call = kernels::weigh_backward(
            frame!(kernels, batch),
            visible.buffer::<i32>()?,
            saved.buffer::<f32>()?,
            gradient.buffer::<f32>()?,
            result.view_mut().overwritten(),
        );
        device.launch(call.over(batch.pixels()))?;
        Ok([Some(Tensor::from_buffer(device, result, saved.shape())?)])
    }))
}
