//! Loads, stores and atomics: one vector function for each [`Pattern`].

use super::expression::scalar;
use super::{Writer, emit};
use crate::ir::{Address, AtomicOp, InRange, Index, Pattern, Space, Type, Value, Var, WORD};

/// An address as text.
struct Place {
    /// The pointer after the constant and scalar parts. It counts the scalars that are moved.
    pointer: String,
    /// Whether the scalar indexes are in range, if any must be checked.
    test: Option<String>,
    /// Whether it is in private memory, where the lanes' copies lie side by side.
    is_own: bool,
    /// Whether no other thread can see it.
    is_local: bool,
    pattern: Pattern,
    mask: String,
    is_unmasked: bool,
    /// The arguments that describe the pattern's index, to follow the pointer.
    index: String,
}

impl Place {
    /// The pointer to one scalar of a vector.
    fn at(&self, at: usize) -> String {
        match (at, self.is_own) {
            (0, _) => self.pointer.clone(),
            (_, false) => format!("{}.wrapping_add({at})", self.pointer),
            (_, true) => format!("{}.wrapping_add({at} * v::LANES)", self.pointer),
        }
    }

    fn guard(&self, inside: String, otherwise: &str) -> String {
        match &self.test {
            Some(test) => format!("if {test} {{ {inside} }} else {{ {otherwise} }}"),
            None => inside,
        }
    }
}

/// The words from one lane's place to the next.
fn spacing(index: Index, step: u32) -> u32 {
    step * (index.stride / WORD)
}

