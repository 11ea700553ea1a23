//! The IR as text.

use std::fmt::{self, Display, Formatter};

use super::{Address, Block, Each, Exit, InRange, Index, Input, Label, Op, Pattern, Program};
use super::{Scope, ScopeKind, Space, Stmt, StmtKind, Type, Uniformity, Value, Var};
use crate::interface::BindingKind;

/// What an analysis has to say in a dump.
pub trait Annotations {
    /// How a value differs between lanes.
    fn uniformity_of(&self, var: Var) -> Uniformity;
    /// Whether lanes can reach the end of a scope apart.
    fn diverges(&self, label: Label) -> bool;
}

impl Program {
    /// The text, with the uniformity of each value and scope.
    pub fn annotated<'a>(&'a self, notes: &'a dyn Annotations) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let notes = Some(notes);
            Printer { f, notes }.program(self)
        })
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Printer { f, notes: None }.program(self)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Uniformity {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Uniform => f.write_str("uniform"),
            Self::Linear(step) => write!(f, "linear({})", step as i32),
            Self::Varying => f.write_str("varying"),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Var(var) => write!(f, "v{}", var.id),
            Self::Const(Type::Bool, bits) => write!(f, "{}", bits != 0),
            Self::Const(Type::I32, bits) => write!(f, "{}", bits as i32),
            Self::Const(Type::F32, bits) => write!(f, "{:?}", f32::from_bits(bits as u32)),
            Self::Const(ty, bits) if ty.is_float() => write!(f, "{:?}{ty}", ty.decode(bits)),
            Self::Const(ty, bits) => write!(f, "{}{ty}", ty.signed(bits)),
        }
    }
}

