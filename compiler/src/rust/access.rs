//! Loads, stores and atomics, each in the cheapest form that the shapes of its indexes allow.
//!
//! Every index is checked against its bound here, on the very value that is then used, whatever
//! the mask and the analysis say. Memory safety rests on nothing else in the compiler but layout.

use super::expression::widen;
use super::{Writer, emit};
use crate::analysis::Shape;
use crate::ir::{Address, AtomicOp, Index, MemoryId, Space, Type, Value, Var, WORD};

/// An address, split by the shapes of its indexes. For half a word, it counts in halves.
struct Place {
    /// The pointer after the constant and uniform parts.
    pointer: String,
    /// Whether the uniform indexes are in range, if there are any.
    test: Option<String>,
    form: Form,
    /// The words from one scalar of a vector to the next.
    step: &'static str,
}

enum Form {
    /// One address for the whole gang.
    Single,
    /// Private memory at one offset, where the lanes' copies lie side by side.
    Own,
    /// Consecutive elements of 1, 2 or 4 words: the stride, the first index and the bound.
    Run(u32, String, String),
    /// Anything else: each lane's offset, and the lanes that are active and in range.
    Scattered(String, String),
}

fn bound(address: &Address, index: &Index) -> String {
    index.bound.map_or_else(
        || format!("len{}", address.memory.0),
        |bound| bound.to_string(),
    )
}

/// Converts an expression of type `ty` to the integers that memory holds.
fn to_word(expression: String, ty: Type, vector: bool) -> String {
    match (ty, vector) {
        (Type::I32, _) => expression,
        (Type::F32, false) => format!("{expression}.to_bits()"),
        (Type::F32, true) => format!("v::to_bits({expression})"),
        (Type::Bool, false) => format!("{expression} as u32"),
        (Type::Bool, true) => {
            format!("v::select_int({expression}, v::splat_int(1), v::splat_int(0))")
        }
    }
}

fn from_word(word: String, ty: Type, vector: bool) -> String {
    match (ty, vector) {
        (Type::I32, _) => word,
        (Type::F32, false) => format!("f32::from_bits({word})"),
        (Type::F32, true) => format!("v::from_bits({word})"),
        (Type::Bool, false) => format!("{word} != 0"),
        (Type::Bool, true) => format!("v::ne({word}, v::splat_int(0))"),
    }
}

impl Place {
    /// The pointer to one scalar of a vector.
    fn word(&self, at: usize) -> String {
        match at {
            0 => self.pointer.clone(),
            _ => format!("{}.wrapping_add({at}{})", self.pointer, self.step),
        }
    }

    fn guard(&self, inside: String, otherwise: &str) -> String {
        match &self.test {
            Some(test) => format!("if {test} {{ {inside} }} else {{ {otherwise} }}"),
            None => inside,
        }
    }
}

