//! Silhouettes with a gradient: an autograd operation made of two kernels.

use tripod_tensor::{Error, Result, Tensor};

use crate::Size;
use crate::bins::{Batch, Bins, frame};

tripod::kernels!(mod kernels = ["kernels/frame.wgsl", "kernels/soft.wgsl"]);

/// From `[views, vertices, 2]` screen positions and `[faces, 3]` indexes to `[views, height, width]`
/// coverage between 0 and 1. An edge is blurred over about `sqrt(sigma)` of the screen.
pub fn soft_silhouettes(screen: &Tensor, faces: &Tensor, size: Size, sigma: f32) -> Result<Tensor> {
    // Only the middle step is custom. Autograd already knows how to sum the corners' gradients for
    // each vertex, and how to go back through 1 - exp(-density).
    let corners = screen.index_select(1, faces)?;
    density(&corners, size, sigma)?.neg()?.expm1()?.neg()
}

fn density(corners: &Tensor, size: Size, sigma: f32) -> Result<Tensor> {
    let [views, triangles, 3, 2] = corners.dims()? else {
        let shape = corners.shape();
        return Err(Error::other(format!(
            "corners of shape {shape:?} are not triangles on a screen"
        )));
    };
    let batch = Batch {
        views,
        triangles,
        size,
    };
    let frame = frame!(kernels, batch);
    let (device, saved) = (corners.device(), corners.detach().contiguous()?);

    let mut outlines = device.alloc([views, triangles])?;
    let call = kernels::set_up(
        frame,
        sigma,
        saved.buffer::<f32>()?,
        outlines.view_mut().overwritten(),
    );
    device.launch(call.over([triangles, views]))?;
    let bins = Bins::new(device, batch, &outlines)?;

    let mut densities = device.alloc::<f32>(batch.shape())?;
    let call = kernels::forward(
        frame,
        sigma,
        saved.buffer::<f32>()?,
        bins.starts.buffer::<u32>()?,
        bins.ends.buffer::<u32>()?,
        &bins.lists,
        densities.view_mut().overwritten(),
    );
    device.launch(call.over(batch.pixels()))?;
    let densities = Tensor::from_buffer(device, densities, batch.shape())?;

    // `backward()` calls this with the output's gradient, and wants the input's.
    Ok(densities.with_gradient([corners], move |gradient, _| {
        let (device, gradient) = (saved.device(), gradient.contiguous()?);
        let mut result = device.alloc::<f32>(saved.shape())?;
        let call = kernels::backward(
            frame,
            sigma,
            saved.buffer::<f32>()?,
            gradient.buffer::<f32>()?,
            result.view_mut().overwritten(),
        );
        device.launch(call.over([triangles, views]))?;
        Ok([Some(Tensor::from_buffer(device, result, saved.shape())?)])
    }))
}
