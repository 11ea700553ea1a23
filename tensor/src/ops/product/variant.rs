//! Makes the product's kernels at run time, by joining the files of `kernels/product/` to some
//! constants.

use tripod::{DeviceKind, Kernel, Limits, Scalar, Wgsl};

use super::cooperative::Matrices;
use super::matmul::{INVOCATIONS, TILE_COLUMNS, TILE_DEPTH, TILE_ROWS};
use super::{Operand, Operation, Products};
use crate::fusion::Cache;
use crate::{DType, Device, Result};

static KERNELS: Cache<Variant> = Cache::new();

/// What a workgroup multiplies in one step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub invocations: usize,
}

impl Tile {
    pub const PRECOMPILED: Self = Self::new(
        [
            TILE_ROWS as usize,
            TILE_COLUMNS as usize,
            TILE_DEPTH as usize,
        ],
        INVOCATIONS as usize,
    );

    pub const fn new([rows, columns, depth]: [usize; 3], invocations: usize) -> Self {
        Self {
            rows,
            columns,
            depth,
            invocations,
        }
    }

    /// Those of one invocation.
    pub fn sums(&self) -> usize {
        self.rows * self.columns / self.invocations
    }
}

/// The WGSL file that does the multiplying.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Method {
    Thin,
    Tiles(Tile),
    Cooperative(Tile, Matrices),
}

impl Method {
    /// The elements that it fetches together.
    pub fn run(self) -> usize {
        match self {
            Self::Thin => 1,
            Self::Tiles(_) => 4,
            Self::Cooperative(_, matrices) => matrices.run(),
        }
    }

    fn tile(self) -> Tile {
        match self {
            Self::Thin => Tile::PRECOMPILED,
            Self::Tiles(tile) | Self::Cooperative(tile, _) => tile,
        }
    }

    pub fn depth(self) -> usize {
        self.tile().depth
    }

    fn workgroup_bytes(self, writes_whole_rows: bool) -> u64 {
        let tile = self.tile();
        let lines = tile.rows + tile.columns;
        let bytes = match self {
            // Two stages of lines of five runs, and each part's outgoing sums.
            Self::Cooperative(_, Matrices { size, .. }) => {
                let outgoing = if writes_whole_rows {
                    tile.columns / 2
                } else {
                    size
                };
                2 * lines * 80 + 4 * size * (outgoing + 8) * 4
            }
            // Two stages with their padding, and a `Product`.
            _ => 2 * tile.depth * (lines + 12) * 4 + 256,
        };
        bytes as u64
    }

    pub fn fits(self, limits: &Limits) -> bool {
        let invocations = limits.workgroup_invocations.min(limits.workgroup_size[0]);
        self.tile().invocations <= invocations as usize
            && self.workgroup_bytes(false) <= limits.workgroup_bytes
    }

    /// Whether that leaves room for 256 invocations on a multiprocessor, which is all that its
    /// registers hold of the larger tiles.
    fn writes_whole_rows(self, limits: &Limits) -> bool {
        let groups = 256usize.div_ceil(self.tile().invocations) as u64;
        matches!(self, Self::Cooperative(..))
            && groups * self.workgroup_bytes(true) <= limits.workgroup_bytes
    }
}

/// How `fetch.wgsl` reads an operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fetch {
    access: &'static str,
    depth_is_adjacent: bool,
}

impl Fetch {
    fn new(operand: &Operand<'_>, method: Method, outside_reads_zero: bool) -> Self {
        // A gathered run lies across the adjacent side. Lines past the end may hold anything, since
        // their sums are dropped.
        let may_overrun = operand.depth_is_adjacent && outside_reads_zero;
        let is_whole = may_overrun || operand.stretch.is_multiple_of(method.run());
        let (access, depth_is_adjacent) = match method {
            // It takes any, so one variant serves.
            Method::Thin => ("RAGGED", false),
            _ if operand.alignment.is_multiple_of(method.run()) => {
                ("VECTORS", operand.depth_is_adjacent)
            }
            _ if is_whole && !operand.is_flipped => ("GATHERED", operand.depth_is_adjacent),
            _ => ("RAGGED", operand.depth_is_adjacent),
        };
        Self {
            access,
            depth_is_adjacent,
        }
    }
}

/// All that a kernel's text follows from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    operation: Operation,
    dtype: DType,
    method: Method,
    fetches: [Fetch; 2],
    /// The type that it writes, and whether in vectors of four.
    pub result: DType,
    writes_vectors: bool,
    writes_whole_rows: bool,
    is_for_cpu: bool,
    has_few_registers: bool,
    has_ieee_f16: bool,
    outside_reads_zero: bool,
}

macro_rules! file {
    ($path:literal) => {
        ($path, include_str!(concat!("../../../kernels/", $path)))
    };
}

impl Variant {
    pub fn new(device: &Device, products: &Products<'_>, method: Method, splits: usize) -> Self {
        let info = device.raw().info();
        let outside_reads_zero = info.capabilities.checked_indexes && !info.capabilities.finds_bugs;
        let writes_vectors = method != Method::Thin && products.result_alignment.is_multiple_of(4);
        // Only a kernel that has the type `f16` can write half a word.
        let has_f16 = matches!(method, Method::Cooperative(_, it) if it.scalar == Scalar::F16);
        let fetch = |operand| Fetch::new(operand, method, outside_reads_zero);
        Self {
            operation: products.operation,
            dtype: products.dtype,
            method,
            fetches: products.operands.each_ref().map(fetch),
            result: match splits {
                1 if writes_vectors || has_f16 => products.result(),
                _ => DType::F32,
            },
            writes_vectors,
            writes_whole_rows: method.writes_whole_rows(&info.limits),
            is_for_cpu: info.kind == DeviceKind::Cpu,
            has_few_registers: info.limits.registers < 128,
            has_ieee_f16: device.has_ieee_f16(),
            outside_reads_zero,
        }
    }

