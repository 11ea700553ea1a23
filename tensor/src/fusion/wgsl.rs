//! Writes an expression as WGSL, and gives a launch the arguments that this WGSL takes.
//!
//! The text follows from a [`Signature`] alone. Sizes, strides and numbers are in a uniform.

use std::fmt::Write as _;

use smallvec::SmallVec;
use tripod::{Call, Wgsl};

use super::access::{Axes, Grid, Strides};
use super::expression::{Expression, MAX_INPUTS, Step, Value};
use super::{Op, packed};
use crate::{DType, Device, Result};

const INPUTS: [&str; MAX_INPUTS] = [
    "input_0", "input_1", "input_2", "input_3", "input_4", "input_5", "input_6",
];
/// A kernel's name lists this many operations.
const MAX_NAMED: usize = 12;
/// The side of a tile that is transposed in workgroup memory.
pub(super) const TILE: u32 = 32;
/// That many fit in the workgroup memory of every device.
const MAX_TILES: usize = 3;

/// What one invocation handles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Scalar,
    /// Four elements along `x`.
    Vector,
    /// The same where the length is not a multiple of 4. The output has room for the excess.
    Ragged,
    /// One element, where the inputs that are contiguous along `y` pass through workgroup memory.
    Tile,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stride {
    Zero,
    One,
    Any,
}

/// An operand's class of layout.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Access {
    /// That of the innermost axis.
    stride: Stride,
    /// The number of axes that each coordinate runs through.
    ranks: [u8; 3],
    unit: Unit,
    /// Whether it has no memory, and an element is its own address.
    is_index: bool,
    /// Its type, if that is narrower than a word.
    packed: Option<DType>,
}

/// All that the text of a kernel's expression depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    /// With every number set to zero.
    steps: SmallVec<[Step; 1]>,
    /// The inputs, and then the output if there is one.
    operands: SmallVec<[Access; 8]>,
    inputs: usize,
    unit: Unit,
    /// How many of the coordinates are used.
    coordinates: usize,
    /// `IEEE_F16` in `kernels/narrow.wgsl`, if it needs that file.
    ieee_f16: Option<bool>,
}

/// What an expression on a grid gives its kernel.
pub(crate) struct Arguments<'a> {
    expression: &'a Expression,
    /// The grid's extents, each operand's offset and axes, and the numbers. [`Writer`] reads them in
    /// the same order.
    params: SmallVec<[u32; 24]>,
    /// A bit for each operand that is bound as vectors.
    vectors: u32,
}

impl<'a> Arguments<'a> {
    /// For a reduction, whose kernel calls `value(x, y, z)`. It is `None` if the grid cuts an input's
    /// axes unevenly.
    pub(crate) fn to_reduce(
        device: &Device,
        expression: &'a Expression,
        grid: &Grid,
    ) -> Option<(Signature, Self)> {
        Self::new(device, expression, None, grid, 3, Unit::Scalar)
    }

