//! The kernel that stores an expression's elements, and the choice of its grid.

use tripod::{Buffer, DeviceKind, ViewMut, Wgsl};

use super::access::{Grid, Strides};
use super::packed;
use super::wgsl::{Arguments, COORDINATES, Signature, TILE, Unit};
use super::{Cache, Expression};
use crate::{DType, Device, Error, Result};

/// Fewer invocations along a row, or a side of a tile, would leave most of a workgroup idle.
const MIN_ROW_LEN: u32 = 16;
const MIN_TILE_SIDE: u32 = 8;
/// On a CPU, rows this long are taken one at a time, so that memory is read in order.
const LONG_ROW_LEN: u32 = 512;
/// A workgroup's rows, each of which takes every eighth row of a tile.
const TILE_ROWS: u32 = 8;

const FLAT: [u32; 2] = [256, 1];

static KERNELS: Cache<Map> = Cache::new();

#[derive(Clone, PartialEq, Eq, Hash)]
struct Map {
    signature: Signature,
    workgroup: [u32; 2],
    adds: bool,
}

/// What a kernel does with its output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Store {
    /// It writes all of a dense buffer, which for a packed type holds a multiple of 4 elements.
    Whole,
    Part,
    /// It adds to a part, which has `f32`s.
    Add,
}

impl Expression {
    /// Its elements, in a new buffer.
    pub(crate) fn evaluate(&self, device: &Device) -> Result<Buffer<u32>> {
        let len = match (self.dtype(), self.count as usize) {
            (dtype, count) if dtype.is_packed() => dtype.words(count.next_multiple_of(4)),
            (_, count) => count,
        };
        let mut words = device.queue().alloc(len)?;
        let output = words.view_mut().overwritten();
        self.store(device, output, &Strides::dense(0, self.count), Store::Whole)?;
        Ok(words)
    }

    /// Puts its elements in the part of `output` that `place` describes.
    pub(super) fn store(
        &self,
        device: &Device,
        mut output: ViewMut<'_, u32>,
        place: &Strides,
        store: Store,
    ) -> Result<()> {
        let dtype = match store {
            Store::Add => DType::F32,
            _ => self.dtype(),
        };
        let is_packed = dtype.is_packed() || self.inputs.iter().any(|it| it.dtype.is_packed());
        // On a CPU neighbouring invocations fill a vector already, unless they would share words.
        let unit = match device.raw().info().kind {
            DeviceKind::Cpu if !is_packed => Unit::Scalar,
            _ => Unit::Vector,
        };
        let (mut grid, mut unit, mut workgroup) = self.plan(place, unit);
        // Invocations that share a word would need atomics.
        let shares_words = || unit == Unit::Tile || !grid.extents()[0].is_multiple_of(4);
        if dtype.is_packed() && store == Store::Whole && shares_words() {
            unit = match self.count % 4 {
                0 => Unit::Vector,
                _ => Unit::Ragged,
            };
            (grid, workgroup) = (Grid::dense([self.count, 1, 1]), FLAT);
        }
        let coordinates = if workgroup == FLAT { 1 } else { 3 };
        let Some((signature, arguments)) =
            Arguments::new(device, self, Some((place, dtype)), &grid, coordinates, unit)
        else {
            return Err(Error::invalid("fusion", "no grid fits the operands"));
        };
        let [mut x, mut y, z] = grid.extents();
        match signature.unit() {
            Unit::Scalar => {}
            Unit::Tile => y = y.div_ceil(TILE) * TILE_ROWS,
            Unit::Vector | Unit::Ragged => {
                let whole = output.len() - output.len() % dtype.words(4);
                (x, output) = (x.div_ceil(4), output.slice(..whole)?);
            }
        }
        let map = Map {
            signature,
            workgroup,
            adds: store == Store::Add,
        };
        let kernel = KERNELS.get(device, &map, || map.source())?;
        let mut call = kernel.call();
        call.push_buffer("output", output.into());
        arguments.push_to(&mut call)?;
        device.enqueue(call.over([x, y, z]))
    }

