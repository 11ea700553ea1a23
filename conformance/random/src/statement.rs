//! Blocks and simple statements.

use crate::GUARDED;
use crate::choices::Role;
use crate::generator::{Context, Generator, Kind, Phase, Variable};
use crate::types::{BOOL, I32, I64, Type, U32, U64};

/// Writes a statement that holds about this many others, or nothing if no suitable variable is in scope.
type Form = fn(&mut Generator, u32) -> Option<()>;

/// The shared atomics are this many of each operation, side by side.
pub(crate) const ATOMICS_EACH: u32 = 2;
pub(crate) const ATOMIC_OPERATIONS: [&[&str]; 6] = [
    &["Add", "Sub"],
    &["Max"],
    &["Or"],
    &["Xor"],
    &["Min"],
    &["And"],
];

impl Generator {
    /// About `size` statements, which leave their variables in scope.
    pub(crate) fn statements(&mut self, size: u32) {
        self.node(Role::Block, size, |g, mut left| {
            while left > 0 {
                let inside = if g.choose.percent(55) {
                    g.choose.below(left)
                } else {
                    0
                };
                g.statement(inside);
                left -= inside + 1;
            }
        });
    }

    /// Statements, and then a use of most of their variables, which keeps those alive throughout.
    pub(crate) fn block(&mut self, context: Context, size: u32) {
        self.scoped(context, |g| {
            let declared = g.variables.len();
            g.statements(size);
            g.note_variables(declared);
        });
    }

    /// Makes the output depend on the variables from `first` on.
    pub(crate) fn note_variables(&mut self, first: usize) {
        self.node(Role::Other, 0, |g, _| {
            for variable in g.variables.split_off(first) {
                g.choose.branch_off(variable.key);
                if g.choose.percent(85) {
                    let note = format!("note({});", variable.ty.digest(&variable.text));
                    g.node(Role::Other, 0, |g, _| g.line(note));
                }
                g.variables.push(variable);
            }
        });
    }

    fn statement(&mut self, inside: u32) {
        self.node(Role::Statement, inside, |g, inside| {
            let together = u32::from(g.context.uniform);
            let writes_own = together * u32::from(g.context.phase == Some(Phase::WriteOwn));
            let simple: [(u32, Form); 12] = [
                (6, |g, _| g.declaration(Kind::ReadOnly)),
                (4, |g, _| g.declaration(Kind::Local)),
                (14, |g, _| g.assignment()),
                (2, |g, _| g.swap()),
                (2, |g, _| g.pointer()),
                (12, |g, _| g.call()),
                (3 + 5 * u32::from(g.extensions.i64_atomics), |g, _| {
                    g.atomic()
                }),
                (4, |g, _| g.out_of_range_access()),
                (5, |g, _| g.conditional_jump()),
                (6 * together, |g, _| g.lone_barrier()),
                (writes_own, |g, _| g.uniform_load()),
                (30 * together * u32::from(g.extensions.subgroups), |g, _| {
                    g.subgroup_operation()
                }),
            ];
            let compound: [(u32, Form); 5] = [
                (6, Self::branch),
                (2, Self::range_check),
                (2, Self::switch),
                (7, Self::loop_statement),
                (4 * writes_own, Self::read_phase),
            ];
            let forms = if inside == 0 {
                &simple[..]
            } else {
                &compound[..]
            };
            let options = forms
                .iter()
                .zip(0..)
                .map(|(&(weight, form), key)| (weight, key, form));
            let form = g.choose.pick_stably(options);
            form.and_then(|form| form(g, inside))
                .or_else(|| g.assignment())
        });
    }

    pub(crate) fn declaration(&mut self, kind: Kind) -> Option<()> {
        let (ty, uniform) = (self.any_type(), self.choose.percent(20));
        let variable = self.fresh(ty).kind(kind).uniform(uniform);
        let name = &variable.text;
        let line = match (kind, self.choose.below(4)) {
            (Kind::ReadOnly, _) => format!("let {name} = {};", self.expression(ty, 2, uniform)),
            (_, 0) => format!("var {name}: {ty};"),
            _ => format!("var {name} = {};", self.operand(ty, 1, uniform)),
        };
        self.line(line);
        self.variables.push(variable);
        Some(())
    }