    pub fn kernel(&self, device: &Device) -> Result<Kernel> {
        KERNELS.get(device, self, || self.source())
    }

    /// Such as `conv2d_bf16_64x128`, for profiles.
    fn name(&self) -> String {
        let operation = self.operation.tiled().name();
        let dtype = match self.dtype {
            DType::F32 => String::new(),
            packed => format!("_{packed}"),
        };
        let Tile { rows, columns, .. } = self.method.tile();
        match self.method {
            Method::Thin => format!("{operation}{dtype}_thin"),
            Method::Tiles(_) => format!("{operation}{dtype}_{rows}x{columns}"),
            Method::Cooperative(..) if dtype.is_empty() => {
                format!("{operation}_tf32_cooperative_{rows}x{columns}")
            }
            Method::Cooperative(..) => format!("{operation}{dtype}_cooperative_{rows}x{columns}"),
        }
    }

    fn source(&self) -> Wgsl {
        let convolution = file!("product/convolution.wgsl");
        let mut files = vec![file!("product/product.wgsl"), file!("product/fetch.wgsl")];
        files.extend_from_slice(&match self.operation {
            Operation::Matmul => vec![file!("product/matmul.wgsl")],
            Operation::Forward => vec![
                convolution,
                file!("product/forward.wgsl"),
                file!("relu.wgsl"),
            ],
            Operation::InputGradient => vec![convolution, file!("product/input_gradient.wgsl")],
            Operation::WeightGradient => vec![convolution, file!("product/weight_gradient.wgsl")],
        });
        files.push(file!("narrow.wgsl"));
        let matrices = match self.method {
            Method::Cooperative(_, matrices) => Some(matrices),
            _ => None,
        };
        files.push(match self.dtype {
            DType::F32 => file!("product/elements/f32.wgsl"),
            _ if matrices.is_some_and(|it| it.scalar == Scalar::F16) => {
                file!("product/elements/f16.wgsl")
            }
            _ => file!("product/elements/packed.wgsl"),
        });
        let (method, size, inputs, call) = match self.method {
            Method::Thin => (
                file!("product/thin.wgsl"),
                "THIN_INVOCATIONS",
                "",
                "multiply_thin(group, local)",
            ),
            Method::Tiles(_) => (
                file!("product/tiles.wgsl"),
                "INVOCATIONS",
                "",
                "multiply_tiles(group, local)",
            ),
            Method::Cooperative(..) => (
                file!("product/cooperative.wgsl"),
                "INVOCATIONS",
                "@builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32",
                "multiply_cooperatively(group, local, subgroup, subgroups)",
            ),
        };
        files.push(method);
        let name = self.name();
        let entry = format!(
            "@compute @workgroup_size({size})
            fn {name}(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32, {inputs}) {{
                {call};
            }}"
        );
        let settings = matrices.map(Matrices::settings).unwrap_or_default() + &self.settings();
        let wgsl = Wgsl::new().text("settings", &settings);
        let wgsl = (files.iter()).fold(wgsl, |wgsl, (name, text)| wgsl.text(name, text));
        wgsl.text("product", &entry)
            .set("IEEE_F16", self.has_ieee_f16)
    }

    /// What `precompiled/settings.wgsl` has for the precompiled kernels.
    fn settings(&self) -> String {
        let Tile {
            rows,
            columns,
            depth,
            invocations,
        } = self.method.tile();
        let Self {
            dtype,
            fetches: [left, right],
            is_for_cpu,
            has_few_registers,
            outside_reads_zero,
            writes_whole_rows,
            ..
        } = self;
        let (run, stored, value) = match (self.result, self.writes_vectors) {
            (DType::F32, false) => (1, "f32", "values.x"),
            (DType::F32, true) => (4, "vec4f", "values"),
            (_, false) => (1, "f16", "bitcast<vec2<f16>>(packed(values.xx)).x"),
            (_, true) => (4, "vec2u", "vec2(packed(values.xy), packed(values.zw))"),
        };
        let mut text = format!(
            "const TILE_ROWS = {rows}u;
            const TILE_COLUMNS = {columns}u;
            const TILE_DEPTH = {depth}u;
            const INVOCATIONS = {invocations}u;
            const IS_FOR_CPU = {is_for_cpu};
            const HAS_FEW_REGISTERS = {has_few_registers};
            const OUTSIDE_READS_ZERO = {outside_reads_zero};
            const WRITES_WHOLE_ROWS = {writes_whole_rows};
            const LEFT_ACCESS = {};
            const RIGHT_ACCESS = {};
            const LEFT_DEPTH_IS_ADJACENT = {};
            const RIGHT_DEPTH_IS_ADJACENT = {};
            const RESULT_RUN = {run}u;
            alias Stored = {stored};
            fn stored(values: vec4f) -> Stored {{ return {value}; }}\n",
            left.access, right.access, left.depth_is_adjacent, right.depth_is_adjacent,
        );
        if dtype.is_packed() {
            text += &format!(
                "fn widened(bits: u32) -> f32 {{ return bitcast<f32>(widen_{dtype}(bits)); }}
                fn packed(pair: vec2f) -> u32 {{
                    let bits = bitcast<vec2u>(pair);
                    return narrow_{dtype}(bits.x) | (narrow_{dtype}(bits.y) << 16u);
                }}\n"
            );
        }
        text
    }
}