impl Writer<'_> {
    /// `loads_rows` is for a load of several words, where idle lanes read at the pointer.
    fn place(&self, address: &Address, ty: Type, loads_rows: bool) -> Place {
        let (id, space) = (address.memory.0, &self.program.memory(address.memory).space);
        let (unit, is_own) = (
            space.size_of(ty),
            space.is_per_invocation() && self.kernel.gang.size > 1,
        );
        let bound = |index: &Index| index.bound.map_or(format!("len{id}"), |it| it.to_string());

        let mut pointer = format!("p{id}");
        if unit != WORD {
            pointer += &format!(".cast::<u{}>()", ty.width());
        }
        // See `Pattern::Contiguous`.
        let sign = if *space == Space::Workgroup {
            " as i32"
        } else {
            ""
        };
        let term =
            |it: &Index| format!("{}{sign} as isize * {}", scalar(it.value), it.stride / unit);
        let offset = (address.offset > 0).then(|| (address.offset / unit).to_string());
        let terms = Vec::from_iter(address.indexes.iter().map(term).chain(offset)).join(" + ");
        match (terms.is_empty(), is_own) {
            (true, _) => {}
            (_, true) => pointer += &format!(".offset(({terms}) * v::LANES as isize)"),
            (_, false) => pointer += &format!(".offset({terms})"),
        }
        let unproven = address
            .indexes
            .iter()
            .filter(|it| it.in_range == InRange::Unknown);
        let tests = unproven.map(|it| format!("{} < {}", scalar(it.value), bound(it)));

        let all = (Value::bool(true), Pattern::Scalar);
        let (mask, pattern) = address
            .vector
            .as_ref()
            .map_or(all, |it| (it.mask, it.pattern));
        let index = match pattern {
            Pattern::Scalar | Pattern::Contiguous => String::new(),
            Pattern::CheckedContiguous(it) => format!("{}, {}", scalar(it.value), bound(&it)),
            Pattern::Interleaved(it, step) => {
                format!("{}, {step}, {}", scalar(it.value), bound(&it))
            }
            Pattern::Strided(it, step) if loads_rows => {
                format!(
                    "v::linear({}, {step}) * {}u32",
                    scalar(it.value),
                    it.stride / WORD
                )
            }
            Pattern::Strided(it, step) => {
                // The bound is below 2^31, so a lane in range is so with the first index read as signed.
                let (first, stride) = (scalar(it.value), it.stride / WORD);
                pointer +=
                    &format!(".wrapping_offset(({first} as i32 as isize).wrapping_mul({stride}))");
                format!("v::linear(0, {})", spacing(it, step))
            }
            Pattern::Selected(it) => {
                format!(
                    "{}, {} * v::LANES, {}",
                    bound(&it),
                    it.stride / WORD,
                    self.vector(it.value)
                )
            }
            Pattern::Near(it) => self.vector(it.value),
            Pattern::Gather(offsets) | Pattern::Rows(offsets) => self.vector(offsets),
        };
        Place {
            pointer,
            test: tests.reduce(|all, next| format!("{all} && {next}")),
            is_own,
            is_local: space.is_per_invocation() || *space == Space::Workgroup,
            pattern,
            mask: self.vector(mask),
            is_unmasked: mask == Value::bool(true),
            index,
        }
    }

    pub(super) fn load(&mut self, vars: &[Var], address: &Address) {
        let mut place = self.place(address, vars[0].ty, vars.len() > 1);
        let (count, zero) = (vars.len(), "v::splat_int(0)");
        // It may stand for an atomic load, and only these patterns are volatile throughout.
        let is_volatile = matches!(place.pattern, Pattern::Scalar | Pattern::Contiguous);
        let space = &self.program.memory(address.memory).space;
        if !(is_volatile || place.is_local || space.is_read_only()) {
            self.line("rt::compiler_fence(rt::SeqCst);");
        }
        let halves = if vars[0].ty == Type::I16 {
            "_halves"
        } else {
            ""
        };
        // What the scalars of a vector share.
        let together = |function: String| {
            let read = format!(
                "v::{function}({}, {}, {})",
                place.pointer, place.index, place.mask
            );
            Some(place.guard(read, &format!("[{zero}; {count}]")))
        };
        let words = match (place.pattern, &place.test) {
            (Pattern::Interleaved(index, step), _) => together(format!(
                "load_interleaved::<{}, {count}>",
                spacing(index, step)
            )),
            (Pattern::Strided(..), _) if count == 1 => together("load_strided".to_owned()),
            (Pattern::Near(_), _) if count == 1 => None,
            (Pattern::Strided(..) | Pattern::Near(_) | Pattern::Rows(_), _) => {
                together(format!("load_rows::<{count}>"))
            }
            // Choosing the pointer leaves the loads unconditional, so they fold into broadcasts.
            (Pattern::Scalar, Some(_)) => {
                let chosen = place.guard(place.pointer.clone(), "rt::zeros().cast()");
                place.pointer = "words".to_owned();
                Some(chosen)
            }
            _ => None,
        };
        if let Some(words) = &words {
            self.line("{");
            emit!(self, "let words = {words};");
        }
        for (at, &var) in vars.iter().enumerate() {
            let (pointer, Place { index, mask, .. }) = (place.at(at), &place);
            let call = |text: String| place.guard(text, zero);
            let read = match (place.pattern, var.ty) {
                (Pattern::Scalar, Type::F32) => format!("{pointer}.cast::<f32>().read_volatile()"),
                (Pattern::Scalar, Type::I16) => format!("{pointer}.read_volatile() as u32"),
                (Pattern::Scalar, _) => format!("{pointer}.read_volatile()"),
                (Pattern::Contiguous, _) => call(format!("v::load({pointer})")),
                (Pattern::CheckedContiguous(_), _) => {
                    call(format!("v::load_checked{halves}({pointer}, {index})"))
                }
                (Pattern::Interleaved(..) | Pattern::Strided(..) | Pattern::Rows(_), _) => {
                    format!("words[{at}]")
                }
                (Pattern::Near(_), _) if count > 1 => format!("words[{at}]"),
                (Pattern::Selected(_), _) => call(format!("v::load_selected({pointer}, {index})")),
                (Pattern::Gather(_) | Pattern::Near(_), _) => {
                    call(format!("v::gather{halves}({pointer}, {index}, {mask})"))
                }
            };
            match var.ty == Type::F32 && place.pattern != Pattern::Scalar {
                true => emit!(self, "v{} = v::from_bits({read});", var.id),
                false => emit!(self, "v{} = {read};", var.id),
            }
        }
        if words.is_some() {
            self.line("}");
        }
    }

    pub(super) fn store(&mut self, address: &Address, values: &[Value]) {
        let place = self.place(address, values[0].ty(), false);
        let (
            Place {
                index,
                mask,
                is_local,
                ..
            },
            mut writes,
        ) = (&place, Vec::new());
        let is_half = values[0].ty() == Type::I16;
        for (at, &value) in values.iter().enumerate() {
            let (pointer, words) = (place.at(at), self.words(value));
            let name = match place.pattern {
                Pattern::Scalar => {
                    let word = match (self.is_vector(value), value.ty()) {
                        (true, _) => format!("v::last_active({mask}, {words})"),
                        (false, Type::F32) => scalar(value) + ".to_bits()",
                        (false, _) => scalar(value),
                    };
                    writes.push(format!(
                        "{pointer}.write_volatile({word}{});",
                        if is_half { " as u16" } else { "" }
                    ));
                    continue;
                }
                Pattern::Contiguous => {
                    writes.push(match (place.is_unmasked, place.is_own) {
                        (true, true) => format!("v::store({pointer}, {words});"),
                        (true, false) => format!("v::store_whole({pointer}, {words});"),
                        (false, true) => format!("v::store_own({pointer}, {mask}, {words});"),
                        (false, false) => format!("v::store_masked({pointer}, {mask}, {words});"),
                    });
                    continue;
                }
                Pattern::Interleaved(..) | Pattern::Strided(..) | Pattern::Rows(_) => {
                    let all = Vec::from_iter(values.iter().map(|&it| self.words(it))).join(", ");
                    let is_dense = matches!(place.pattern, Pattern::Interleaved(..));
                    let name = if is_dense { "interleaved" } else { "rows" };
                    writes.push(format!(
                        "v::store_{name}({pointer}, {index}, {mask}, [{all}]);"
                    ));
                    break;
                }
                Pattern::CheckedContiguous(_) if is_half => "store_checked_halves",
                Pattern::CheckedContiguous(_) => &format!("store_checked::<{is_local}>"),
                Pattern::Selected(_) => "store_selected",
                Pattern::Gather(_) if is_half => "scatter_halves",
                Pattern::Gather(_) | Pattern::Near(_) => "scatter",
            };
            writes.push(format!("v::{name}({pointer}, {index}, {mask}, {words});"));
        }
        match &place.test {
            Some(test) => emit!(self, "if {test} {{ {} }}", writes.join(" ")),
            None => writes.iter().for_each(|write| self.line(write)),
        }
    }

    pub(super) fn zero(&mut self, address: &Address) {
        let Place {
            pointer,
            mask,
            is_own,
            ..
        } = self.place(address, Type::I32, false);
        let words = self.program.memory(address.memory).size / WORD;
        match is_own {
            true => emit!(self, "v::zero_own({pointer}, {words}, {mask});"),
            false => emit!(self, "{pointer}.write_bytes(0, {words});"),
        }
    }

    pub(super) fn atomic(&mut self, var: Var, op: AtomicOp, address: &Address, values: &[Value]) {
        let place = self.place(address, var.ty, false);
        let Place {
            pointer,
            index,
            mask,
            ..
        } = &place;
        let is_alone = place.pattern == Pattern::Scalar;
        let [a, b, zero] =
            [0, 1, 2].map(|at| self.like(var, values.get(at).copied().unwrap_or(var.ty.int(0))));
        let update = |how: &str| {
            let call =
                |operands: &str| format!("rt::Word::{how}(rt::AtomicOp::{op:?}, {operands})");
            match is_alone {
                true => call(&format!("{pointer}, {a}, {b}")),
                false => format!(
                    "v::update({pointer}, {index}, {mask}, [{a}, {b}, {zero}], |word, a, b| {})",
                    call("word, a, b")
                ),
            }
        };
        // One thread runs a whole workgroup, so its own memory needs no atomic instruction.
        let (local, shared) = (update("update_local"), update("update_shared"));
        let update = match self.program.memory(address.memory).privatised {
            Some(_) => format!(
                "if copy{}.is_own() {{ {local} }} else {{ {shared} }}",
                address.memory.0
            ),
            None if place.is_local => local,
            None => shared,
        };
        emit!(self, "v{} = {};", var.id, place.guard(update, &zero));
    }
}