    /// `variable`, or a part of it at any depth.
    fn part(&mut self, variable: &Variable) -> (String, Type) {
        let mut ty = variable.ty;
        while let parts @ [_, ..] = &ty.parts()[..]
            && self.choose.percent(70)
        {
            ty = parts[self.choose.below(parts.len() as u32) as usize].1;
        }
        let path = self.path(variable.ty, ty, variable.uniform);
        (format!("{}{path}", variable.text), ty)
    }

    fn assignment(&mut self) -> Option<()> {
        let target = self.writable(|_| true)?;
        let (place, ty) = self.part(&target);
        let (operator, value) = match ty {
            Type::Vector(scalar, width) if scalar.is_integer() && self.choose.percent(50) => {
                self.operator_and_operand(scalar, width, 1, target.uniform)
            }
            _ => ("", self.operand(ty, 2, target.uniform)),
        };
        self.line(format!("{place} {operator}= {value};"));
        Some(())
    }

    /// In a loop, this makes one parameter's next value another parameter.
    fn swap(&mut self) -> Option<()> {
        let a = self.writable(|it| it.kind == Kind::Local)?;
        let b =
            self.writable(|it| it.key != a.key && it.ty.holds(a.ty) && it.uniform == a.uniform)?;
        let (old, path) = (self.fresh(a.ty), self.path(b.ty, a.ty, a.uniform));
        self.line(format!("let {} = {};", old.text, a.text));
        self.line(format!("{} = {}{path};", a.text, b.text));
        self.line(format!("{}{path} = {};", b.text, old.text));
        Some(())
    }

    fn pointer(&mut self) -> Option<()> {
        let target = self.writable(|it| it.phase.is_none())?;
        let (path, ty) = match target.ty {
            Type::Array(&element, _) => (self.path(target.ty, element, target.uniform), element),
            whole => (String::new(), whole),
        };
        let mut pointer = self.fresh(ty).kind(target.kind).uniform(target.uniform);
        self.line(format!("let {} = &{}{path};", pointer.text, target.text));
        pointer.text = format!("(*{})", pointer.text);
        self.variables.push(pointer);
        Some(())
    }

    fn call(&mut self) -> Option<()> {
        let here = self.context;
        let callable = self.functions.iter().filter(|it| {
            (here.uniform || !it.context.uniform)
                && (it.context.phase.is_none() || it.context.phase == here.phase)
        });
        let function = self
            .choose
            .pick_stably(callable.map(|it| (1, it.key, it)))?
            .clone();
        let argument = |parameter: &Variable| {
            let Variable { ty, uniform, .. } = *parameter;
            if parameter.kind == Kind::ReadOnly {
                return self.operand(ty, 1, uniform);
            }
            let target = self.writable(|it| it.kind == Kind::Local && !it.uniform && it.ty == ty);
            let target = target.unwrap_or_else(|| {
                let new = self.fresh(ty).kind(Kind::Local);
                self.line(format!("var {}: {ty};", new.text));
                self.variables.push(new.clone());
                new
            });
            format!("&{}", target.text)
        };
        let arguments: Vec<String> = function.parameters.iter().map(argument).collect();
        let result = self.fresh(function.context.result?);
        self.line(format!(
            "let {} = {}({});",
            result.text,
            function.name,
            arguments.join(", ")
        ));
        self.variables.push(result);
        Some(())
    }

