//! Where the scalars of a WGSL type lie in memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use naga::proc::IndexableLength;
use naga::{Handle, ScalarKind, Span, TypeInner};

use crate::diagnostic::Diagnostic;
use crate::interface::{Capability, Scalar};
use crate::ir::{TILE_LANES, Type, WORD};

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
            (Self::Scalar(scalar) | Self::Atomic(scalar), _) => scalar.bytes(),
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
            Some(Scalar::F16) => Type::F16,
            Some(Scalar::F32) => Type::F32,
            Some(Scalar::F64) => Type::F64,
            Some(Scalar::I16 | Scalar::U16) => Type::I16,
            Some(Scalar::I32 | Scalar::U32) => Type::I32,
            Some(Scalar::I64 | Scalar::U64) => Type::I64,
            None => Type::Bool,
        }
    }

    /// What its offset must be a multiple of in dense packing. Only an atomic needs more than a word.
    fn dense_alignment(&self) -> u32 {
        match self {
            Self::Atomic(scalar) => scalar.bytes(),
            Self::Array { element, .. } => element.dense_alignment(),
            Self::Struct { members, .. } => {
                let each = members.iter().map(|it| it.layout.dense_alignment());
                each.max().unwrap_or(WORD)
            }
            _ => WORD,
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
    /// For memory that only the kernel sees. A scalar takes at least a word, and only a 64-bit
    /// atomic has padding before it.
    Dense,
    /// A word for each scalar, whatever its type. This finds a part in a value's list of scalars.
    Counted,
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
        let dense = packing != Packing::Host;
        let mut vector = |size: naga::VectorSize, element| -> Result<Layout, Diagnostic> {
            Ok(Layout::Vector {
                element: Arc::new(self.scalar(element, packing, span)?),
                count: size as u32,
            })
        };
        Ok(match *inner {
            TypeInner::Scalar(element) => self.scalar(element, packing, span)?,
            TypeInner::Atomic(element) => {
                let scalar = self.scalar(element, Packing::Host, span)?.scalar();
                self.requires.extend(match scalar {
                    Some(Scalar::I32 | Scalar::U32) => None,
                    Some(Scalar::I64 | Scalar::U64) => Some(Capability::I64Atomics),
                    Some(Scalar::F32) => Some(Capability::F32Atomics),
                    _ => return Err(Diagnostic::unsupported("this type of atomic", span)),
                });
                scalar.map_or(Layout::Bool, Layout::Atomic)
            }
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
                let (mut end, mut alignment) = (0u32, WORD);
                let align = |at: u32, to| at.checked_next_multiple_of(to).unwrap_or(u32::MAX);
                let mut converted = Vec::new();
                for member in members {
                    let layout = self.of(member.ty, packing, span)?;
                    let offset = match packing {
                        Packing::Host => member.offset,
                        _ if !self.requires.contains(&Capability::I64Atomics) => end,
                        _ => {
                            let own = layout.dense_alignment();
                            alignment = alignment.max(own);
                            align(end, own)
                        }
                    };
                    end = offset.saturating_add(layout.size());
                    let name = member.name.clone().unwrap_or_default();
                    converted.push(Member {
                        name,
                        offset,
                        layout,
                    });
                }
                let size = if dense {
                    align(end, alignment)
                } else {
                    host_size
                };
                Layout::Struct {
                    name: String::new(),
                    members: converted,
                    size,
                }
            }
            // What one lane holds of it: see `Tile`.
            TypeInner::CooperativeMatrix { rows, scalar, .. } if dense => {
                let words = (rows as u32).pow(2) / TILE_LANES * u32::from(scalar.width) / WORD;
                let mut element = self.scalar(scalar, packing, span)?;
                if scalar.width == 2 {
                    element = self.scalar(naga::Scalar::U32, packing, span)?;
                }
                self.requires.insert(Capability::CooperativeMatrix);
                let (element, count) = (Arc::new(element), words.min(4));
                Layout::Array {
                    element: Arc::new(Layout::Vector { element, count }),
                    count: Some(words / count),
                    stride: count * WORD,
                }
            }
            _ => return Err(refuse(inner, span)),
        })
    }

    /// The layout of a number or a boolean. The capability that it needs is noted.
    pub(crate) fn scalar(
        &mut self,
        scalar: naga::Scalar,
        packing: Packing,
        span: Span,
    ) -> Result<Layout, Diagnostic> {
        let (scalar, needs) = match (scalar.kind, scalar.width) {
            (ScalarKind::Bool, _) => return Ok(Layout::Bool),
            (ScalarKind::Float, 2) => (Scalar::F16, Some(Capability::F16)),
            (ScalarKind::Float, 4) => (Scalar::F32, None),
            (ScalarKind::Float, 8) => (Scalar::F64, Some(Capability::F64)),
            (ScalarKind::Sint, 2) => (Scalar::I16, Some(Capability::I16)),
            (ScalarKind::Sint, 4) => (Scalar::I32, None),
            (ScalarKind::Sint, 8) => (Scalar::I64, Some(Capability::I64)),
            (ScalarKind::Uint, 2) => (Scalar::U16, Some(Capability::I16)),
            (ScalarKind::Uint, 4) => (Scalar::U32, None),
            (ScalarKind::Uint, 8) => (Scalar::U64, Some(Capability::I64)),
            _ => return Err(Diagnostic::unsupported("an abstract number here", span)),
        };
        self.requires.extend(needs);
        Ok(match packing {
            Packing::Counted => Layout::Bool,
            // A struct pads it to a word.
            Packing::Dense if scalar.bytes() < WORD => Layout::Struct {
                name: String::new(),
                members: vec![Member {
                    name: String::new(),
                    offset: 0,
                    layout: Arc::new(Layout::Scalar(scalar)),
                }],
                size: WORD,
            },
            _ => Layout::Scalar(scalar),
        })
    }
}

fn refuse(inner: &TypeInner, span: Span) -> Diagnostic {
    let what = match inner {
        TypeInner::Image { .. } => "a texture",
        TypeInner::Sampler { .. } => "a sampler",
        TypeInner::BindingArray { .. } => "a binding array",
        TypeInner::CooperativeMatrix { .. } => {
            return Diagnostic::unsupported("a cooperative matrix in memory that is shared", span)
                .note("keep its numbers in an array, and use `coopLoad` and `coopStore`");
        }
        _ => "ray tracing",
    };
    Diagnostic::unsupported(what, span).note("kernels work on buffers: use `var<storage>`")
}
