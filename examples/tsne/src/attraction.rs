//! The attractive force on each point, from its neighbours.

use anyhow::Result;
use tripod::Buffer;
use tripod_tensor::Device;

use crate::{Affinities, rows_in_binding};

tripod::kernels!(mod kernel = "src/kernels/attraction.wgsl");

const SLICE: usize = kernel::SLICE as usize;

/// P on the device, in sliced ELLPACK format, in as many parts as the binding limit calls for.
/// A slice may go on from one part into the next, so the kernels add to their outputs.
pub(crate) struct Attraction {
    device: Device,
    parts: Vec<Part>,
}

struct Part {
    first: u32,
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    affinities: Buffer<f32>,
}

/// A part before it is uploaded.
#[derive(Default)]
struct HostPart {
    first: u32,
    starts: Vec<u32>,
    columns: Vec<u32>,
    affinities: Vec<f32>,
}

impl HostPart {
    fn new(first: u32) -> Self {
        Self {
            first,
            ..Self::default()
        }
    }

    fn steps(&self) -> u32 {
        (self.columns.len() / SLICE) as u32
    }

    fn upload(mut self, device: &Device) -> Result<Part> {
        self.starts.push(self.steps());
        let stream = device.stream();
        Ok(Part {
            first: self.first,
            starts: stream.upload(&self.starts)?,
            columns: stream.upload(&self.columns)?,
            affinities: stream.upload(&self.affinities)?,
        })
    }
}

impl Attraction {
    /// Point `i` on the device is the row `order[i]`. Rows of like length should be together,
    /// because each is padded to the longest in its slice.
    pub fn new(device: &Device, affinities: &Affinities, order: &[usize]) -> Result<Self> {
        let mut place = vec![0; order.len()];
        for (&row, at) in order.iter().zip(0..) {
            place[row] = at;
        }
        let max_steps = rows_in_binding(device, SLICE);
        let (mut parts, mut host_part) = (Vec::new(), HostPart::new(0));
        for (slice, first) in order.chunks(SLICE).zip((0..).step_by(SLICE)) {
            let rows = Vec::from_iter(slice.iter().map(|&row| &affinities.rows[row]));
            for step in 0..rows.iter().map(|row| row.len()).fold(1, usize::max) {
                if host_part.columns.len() == max_steps * SLICE {
                    parts.push(
                        std::mem::replace(&mut host_part, HostPart::new(first)).upload(device)?,
                    );
                }
                if step == 0 || host_part.starts.is_empty() {
                    host_part.starts.push(host_part.steps());
                }
                for lane in 0..SLICE {
                    let entry = rows.get(lane).and_then(|row| row.get(step));
                    let (column, value) = entry.copied().unwrap_or_default();
                    host_part.columns.push(place[column as usize]);
                    host_part.affinities.push(value);
                }
            }
        }
        parts.push(host_part.upload(device)?);
        let device = device.clone();
        Ok(Self { device, parts })
    }

    pub fn compute(
        &self,
        positions: &Buffer<[f32; 2]>,
        attractions: &mut Buffer<[f32; 2]>,
    ) -> Result<()> {
        self.device
            .stream()
            .fill(attractions.view_mut().cast()?, 0.0f32)?;
        for part in &self.parts {
            let (starts, columns, p) = (&part.starts, &part.columns, &part.affinities);
            let call =
                kernel::attract(part.first, starts, columns, p, positions, &mut *attractions);
            self.device.launch(call.groups(starts.len() - 1))?;
        }
        Ok(())
    }

    /// The KL divergence, less the logarithm of Z.
    pub fn cost(&self, positions: &Buffer<[f32; 2]>) -> Result<f64> {
        let mut costs = self.device.raw().alloc(positions.len())?;
        for part in &self.parts {
            let (starts, columns, p) = (&part.starts, &part.columns, &part.affinities);
            let call = kernel::cost(part.first, starts, columns, p, positions, &mut costs);
            self.device.launch(call.groups(starts.len() - 1))?;
        }
        let costs: Vec<f32> = self.device.stream().download(&costs)?;
        Ok(costs.into_iter().map(f64::from).sum())
    }
}
