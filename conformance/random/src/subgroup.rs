//! Subgroup operations whose effect does not depend on how a device forms its subgroups.
//!
//! They appear only in uniform control flow, since nothing else promises which invocations take part.
//! A reduction goes into a shared atomic, from one invocation of each subgroup, so the total is that
//! of the whole grid. Any other operation is used in an identity, which gives back a known value
//! unless the operation is wrong.

use crate::generator::Generator;
use crate::statement::{ATOMIC_OPERATIONS, ATOMICS_EACH};
use crate::types::{BOOL, Scalar, Type, U32};

impl Generator {
    pub(crate) fn subgroup_operation(&mut self) -> Option<()> {
        let plain = self.choose.pick(&[Scalar::U32, Scalar::I32, Scalar::F32]);
        let scalar = self.extension_scalar(70).unwrap_or(plain);
        let ty = Type::Vector(scalar, 1);
        let value = self.expression(ty, 1, false);
        // Sums of 128 of these are exact even in f16.
        let x = match scalar.is_float() {
            true => self.define(ty, format!("clamp({value}, -15, 15)")),
            false => self.define(ty, value),
        };
        match self.choose.below(10) {
            0..3 => self.reduction(scalar, &x),
            3 => self.vote(),
            4 => {
                let (operation, order) = self.choose.pick(&[("Min", ">="), ("Max", "<=")]);
                let bound = self.temporary(format!("subgroup{operation}({x})"));
                let is_bound =
                    format!("subgroupAll({x} {order} {bound}) & subgroupAny({x} == {bound})");
                self.line(format!("note(u32({is_bound}));"));
            }
            5 | 6 => {
                let same = format!("subgroupInclusiveAdd({x}) - subgroupExclusiveAdd({x})");
                self.line(format!("note({});", ty.digest(&format!("({same})"))));
            }
            _ => self.exchange(scalar),
        }
        Some(())
    }

    /// Declares a value that later statements may use, and returns its name.
    fn define(&mut self, ty: Type, value: String) -> String {
        let variable = self.fresh(ty);
        let name = variable.text.clone();
        self.line(format!("let {name} = {value};"));
        self.variables.push(variable);
        name
    }

    /// Declares a value that depends on the subgroups, and so stays out of scope.
    fn temporary(&mut self, value: String) -> String {
        let name = self.fresh(U32).text;
        self.line(format!("let {name} = {value};"));
        name
    }

    /// Has one invocation of each subgroup combine `word` into a shared atomic.
    fn combine(&mut self, operation: &str, word: &str) {
        let group = ATOMIC_OPERATIONS.iter().position(|it| it[0] == operation);
        let at = group.expect("it is an atomic operation") as u32 * ATOMICS_EACH;
        self.line(format!(
            "if subgroupElect() {{ atomic{operation}(&totals[{at}], {word}); }}"
        ));
    }

    fn reduction(&mut self, scalar: Scalar, x: &str) {
        // naga has no bitwise reductions of 16-bit integers.
        let operation = match scalar.is_integer() && scalar.bits() >= 32 {
            true => self.choose.pick(&["Add", "Add", "Or", "Xor", "And"]),
            false => "Add",
        };
        let result = self.temporary(format!("subgroup{operation}({x})"));
        let word = match (scalar.bits(), operation) {
            _ if scalar.is_float() => format!("u32(i32({result}))"),
            // In the high half of a word, it wraps just as the reduction does.
            (16, _) => format!("u32({result}) << 16u"),
            (64, "Or" | "Xor" | "And") => format!("u32({result} >> 16u)"),
            _ => format!("u32({result})"),
        };
        self.combine(operation, &word);
    }

    fn vote(&mut self) {
        let condition = self.expression(BOOL, 1, false);
        let holds = self.define(BOOL, condition);
        let count = self.temporary(format!(
            "dot(countOneBits(subgroupBallot({holds})), vec4(1u))"
        ));
        self.line(format!(
            "note(u32(subgroupAny({holds}) == ({count} > 0u)));"
        ));
        self.combine("Add", &count);
    }

    /// Takes another invocation's id and its value, which is a function of that id.
    fn exchange(&mut self, scalar: Scalar) {
        let (ty, distance) = (Type::Vector(scalar, 1), 1 + self.choose.below(3));
        let factor = scalar.literal(self.choose.next() | 1);
        let value_of = |id: &str| match scalar.is_float() {
            true => format!("{ty}(input[{id}] % 1000u)"),
            false => format!("({ty}(input[{id}]) * {factor})"),
        };
        let (function, argument, lane) = match self.choose.below(6) {
            0 => (
                "subgroupShuffleXor",
                distance,
                format!("subgroup_lane ^ {distance}u"),
            ),
            1 => (
                "subgroupShuffleUp",
                distance,
                format!("subgroup_lane - {distance}u"),
            ),
            2 => (
                "subgroupShuffleDown",
                distance,
                format!("subgroup_lane + {distance}u"),
            ),
            3 => (
                "quadBroadcast",
                distance,
                format!("(subgroup_lane & ~3u) | {distance}u"),
            ),
            4 => ("subgroupBroadcast", distance, format!("{distance}u")),
            _ => ("subgroupShuffle", 0, "0u".to_owned()),
        };
        let takes_first = self.choose.percent(15) || !self.has_subgroup_lane;
        let take = |x: &str| match takes_first {
            true => format!("subgroupBroadcastFirst({x})"),
            false => format!("{function}({x}, {argument}u)"),
        };
        let [id, value] = ["id".to_owned(), value_of("id")].map(|x| self.temporary(take(&x)));
        let check = format!("trace += u32({value} != {});", value_of(&id));
        if takes_first {
            return self.line(check);
        }
        // What comes from a lane that does not exist is unspecified.
        let (lane, active) = (
            self.temporary(lane),
            self.temporary("subgroupBallot(true)".to_owned()),
        );
        let exists = format!("{lane} < 32u && (({active}.x >> {lane}) & 1u) == 1u");
        self.line(format!("if {exists} {{ {check} }}"));
    }
}