    /// Vectors are used only if the output allows them.
    #[inline(always)]
    pub(super) fn new(
        device: &Device,
        expression: &'a Expression,
        output: Option<(&Strides, DType)>,
        grid: &Grid,
        coordinates: usize,
        mut unit: Unit,
    ) -> Option<(Signature, Self)> {
        let extents = grid.extents();
        let is_in_vectors = |strides: &Strides, axes: &[Axes; 3]| {
            let mut outer = axes[1..].iter().flatten().filter(|it| it.length > 1);
            (strides.offset | extents[0]).is_multiple_of(4)
                && matches!(axes[0][..], [only] if only.stride == 1)
                && outer.all(|it| it.stride.is_multiple_of(4))
        };
        if unit == Unit::Vector && !is_in_vectors(output?.0, &output?.0.along(grid)?) {
            unit = Unit::Scalar;
        }
        let mut params = SmallVec::from_slice(&extents);
        let (mut operands, mut tiles, mut vectors) = (SmallVec::<[Access; 8]>::new(), 0, 0);
        let inputs = expression.inputs.len();
        let stored = expression.inputs.iter().map(|it| (&it.strides, it.dtype));
        for (strides, dtype) in stored.chain(output) {
            let axes = strides.along(grid)?;
            params.push(strides.offset);
            for axis in axes[..coordinates].iter().flatten() {
                params.push(axis.length);
                params.push(axis.stride);
            }
            let stride = match axes[0][0].stride {
                0 => Stride::Zero,
                1 => Stride::One,
                _ => Stride::Any,
            };
            let is_transposed =
                || stride == Stride::Any && matches!(axes[1][..], [only] if only.stride == 1);
            let input = expression.inputs.get(operands.len());
            let is_index = input.is_some_and(|it| it.words.is_none());
            let unit = match unit {
                _ if is_index => Unit::Scalar,
                Unit::Vector if is_in_vectors(strides, &axes) => unit,
                Unit::Ragged if input.is_none() => Unit::Vector,
                Unit::Tile if is_transposed() && input.is_some() && tiles < MAX_TILES => unit,
                _ => Unit::Scalar,
            };
            tiles += usize::from(unit == Unit::Tile);
            vectors |= u32::from(unit == Unit::Vector) << operands.len();
            let ranks = axes.each_ref().map(|it| it.len() as u8);
            operands.push(Access {
                stride,
                ranks,
                unit,
                is_index,
                packed: dtype.is_packed().then_some(dtype),
            });
        }
        let mut steps = SmallVec::with_capacity(expression.steps.len());
        for &(_, mut step) in &expression.steps {
            for operand in &mut step.operands {
                if let Value::Number(word) = operand {
                    params.push(std::mem::take(word));
                }
            }
            steps.push(step);
        }
        params.resize(params.len().next_multiple_of(4), 0);
        let is_packed = operands.iter().any(|it| it.packed.is_some())
            || expression.steps.iter().any(|it| it.1.result.is_packed());
        let signature = Signature {
            steps,
            operands,
            inputs,
            unit,
            coordinates,
            ieee_f16: is_packed.then(|| device.has_ieee_f16()),
        };
        Some((
            signature,
            Self {
                expression,
                params,
                vectors,
            },
        ))
    }

    /// Gives a call the params and the inputs, whose bindings come after all others.
    #[inline]
    pub(crate) fn push_to(&self, call: &mut Call<'a>) -> Result<()> {
        call.push_values("params", &self.params);
        for (at, input) in self.expression.inputs.iter().enumerate() {
            let view = match (&input.words, self.vectors >> at & 1) {
                (None, _) => continue,
                (Some(words), 0) => words.view(),
                (Some(words), _) => {
                    words.slice(..words.len() - words.len() % input.dtype.words(4))?
                }
            };
            call.push_buffer(INPUTS[at], view.into());
        }
        Ok(())
    }
}

impl Signature {
    pub(super) fn unit(&self) -> Unit {
        self.unit
    }

    pub(super) fn packed_output(&self) -> Option<DType> {
        self.operands.get(self.inputs)?.packed
    }

    /// Whether neighbours along `x` read one place or neighbouring ones, in every input.
    pub(crate) fn is_coalesced(&self) -> bool {
        self.operands.iter().all(|it| it.stride != Stride::Any)
    }

    /// `kind`, and then the operations in order.
    pub(crate) fn name(&self, kind: &str) -> String {
        let mut name = kind.to_owned();
        for step in self.steps.iter().take(MAX_NAMED) {
            let _ = write!(name, "_{}", step.name);
        }
        if self.steps.len() > MAX_NAMED {
            let _ = write!(name, "_and_{}_more", self.steps.len() - MAX_NAMED);
        }
        name
    }

