//! The operations that have no effect but their result, and those on atomics.

use super::{MemoryId, Type, Value};

/// An operation with no effect but its result. It is safe to run speculatively.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Reads an input.
    Input(Input),
    /// See [`Unary`].
    Unary(Unary, Value),
    /// See [`Binary`].
    Binary(Binary, Value, Value),
    /// Gives a value of another type. See [`Convert`].
    Convert(Convert, Type, Value),
    /// `a * b + c`, fused where the hardware can.
    Fma(Value, Value, Value),
    /// The second operand if the first is true, and otherwise the third. They are not booleans.
    Select(Value, Value, Value),
}

/// A value that the launch or the target supplies. Axes are 0, 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// `local_invocation_index`.
    LocalIndex,
    /// One axis of `local_invocation_id`.
    LocalId(usize),
    /// One axis of `workgroup_id`.
    GroupId(usize),
    /// One axis of `num_workgroups`.
    GroupCount(usize),
    /// `subgroup_size`, which the target chooses. On the CPU it is the lanes in a vector.
    SubgroupSize,
    /// The number of whole elements in a binding's run-time array.
    ArrayLength(MemoryId),
    /// After vectorisation, the vector of the lanes' numbers.
    Lane,
    /// A boolean: whether the instruction set is common enough to be given fast paths, which take
    /// time to compile.
    WantsFastPaths,
    /// Zero, in a form that NVIDIA's compiler cannot see through.
    OpaqueZero,
}

