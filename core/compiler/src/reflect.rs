//! What a module declares, for the code that is written round it.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::sync::Arc;

use naga::{Expression, Handle, Literal, ShaderStage, Span, TypeInner};

use crate::depth::tokens;
use crate::layout::{Layout, Layouts, Packing};
use crate::{CompileError, Module, Scalar, Source};

/// The entry point that lets a file without one be checked.
const PLACEHOLDER: &str = "tripod_no_entry_point";
/// What goes before a constant's name, for the variable that makes it concrete.
const PROBE: &str = "tripod_constant_";

/// A `const` that is a scalar or a vector.
#[derive(Clone, Debug)]
pub struct Constant {
    /// Its name in WGSL.
    pub name: String,
    /// Its type.
    pub layout: Arc<Layout>,
    /// The bits of each component. A signed integer is extended to 64.
    pub bits: Vec<u64>,
}

impl Module {
    /// Like [`Self::parse`], but also takes a source that has no entry point of any kind, if it has
    /// a struct or a constant to offer.
    pub fn parse_library(source: Source) -> Result<Self, CompileError> {
        let error = match Self::parse(source.clone()) {
            Ok(module) => return Ok(module),
            Err(error) => error,
        };
        // An empty file has only the one fault.
        let name = source.files().next().map_or("", |(name, _)| name);
        if Self::parse(Source::new(name, "")).err().as_ref() != Some(&error) {
            return Err(error);
        }
        let mut source = source;
        let entry = format!("@compute @workgroup_size(1) fn {PLACEHOLDER}() {{}}");
        source.push(PLACEHOLDER, &entry);
        let module = Self::parse(source)?;
        match module.structs().is_empty() && module.constants().is_empty() {
            true => Err(error),
            false => Ok(module),
        }
    }

    /// The names of the entry points of every stage, each with the reason why it cannot run, if it
    /// is valid WGSL that Tripod has no way to run. Compiling may still find a fault in the others.
    pub fn entry_points_and_refusals(&self) -> Vec<(&str, Option<CompileError>)> {
        let entries = self.module.entry_points.iter().enumerate();
        let written = entries.filter(|(_, entry)| entry.name != PLACEHOLDER);
        let refusal = |at, entry: &naga::EntryPoint| match entry.stage {
            ShaderStage::Compute => self.refused_binding(at),
            _ => self.compile(Some(&entry.name), &[]).err(),
        };
        written
            .map(|(at, entry)| (&*entry.name, refusal(at, entry)))
            .collect()
    }

    /// The first binding of an entry point that is not a buffer of numbers.
    fn refused_binding(&self, entry: usize) -> Option<CompileError> {
        let (globals, used) = (
            &self.module.global_variables,
            self.info.get_entry_point(entry),
        );
        let (handle, global) = globals.iter().find(|(handle, global)| {
            let is_array = matches!(
                self.module.types[global.ty].inner,
                TypeInner::BindingArray { .. }
            );
            (is_array || global.space == naga::AddressSpace::Handle) && !used[*handle].is_empty()
        })?;
        let layout =
            Layouts::new(&self.module).of(global.ty, Packing::Host, globals.get_span(handle));
        layout.err().map(|refusal| self.source.error(&refusal))
    }

    /// The names of the `@binding` variables, whether or not any entry point uses them.
    pub fn binding_names(&self) -> impl Iterator<Item = &str> {
        let globals = self.module.global_variables.iter();
        globals
            .filter(|(_, it)| it.binding.is_some() || it.space == naga::AddressSpace::Immediate)
            .filter_map(|(_, it)| it.name.as_deref())
    }

    /// Each struct of the source that a buffer can hold, whether or not a binding uses it.
    pub fn structs(&self) -> Vec<Arc<Layout>> {
        let written = declared(self.source.text(), "struct");
        let (mut layouts, mut shareable) = (Layouts::new(&self.module), BTreeSet::new());
        let mut structs = Vec::new();
        // A type comes after its parts, so nothing here recurses far.
        for (handle, ty) in self.module.types.iter() {
            let is_shareable = match &ty.inner {
                TypeInner::Array { base, .. } => shareable.contains(base),
                TypeInner::Struct { members, .. } => {
                    members.iter().all(|it| shareable.contains(&it.ty))
                }
                other => other.scalar() != Some(naga::Scalar::BOOL),
            };
            if is_shareable && let Ok(layout) = layouts.of(handle, Packing::Host, Span::UNDEFINED) {
                shareable.insert(handle);
                if matches!(&*layout, Layout::Struct { name, .. } if written.contains(&**name)) {
                    structs.push(layout);
                }
            }
        }
        structs
    }

    /// Each `const` that naga holds as a `u32` literal.
    pub fn unsigned_constants(&self) -> Vec<Constant> {
        let constants = self.module.constants.iter().filter_map(|(_, it)| {
            let value = &self.module.global_expressions[it.init];
            let name = it.name.as_deref();
            let name = name.filter(|_| matches!(value, Expression::Literal(Literal::U32(_))))?;
            self.constant(name, it.ty, it.init)
        });
        constants.collect()
    }