impl Writer<'_> {
    /// The start of the gang's share of a private or carried memory.
    fn own(&self, memory: MemoryId) -> String {
        match (
            self.scratch.per_gang,
            self.program.memory(memory).size / WORD,
        ) {
            (true, words) => format!("p{}.add(first as usize * {words})", memory.0),
            (false, _) => format!("p{}", memory.0),
        }
    }

    fn place(&self, address: &Address, allow_runs: bool) -> Place {
        let shape = |index: &Index| self.analysis.shape(index.value);
        let (uniform, other): (Vec<&Index>, Vec<&Index>) = address
            .indexes
            .iter()
            .partition(|index| shape(index) == Shape::Uniform);
        let space = &self.program.memory(address.memory).space;
        let is_own = matches!(space, Space::Private | Space::Carried(_));
        let step = if is_own { " * v::LANES" } else { "" };

        let mut pointer = if is_own {
            self.own(address.memory)
        } else {
            format!("p{}", address.memory.0)
        };
        let unit = address.unit();
        if address.half {
            pointer += ".cast::<u16>()";
        }
        let mut terms: Vec<String> = uniform
            .iter()
            .map(|index| {
                format!(
                    "{} as usize * {}",
                    self.scalar(index.value),
                    index.stride / unit
                )
            })
            .collect();
        terms.extend((address.offset > 0).then(|| (address.offset / unit).to_string()));
        if !terms.is_empty() {
            pointer += &format!(".add(({}){step})", terms.join(" + "));
        }
        let tests = uniform
            .iter()
            .map(|it| format!("{} < {}", self.scalar(it.value), bound(address, it)));
        let test = tests.reduce(|all, next| format!("{all} && {next}"));

        let form = match other[..] {
            [] if is_own => Form::Own,
            [] if allow_runs => Form::Single,
            [index]
                if allow_runs
                    && !is_own
                    && shape(index) == Shape::Linear(1)
                    && matches!((index.stride / unit, address.half), (1, _) | (2 | 4, false)) =>
            {
                Form::Run(
                    index.stride / unit,
                    self.scalar(index.value),
                    bound(address, index),
                )
            }
            _ => {
                let mut offsets = if is_own {
                    "v::linear(0, 1)"
                } else {
                    "v::splat_int(0)"
                }
                .to_owned();
                let mut mask = "m".to_owned();
                for index in other {
                    let (value, words) = (self.vector(index.value), index.stride / unit);
                    offsets = format!("v::advance({offsets}, {value}, {words}{step})");
                    mask = format!("v::below({mask}, {value}, {})", bound(address, index));
                }
                Form::Scattered(offsets, mask)
            }
        };
        Place {
            pointer,
            test,
            form,
            step,
        }
    }

    pub(super) fn is_cheap_to_load(&self, address: &Address) -> bool {
        matches!(
            self.place(address, true).form,
            Form::Single | Form::Own | Form::Run(1, ..)
        )
    }

    /// Defines `var` from memory's integers, which have the given shape.
    fn define(&mut self, var: Var, word: String, shape: Shape) {
        let value = from_word(word, var.ty, shape == Shape::Varying);
        let value = if self.is_varying(var.into()) {
            widen(value, var.ty, shape)
        } else {
            value
        };
        emit!(self, "v{} = {value};", var.id);
    }

    pub(super) fn load(&mut self, vars: &[Var], address: &Address) {
        let mut place = self.place(address, true);
        let zero = "v::splat_int(0)";
        let needs_words = matches!(
            (&place.form, &place.test),
            (Form::Run(2 | 4, ..), _) | (Form::Single, Some(_))
        );
        if needs_words {
            self.line("{");
        }
        if let Form::Run(stride @ (2 | 4), first, bound) = &place.form {
            let (pointer, count) = (&place.pointer, vars.len());
            let read = format!("v::load_strided::<{stride}, {count}>({pointer}, {first}, {bound})");
            emit!(
                self,
                "let words = {};",
                place.guard(read, &format!("[{zero}; {count}]"))
            );
        }
        if let (Form::Single, Some(_)) = (&place.form, &place.test) {
            // Choosing the pointer leaves the loads unconditional, so they fold into broadcasts.
            emit!(
                self,
                "let words = {};",
                place.guard(place.pointer.clone(), "rt::zeros()")
            );
            (place.pointer, place.test) = ("words".to_owned(), None);
        }
        for (at, &var) in vars.iter().enumerate() {
            let pointer = place.word(at);
            let (word, shape) = match (&place.form, &self.program.memory(address.memory).space) {
                _ if self.is_preloaded(address) => {
                    let word = address.offset / WORD + at as u32;
                    (format!("u{}_{word}", address.memory.0), Shape::Uniform)
                }
                (_, &Space::Carried(shape)) if shape != Shape::Varying => {
                    (format!("{pointer}.read()"), shape)
                }
                (Form::Single, _) if var.ty == Type::F32 => (
                    format!("{pointer}.cast::<f32>().read_volatile().to_bits()"),
                    Shape::Uniform,
                ),
                (Form::Single, _) => (format!("{pointer}.read_volatile()"), Shape::Uniform),
                (Form::Own, _) => (
                    place.guard(format!("v::load({pointer})"), zero),
                    Shape::Varying,
                ),
                (Form::Run(1, first, bound), _) => {
                    let read = format!("v::load_run({pointer}, {first}, {bound})");
                    (place.guard(read, zero), Shape::Varying)
                }
                (Form::Run(..), _) => (format!("words[{at}]"), Shape::Varying),
                (Form::Scattered(offsets, mask), _) => {
                    let read = format!("v::gather({pointer}, {offsets}, {mask})");
                    (place.guard(read, zero), Shape::Varying)
                }
            };
            self.define(var, word, shape);
        }
        if needs_words {
            self.line("}");
        }
    }

    pub(super) fn words(&self, value: Value) -> String {
        to_word(self.vector(value), value.ty(), true)
    }

    /// One word for the whole gang. If the lanes differ they race, and the last one wins.
    fn one_word(&self, value: Value) -> String {
        match self.analysis.shape(value) {
            Shape::Uniform => to_word(self.scalar(value), value.ty(), false),
            _ => format!("v::last_active(m, {})", self.words(value)),
        }
    }

    pub(super) fn store(&mut self, address: &Address, values: &[Value]) {
        let place = self.place(address, true);
        let space = &self.program.memory(address.memory).space;
        let mut writes = Vec::new();
        for (at, &value) in values.iter().enumerate() {
            let (pointer, words) = (place.word(at), self.words(value));
            writes.push(match (&place.form, space) {
                (_, Space::Carried(Shape::Varying)) => format!("v::store({pointer}, {words});"),
                (_, Space::Carried(_)) => format!("{pointer}.write(v::first_int({words}));"),
                (Form::Single, _) => format!("{pointer}.write_volatile({});", self.one_word(value)),
                (Form::Own, _) => format!("v::store_own({pointer}, m, {words});"),
                (Form::Run(1, first, bound), _) => {
                    format!("v::store_run({pointer}, {first}, {bound}, m, {words});")
                }
                (Form::Run(stride, first, bound), _) if at == 0 => {
                    let all: Vec<String> = values.iter().map(|&value| self.words(value)).collect();
                    let (count, all) = (all.len(), all.join(", "));
                    format!("v::store_strided::<{stride}, {count}>({pointer}, {first}, {bound}, m, [{all}]);")
                }
                (Form::Run(..), _) => continue,
                (Form::Scattered(offsets, mask), _) => {
                    format!("v::scatter({pointer}, {offsets}, {mask}, {words});")
                }
            });
        }
        match &place.test {
            Some(test) => emit!(self, "if {test} {{ {} }}", writes.join(" ")),
            None => writes.iter().for_each(|write| self.line(write)),
        }
    }

    pub(super) fn load_half(&mut self, var: Var, address: &Address) {
        let place = self.place(address, true);
        let pointer = &place.pointer;
        let read = match &place.form {
            Form::Run(_, first, bound) => format!("v::load_half_run({pointer}, {first}, {bound})"),
            Form::Scattered(offsets, mask) => {
                format!("v::gather_halves({pointer}, {offsets}, {mask})")
            }
            Form::Single | Form::Own => {
                let read = place.guard(format!("{pointer}.read_volatile() as u32"), "0");
                return self.define(var, read, Shape::Uniform);
            }
        };
        self.define(var, place.guard(read, "v::splat_int(0)"), Shape::Varying);
    }

    pub(super) fn store_half(&mut self, address: &Address, value: Value) {
        let place = self.place(address, true);
        let (pointer, words) = (&place.pointer, self.words(value));
        let write = match &place.form {
            Form::Run(_, first, bound) => {
                format!("v::store_half_run({pointer}, {first}, {bound}, m, {words})")
            }
            Form::Scattered(offsets, mask) => {
                format!("v::scatter_halves({pointer}, {offsets}, {mask}, {words})")
            }
            Form::Single | Form::Own => {
                format!("{pointer}.write_volatile({} as u16)", self.one_word(value))
            }
        };
        emit!(self, "{};", place.guard(write, ""));
    }

    pub(super) fn zero(&mut self, memory: MemoryId) {
        let words = self.program.memory(memory).size / WORD;
        emit!(self, "v::zero_own({}, {words}, m);", self.own(memory));
    }

    pub(super) fn atomic(&mut self, var: Var, op: AtomicOp, address: &Address, values: &[Value]) {
        // One thread runs a whole workgroup, so its own memory needs no atomic instruction.
        let is_local = self.program.memory(address.memory).space == Space::Workgroup;
        match op {
            AtomicOp::Load if is_local => return self.load(&[var], address),
            AtomicOp::Store if is_local => {
                self.store(address, values);
                return self.define(var, "0u32".to_owned(), Shape::Uniform);
            }
            _ => {}
        }
        let place = self.place(address, false);
        if let Form::Scattered(offsets, mask) = &place.form {
            let [a, b] =
                [0, 1].map(|at| self.vector(values.get(at).copied().unwrap_or(Value::int(0))));
            let apply = if is_local {
                "update_local"
            } else {
                "update_shared"
            };
            let each = format!("|word, a, b| rt::{apply}(rt::AtomicOp::{op:?}, word, a, b)");
            let update = format!(
                "v::update({}, {offsets}, {mask}, [{a}, {b}], {each})",
                place.pointer
            );
            self.define(var, place.guard(update, "v::splat_int(0)"), Shape::Varying);
        }
    }
}
