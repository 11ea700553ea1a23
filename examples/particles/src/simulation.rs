//! The simulation's buffers, and a step.

use tripod::algorithms::{Operation::Sum, Order::Ascending, Segments::Whole};
use tripod::algorithms::{exclusive_scan, nonzero, sort_pairs};
use tripod::{Buffer, Device, Download, Result, Stream};

tripod::kernels!(mod kernels = "src/simulation.wgsl");

pub use kernels::{Params, Particle};

/// Soft spheres that drain out of a hopper. Only the device knows how many are left.
pub struct Simulation {
    /// The stream that the steps are queued on.
    pub stream: Stream,
    pub(crate) params: Params,
    /// Sorted by cell. The first [`count`](Self::count) are alive.
    pub particles: Buffer<Particle>,
    /// One element.
    pub count: Buffer<u32>,
    /// Where each cell's particles start, and where the last cell's end.
    cell_starts: Buffer<u32>,
    /// The last count to have reached the host. No particle is born, so it bounds the device's.
    bound: usize,
    next_bound: Download<u32>,
}

impl Simulation {
    /// Uploads the particles.
    pub fn new(device: &Device, params: Params, particles: &[Particle]) -> Result<Self> {
        let (stream, bound) = (device.stream()?, particles.len());
        let (moved, alive) = (stream.upload(particles)?, stream.upload(&vec![1; bound])?);
        let count = stream.upload(&[bound as u32])?;
        let cells = (params.side as usize).saturating_pow(3);
        let mut simulation = Self {
            params,
            particles: stream.alloc(bound)?,
            cell_starts: stream.alloc(cells.saturating_add(1))?,
            bound,
            next_bound: stream.start_download(&count)?,
            count,
            stream,
        };
        simulation.arrange(&moved, &alive)?;
        Ok(simulation)
    }

    /// Queues one step, and does not wait for the device.
    pub fn step(&mut self) -> Result<()> {
        let (stream, bound) = (&self.stream, self.bound);
        // These come from the device's pool. Beyond the count `alive` is zero, and `moved` is not read.
        let (mut moved, mut alive) = (stream.alloc(bound)?, stream.alloc(bound)?);
        let advance = kernels::advance::Args {
            params: self.params,
            count: &self.count,
            particles: &self.particles,
            cell_starts: &self.cell_starts,
            output: moved.view_mut().overwritten(),
            alive: &mut alive,
        };
        stream.launch(advance.call().over_indirect(&self.count, bound))?;
        self.arrange(&moved, &alive)
    }

    /// The latest count to have reached the host, which may be some steps old. It does not wait
    /// either. Call it often, since a step's sort and buffers are of this length.
    pub fn poll_count(&mut self) -> Result<usize> {
        if self.next_bound.is_done()? {
            let next = self.stream.start_download(&self.count)?;
            self.bound = std::mem::replace(&mut self.next_bound, next).wait()?[0] as usize;
        }
        Ok(self.bound)
    }

    /// Waits for the device, and returns the particles that are alive.
    pub fn download(&self) -> Result<Vec<Particle>> {
        let count = self.stream.download(&self.count)?[0] as usize;
        self.stream.download(self.particles.slice(..count)?)
    }

    /// Keeps those of `moved` that are `alive`, sorted by cell.
    fn arrange(&mut self, moved: &Buffer<Particle>, alive: &Buffer<u32>) -> Result<()> {
        let (stream, bound) = (&self.stream, self.bound);
        let mut survivors = stream.alloc(bound)?;
        nonzero(stream, alive, &mut survivors, &mut self.count)?;

        let mut cells = stream.alloc(bound)?;
        let mut cell_sizes = stream.alloc(self.cell_starts.len())?;
        // The places beyond the count get a cell beyond the grid, so they sort last.
        stream.fill(&mut cells, cell_sizes.len() as u32)?;
        let find_cells = kernels::find_cells::Args {
            params: self.params,
            count: &self.count,
            particles: moved,
            indexes: &survivors,
            cells: &mut cells,
            cell_sizes: &mut cell_sizes,
        };
        stream.launch(find_cells.call().over_indirect(&self.count, bound))?;
        exclusive_scan(stream, Sum, Whole, &cell_sizes, &mut self.cell_starts)?;

        let (mut keys, mut order) = (stream.alloc(bound)?, stream.alloc(bound)?);
        sort_pairs(
            stream, Ascending, Whole, &cells, &survivors, &mut keys, &mut order,
        )?;
        let gather = kernels::gather::Args {
            count: &self.count,
            particles: moved,
            indexes: &order,
            output: &mut self.particles,
        };
        stream.launch(gather.call().over_indirect(&self.count, bound))
    }
}
