//! Spreads each vertex's value over the surface round it.
//!
//! A silhouette pulls on a few vertices only, and moving those alone crumples a mesh. So the fit
//! learns latent values, and diffuses them into the offsets, as in "Large Steps in Inverse
//! Rendering of Geometry" (Nicolet, Jacobson and Jakob, 2021).

use std::collections::BTreeSet;

use tripod_tensor::{Device, Result, Tensor};

use crate::Mesh;

tripod::kernels!(mod kernels = "kernels/diffusion.wgsl");

#[derive(Clone)]
pub struct Diffusion {
    starts: Tensor,
    neighbours: Tensor,
    stiffness: f32,
}

impl Diffusion {
    /// A value reaches about `sqrt(stiffness)` edges.
    pub fn new(device: &Device, mesh: &Mesh, stiffness: f32) -> Result<Self> {
        let both_ways = |&[a, b, c]: &[u32; 3]| [(a, b), (b, a), (b, c), (c, b), (c, a), (a, c)];
        let edges = BTreeSet::from_iter(mesh.faces.iter().flat_map(both_ways));
        let (owners, neighbours): (Vec<u32>, Vec<u32>) = edges.into_iter().unzip();
        let start = |vertex| owners.partition_point(|&it| (it as usize) < vertex) as u32;
        let starts = Vec::from_iter((0..=mesh.vertices.len()).map(start));
        Ok(Self {
            starts: Tensor::from_slice(device, &starts, [starts.len()])?,
            neighbours: Tensor::from_slice(device, &neighbours, [neighbours.len()])?,
            stiffness,
        })
    }

    /// From `[vertices, 3]` to the same. It is a symmetric linear map, and so its own gradient.
    pub fn spread(&self, values: &Tensor) -> Result<Tensor> {
        // The best weight for six neighbours, and sweeps enough to leave about 1% of the error.
        let decay = 6.0 * self.stiffness / (1.0 + 6.0 * self.stiffness);
        let weight = 2.0 / (1.0 + (1.0 - decay * decay).sqrt());
        let sweeps = 1 + (12.0 * self.stiffness.sqrt()).ceil() as usize;

        let (device, dense) = (values.device(), values.contiguous()?);
        let mut latest = device.alloc::<f32>(values.shape())?;
        let mut other = device.alloc::<f32>(values.shape())?;
        for _ in 0..sweeps {
            let call = kernels::sweep(
                kernels::Params::new(self.stiffness, weight),
                self.starts.buffer::<u32>()?,
                self.neighbours.buffer::<u32>()?,
                dense.buffer::<f32>()?,
                &latest,
                &mut other,
            );
            device.launch(call.over(values.size(0)?))?;
            std::mem::swap(&mut latest, &mut other);
        }
        let (spread, this) = (
            Tensor::from_buffer(device, latest, values.shape())?,
            self.clone(),
        );
        Ok(spread.with_gradient([values], move |gradient, _| {
            Ok([Some(this.spread(gradient)?)])
        }))
    }
}
