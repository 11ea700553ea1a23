//! Moves the points of a map down the gradient of its KL divergence.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use tripod::Buffer;
use tripod_tensor::Device;

use crate::attraction::Attraction;
use crate::repulsion::Repulsion;
use crate::{Affinities, Method};

tripod::kernels!(mod kernel = "src/kernels/descent.wgsl");

/// The tree's opening angle for a step, and the finer one for a divergence that is reported.
const THETA: f32 = 0.5;
const FINE_THETA: f32 = 0.2;

/// A map on the device. A step only queues work, and does not wait for it.
pub struct Descent {
    device: Device,
    /// The device has the points in this order.
    order: Vec<usize>,
    attraction: Attraction,
    repulsion: Repulsion,
    positions: Buffer<[f32; 2]>,
    attractions: Buffer<[f32; 2]>,
    momenta: Buffer<[f32; 4]>,
    totals: Buffer<kernel::Totals>,
}

impl Descent {
    /// From a position for each row of `affinities`.
    pub fn new(
        device: &Device,
        affinities: &Affinities,
        start: &[[f32; 2]],
        method: Method,
    ) -> Result<Self> {
        let count = affinities.rows.len();
        ensure!(start.len() == count, "each point needs one position");
        let mut order = Vec::from_iter(0..count);
        order.sort_by_key(|&row| Reverse(affinities.rows[row].len()));
        let positions = Vec::from_iter(order.iter().map(|&row| start[row]));
        Ok(Self {
            device: device.clone(),
            attraction: Attraction::new(device, affinities, &order)?,
            repulsion: Repulsion::new(device, count, method)?,
            positions: device.stream().upload(&positions)?,
            attractions: device.raw().alloc(count)?,
            momenta: device.raw().alloc(count)?,
            totals: device.raw().alloc(1)?,
            order,
        })
    }

    /// Takes one step, with the attraction multiplied by `exaggeration`.
    pub fn step(&mut self, exaggeration: f32, learning_rate: f32) -> Result<()> {
        self.attraction
            .compute(&self.positions, &mut self.attractions)?;
        self.repel(THETA)?;
        let call = kernel::descend(
            kernel::Step::new(exaggeration, learning_rate),
            &self.attractions,
            &self.repulsion.repulsions,
            &mut self.totals,
            &mut self.positions,
            &mut self.momenta,
        );
        Ok(self.device.launch(call.over(self.order.len()))?)
    }

    /// Forgets the momentum and the gains, which do not suit another exaggeration.
    pub fn reset_momentum(&mut self) -> Result<()> {
        self.momenta = self.device.raw().alloc(self.order.len())?;
        Ok(())
    }

    /// The KL divergence of the map from the affinities.
    pub fn divergence(&mut self) -> Result<f64> {
        self.repel(FINE_THETA)?;
        let z = self.device.stream().download(&self.totals)?[0].z;
        Ok(self.attraction.cost(&self.positions)? + f64::from(z).ln())
    }

    /// Each point's position.
    pub fn map(&self) -> Result<Vec<[f32; 2]>> {
        let mut map = vec![[0.0; 2]; self.order.len()];
        for (&row, position) in self
            .order
            .iter()
            .zip(self.device.stream().download(&self.positions)?)
        {
            map[row] = position;
        }
        Ok(map)
    }

    fn repel(&mut self, theta: f32) -> Result<()> {
        self.repulsion.compute(&self.positions, theta)?;
        let call = kernel::reduce_totals(
            &self.repulsion.repulsions,
            &mut self.totals,
            &mut self.positions,
        );
        Ok(self.device.launch(call.groups(1))?)
    }
}