    fn atomic(&mut self) -> Option<()> {
        let group = self.choose.below(ATOMIC_OPERATIONS.len() as u32);
        let operation = self.choose.pick(ATOMIC_OPERATIONS[group as usize]);
        let (form, writes_own) = (
            self.choose.below(5),
            self.context.phase == Some(Phase::WriteOwn),
        );
        let is_long = self.choose.percent(65) && self.extensions.i64_atomics;
        let (array, ty) = match (form, is_long) {
            (0, false) => ("cells", I32),
            (0, true) => ("long_cells", I64),
            (3.., false) if writes_own => ("counts", U32),
            (3.., true) if writes_own => ("long_counts", I64),
            (_, false) => ("totals", U32),
            (_, true) => ("long_totals", U64),
        };
        let value = self.operand(ty, 1, false);
        if form == 0 {
            // Nobody else touches this one, so its old value does not depend on the schedule.
            let (old, operation) = (
                self.fresh(ty),
                self.choose.pick(&[operation, "Exchange", "Min", "Max"]),
            );
            self.line(format!(
                "let {} = atomic{operation}(&{array}[id], {value});",
                old.text
            ));
            self.variables.push(old);
            return Some(());
        }
        let (first, at) = (group * ATOMICS_EACH, self.below(ATOMICS_EACH, false));
        self.line(format!(
            "atomic{operation}(&{array}[{first}u + {at}], {value});"
        ));
        Some(())
    }

    /// An access whose index is often just out of range, where a wrongly dropped check shows.
    fn out_of_range_access(&mut self) -> Option<()> {
        let is_array = |it: &Variable| matches!(it.ty, Type::Array(..));
        let array = self.variable(is_array)?;
        let (element, len) = array.ty.elements()?;
        let (index, excess) = (self.fresh(U32).text, self.choose.pick(&[1, 1, 2, 9]));
        let value = match self.choose.below(4) {
            0 => self.expression(U32, 2, false),
            1 => format!("{} - {excess}u", self.below(len + excess, false)),
            _ => self.below(len + excess, false),
        };
        self.line(format!("let {index} = {value};"));
        let place = format!("{}[{index}]", array.text);
        let access = if self.choose.percent(50) && array.kind != Kind::ReadOnly && !array.uniform {
            format!("{place} = {};", self.operand(element, 1, false))
        } else {
            let copy = self.fresh(element).kind(Kind::Local);
            self.line(format!("var {}: {element};", copy.text));
            self.variables.push(copy.clone());
            format!("{} = {place};", copy.text)
        };
        self.line(format!("if !{GUARDED} || {index} < {len}u {{ {access} }}"));
        Some(())
    }

    fn conditional_jump(&mut self) -> Option<()> {
        let jump = self.jump()?;
        let uniform = self.choose.percent(25) || self.context.uniform;
        let condition = self.expression(BOOL, 1, uniform);
        self.line(format!("if {condition} {{ {jump} }}"));
        Some(())
    }

    /// A `break`, `continue` or `return` that may be taken here.
    pub(crate) fn jump(&mut self) -> Option<String> {
        let context = self.context;
        let jumps = [
            (3, context.breaks),
            (3, context.continues),
            (1, context.returns),
        ];
        let allowed = jumps
            .into_iter()
            .zip(0..)
            .filter(|((_, jump), _)| context.allows(*jump));
        let which = self
            .choose
            .pick_stably(allowed.map(|((weight, _), key)| (weight, key, key)))?;
        Some(match which {
            0 => "break;".to_owned(),
            1 => "continue;".to_owned(),
            _ => self.return_statement(),
        })
    }

    pub(crate) fn return_statement(&mut self) -> String {
        match self.context.result {
            Some(ty) => format!("return {};", self.operand(ty, 1, false)),
            None => "traces[id] = trace; return;".to_owned(),
        }
    }

    /// A barrier that the answer does not depend on, with a value that lives across it.
    fn lone_barrier(&mut self) -> Option<()> {
        let ty = self.any_scalar_type();
        let (carried, uniform) = (self.fresh(ty), self.choose.percent(30));
        let value = self.expression(ty, 1, uniform);
        self.line(format!("let {} = {value};", carried.text));
        self.variables.push(carried.uniform(uniform));
        self.line("workgroupBarrier();");
        Some(())
    }

    fn uniform_load(&mut self) -> Option<()> {
        let (loaded, at) = (self.fresh(U32).uniform(true), self.below(self.lanes, true));
        self.line(format!(
            "let {} = workgroupUniformLoad(&tile[{at}]);",
            loaded.text
        ));
        self.variables.push(loaded);
        Some(())
    }
}
