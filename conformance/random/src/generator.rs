//! What is in scope and what is allowed, at the point being written.
//!
//! Races are ruled out by phases. Normally an invocation touches only the memory that it owns, and
//! updates each shared atomic with one commutative operation whose result it ignores. Between a pair
//! of barriers that nothing jumps out of, it may instead read what others own, and write none of it.

use crate::Extensions;
use crate::choices::{Choices, Role};
use crate::types::{COMPOSITES, SCALARS, Scalar, Type};

pub(crate) struct Generator {
    pub(crate) choose: Choices,
    pub(crate) text: String,
    pub(crate) indent: usize,
    pub(crate) names: u32,
    /// How many indexes the expression being written is inside.
    pub(crate) index_depth: u32,
    pub(crate) variables: Vec<Variable>,
    pub(crate) functions: Vec<Function>,
    pub(crate) context: Context,
    /// The invocations in a workgroup.
    pub(crate) lanes: u32,
    /// What this kernel may use.
    pub(crate) extensions: Extensions,
    /// Whether `subgroup_lane` is set. naga has that built-in only in a workgroup of one row.
    pub(crate) has_subgroup_lane: bool,
    /// What separates phases.
    pub(crate) barrier: &'static str,
}

/// Anything that can be read by name, such as `v3`, `(*v4)` or `tile[lane]`.
#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) text: String,
    pub(crate) ty: Type,
    /// Identifies it while shrinking changes its name.
    pub(crate) key: u64,
    pub(crate) kind: Kind,
    /// Whether it may decide if a barrier is reached.
    pub(crate) uniform: bool,
    /// A number that it is always below.
    pub(crate) bound: Option<u32>,
    /// The only phase in which it may be used.
    pub(crate) phase: Option<Phase>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    ReadOnly,
    /// Writable, in the function address space.
    Local,
    /// Writable, in any other.
    Global,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    WriteOwn,
    ReadOthers,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) key: u64,
    /// A `Local` one is a pointer. There is at most one, so none alias.
    pub(crate) parameters: Vec<Variable>,
    /// What its body assumes.
    pub(crate) context: Context,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Context {
    /// Whether control flow is uniform by WGSL's rules.
    pub(crate) uniform: bool,
    /// `None` in a function that may be called in either phase.
    pub(crate) phase: Option<Phase>,
    pub(crate) breaks: Jump,
    pub(crate) continues: Jump,
    pub(crate) returns: Jump,
    /// What the function returns. The entry point alone returns nothing.
    pub(crate) result: Option<Type>,
}

/// Who may take a `break`, `continue` or `return`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Jump {
    #[default]
    Nobody,
    /// The whole workgroup at once, since it may skip a barrier.
    Everybody,
    Anybody,
}

impl Context {
    /// For a jump whose target encloses exactly this context.
    pub(crate) fn jump(self) -> Jump {
        if self.uniform {
            Jump::Everybody
        } else {
            Jump::Anybody
        }
    }

    pub(crate) fn allows(self, jump: Jump) -> bool {
        jump == Jump::Anybody || (jump == Jump::Everybody && self.uniform)
    }

    /// Inside a branch on a value that is `uniform` or not.
    pub(crate) fn branch(self, uniform: bool) -> Self {
        Self {
            uniform: self.uniform && uniform,
            ..self
        }
    }

    pub(crate) fn without_jumps(self) -> Self {
        Self {
            breaks: Jump::Nobody,
            continues: Jump::Nobody,
            returns: Jump::Nobody,
            ..self
        }
    }
}

impl Variable {
    pub(crate) fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn uniform(self, uniform: bool) -> Self {
        Self { uniform, ..self }
    }

    pub(crate) fn below(self, bound: u32) -> Self {
        Self {
            bound: Some(bound),
            ..self
        }
    }

    pub(crate) fn during(self, phase: Phase) -> Self {
        Self {
            phase: Some(phase),
            ..self
        }
    }
}

impl Generator {
    /// Runs `write` as a node of its own, unless shrinking has removed it.
    pub(crate) fn node<T>(
        &mut self,
        role: Role,
        size: u32,
        write: impl FnOnce(&mut Self, u32) -> T,
    ) -> Option<T> {
        let size = self.choose.enter(role, size)?;
        let written = write(self, size);
        self.choose.leave();
        Some(written)
    }

    pub(crate) fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.indent -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "    ".repeat(self.indent));
        self.indent += usize::from(line.ends_with('{'));
    }

    /// Runs `write` in `context`, and then forgets what it declared.
    pub(crate) fn scoped(&mut self, context: Context, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.context, context);
        let declared = self.variables.len();
        write(self);
        self.variables.truncate(declared);
        self.context = outer;
    }

    /// A read-only variable that is not uniform, and is not yet in scope.
    pub(crate) fn named(&mut self, text: impl Into<String>, ty: Type) -> Variable {
        Variable {
            text: text.into(),
            ty,
            key: self.choose.next(),
            kind: Kind::ReadOnly,
            uniform: false,
            bound: None,
            phase: None,
        }
    }

    /// The same, with a new name.
    pub(crate) fn fresh(&mut self, ty: Type) -> Variable {
        self.names += 1;
        self.named(format!("v{}", self.names), ty)
    }

    /// With this chance in 100, a 16-bit or 64-bit scalar, if the kernel has any.
    pub(crate) fn extension_scalar(&mut self, chance: u32) -> Option<Scalar> {
        let scalars = self.extensions.scalars().into_iter();
        let scalar = self
            .choose
            .pick_stably(scalars.map(|it| (1, it as u64, it)));
        let is_taken = self.choose.percent(chance);
        scalar.filter(|_| is_taken)
    }

    pub(crate) fn any_scalar_type(&mut self) -> Type {
        let (extension, plain) = (self.extension_scalar(50), self.choose.pick(SCALARS));
        extension.map_or(plain, |it| Type::Vector(it, 1))
    }

    pub(crate) fn any_type(&mut self) -> Type {
        match (self.extension_scalar(50), self.choose.below(9)) {
            (_, 0..6) => self.any_scalar_type(),
            (Some(scalar), 6) => Type::Array(scalar.as_element(), self.choose.pick(&[3, 9])),
            (Some(scalar), _) => Type::Vector(scalar, 2 + self.choose.below(3)),
            (None, _) => self.choose.pick(COMPOSITES),
        }
    }

    /// A variable that `suits` and may be used here. The function's own are the likeliest.
    pub(crate) fn variable(&mut self, suits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let phase = self.context.phase;
        let usable = self
            .variables
            .iter()
            .filter(|it| (it.phase.is_none() || it.phase == phase) && suits(it));
        // The names from `fresh` start with `v`, or with `(*v` behind a pointer.
        let weight = |it: &Variable| match (it.phase, it.text.starts_with(['v', '('])) {
            (Some(Phase::ReadOthers), _) | (_, true) => 6,
            _ => 1,
        };
        self.choose
            .pick_stably(usable.map(|it| (weight(it), it.key, it)))
            .cloned()
    }

    /// A variable that `suits` and may be written here.
    pub(crate) fn writable(&mut self, suits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let together = self.context.uniform;
        self.variable(|it| it.kind != Kind::ReadOnly && (together || !it.uniform) && suits(it))
    }
}