    /// Each `const` at module scope that is a scalar or a vector.
    ///
    /// An abstract integer becomes the first of `i32`, `u32` and `i64` that holds it. An abstract
    /// float becomes an `f32`, or an `f64` if it is a scalar that is too large for that.
    pub fn constants(&self) -> Vec<Constant> {
        let mut names = declared(self.source.text(), "const");
        let concrete = self.module.constants.iter().filter_map(|(_, constant)| {
            let name = constant.name.as_deref()?;
            names.remove(name);
            self.constant(name, constant.ty, constant.init)
        });
        let mut constants = Vec::from_iter(concrete);
        if !names.is_empty() {
            self.concretise(&Vec::from_iter(names), &mut constants);
        }
        constants
    }

    /// Adds the abstract constants `names`. One parse serves them all, unless one fails.
    fn concretise(&self, names: &[&str], constants: &mut Vec<Constant>) {
        match (self.probe(names, ""), names) {
            (Some(found), _) => constants.extend(found.into_iter().map(|it| self.unrounded(it))),
            (None, [_]) => constants.extend(self.probe(names, ": f64").into_iter().flatten()),
            (None, _) => {
                let (first, second) = names.split_at(names.len() / 2);
                self.concretise(first, constants);
                self.concretise(second, constants);
            }
        }
    }

    /// naga makes an `f32` of an integer that does not fit 32 bits. This makes it an `i64`.
    fn unrounded(&self, constant: Constant) -> Constant {
        let is_large = |&bits: &u64| f32::from_bits(bits as u32).abs() >= -(i32::MIN as f32);
        if constant.layout.scalar() != Some(Scalar::F32) || !constant.bits.iter().any(is_large) {
            return constant;
        }
        let ty = format!(": {}", constant.layout).replace("f32", "i64");
        let exact = self.probe(&[&constant.name], &ty);
        exact.and_then(|mut it| it.pop()).unwrap_or(constant)
    }

    /// naga drops abstract constants, so this parses again with a variable for each.
    fn probe(&self, names: &[&str], ty: &str) -> Option<Vec<Constant>> {
        let mut text = format!("enable wgpu_f64;\n{}", self.source.text());
        for name in names {
            let _ = writeln!(text, "var<private> {PROBE}{name}{ty} = {name};");
        }
        let probed = Self::parse(Source::new("", &text)).ok()?;
        let variables = probed.module.global_variables.iter();
        let constants = variables.filter_map(|(_, variable)| {
            let name = variable.name.as_deref()?.strip_prefix(PROBE)?;
            names.binary_search(&name).ok()?;
            probed.constant(name, variable.ty, variable.init?)
        });
        Some(constants.collect())
    }

    fn constant(
        &self,
        name: &str,
        ty: Handle<naga::Type>,
        value: Handle<Expression>,
    ) -> Option<Constant> {
        self.module.types[ty].inner.vector_size_and_scalar()?;
        let (mut waiting, mut bits) = (vec![value], Vec::new());
        while let Some(next) = waiting.pop() {
            match self.module.global_expressions[next] {
                Expression::Literal(literal) => bits.push(bits_of(literal)),
                Expression::Constant(other) => waiting.push(self.module.constants[other].init),
                Expression::Compose { ref components, .. } => {
                    waiting.extend(components.iter().rev())
                }
                Expression::Splat { size, value } => {
                    waiting.extend((0..size as u32).map(|_| value))
                }
                Expression::ZeroValue(ty) => {
                    let (size, _) = self.module.types[ty].inner.vector_size_and_scalar()?;
                    bits.resize(bits.len() + size.map_or(1, |it| it as usize), 0);
                }
                _ => return None,
            }
        }
        Some(Constant {
            name: name.to_owned(),
            layout: Layouts::new(&self.module)
                .of(ty, Packing::Host, Span::UNDEFINED)
                .ok()?,
            bits,
        })
    }
}

/// The names that follow `keyword` at module scope. naga's module also has names of its own making.
fn declared<'a>(text: &'a str, keyword: &str) -> BTreeSet<&'a str> {
    let (mut names, mut depth, mut previous) = (BTreeSet::new(), 0, "");
    for (_, token) in tokens(text) {
        if depth == 0 && previous == keyword {
            names.insert(token);
        }
        depth += i32::from(token == "{") - i32::from(token == "}");
        previous = token;
    }
    names
}

fn bits_of(literal: Literal) -> u64 {
    match literal {
        Literal::Bool(value) => value.into(),
        Literal::F16(value) => value.to_bits().into(),
        Literal::F32(value) => value.to_bits().into(),
        Literal::F64(value) | Literal::AbstractFloat(value) => value.to_bits(),
        Literal::I16(value) => value as u64,
        Literal::I32(value) => value as u64,
        Literal::I64(value) | Literal::AbstractInt(value) => value as u64,
        Literal::U16(value) => value.into(),
        Literal::U32(value) => value.into(),
        Literal::U64(value) => value,
    }
}