    /// The source of a kernel whose entry point is in `main`. That can call `extents()`, `value(x, y,
    /// z)`, `stage(x, y, z)` for tiles, and `output_address(x, y, z)` if there is an output.
    pub(crate) fn source(&self, main: &str) -> Wgsl {
        macro_rules! kernel_file {
            ($path:literal) => {
                ($path, include_str!(concat!("../../kernels/", $path)))
            };
        }
        let has_math = self.steps.iter().any(|it| it.op.is_math());
        let files = [
            (kernel_file!("bits.wgsl"), true),
            (kernel_file!("elementwise/arithmetic.wgsl"), true),
            (kernel_file!("narrow.wgsl"), self.ieee_f16.is_some()),
            (kernel_file!("multiply_high.wgsl"), has_math),
            (kernel_file!("elementwise/math.wgsl"), has_math),
            (
                kernel_file!("threefry.wgsl"),
                self.steps.iter().any(|it| it.op == Op::Uniform),
            ),
        ];
        let needed = files
            .into_iter()
            .filter_map(|(file, is_needed)| is_needed.then_some(file));
        let mut wgsl = needed.fold(Wgsl::new().without_contraction(), |wgsl, (name, text)| {
            wgsl.text(name, text)
        });
        if let Some(is_ieee) = self.ieee_f16 {
            wgsl = wgsl.set("IEEE_F16", is_ieee);
        }
        let mut writer = Writer::default();
        writer.write(self);
        wgsl.text("fusion", &(writer.text + main))
    }
}

#[derive(Default)]
struct Writer {
    text: String,
    params: usize,
}

macro_rules! emit {
    ($writer:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.text += &line;
        $writer.text.push('\n');
    }};
}

pub(super) const COORDINATES: &str = "x: u32, y: u32, z: u32";

impl Writer {
    fn next_param(&mut self) -> String {
        self.params += 1;
        format!(
            "params[{}][{}]",
            (self.params - 1) / 4,
            (self.params - 1) % 4
        )
    }

    fn write(&mut self, signature: &Signature) {
        let extents = [(); 3].map(|()| self.next_param()).join(", ");
        emit!(self, "fn extents() -> vec3u {{ return vec3({extents}); }}");
        for (at, access) in signature.operands.iter().enumerate() {
            let name = INPUTS[..signature.inputs].get(at).unwrap_or(&"output");
            let address = self.address(access, signature.coordinates);
            emit!(
                self,
                "fn {name}_address({COORDINATES}) -> u32 {{ return {address}; }}"
            );
        }
        self.steps(signature);
        self.loads(&signature.operands[..signature.inputs], signature.unit);
        let vectors = self.params.div_ceil(4);
        emit!(
            self,
            "@group(1) @binding(0) var<uniform> params: array<vec4u, {vectors}>;"
        );
    }

    /// It counts vectors if the operand is bound as such, and so does `x`.
    fn address(&mut self, access: &Access, coordinates: usize) -> String {
        // A stride may be negative.
        let scaled = |param: String| match access.unit {
            Unit::Vector => format!("bitcast<u32>(bitcast<i32>({param}) >> 2u)"),
            _ => param,
        };
        let mut address = scaled(self.next_param());
        for (coordinate, rank) in ["x", "y", "z"]
            .into_iter()
            .zip(access.ranks)
            .take(coordinates)
        {
            let mut rest = coordinate.to_owned();
            for axis in 0..rank {
                let (length, stride) = (self.next_param(), self.next_param());
                let index = match axis + 1 == rank {
                    true => rest.clone(),
                    false => format!("{rest} % {length}"),
                };
                address += &match (coordinate, axis, access.stride, access.unit) {
                    ("x", 0, Stride::Zero, _) => String::new(),
                    ("x", 0, Stride::One, _) | ("y", .., Unit::Tile) => format!(" + {index}"),
                    _ => format!(" + {index} * {}", scaled(stride)),
                };
                rest = format!("{rest} / {length}");
            }
        }
        address
    }

