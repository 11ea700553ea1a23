//! Expressions. None has an effect, and none is constant: WGSL refuses constants that overflow or
//! divide by zero. The compiler still meets such constants, through variables and `known`.

use crate::choices::Role;
use crate::generator::Generator;
use crate::types::{BOOL, I32, MEMBERS, Scalar, Type, U32};

const BIT_FUNCTIONS: &[&str] = &[
    "countOneBits",
    "countLeadingZeros",
    "countTrailingZeros",
    "firstLeadingBit",
    "firstTrailingBit",
    "reverseBits",
    "abs",
];

impl Generator {
    /// An expression at most `size` operators deep, which is uniform if it must be.
    pub(crate) fn expression(&mut self, ty: Type, size: u32, uniform: bool) -> String {
        let written = self.node(Role::Expression, size, |g, size| {
            let uniform = g.choose.percent(8) || uniform;
            if g.choose.percent(25) || size == 0 {
                g.leaf(ty, uniform)
            } else {
                g.operation(ty, size - 1, uniform)
            }
        });
        written.unwrap_or_else(|| simplest(ty))
    }

    /// An expression or a literal.
    pub(crate) fn operand(&mut self, ty: Type, size: u32, uniform: bool) -> String {
        match self.choose.percent(35) {
            true => self.literal(ty, &|bits| bits),
            false => self.expression(ty, size, uniform),
        }
    }

    pub(crate) fn literal(&mut self, ty: Type, allowed: &dyn Fn(u64) -> u64) -> String {
        if let Type::Vector(scalar, 1) = ty {
            return scalar.literal(allowed(self.choose.number(scalar.bits())));
        }
        let parts: Vec<String> = ty
            .parts()
            .iter()
            .map(|it| self.literal(it.1, allowed))
            .collect();
        format!("{ty}({})", parts.join(", "))
    }

    /// The suffix that leads from a value of type `ty` to a part of type `wanted`.
    pub(crate) fn path(&mut self, ty: Type, wanted: Type, uniform: bool) -> String {
        if ty == wanted {
            return String::new();
        }
        let (step, part) = match (ty, ty.elements()) {
            (Type::Vector(..), Some((part, width))) if self.choose.percent(75) => {
                (format!(".{}", self.swizzle(width, 1)), part)
            }
            (_, Some((part, len))) => (format!("[{}]", self.index(len, uniform)), part),
            (_, None) => {
                let members: Vec<_> = MEMBERS
                    .into_iter()
                    .filter(|it| it.1.holds(wanted))
                    .collect();
                let (name, part) = self.choose.pick(&members);
                (format!(".{name}"), part)
            }
        };
        step + &self.path(part, wanted, uniform)
    }

    /// An index below `len`, which may be a literal.
    fn index(&mut self, len: u32, uniform: bool) -> String {
        let literals = 25 + 50 * self.index_depth;
        let index = self.node(Role::Other, 0, |g, _| match g.choose.percent(literals) {
            true => g.choose.below(len).to_string(),
            false => g.below(len, uniform),
        });
        index.unwrap_or_else(|| "0".to_owned())
    }

    /// A `u32` below `len`, in the forms that uniformity and range analysis recognise.
    pub(crate) fn below(&mut self, len: u32, uniform: bool) -> String {
        let fits = self
            .variable(|it| it.bound.is_some_and(|bound| bound <= len) && (it.uniform || !uniform));
        let (linear, form, last) = (self.choose.percent(70), self.choose.below(6), len - 1);
        if let Some(variable) = fits.filter(|_| linear) {
            let (name, max) = (variable.text, variable.bound.unwrap_or(len) - 1);
            let step = self.choose.pick(&[1, 1, 2, 3, 4]).min(last / max.max(1));
            let room = last - max * step;
            return match form {
                0 => format!("({last}u - {name})"),
                1 => format!("({name} * {step}u + {room}u)"),
                2 => format!("({name} * {step}u + {}u)", self.choose.below(room + 1)),
                3 => format!("({name} + {}u)", last - max),
                _ => name,
            };
        }
        let (ty, size) = (if form == 0 { I32 } else { U32 }, self.choose.below(4) / 3);
        self.index_depth += 1;
        let any = self.expression(ty, size, uniform);
        self.index_depth -= 1;
        match form {
            0 => format!("u32(clamp({any}, 0i, {last}i))"),
            1 => format!("min({any}, {last}u)"),
            2 => format!("({any} & {last}u)"),
            3 if len > 1 => format!("({any} >> {}u)", 32 - len.ilog2()),
            _ => format!("({any} % {len}u)"),
        }
    }

    fn swizzle(&mut self, from: u32, width: u32) -> String {
        (0..width)
            .map(|_| self.choose.pick(&['x', 'y', 'z', 'w'][..from as usize]))
            .collect()
    }

