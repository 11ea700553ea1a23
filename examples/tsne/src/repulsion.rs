//! The repulsive force on each point, from all the others.

use anyhow::Result;
use tripod::Buffer;
use tripod_tensor::{Device, Order, Tensor};

tripod::kernels!(mod kernel = "src/kernels/repulsion.wgsl");

/// [`Method::Auto`] is exact up to this many points.
const MAX_EXACT_POINTS: usize = 2048;
/// The steps for which the points keep their order in the tree.
const SORT_EVERY: usize = 10;

/// How the repulsion is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// Exact up to 2,048 points, and the tree for more
    Auto,
    /// Over all pairs, in time that grows with the square of the points
    Exact,
    /// Barnes-Hut, with second-order terms
    Tree,
}

pub(crate) struct Repulsion {
    device: Device,
    tree: Option<Tree>,
    /// What the last call of [`Self::compute`] gave.
    pub repulsions: Buffer<[f32; 4]>,
}

impl Repulsion {
    pub fn new(device: &Device, count: usize, method: Method) -> Result<Self> {
        let has_tree =
            method == Method::Tree || (method == Method::Auto && count > MAX_EXACT_POINTS);
        Ok(Self {
            device: device.clone(),
            tree: has_tree.then(|| Tree::new(device, count)).transpose()?,
            repulsions: device.raw().alloc(count)?,
        })
    }

    /// The tree opens each node whose radius is more than `theta` times its distance.
    pub fn compute(&mut self, positions: &Buffer<[f32; 2]>, theta: f32) -> Result<()> {
        let repulsions = &mut self.repulsions;
        let call = match &mut self.tree {
            None => kernel::all_pairs(positions, repulsions),
            Some(tree) => {
                tree.update(&self.device, positions)?;
                kernel::traverse(
                    tree.leaves,
                    theta,
                    &tree.sorted,
                    &tree.order,
                    &tree.nodes,
                    repulsions,
                )
            }
        };
        Ok(self.device.launch(call.over(positions.len()))?)
    }
}

struct Tree {
    leaves: u32,
    nodes: Buffer<kernel::Node>,
    order: Buffer<u32>,
    sorted: Buffer<[f32; 2]>,
    updates: usize,
}

impl Tree {
    fn new(device: &Device, count: usize) -> Result<Self> {
        let points = u32::try_from(count)?;
        let leaves = points.div_ceil(kernel::GROUP).next_power_of_two() * kernel::LEAVES_IN_GROUP;
        Ok(Self {
            leaves,
            nodes: device.raw().alloc(2 * leaves as usize)?,
            order: device.stream().upload(&Vec::from_iter(0..points))?,
            sorted: device.raw().alloc(count)?,
            updates: 0,
        })
    }

    fn update(&mut self, device: &Device, positions: &Buffer<[f32; 2]>) -> Result<()> {
        if self.updates.is_multiple_of(SORT_EVERY) {
            // The Hilbert keys are relative to the root's bounds.
            self.refit(device, positions)?;
            let count = positions.len();
            let mut keys = device.raw().alloc::<u32>(count)?;
            device.launch(kernel::curve_keys(positions, &self.nodes, &mut keys).over(count))?;
            let order = Tensor::from_buffer(device, keys, [count])?.argsort(0, Order::Ascending)?;
            device
                .stream()
                .copy(order.contiguous()?.buffer::<u32>()?, &mut self.order)?;
        }
        self.updates += 1;
        self.refit(device, positions)
    }

    fn refit(&mut self, device: &Device, positions: &Buffer<[f32; 2]>) -> Result<()> {
        let (nodes, sorted) = (&mut self.nodes, &mut self.sorted);
        let call = kernel::refit_leaves(self.leaves, positions, &self.order, &mut *nodes, sorted);
        device.launch(call.over(self.leaves))?;
        for level in (0..self.leaves.ilog2()).rev().map(|depth| 1u32 << depth) {
            device.launch(kernel::refit_level(level, &mut *nodes).over(level))?;
        }
        Ok(())
    }
}
