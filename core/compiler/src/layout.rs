//! Where the scalars of a WGSL type lie in memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use naga::proc::IndexableLength;
use naga::{Handle, ScalarKind, Span, TypeInner};

use crate::diagnostic::Diagnostic;
use crate::ir::{Type, WORD};
use crate::{Capability, Scalar};

/// A WGSL type with its offsets and strides, all in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are WGSL's types")]
pub enum Layout {
    Bool,
    Scalar(Scalar),
    Atomic(Scalar),
    Vector {
        element: Arc<Layout>,
        count: u32,
    },
    Matrix {
        column: Arc<Layout>,
        count: u32,
        stride: u32,
    },
    Array {
        element: Arc<Layout>,
        count: Option<u32>,
        stride: u32,
    },
    Struct {
        name: String,
        members: Vec<Member>,
        size: u32,
    },
}

/// One member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its name in WGSL.
    pub name: String,
    /// Its distance from the start of the struct.
    pub offset: u32,
    /// Its type.
    pub layout: Arc<Layout>,
}

impl Layout {
    /// The size, with a run-time array counted as one element.
    pub fn size(&self) -> u32 {
        match (self, self.elements()) {
            (Self::Struct { size, .. }, _) => *size,
            (_, Some((_, count, stride))) => count.unwrap_or(1).saturating_mul(stride),
            (Self::Scalar(scalar), _) => scalar.bytes(),
            _ => WORD,
        }
    }

    /// The size in whole words, as bindings and memories come.
    pub(crate) fn padded_size(&self) -> u32 {
        self.size().saturating_add(WORD - 1) / WORD * WORD
    }

    /// The element, count and stride of a type that can be indexed.
    pub fn elements(&self) -> Option<(&Arc<Layout>, Option<u32>, u32)> {
        match self {
            Self::Vector { element, count } => Some((element, Some(*count), element.size())),
            Self::Matrix {
                column,
                count,
                stride,
            } => Some((column, Some(*count), *stride)),
            Self::Array {
                element,
                count,
                stride,
            } => Some((element, *count, *stride)),
            _ => None,
        }
    }

    /// The offset and stride of the run-time array that this type is or ends in.
    pub fn runtime_array(&self) -> Option<(u32, u32)> {
        match self {
            Self::Array {
                count: None,
                stride,
                ..
            } => Some((0, *stride)),
            Self::Struct { members, .. } => {
                let last = members.last()?;
                Some((last.offset, last.layout.runtime_array()?.1))
            }
            _ => None,
        }
    }

    /// The type of all the numbers in this type, unless it mixes several.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => Some(*scalar),
            Self::Struct { members, .. } => {
                let scalars = members.iter().map(|member| member.layout.scalar());
                scalars.reduce(|a, b| a.filter(|_| a == b))?
            }
            _ => self.elements()?.0.scalar(),
        }
    }

    /// Visits each scalar or vector in order, with its offset, its element and its length.
    pub fn for_each_run(&self, offset: u32, visit: &mut impl FnMut(u32, &Layout, u32)) {
        match (self, self.elements()) {
            (Self::Vector { element, count }, _) => visit(offset, element, *count),
            (Self::Struct { members, .. }, _) => {
                for member in members {
                    member.layout.for_each_run(offset + member.offset, visit);
                }
            }
            (_, Some((element, count, stride))) => {
                for index in 0..count.unwrap_or(0) {
                    element.for_each_run(offset + index * stride, visit);
                }
            }
            _ => visit(offset, self, 1),
        }
    }

    /// The IR type of a scalar.
    pub(crate) fn ir_type(&self) -> Type {
        match self.scalar() {
            Some(Scalar::F32 | Scalar::F16) => Type::F32,
            Some(_) => Type::I32,
            None => Type::Bool,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Atomic(scalar) => write!(f, "atomic<{scalar}>"),
            Self::Vector { element, count } => write!(f, "vec{count}<{element}>"),
            Self::Matrix { column, count, .. } => {
                let scalar = column.scalar().unwrap_or(Scalar::F32);
                write!(f, "mat{count}x{}<{scalar}>", column.size() / scalar.bytes())
            }
            Self::Array {
                element,
                count: Some(count),
                ..
            } => {
                write!(f, "array<{element}, {count}>")
            }
            Self::Array { element, .. } => write!(f, "array<{element}>"),
            Self::Struct { name, .. } => f.write_str(name),
        }
    }
}

/// Which offsets a layout uses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Packing {
    /// WGSL's, for memory that the host sees.
    Host,
    /// One word per scalar with no padding, for values and for memory that only the kernel sees.
    /// An `f16` is kept as the `f32` that equals it.
    Dense,
}

/// Converts naga's types, and refuses those that Tripod does not run.
pub(crate) struct Layouts<'a> {
    module: &'a naga::Module,
    known: HashMap<(Handle<naga::Type>, Packing), Arc<Layout>>,
    /// What the types so far need of a device. Lowering adds what operations need.
    pub(crate) requires: BTreeSet<Capability>,
}