    fn leaf(&mut self, ty: Type, uniform: bool) -> String {
        let found = self.variable(|it| it.ty.holds(ty) && (it.uniform || !uniform));
        match (found, ty, self.choose.below(20)) {
            (_, U32, 0) => format!("known({}u)", self.choose.number(32)),
            (_, U32, 1) => format!("TABLE[{}]", self.below(6, uniform)),
            (Some(variable), U32, _) | (Some(variable), _, 6..) => {
                variable.text + &self.path(variable.ty, ty, uniform)
            }
            (_, Type::Vector(scalar, 1), _) => self.conversion(scalar, 1, 0, uniform),
            _ => self.construction(ty, 0, uniform),
        }
    }

    fn construction(&mut self, ty: Type, size: u32, uniform: bool) -> String {
        let parts = ty.parts();
        let mut values = vec![self.expression(parts[0].1, size, uniform)];
        if !matches!(ty, Type::Vector(..)) || self.choose.percent(75) {
            values.extend(parts[1..].iter().map(|it| self.operand(it.1, 0, uniform)));
        }
        format!("{ty}({})", values.join(", "))
    }

    /// A value made from values of another scalar type.
    fn conversion(&mut self, to: Scalar, width: u32, size: u32, uniform: bool) -> String {
        use Scalar::{Bool, F32, I32, U32};
        let plain = match to {
            U32 => self.choose.pick(&[I32, I32, Bool]),
            I32 => self.choose.pick(&[U32, U32, U32, U32, Bool, F32]),
            Bool => self.choose.pick(&[U32, U32, U32, U32, I32, I32, F32]),
            F32 => self.choose.pick(&[U32, I32]),
            _ => self.choose.pick(&[U32, U32, U32, I32, I32, Bool, F32]),
        };
        let from = self.extension_scalar(35).unwrap_or(plain);
        let (ty, source) = (Type::Vector(to, width), Type::Vector(from, width));
        let a = self.expression(source, size, uniform);
        match (from, to, self.choose.below(4)) {
            _ if from.is_integer() && to.is_float() => format!("{ty}({a} % 1000)"),
            // One bit of almost any value differs between lanes, so a branch on it diverges.
            (U32, Bool, 0 | 1) => format!("{ty}({a} & {source}({}u))", 1 << self.choose.below(3)),
            (_, Bool, _) => {
                let operator = self.choose.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
                format!("({a} {operator} {})", self.operand(source, size, uniform))
            }
            // Lavapipe 26.2 gets `firstLeadingBit` of a bare `i32(f32(x))` wrong for -1 and -2.
            (_, _, form) if from.is_float() && to.is_integer() => {
                // A power of two keeps the product exact, and takes some results past their range.
                let scale = match (from, form) {
                    (Scalar::F16, _) | (_, 1..) => 1,
                    _ => 1u64 << (to.bits() - 9),
                };
                format!("({ty}({a} * {scale}) * 3)")
            }
            (_, _, 0) if from.is_integer() && from.bits() == to.bits() => {
                format!("bitcast<{ty}>({a})")
            }
            _ => format!("{ty}({a})"),
        }
    }

    fn operation(&mut self, ty: Type, size: u32, uniform: bool) -> String {
        let Type::Vector(scalar, width) = ty else {
            return self.construction(ty, size, uniform);
        };
        match (scalar, self.choose.below(20)) {
            (_, 0 | 1) => {
                let test = self.choose.pick(&[BOOL, Type::Vector(Scalar::Bool, width)]);
                let [no, yes] = [0, size].map(|size| self.operand(ty, size, uniform));
                format!(
                    "select({no}, {yes}, {})",
                    self.expression(test, size, uniform)
                )
            }
            (_, 2 | 3) if width > 1 => self.construction(ty, size, uniform),
            (_, 4) if width > 1 => {
                let from = 2 + self.choose.below(3);
                let vector = self.expression(Type::Vector(scalar, from), size, uniform);
                format!("{vector}.{}", self.swizzle(from, width))
            }
            (_, 5 | 6) | (Scalar::Bool, 7..14) => self.conversion(scalar, width, size, uniform),
            (Scalar::Bool, _) => self.logic(width, size, uniform),
            _ if scalar.is_float() => self.exact_float(scalar, width, size, uniform),
            _ => self.arithmetic(scalar, width, size, uniform),
        }
    }

    /// An operation that needs no rounding, and whose result is again a small whole number.
    fn exact_float(&mut self, scalar: Scalar, width: u32, size: u32, uniform: bool) -> String {
        let ty = Type::Vector(scalar, width);
        let (form, a) = (self.choose.below(7), self.expression(ty, size, uniform));
        // naga refuses most built-ins on a constant f64.
        let b = match form {
            2..5 => self.expression(ty, size, uniform),
            _ => self.operand(ty, size, uniform),
        };
        let to_whole = self.choose.pick(&["floor", "ceil", "trunc", "round"]);
        let small = |x: &str| format!("clamp({x}, {ty}(-30), {ty}(30))");
        match form {
            0 => format!("{to_whole}(({a} + {b}) * 0.5)"),
            1 => format!("{to_whole}(({a} - {b}) * 0.25)"),
            2 => format!("({} * {})", small(&a), small(&b)),
            3 => format!("fma({}, {}, {ty}(7))", small(&a), small(&b)),
            4 => format!("(abs({a}) * sign({b}))"),
            _ => format!("{}(-{a}, {b})", self.choose.pick(&["min", "max"])),
        }
    }