    /// Writes `evaluate`, which takes one element of each input.
    fn steps(&mut self, signature: &Signature) {
        let inputs = list(0..signature.inputs, |at| format!("a{at}: u32"));
        emit!(self, "fn evaluate({inputs}) -> u32 {{");
        let mut result = "a0".to_owned();
        for (at, step) in signature.steps.iter().enumerate() {
            let [a, b, c] = step.operands.map(|operand| match operand {
                Value::Input(at) => format!("a{at}"),
                Value::Step(at) => format!("v{at}"),
                Value::Number(_) => self.next_param(),
                Value::Unused => String::new(),
            });
            let (function, parameters) = step.op.signature();
            let arguments = list(parameters, |parameter| match *parameter {
                "a" => a.clone(),
                "b" => b.clone(),
                "c" => c.clone(),
                _ => format!("{}u", step.dtype.kind()),
            });
            let mut value = format!("{function}({arguments})");
            // Storing rounds the last result anyway.
            let is_stored = at + 1 == signature.steps.len() && signature.packed_output().is_some();
            let is_exact = step.op.is_exact() && step.result == step.dtype;
            if step.result.is_packed() && !is_exact && !is_stored {
                value = packed::rounded(step.result, &value);
            }
            result = format!("v{at}");
            emit!(self, "    let {result} = {value};");
        }
        emit!(self, "    return {result};\n}}");
    }

    /// Writes the inputs' bindings, `stage` and `value`.
    fn loads(&mut self, inputs: &[Access], unit: Unit) {
        let (mut stage, mut loads) = (String::new(), String::new());
        for (at, (access, name)) in inputs.iter().zip(INPUTS).enumerate() {
            let is_vector = access.unit == Unit::Vector;
            let element = match is_vector {
                true => access.packed.map_or("vec4u", packed::vector_type),
                false => "u32",
            };
            if let Some(dtype) = access.packed {
                emit!(self, "{}", packed::load(name, dtype, is_vector));
            }
            emit!(
                self,
                "@group(1) @binding({}) var<storage> {name}: array<{element}>;",
                at + 1
            );
            let load = |x: &str| match access.is_index {
                true => format!("{name}_address({x}, y, z)"),
                false if access.packed.is_some() => {
                    format!("load_{name}({name}_address({x}, y, z))")
                }
                false => format!("{name}[{name}_address({x}, y, z)]"),
            };
            let value = match (unit, access.unit) {
                (Unit::Vector, Unit::Scalar) => {
                    format!(
                        "vec4({})",
                        list(0..4, |it| load(&format!("4u * x + {it}u")))
                    )
                }
                (Unit::Ragged, _) => {
                    let within = |it| load(&format!("min(4u * x + {it}u, extents().x - 1u)"));
                    format!("vec4({})", list(0..4, within))
                }
                (_, Unit::Tile) => {
                    // A word of padding in each row avoids bank conflicts.
                    emit!(
                        self,
                        "var<workgroup> tile_{at}: array<u32, {}>;",
                        TILE * (TILE + 1)
                    );
                    let place = format!("tile_{at}[x % {TILE}u * {}u + y % {TILE}u]", TILE + 1);
                    let _ = writeln!(stage, "    {place} = {};", load("x"));
                    place
                }
                _ => load("x"),
            };
            let _ = writeln!(loads, "    let a{at} = {value};");
        }
        let evaluate = |part: &str| {
            format!(
                "evaluate({})",
                list(0..inputs.len(), |at| format!("a{at}{part}"))
            )
        };
        let (element, result) = match unit {
            Unit::Vector | Unit::Ragged => (
                "vec4u",
                format!("vec4({})", list([".x", ".y", ".z", ".w"], evaluate)),
            ),
            _ => ("u32", evaluate("")),
        };
        emit!(self, "fn stage({COORDINATES}) {{\n{stage}}}");
        emit!(
            self,
            "fn value({COORDINATES}) -> {element} {{\n{loads}    return {result};\n}}"
        );
    }
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(show)).join(", ")
}