impl<'a> Layouts<'a> {
    pub(crate) fn new(module: &'a naga::Module) -> Self {
        Self {
            module,
            known: HashMap::new(),
            requires: BTreeSet::new(),
        }
    }

    /// The layout of a named type. `span` is blamed if it is refused.
    pub(crate) fn of(
        &mut self,
        ty: Handle<naga::Type>,
        packing: Packing,
        span: Span,
    ) -> Result<Arc<Layout>, Diagnostic> {
        if let Some(layout) = self.known.get(&(ty, packing)) {
            return Ok(layout.clone());
        }
        let naga::Type { name, inner } = &self.module.types[ty];
        let mut layout = self.of_inner(inner, packing, span)?;
        if let (Layout::Struct { name: slot, .. }, Some(name)) = (&mut layout, name) {
            slot.clone_from(name);
        }
        Ok(self
            .known
            .entry((ty, packing))
            .or_insert(Arc::new(layout))
            .clone())
    }

    pub(crate) fn of_inner(
        &mut self,
        inner: &TypeInner,
        packing: Packing,
        span: Span,
    ) -> Result<Layout, Diagnostic> {
        let dense = packing == Packing::Dense;
        if inner.scalar() == Some(naga::Scalar::F16) {
            self.requires.insert(Capability::F16);
        }
        let scalar = |element, span| match element {
            naga::Scalar::F16 if dense => Ok(Layout::Scalar(Scalar::F32)),
            _ => scalar(element, span),
        };
        let vector = |size: naga::VectorSize, element| -> Result<Layout, Diagnostic> {
            Ok(Layout::Vector {
                element: Arc::new(scalar(element, span)?),
                count: size as u32,
            })
        };
        Ok(match *inner {
            TypeInner::Scalar(element) => scalar(element, span)?,
            TypeInner::Atomic(element) => match scalar(element, span)? {
                Layout::Scalar(integer @ (Scalar::I32 | Scalar::U32)) => Layout::Atomic(integer),
                _ => {
                    self.requires.insert(Capability::F32Atomics);
                    Layout::Atomic(Scalar::F32)
                }
            },
            TypeInner::Vector { size, scalar } => vector(size, scalar)?,
            TypeInner::Matrix {
                columns,
                rows,
                scalar,
            } => {
                let column = Arc::new(vector(rows, scalar)?);
                let stride = if dense {
                    column.size()
                } else {
                    column.size().next_power_of_two()
                };
                Layout::Matrix {
                    column,
                    count: columns as u32,
                    stride,
                }
            }
            TypeInner::Array { base, size, stride } => {
                let element = self.of(base, packing, span)?;
                let count = match size.resolve(self.module.to_ctx()) {
                    Ok(IndexableLength::Known(count)) => Some(count),
                    Ok(IndexableLength::Dynamic) => None,
                    Err(error) => return Err(Diagnostic::new(error.to_string()).label(span, "")),
                };
                Layout::Array {
                    count,
                    stride: if dense { element.size() } else { stride },
                    element,
                }
            }
            TypeInner::Struct {
                ref members,
                span: host_size,
            } => {
                let mut end = 0u32;
                let mut converted = Vec::new();
                for member in members {
                    let layout = self.of(member.ty, packing, span)?;
                    let offset = if dense { end } else { member.offset };
                    end = offset.saturating_add(layout.size());
                    let name = member.name.clone().unwrap_or_default();
                    converted.push(Member {
                        name,
                        offset,
                        layout,
                    });
                }
                let size = if dense { end } else { host_size };
                Layout::Struct {
                    name: String::new(),
                    members: converted,
                    size,
                }
            }
            _ => return Err(refuse(inner, span)),
        })
    }
}

pub(crate) fn scalar(scalar: naga::Scalar, span: Span) -> Result<Layout, Diagnostic> {
    let letter = match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => return Ok(Layout::Bool),
        (ScalarKind::Float, 4) => return Ok(Layout::Scalar(Scalar::F32)),
        (ScalarKind::Float, 2) => return Ok(Layout::Scalar(Scalar::F16)),
        (ScalarKind::Sint, 4) => return Ok(Layout::Scalar(Scalar::I32)),
        (ScalarKind::Uint, 4) => return Ok(Layout::Scalar(Scalar::U32)),
        (ScalarKind::Float | ScalarKind::AbstractFloat, _) => 'f',
        (ScalarKind::Sint | ScalarKind::AbstractInt, _) => 'i',
        (ScalarKind::Uint, _) => 'u',
    };
    Err(Diagnostic::unsupported(
        format!("the type `{letter}{}`", scalar.width * 8),
        span,
    ))
}

fn refuse(inner: &TypeInner, span: Span) -> Diagnostic {
    let what = match inner {
        TypeInner::Image { .. } => "a texture",
        TypeInner::Sampler { .. } => "a sampler",
        TypeInner::BindingArray { .. } => "a binding array",
        TypeInner::CooperativeMatrix { .. } => "a cooperative matrix",
        _ => "ray tracing",
    };
    Diagnostic::unsupported(what, span).note("kernels work on buffers: use `var<storage>`")
}