    fn logic(&mut self, width: u32, size: u32, uniform: bool) -> String {
        let ty = Type::Vector(Scalar::Bool, width);
        let operators = [
            "!", "&", "|", "==", "!=", "&&", "||", "&&", "||", "any", "all",
        ];
        match self
            .choose
            .pick(&operators[..if width == 1 { 11 } else { 5 }])
        {
            "!" => format!("(!{})", self.expression(ty, size, uniform)),
            function @ ("any" | "all") => {
                format!(
                    "{function}({})",
                    self.expression(Type::Vector(Scalar::Bool, 2), size, uniform)
                )
            }
            operator => {
                let [a, b] = [size; 2].map(|size| self.expression(ty, size, uniform));
                format!("({a} {operator} {b})")
            }
        }
    }

    fn arithmetic(&mut self, scalar: Scalar, width: u32, size: u32, uniform: bool) -> String {
        let (ty, form) = (Type::Vector(scalar, width), self.choose.below(24));
        if form == 0 && width == 1 {
            let vector = Type::Vector(scalar, 2 + self.choose.below(2));
            return format!(
                "dot({}, {})",
                self.expression(vector, 0, uniform),
                self.operand(vector, 0, uniform)
            );
        }
        let a = self.expression(ty, size, uniform);
        match form {
            1 | 2 => format!("{}({a})", self.choose.pick(BIT_FUNCTIONS)),
            3 | 4 if scalar.is_signed_integer() => {
                format!("{}({a}))", self.choose.pick(&["(-", "(sign"]))
            }
            5 => format!("(~{a})"),
            6 | 7 => format!(
                "{}({a}, {})",
                self.choose.pick(&["min", "max"]),
                self.operand(ty, size, uniform)
            ),
            8 => format!(
                "clamp({a}, {}, {})",
                self.operand(ty, 0, uniform),
                self.expression(ty, 0, uniform)
            ),
            12 => {
                let [offset, count] = [0, 1].map(|_| self.below(scalar.bits() + 3, uniform));
                match self.choose.percent(50) {
                    true => format!("extractBits({a}, {offset}, {count})"),
                    false => format!(
                        "insertBits({a}, {}, {offset}, {count})",
                        self.operand(ty, 0, uniform)
                    ),
                }
            }
            9..12 => {
                let operator = self.choose.pick(&["+", "-", "-", "*", "/", "%"]);
                let a = right_operand(operator, width, a);
                format!(
                    "({} {operator} {a})",
                    self.operand(Type::Vector(scalar, 1), 0, uniform)
                )
            }
            _ => {
                let (operator, b) = self.operator_and_operand(scalar, width, size, uniform);
                format!("({a} {operator} {b})")
            }
        }
    }

    /// What may follow an integer, in an expression or a compound assignment.
    pub(crate) fn operator_and_operand(
        &mut self,
        scalar: Scalar,
        width: u32,
        size: u32,
        uniform: bool,
    ) -> (&'static str, String) {
        let operator = self.choose.pick(&[
            "+", "+", "+", "-", "*", "*", "/", "%", "&", "|", "^", "<<", ">>",
        ]);
        let counts = u64::from(scalar.bits());
        let (scalar, allowed): (Scalar, &dyn Fn(u64) -> u64) = match operator {
            "<<" | ">>" => (Scalar::U32, &|bits| bits % counts),
            "/" | "%" => (scalar, &|bits| bits.max(1)),
            _ => (scalar, &|bits| bits),
        };
        let ty = Type::Vector(scalar, width);
        match self.choose.percent(45) {
            true => (operator, self.literal(ty, allowed)),
            false => (
                operator,
                right_operand(operator, width, self.expression(ty, size, uniform)),
            ),
        }
    }
}

/// Hides a vector's literal parts from naga. It refuses a division by `vec2(x, 0u)` and a shift by
/// `vec2(x, 32u)`, though WGSL refuses those only where the whole operand is constant.
fn right_operand(operator: &str, width: u32, value: String) -> String {
    match operator {
        "/" | "%" | "<<" | ">>" if width > 1 => format!("({value} + 0)"),
        _ => value,
    }
}

/// What stands where shrinking has removed an expression.
fn simplest(ty: Type) -> String {
    match ty {
        U32 => "one".to_owned(),
        Type::Vector(_, 1) => format!("{ty}(one)"),
        _ => {
            let parts: Vec<String> = ty.parts().iter().map(|it| simplest(it.1)).collect();
            format!("{ty}({})", parts.join(", "))
        }
    }
}
