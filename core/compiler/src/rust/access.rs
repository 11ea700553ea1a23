//! Loads, stores and atomics, each in the cheapest form that the shapes of its indexes allow.
//!
//! Every index is checked against its bound, either where it is used or by `hoist` for the whole
//! workgroup. Memory safety rests on those checks, on layout, and on the analysis: an index that it
//! calls uniform or evenly spaced is checked and used through its first lane and its step, and `hoist`
//! takes an interval from the same shapes. A wrong shape can therefore be an access out of bounds.

use std::ptr::from_ref;

use super::expression::widen;
use super::{Writer, emit};
use crate::analysis::Shape;
use crate::ir::{Address, AtomicOp, Index, MemoryId, Space, Type, Value, Var, WORD};

/// The most words from lane to lane that still count as evenly spaced. No lane's offset overflows.
const MOST_SPACING: u32 = 1 << 16;
/// The longest private array that is cheaper to go through whole than to gather from.
const MOST_PICKED: u32 = 8;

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
    /// One of a few such offsets: their number, the words between them, and each lane's choice.
    Picked(String),
    /// Consecutive words that are known to be in range. The pointer is the first lane's.
    Whole,
    /// Consecutive words: the first index and the bound.
    Run(String, String),
    /// Lanes 2 or 4 words apart: that spacing, and then the first index, its step and the bound.
    Strided(u32, String),
    /// Lanes further apart: the spacing, and the lanes that are active and in range. The pointer is
    /// the first lane's.
    Spaced(u32, String),
    /// An index that is likely to have a step of 0 or 1: the step, and then the index and the bound.
    Likely(u32, String),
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
            .filter(|it| !self.is_in_range(it))
            .map(|it| format!("{} < {}", self.scalar(it.value), bound(address, it)));
        let test = tests.reduce(|all, next| format!("{all} && {next}"));

        let form = match other[..] {
            [] if is_own => Some(Form::Own),
            [] if allow_runs => Some(Form::Single),
            [index] if is_own => index.bound.filter(|&it| it <= MOST_PICKED).map(|count| {
                let (words, index) = (index.stride / unit, self.vector(index.value));
                Form::Picked(format!("{count}, {words}{step}, {index}"))
            }),
            [index] if allow_runs => self.orderly(address, index, &mut pointer),
            _ => None,
        };
        let form = form.unwrap_or_else(|| {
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
                mask = self.within(mask, address, index);
            }
            Form::Scattered(offsets, mask)
        });
        Place {
            pointer,
            test,
            form,
            step,
        }
    }

    fn is_in_range(&self, index: &Index) -> bool {
        self.regular.in_range.contains(&from_ref(index))
    }

    /// The lanes of `mask` whose index is in range.
    fn within(&self, mask: String, address: &Address, index: &Index) -> String {
        if self.is_in_range(index) {
            return mask;
        }
        let value = self.vector(index.value);
        format!("v::below({mask}, {value}, {})", bound(address, index))
    }

    /// A form for the one index that differs between lanes, if they are likely to be evenly spaced.
    fn orderly(&self, address: &Address, index: &Index, pointer: &mut String) -> Option<Form> {
        let (stride, bound) = (index.stride / address.unit(), bound(address, index));
        let first = self.scalar(index.value);
        let Shape::Linear(step) = self.analysis.shape(index.value) else {
            let step = *self.likely_steps.get(&index.value.var()?)?;
            let applies = step <= 1 && stride == 1 && !address.half;
            return applies.then(|| Form::Likely(step, format!("{first}, {bound}")));
        };
        Some(match step.checked_mul(stride)? {
            1 if address.half => Form::Run(first, bound),
            _ if address.half => return None,
            1 if self.is_in_range(index) => {
                *pointer += &format!(".add({first} as usize)");
                Form::Whole
            }
            1 => Form::Run(first, bound),
            spacing @ (2 | 4) => Form::Strided(spacing, format!("{first}, {step}, {bound}")),
            spacing @ ..=MOST_SPACING => {
                // The bound is below 2^31, so a lane in range is so with `first` read as signed.
                *pointer +=
                    &format!(".wrapping_offset(({first} as i32 as isize).wrapping_mul({stride}))");
                Form::Spaced(spacing, self.within("m".to_owned(), address, index))
            }
            _ => return None,
        })
    }

    /// One scalar of a load, if it is the same for the whole workgroup throughout this phase.
    pub(super) fn common_load(&self, var: Var, address: &Address, at: usize) -> Option<String> {
        let id = address.memory.0;
        let word = if self.is_preloaded(address) {
            format!("u{id}_{}", address.offset / WORD + at as u32)
        } else if self.common.contains(&address.memory) {
            format!("was{id}")
        } else {
            return None;
        };
        Some(from_word(word, var.ty, false))
    }

    pub(super) fn is_cheap_to_load(&self, address: &Address) -> bool {
        matches!(
            self.place(address, true).form,
            Form::Single | Form::Own | Form::Whole | Form::Run(..)
        )
    }

    /// Defines `var` from memory's integers, which have the given shape.
    fn define(&mut self, var: Var, word: String, shape: Shape) {
        self.assign(var, from_word(word, var.ty, shape == Shape::Varying), shape);
    }

    /// Defines `var` from an expression of the given shape.
    pub(super) fn assign(&mut self, var: Var, value: String, shape: Shape) {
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
            (Form::Strided(..), _) | (Form::Single, Some(_))
        );
        if needs_words {
            self.line("{");
        }
        if let Form::Strided(spacing, index) = &place.form {
            let (pointer, count) = (&place.pointer, vars.len());
            let read = format!("v::load_strided::<{spacing}, {count}>({pointer}, {index})");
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
            if let Some(value) = self.common_load(var, address, at) {
                self.assign(var, value, Shape::Uniform);
                continue;
            }
            let pointer = place.word(at);
            let vector = |read: String| (place.guard(read, zero), Shape::Varying);
            let (word, shape) = match (&place.form, &self.program.memory(address.memory).space) {
                (_, &Space::Carried(shape)) if shape != Shape::Varying => {
                    (format!("{pointer}.read()"), shape)
                }
                (Form::Single, _) if var.ty == Type::F32 => (
                    format!("{pointer}.cast::<f32>().read_volatile().to_bits()"),
                    Shape::Uniform,
                ),
                (Form::Single, _) => (format!("{pointer}.read_volatile()"), Shape::Uniform),
                (Form::Own | Form::Whole, _) => vector(format!("v::load({pointer})")),
                (Form::Picked(choice), _) => vector(format!("v::load_picked({pointer}, {choice})")),
                (Form::Run(first, bound), _) => {
                    vector(format!("v::load_run({pointer}, {first}, {bound})"))
                }
                (Form::Strided(..), _) => (format!("words[{at}]"), Shape::Varying),
                (Form::Spaced(spacing, mask), _) => {
                    vector(format!("v::load_spaced({pointer}, {spacing}, {mask})"))
                }
                (Form::Likely(step, index), _) => {
                    vector(format!("v::load_likely::<{step}>({pointer}, {index}, m)"))
                }
                (Form::Scattered(offsets, mask), _) => {
                    vector(format!("v::gather({pointer}, {offsets}, {mask})"))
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
        let (is_local, mut writes) = (*space == Space::Workgroup, Vec::new());
        for (at, &value) in values.iter().enumerate() {
            let (pointer, words) = (place.word(at), self.words(value));
            writes.push(match (&place.form, space) {
                _ if self.common.contains(&address.memory) => {
                    format!("now{} = {};", address.memory.0, self.one_word(value))
                }
                (_, Space::Carried(Shape::Varying)) => format!("v::store({pointer}, {words});"),
                (_, Space::Carried(_)) => format!("{pointer}.write(v::first_int({words}));"),
                (Form::Single, _) => format!("{pointer}.write_volatile({});", self.one_word(value)),
                (Form::Own, _) => format!("v::store_own({pointer}, m, {words});"),
                (Form::Picked(choice), _) => {
                    format!("v::store_picked({pointer}, {choice}, m, {words});")
                }
                (Form::Whole, _) => format!("v::store_masked({pointer}, m, {words});"),
                (Form::Run(first, bound), _) => {
                    format!("v::store_run::<{is_local}>({pointer}, {first}, {bound}, m, {words});")
                }
                (Form::Strided(spacing, index), _) if at == 0 => {
                    let all: Vec<String> = values.iter().map(|&value| self.words(value)).collect();
                    let (count, all) = (all.len(), all.join(", "));
                    format!(
                        "v::store_strided::<{spacing}, {count}>({pointer}, {index}, m, [{all}]);"
                    )
                }
                (Form::Strided(..), _) => continue,
                (Form::Spaced(spacing, mask), _) => {
                    format!("v::scatter({pointer}, v::linear(0, {spacing}), {mask}, {words});")
                }
                (Form::Likely(_, index), _) => {
                    format!("v::store_likely::<{is_local}>({pointer}, {index}, m, {words});")
                }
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
            Form::Run(first, bound) => format!("v::load_half_run({pointer}, {first}, {bound})"),
            Form::Scattered(offsets, mask) => {
                format!("v::gather_halves({pointer}, {offsets}, {mask})")
            }
            _ => {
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
            Form::Run(first, bound) => {
                format!("v::store_half_run({pointer}, {first}, {bound}, m, {words})")
            }
            Form::Scattered(offsets, mask) => {
                format!("v::scatter_halves({pointer}, {offsets}, {mask}, {words})")
            }
            _ => format!("{pointer}.write_volatile({} as u16)", self.one_word(value)),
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
            let update = |how: &str| {
                let each = format!("|word, a, b| rt::{how}(rt::AtomicOp::{op:?}, word, a, b)");
                let pointer = &place.pointer;
                format!("v::update({pointer}, {offsets}, {mask}, [{a}, {b}], {each})")
            };
            let (local, shared) = (update("update_local"), update("update_shared"));
            let update = if self.scratch.tallies.contains_key(&address.memory) {
                let id = address.memory.0;
                format!("if tally{id}.is_own() {{ {local} }} else {{ {shared} }}")
            } else if is_local {
                local
            } else {
                shared
            };
            self.define(var, place.guard(update, "v::splat_int(0)"), Shape::Varying);
        }
    }
}
