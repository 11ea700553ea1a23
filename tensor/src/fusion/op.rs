//! The elementwise operations, each with its function in `kernels/elementwise/`.

use crate::DType;

macro_rules! operations {
    ($($variant:ident = $function:ident($($parameter:ident),*),)*) => {
        /// `precompiled.wgsl` numbers them in this order. It lacks the last, which takes an index.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash)]
        pub(crate) enum Op {
            $($variant),*
        }

        impl Op {
            /// Its function, and that function's parameters: `kind`, and the operands `a` to `c`.
            pub(super) fn signature(self) -> (&'static str, &'static [&'static str]) {
                match self {
                    $(Self::$variant => (stringify!($function), &[$(stringify!($parameter)),*])),*
                }
            }
        }
    };
}

operations! {
    Copy = op_copy(a),
    Select = op_select(a, b, c),
    Add = op_add(kind, a, b),
    Subtract = op_subtract(kind, a, b),
    Multiply = op_multiply(kind, a, b),
    MultiplyAdd = op_multiply_add(kind, a, b, c),
    Divide = op_divide(a, b),
    Maximum = op_maximum(kind, a, b),
    Minimum = op_minimum(kind, a, b),
    Equal = op_equal(kind, a, b),
    NotEqual = op_not_equal(kind, a, b),
    Less = op_less(kind, a, b),
    LessOrEqual = op_less_or_equal(kind, a, b),
    EqualOrBothNan = op_equal_or_both_nan(kind, a, b),
    And = op_and(a, b),
    Or = op_or(a, b),
    Xor = op_xor(a, b),
    Negate = op_negate(kind, a),
    Abs = op_abs(kind, a),
    Sign = op_sign(kind, a),
    Floor = op_floor(kind, a),
    Ceil = op_ceil(kind, a),
    Round = op_round(kind, a),
    Trunc = op_trunc(kind, a),
    Sqrt = op_sqrt(a),
    ToFloat = op_to_float(kind, a),
    ToSigned = op_to_signed(a),
    ToUnsigned = op_to_unsigned(a),
    Relu = op_relu(a, b),
    LeakyRelu = op_leaky_relu(a, b, c),
    Exp = op_exp(a),
    Expm1 = op_expm1(a),
    Log = op_log(a),
    Log1p = op_log1p(a),
    Tanh = op_tanh(a),
    Sigmoid = op_sigmoid(a),
    Softplus = op_softplus(a),
    Erf = op_erf(a),
    Gelu = op_gelu(a),
    GeluBackward = op_gelu_backward(a, b),
    Sin = op_sin(a),
    Cos = op_cos(a),
    Power = op_power(a, b),
    Remainder = op_remainder(kind, a, b),
    Quotient = op_quotient(kind, a, b),
    Uniform = op_uniform(a, b, c),
}

impl Op {
    /// Whether its function is in `math.wgsl`.
    pub(crate) fn is_math(self) -> bool {
        self >= Self::Exp && self != Self::Uniform
    }

    /// A rough measure of its length, in which an addition counts 1.
    pub(super) fn cost(self) -> usize {
        match self {
            long if long >= Self::Sin => 8,
            math if math.is_math() => 4,
            _ => 1,
        }
    }

    /// Whether its result needs no rounding to its operands' type. A plain number is then rounded to
    /// that type first, and otherwise takes part as an `f32`.
    pub(crate) fn is_exact(self) -> bool {
        use Op::*;
        matches!(self, Copy | Select | Relu) || (Maximum..=Trunc).contains(&self)
    }

    /// Whether `autocast` leaves its result in `f32`, because it needs the range or the digits.
    pub(crate) fn needs_full_precision(self) -> bool {
        use Op::*;
        matches!(self, Exp | Expm1 | Log | Log1p | Softplus | Power)
    }

    pub(crate) fn result_type(self, operands: DType) -> DType {
        use Op::*;
        match self {
            Equal | NotEqual | Less | LessOrEqual | EqualOrBothNan => DType::Bool,
            ToFloat => DType::F32,
            ToSigned => DType::I32,
            ToUnsigned => DType::U32,
            _ => operands,
        }
    }
}