/// Declares an operation enum, with its name in dumps and a list of all its variants.
macro_rules! operations {
    ($(#[$doc:meta])* $enum:ident { $($(#[$note:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`.")] $(#[$note])* $variant,)*
        }

        impl $enum {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Calls `f(self)` with a constant, so that an inlined `f` is compiled once for each
            /// operation and its loops hold no `match`.
            #[inline(always)]
            pub fn specialise(self, mut f: impl FnMut(Self)) {
                match self {
                    $(Self::$variant => f(Self::$variant),)*
                }
            }

            /// Its name in dumps, and in the support for generated Rust.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

operations! {
    /// An operation on one value, with a result of the same type. The approximate ones take only an
    /// `f32`, are at least as accurate as WGSL asks, and follow IEEE 754 for zeros, infinities and NaN.
    Unary {
        /// Of a boolean only: an integer is inverted with `xor`.
        Not = "not",
        CountOnes = "count_ones",
        LeadingZeros = "leading_zeros",
        ReverseBits = "reverse_bits",
        FNeg = "fneg",
        FAbs = "fabs",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// Ties go to even.
        Round = "round",
        Sqrt = "sqrt",
        /// Approximate.
        InverseSqrt = "inverse_sqrt",
        /// Approximate.
        Exp = "exp",
        /// Approximate.
        Exp2 = "exp2",
        /// Approximate.
        Log = "log",
        /// Approximate.
        Log2 = "log2",
        /// Approximate.
        Sin = "sin",
        /// Approximate.
        Cos = "cos",
        /// A GPU's instruction, which the `math` pass refines. It flushes subnormals.
        InverseSqrtEstimate = "inverse_sqrt_estimate",
        /// A GPU's instruction, which the `math` pass refines.
        Exp2Estimate = "exp2_estimate",
        /// A GPU's instruction, which the `math` pass refines. It flushes subnormals.
        Log2Estimate = "log2_estimate",
        /// A GPU's instruction, which the `math` pass refines.
        SinEstimate = "sin_estimate",
        /// A GPU's instruction, which the `math` pass refines.
        CosEstimate = "cos_estimate",
        /// After vectorisation, a scalar: whether a boolean is true in any lane.
        AnyLane = "any",
        /// After vectorisation, a scalar: the value in the first lane.
        FirstLane = "first",
    }
}

operations! {
    /// A change of type. A 16-bit number is converted only to and from the 32-bit one of its kind.
    Convert {
        /// To a narrower integer.
        Truncate = "truncate",
        /// To a wider integer, with the sign.
        ExtendS = "extend_s",
        /// To a wider integer, with zeros.
        ExtendU = "extend_u",
        /// To the nearest float of another width, with ties to even.
        FloatToFloat = "float_to_float",
        SignedToFloat = "signed_to_float",
        UnsignedToFloat = "unsigned_to_float",
        /// Rounds towards zero. The operand is in range.
        FloatToSigned = "float_to_signed",
        /// Rounds towards zero. The operand is in range.
        FloatToUnsigned = "float_to_unsigned",
        /// Between an integer and a float of one width.
        Bitcast = "bitcast",
    }
}

operations! {
    /// An operation on two values of one type. Integer arithmetic wraps.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The divisor is not zero, and the quotient fits.
        DivS = "div_s",
        /// The divisor is not zero.
        DivU = "div_u",
        /// As for `div_s`. The result has the sign of the dividend.
        RemS = "rem_s",
        /// The divisor is not zero.
        RemU = "rem_u",
        MinS = "min_s",
        MinU = "min_u",
        MaxS = "max_s",
        MaxU = "max_u",
        /// Of integers or booleans.
        And = "and",
        /// Of integers or booleans.
        Or = "or",
        /// Of integers or booleans.
        Xor = "xor",
        /// The count is below the width.
        Shl = "shl",
        /// The count is below the width.
        ShrS = "shr_s",
        /// The count is below the width.
        ShrU = "shr_u",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        /// Half of the product, which is one instruction on a GPU.
        FMulHalf = "fmul_half",
        /// The first times two to the power of the second, a whole number. AVX-512 has it.
        FScale = "fscale",
        FDiv = "fdiv",
        /// If one operand is NaN, the other.
        FMin = "fmin",
        /// If one operand is NaN, the other.
        FMax = "fmax",
        Eq = "eq",
        Ne = "ne",
        LtS = "lt_s",
        LtU = "lt_u",
        LeS = "le_s",
        LeU = "le_u",
        FEq = "feq",
        /// True if an operand is NaN.
        FNe = "fne",
        FLt = "flt",
        FLe = "fle",
    }
}

operations! {
    /// An atomic operation on an integer in memory. It has one operand unless noted.
    AtomicOp {
        /// No operand.
        Load = "load",
        /// Its result is never used.
        Store = "store",
        Exchange = "exchange",
        /// Of the floats that have these bits. A GPU may flush subnormals.
        FAdd = "fadd",
        /// The operands are the new value and the expected one. It never fails spuriously.
        CompareExchange = "compare_exchange",
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
        MinS = "min_s",
        MinU = "min_u",
        MaxS = "max_s",
        MaxU = "max_u",
    }
}

impl Op {
    /// The type of the result.
    pub fn ty(self) -> Type {
        match self {
            Self::Input(Input::WantsFastPaths) => Type::Bool,
            Self::Input(_) => Type::I32,
            Self::Convert(_, to, _) => to,
            Self::Binary(op, ..) if op.compares() => Type::Bool,
            Self::Unary(_, a) | Self::Binary(_, a, _) | Self::Fma(a, ..) => a.ty(),
            Self::Select(_, a, _) => a.ty(),
        }
    }

    /// Whether it takes only an instruction or two, and so is not worth a branch to skip.
    pub fn is_cheap(self) -> bool {
        use Binary::{DivS, DivU, RemS, RemU};
        !matches!(self, Self::Unary(op, _) if op.is_transcendental())
            && !matches!(self, Self::Binary(DivS | DivU | RemS | RemU, ..))
    }

    /// Whether its result or any operand has `width` bits.
    pub fn has_width(self, width: u32) -> bool {
        self.ty().width() == width || self.operands().any(|it| it.ty().width() == width)
    }

    /// The same operation on other operands.
    #[must_use]
    pub fn map(self, mut f: impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Input(_) => self,
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Convert(op, to, a) => Self::Convert(op, to, f(a)),
            Self::Fma(a, b, c) => Self::Fma(f(a), f(b), f(c)),
            Self::Select(c, a, b) => Self::Select(f(c), f(a), f(b)),
        }
    }

    /// The operands, in order.
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let operands = match self {
            Self::Input(_) => [None; 3],
            Self::Unary(_, a) | Self::Convert(_, _, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Fma(a, b, c) | Self::Select(a, b, c) => [a, b, c].map(Some),
        };
        operands.into_iter().flatten()
    }
}

impl Unary {
    /// Whether it is an exponential, a logarithm, a sine or a cosine.
    #[inline(always)]
    pub fn is_transcendental(self) -> bool {
        use Unary::*;
        matches!(self, Exp | Exp2 | Log | Log2 | Sin | Cos)
    }
}

impl Binary {
    /// Whether it compares, and so gives a boolean.
    #[inline(always)]
    pub fn compares(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Eq | Ne | LtS | LtU | LeS | LeU | FEq | FNe | FLt | FLe
        )
    }

    /// Whether its operands can be swapped.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Add | Mul | MinS | MinU | MaxS | MaxU | And | Or | Xor | Eq | Ne
        ) || matches!(self, FAdd | FMul | FMin | FMax | FEq | FNe)
    }

    /// Whether it takes floats.
    #[inline(always)]
    pub fn is_float(self) -> bool {
        use Binary::*;
        matches!(
            self,
            FAdd | FSub | FMul | FMulHalf | FScale | FDiv | FMin | FMax
        ) || matches!(self, FEq | FNe | FLt | FLe)
    }

    /// Whether it reads its integers as signed.
    pub fn is_signed(self) -> bool {
        use Binary::*;
        matches!(self, DivS | RemS | MinS | MaxS | ShrS | LtS | LeS)
    }
}

impl AtomicOp {
    /// How it combines the old value with its operand, if it does.
    #[inline(always)]
    pub fn binary(self) -> Option<Binary> {
        Some(match self {
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
            Self::FAdd => Binary::FAdd,
            Self::Add => Binary::Add,
            Self::And => Binary::And,
            Self::Or => Binary::Or,
            Self::Xor => Binary::Xor,
            Self::MinS => Binary::MinS,
            Self::MinU => Binary::MinU,
            Self::MaxS => Binary::MaxS,
            Self::MaxU => Binary::MaxU,
        })
    }
}
