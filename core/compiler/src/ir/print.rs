//! The IR as text, with each value's shape across a gang of SIMD lanes.

use std::fmt::{self, Display, Formatter};

use super::{Address, Block, Exit, Input, Op, Program, ScopeKind, Space, Stmt, StmtKind};
use super::{Type, Value, Var};
use crate::BindingKind;
use crate::analysis::{Analysis, Lanes, Shape};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "kernel {} workgroup_size {:?}",
            self.name, self.workgroup_size
        )?;
        for id in self.used_memories() {
            let memory = self.memory(id);
            let space = match &memory.space {
                Space::Binding(_, BindingKind::Read) => "read",
                Space::Binding(_, BindingKind::ReadWrite) => "read_write",
                Space::Binding(..) => "uniform",
                Space::Constant(_) => "constant",
                Space::Workgroup => "workgroup",
                Space::Private | Space::Carried(_) => "private",
            };
            let more = if memory.runtime_array.is_some() {
                " or more"
            } else {
                ""
            };
            writeln!(
                f,
                "memory m{} {space} {}: {} bytes{more}",
                id.0, memory.name, memory.size
            )?;
        }
        let analysis = Analysis::new(self, &self.body, Lanes::gang(self.workgroup_size));
        Printer { f, analysis }.block(&self.body, 0)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Var(var) => write!(f, "v{}", var.id),
            Self::Const(Type::Bool, bits) => write!(f, "{}", bits != 0),
            Self::Const(Type::I32, bits) => write!(f, "{}", bits as i32),
            Self::Const(Type::F32, bits) => write!(f, "{:?}", f32::from_bits(bits)),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let indexes = self.indexes.iter().map(|index| {
            let bound = index
                .bound
                .map_or("length".to_owned(), |bound| bound.to_string());
            format!("{} * ({} < {bound})", index.stride, index.value)
        });
        let offset = (self.offset != 0 || self.indexes.is_empty()).then(|| self.offset.to_string());
        let terms: Vec<String> = indexes.chain(offset).collect();
        let width = if self.half { "half " } else { "" };
        write!(f, "{width}m{}[{}]", self.memory.0, terms.join(" + "))
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let axis = |axis: usize| ["x", "y", "z"][axis];
        let name = match *self {
            Self::Input(Input::LocalIndex) => return f.write_str("local_index"),
            Self::Input(Input::SubgroupSize) => return f.write_str("subgroup_size"),
            Self::Input(Input::LocalId(at)) => return write!(f, "local_id.{}", axis(at)),
            Self::Input(Input::GroupId(at)) => return write!(f, "group_id.{}", axis(at)),
            Self::Input(Input::GroupCount(at)) => return write!(f, "group_count.{}", axis(at)),
            Self::Input(Input::ArrayLength(memory)) => return write!(f, "length m{}", memory.0),
            Self::Unary(op, _) => op.name(),
            Self::Binary(op, ..) => op.name(),
            Self::Fma(..) => "fma",
            Self::Select(..) => "select",
        };
        write!(f, "{name}({})", list(self.operands()))
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

struct Printer<'a, 'b> {
    f: &'a mut Formatter<'b>,
    analysis: Analysis,
}

impl Printer<'_, '_> {
    fn line(&mut self, depth: usize, text: impl Display) -> fmt::Result {
        writeln!(self.f, "{}{text}", "  ".repeat(depth))
    }

    fn declaration(&self, var: Var) -> String {
        let shape = match self.analysis.shape(var.into()) {
            Shape::Uniform => "uniform".to_owned(),
            Shape::Linear(step) => format!("linear({})", step as i32),
            Shape::Varying => "varying".to_owned(),
        };
        format!(
            "v{}: {shape} {}",
            var.id,
            format!("{:?}", var.ty).to_lowercase()
        )
    }

    fn block(&mut self, block: &Block, depth: usize) -> fmt::Result {
        block
            .stmts
            .iter()
            .try_for_each(|stmt| self.stmt(stmt, depth))?;
        match &block.exit {
            Exit::Break(label, _) if label.0 == 0 => self.line(depth, "return"),
            Exit::Break(label, values) => {
                self.line(depth, format_args!("break L{}({})", label.0, list(values)))
            }
            Exit::Continue(values) => self.line(depth, format_args!("continue({})", list(values))),
            Exit::Unreachable => Ok(()),
        }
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
            StmtKind::Subgroup(_, op, values) => {
                format!(
                    "subgroup_{} ({})",
                    format!("{op:?}").to_lowercase(),
                    list(values)
                )
            }
            StmtKind::Zero(memory) => format!("zero m{}", memory.0),
            StmtKind::Barrier { .. } => "barrier".to_owned(),
            StmtKind::Scope(scope) => {
                let head = match &scope.kind {
                    ScopeKind::Block(_) => "block".to_owned(),
                    ScopeKind::If(condition, ..) => format!("if {condition}"),
                    ScopeKind::Loop(params, _) => {
                        let declare =
                            |&(var, first)| format!("{} = {first}", self.declaration(var));
                        format!("loop({})", list(params.iter().map(declare)))
                    }
                };
                let divergent = self.analysis.is_divergent(scope.label);
                format!(
                    "L{}: {}{head} {{",
                    scope.label.0,
                    if divergent { "divergent " } else { "" }
                )
            }
        };
        self.line(depth, format_args!("{results}{equals}{text}"))?;
        if let Some(scope) = stmt.scope() {
            for (at, block) in scope.blocks().enumerate() {
                if at > 0 {
                    self.line(depth, "} else {")?;
                }
                self.block(block, depth + 1)?;
            }
            self.line(depth, "}")?;
        }
        Ok(())
    }
}