    /// Chooses the grid, what an invocation handles, and the workgroup's size. Tiles and rows find
    /// their elements with no division. The flat grid fits any operands.
    fn plan(&self, output: &Strides, unit: Unit) -> (Grid, Unit, [u32; 2]) {
        let inputs = || self.inputs.iter().map(|it| &it.strides);
        let operands = || inputs().chain([output]);
        let flat = (Grid::dense([self.count, 1, 1]), unit, FLAT);
        if operands().all(|it| it.axes.len() <= 1) {
            return flat;
        }
        // Where the next run ends, along which every operand has one stride.
        let run_end = |start: u32| {
            let ends = operands()
                .flat_map(Strides::spans)
                .map(|(span, _)| span.end);
            ends.filter(|&end| end > start).min().unwrap_or(self.count)
        };
        let row = run_end(1);
        let grid = |y| {
            Grid::new(row, y, self.count)
                .filter(|grid| operands().all(|it| it.along(grid).is_some()))
        };

        let transposed = inputs().find_map(Strides::transposed_span);
        if let Some(grid) = transposed
            .filter(|y| row.min(y.end / y.start) >= MIN_TILE_SIDE)
            .and_then(grid)
        {
            return (grid, Unit::Tile, [TILE, TILE_ROWS]);
        }
        let (width, workgroup) = match unit {
            Unit::Vector => (4, [32, 8]),
            _ if row >= LONG_ROW_LEN => (1, [64, 1]),
            _ => (1, [64, 4]),
        };
        let y_end = Some(run_end(row)).filter(|end| end / row >= MIN_TILE_SIDE);
        match grid(row..y_end.unwrap_or(self.count)) {
            Some(grid) if row >= MIN_ROW_LEN * width => (grid, unit, workgroup),
            _ => flat,
        }
    }
}

impl Map {
    fn source(&self) -> Wgsl {
        let unit = self.signature.unit();
        let is_vector = matches!(unit, Unit::Vector | Unit::Ragged);
        let add = |word, float| {
            format!(
                "output[at] = bitcast<{word}>(bitcast<{float}>(output[at]) + bitcast<{float}>(v));"
            )
        };
        let (element, statement) = match (self.signature.packed_output(), is_vector) {
            (Some(dtype), _) => packed::store(dtype, is_vector),
            (None, true) if self.adds => ("vec4u", add("vec4u", "vec4f")),
            (None, false) if self.adds => ("u32", add("u32", "f32")),
            (None, true) => ("vec4u", "output[at] = v;".to_owned()),
            (None, false) => ("u32", "output[at] = v;".to_owned()),
        };
        let width = if is_vector { 4 } else { 1 };
        let body = match unit {
            Unit::Tile => format!(
                "let corner = group.xy * {TILE}u;
                for (var row = 0u; row < {TILE}u; row += {TILE_ROWS}u) {{
                    let at = corner + vec2(row + local.y, local.x);
                    if all(at < extents().xy) {{ stage(at.x, at.y, group.z); }}
                }}
                workgroupBarrier();
                for (var row = 0u; row < {TILE}u; row += {TILE_ROWS}u) {{
                    store(corner.x + local.x, corner.y + row + local.y, group.z);
                }}"
            ),
            _ => "store(id.x, id.y, id.z);".to_owned(),
        };
        let ([x, y], name) = (
            self.workgroup,
            self.signature
                .name(if self.adds { "accumulate" } else { "map" }),
        );
        let has_row = if y == 1 { "true" } else { "y < extents().y" };
        self.signature.source(&format!(
            "@group(0) @binding(0) var<storage, read_write> output: array<{element}>;
            fn store({COORDINATES}) {{
                if (x < (extents().x + {width}u - 1u) / {width}u) & ({has_row}) {{
                    let at = output_address(x, y, z);
                    let v = value(x, y, z);
                    {statement}
                }}
            }}
            @compute @workgroup_size({x}, {y})
            fn {name}(
                @builtin(global_invocation_id) id: vec3u,
                @builtin(workgroup_id) group: vec3u,
                @builtin(local_invocation_id) local: vec3u,
            ) {{
                {body}
            }}"
        ))
    }
}
