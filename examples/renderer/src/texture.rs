//! Texture lookups with a gradient.

use tripod_tensor::{Error, Result, Tensor};

tripod::kernels!(mod kernels = "kernels/texture.wgsl");

/// From a `[height, width, channels]` texture and `[..., 2]` UVs to `[..., channels]`, with a
/// gradient for both. The texture repeats, and v runs up from its last row, as in an OBJ file.
///
/// Lookups are bilinear, with no mipmaps, so a texture much finer than the UVs' spacing aliases.
pub fn sample_texture(texture: &Tensor, uvs: &Tensor) -> Result<Tensor> {
    let (&[height @ (1..), width @ (1..), channels @ (1..)], [outer @ .., 2]) =
        (texture.shape(), uvs.shape())
    else {
        let (texture, uvs) = (texture.shape(), uvs.shape());
        return Err(Error::other(format!(
            "a texture is [height, width, channels] and UVs are [..., 2], but these are {texture:?} and {uvs:?}"
        )));
    };
    let params = kernels::Params::new([width as u32, height as u32], channels as u32);
    let (texels, places) = (texture.detach().contiguous()?, uvs.detach().contiguous()?);
    let (device, lookups) = (texture.device(), uvs.numel() / 2);

    let shape = [outer, &[channels]].concat();
    let mut values = device.alloc::<f32>(&shape)?;
    let call = kernels::forward(
        params,
        texels.buffer::<f32>()?,
        places.buffer::<f32>()?,
        values.view_mut().overwritten(),
    );
    device.launch(call.over(lookups))?;
    let values = Tensor::from_buffer(device, values, &shape)?;

    Ok(
        values.with_gradient([texture, uvs], move |gradient, [is_texture_wanted, _]| {
            let (device, gradient) = (texels.device(), gradient.contiguous()?);
            let mut of_uvs = device.alloc::<f32>(places.shape())?;
            let mut taps = device.alloc::<u32>([lookups, 4])?;
            let mut weights = device.alloc::<f32>([lookups, 4])?;
            let call = kernels::backward(
                params,
                texels.buffer::<f32>()?,
                places.buffer::<f32>()?,
                gradient.buffer::<f32>()?,
                of_uvs.view_mut().overwritten(),
                taps.view_mut().overwritten(),
                weights.view_mut().overwritten(),
            );
            device.launch(call.over(lookups))?;
            let of_uvs = Tensor::from_buffer(device, of_uvs, places.shape())?;
            if !is_texture_wanted {
                return Ok([None, Some(of_uvs)]);
            }
            let taps = Tensor::from_buffer(device, taps, [lookups, 4])?;
            let weights = Tensor::from_buffer(device, weights, [lookups, 4, 1])?;
            let shares = weights.mul(gradient.reshape([lookups, 1, channels])?)?;
            let sums =
                Tensor::zeros(device, [height * width, channels])?.index_add(0, &taps, &shares)?;
            Ok([Some(sums.reshape(texels.shape())?), Some(of_uvs)])
        }),
    )
}