impl Display for Index {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} * ({} ", self.stride, self.value)?;
        match (self.in_range, self.bound) {
            (InRange::Unknown, Some(bound)) => write!(f, "< {bound})"),
            (InRange::Unknown, None) => f.write_str("< length)"),
            (InRange::WhenReached, _) => f.write_str("in range)"),
            (InRange::Always, _) => f.write_str("always in range)"),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => f.write_str("scalar"),
            Self::Contiguous => f.write_str("contiguous"),
            Self::CheckedContiguous(index) => write!(f, "contiguous from {index}"),
            Self::Interleaved(index, step) => write!(f, "interleaved from {index} by {step}"),
            Self::Strided(index, step) => write!(f, "strided from {index} by {step}"),
            Self::Near(index) => write!(f, "near each other at {index}"),
            Self::Selected(index) => write!(f, "selected by {index}"),
            Self::Gather(offsets) => write!(f, "at offsets {offsets}"),
            Self::Rows(offsets) => write!(f, "rows at offsets {offsets}"),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let offset = (self.offset != 0 || self.indexes.is_empty()).then(|| self.offset.to_string());
        let terms: Vec<String> = self
            .indexes
            .iter()
            .map(Index::to_string)
            .chain(offset)
            .collect();
        write!(f, "m{}[{}", self.memory.0, terms.join(" + "))?;
        if let Some(vector) = &self.vector {
            write!(f, "; {}; mask {}", vector.pattern, vector.mask)?;
        }
        f.write_str("]")
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const AXES: [&str; 3] = ["x", "y", "z"];
        match *self {
            Self::LocalIndex => f.write_str("local_index"),
            Self::LocalId(axis) => write!(f, "local_id.{}", AXES[axis]),
            Self::GroupId(axis) => write!(f, "group_id.{}", AXES[axis]),
            Self::GroupCount(axis) => write!(f, "group_count.{}", AXES[axis]),
            Self::SubgroupSize => f.write_str("subgroup_size"),
            Self::ArrayLength(memory) => write!(f, "length m{}", memory.0),
            Self::Lane => f.write_str("lane"),
            Self::WantsFastPaths => f.write_str("wants_fast_paths"),
            Self::OpaqueZero => f.write_str("opaque_zero"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = match *self {
            Self::Input(input) => return input.fmt(f),
            Self::Unary(op, _) => op.name(),
            Self::Binary(op, ..) => op.name(),
            Self::Convert(op, ..) => op.name(),
            Self::Fma(..) => "fma",
            Self::Select(..) => "select",
        };
        write!(f, "{name}({})", list(self.operands()))
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

struct Printer<'a, 'b> {
    f: &'a mut Formatter<'b>,
    notes: Option<&'a dyn Annotations>,
}

impl Printer<'_, '_> {
    fn line(&mut self, depth: usize, text: impl Display) -> fmt::Result {
        writeln!(self.f, "{}{text}", "  ".repeat(depth))
    }

    fn program(&mut self, program: &Program) -> fmt::Result {
        let Program {
            name,
            workgroup_size,
            ..
        } = program;
        writeln!(self.f, "kernel {name} workgroup_size {workgroup_size:?}")?;
        for id in program.used_memories() {
            let memory = program.memory(id);
            let space = match &memory.space {
                Space::Binding(_, BindingKind::Read) => "read",
                Space::Binding(_, BindingKind::ReadWrite) => "read_write",
                Space::Binding(..) => "uniform",
                Space::Constant(_) => "constant",
                Space::Workgroup => "workgroup",
                Space::Private => "private",
                Space::Carried(uniformity) => &format!("carried {uniformity}"),
                Space::CarriedByWorkgroup => "carried by the workgroup",
                Space::Watched(_) => "watched",
            };
            write!(
                self.f,
                "memory m{} {space} {}: {} bytes",
                id.0, memory.name, memory.size
            )?;
            if memory.runtime_array.is_some() {
                self.f.write_str(" or more")?;
            }
            if let Some(op) = memory.privatised {
                write!(self.f, ", privatised for {}", op.name())?;
            }
            writeln!(self.f)?;
        }
        self.block(&program.body, 0)
    }

    fn declaration(&self, var: Var) -> String {
        match self.notes {
            Some(notes) => format!("v{}: {} {}", var.id, notes.uniformity_of(var), var.ty),
            None => format!("v{}: {}", var.id, var.ty),
        }
    }

    fn block(&mut self, block: &Block, depth: usize) -> fmt::Result {
        for stmt in &block.stmts {
            self.stmt(stmt, depth)?;
        }
        match &block.exit {
            Exit::Break(Label::ROOT, _) => self.line(depth, "return"),
            Exit::Break(label, values) => {
                self.line(depth, format_args!("break L{}({})", label.0, list(values)))
            }
            Exit::Continue(values) => self.line(depth, format_args!("continue({})", list(values))),
            Exit::Unreachable => Ok(()),
        }
    }

    fn head(&self, scope: &Scope) -> String {
        let head = match &scope.kind {
            ScopeKind::Block(_) => "block".to_owned(),
            ScopeKind::If(condition, ..) => format!("if {condition}"),
            ScopeKind::Loop(params, _) => {
                let declare = |&(var, first)| format!("{} = {first}", self.declaration(var));
                format!("loop({})", list(params.iter().map(declare)))
            }
            ScopeKind::Each(Each::Workgroup, _) => "each workgroup".to_owned(),
            ScopeKind::Each(Each::Invocation(count), _) => format!("each invocation < {count}"),
        };
        let diverges = self.notes.is_some_and(|it| it.diverges(scope.label));
        let prefix = if diverges { "divergent " } else { "" };
        format!("L{}: {prefix}{head} {{", scope.label.0)
    }

    fn stmt(&mut self, stmt: &Stmt, depth: usize) -> fmt::Result {
        let results = list(stmt.results().iter().map(|&var| self.declaration(var)));
        let equals = if results.is_empty() { "" } else { " = " };
        let text = match &stmt.kind {
            StmtKind::Let(_, op) => op.to_string(),
            StmtKind::Load(_, address) => format!("load {address}"),
            StmtKind::Store(address, values) => format!("store {address} <- {}", list(values)),
            StmtKind::Atomic(_, op, address, values) => {
                format!("atomic_{} {address} ({})", op.name(), list(values))
            }
            StmtKind::Subgroup(_, op, values, mask) => {
                let mask = mask.map(|it| format!(" mask {it}")).unwrap_or_default();
                format!("subgroup_{op:?} ({}){mask}", list(values)).to_lowercase()
            }
            StmtKind::Tile(_, op, array, values) => {
                let array = array.iter().map(|it| format!(" {it}"));
                format!("{op}{} ({})", String::from_iter(array), list(values))
            }
            StmtKind::Zero(address) => format!("zero {address}"),
            StmtKind::Barrier { .. } => "barrier".to_owned(),
            StmtKind::Scope(scope) => self.head(scope),
        };
        self.line(depth, format_args!("{results}{equals}{text}"))?;
        for (at, block) in stmt.blocks().enumerate() {
            if at > 0 {
                self.line(depth, "} else {")?;
            }
            self.block(block, depth + 1)?;
        }
        stmt.scope().map_or(Ok(()), |_| self.line(depth, "}"))
    }
}
