//! A constant scalar, vector or matrix: read from naga's module, and written as WGSL.

use naga::{Expression, Handle, Literal, Module, Scalar, ScalarKind, TypeInner};

use crate::ir::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    Vector(usize),
    Matrix { columns: usize, rows: usize },
}

impl Shape {
    /// Such as `vec3`. A scalar has none.
    pub fn constructor(self) -> Option<String> {
        match self {
            Self::Scalar => None,
            Self::Vector(size) => Some(format!("vec{size}")),
            Self::Matrix { columns, rows } => Some(format!("mat{columns}x{rows}")),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn real(self) -> f64 {
        match self {
            Self::Integer(it) => it as f64,
            Self::Float(it) => it,
        }
    }

    pub fn whole(self) -> i128 {
        match self {
            Self::Integer(it) => it,
            Self::Float(it) => it as i128,
        }
    }
}

#[derive(Clone)]
pub(super) struct Value {
    pub shape: Shape,
    pub scalar: Scalar,
    /// A matrix's come by columns.
    pub numbers: Vec<Number>,
}

/// The IR's type for a float, which knows its encoding.
pub(super) fn format_of(float: Scalar) -> Type {
    match float.width {
        2 => Type::F16,
        4 => Type::F32,
        _ => Type::F64,
    }
}

/// The bits of the nearest float of this type.
pub(super) fn encode(float: Scalar, real: f64) -> u64 {
    format_of(float).float(real).bits().unwrap_or(0)
}

impl Value {
    /// Each real is rounded to `scalar`.
    pub fn floats(shape: Shape, scalar: Scalar, reals: impl IntoIterator<Item = f64>) -> Self {
        let round = |it| Number::Float(format_of(scalar).decode(encode(scalar, it)));
        Self {
            shape,
            scalar,
            numbers: reals.into_iter().map(round).collect(),
        }
    }

    pub fn integers(shape: Shape, scalar: Scalar, all: impl IntoIterator<Item = i128>) -> Self {
        Self {
            shape,
            scalar,
            numbers: all.into_iter().map(Number::Integer).collect(),
        }
    }

    /// The `const` of this name, if it is a scalar, a vector or a matrix.
    pub fn read(module: &Module, name: &str) -> Option<Self> {
        let mut constants = module.constants.iter().map(|it| it.1);
        let constant = constants.rfind(|it| it.name.as_deref() == Some(name))?;
        let (shape, scalar) = shape_of(&module.types[constant.ty].inner)?;
        let mut value = Self::integers(shape, scalar, []);
        value.push(module, constant.init)?;
        (value.numbers.len() == count(shape)).then_some(value)
    }

    fn push(&mut self, module: &Module, expression: Handle<Expression>) -> Option<()> {
        match module.global_expressions[expression] {
            Expression::Literal(literal) => self.numbers.push(number(literal)),
            Expression::Constant(named) => self.push(module, module.constants[named].init)?,
            Expression::ZeroValue(ty) => {
                let (shape, scalar) = shape_of(&module.types[ty].inner)?;
                let zero = number(Literal::zero(scalar)?);
                self.numbers.extend(std::iter::repeat_n(zero, count(shape)));
            }
            Expression::Splat { size, value } => {
                (0..size as usize).try_for_each(|_| self.push(module, value))?;
            }
            Expression::Compose { ref components, .. } => {
                (components.iter()).try_for_each(|&it| self.push(module, it))?;
            }
            _ => return None,
        }
        Some(())
    }

    pub fn reals(&self) -> impl Iterator<Item = f64> {
        self.numbers.iter().map(|it| it.real())
    }

    pub fn is_finite(&self) -> bool {
        self.reals().all(f64::is_finite)
    }

    /// WGSL's automatic conversion, if there is one and the numbers fit.
    pub fn convert(&self, to: Scalar) -> Option<Self> {
        use ScalarKind::{AbstractFloat, AbstractInt, Float, Sint, Uint};
        let converted = match (self.scalar.kind, to.kind) {
            _ if self.scalar == to => self.clone(),
            (AbstractInt | AbstractFloat, AbstractFloat | Float) => {
                Self::floats(self.shape, to, self.reals())
            }
            (AbstractInt, Sint | Uint) => {
                let span = 1i128 << (8 * to.width);
                let min = if to.kind == Sint { -span / 2 } else { 0 };
                let all = self.numbers.iter().map(|it| it.whole());
                let fits = all.clone().all(|it| (min..min + span).contains(&it));
                fits.then(|| Self::integers(self.shape, to, all))?
            }
            _ => return None,
        };
        converted.is_finite().then_some(converted)
    }

    /// An expression of exactly this type and value, which needs no brackets round it.
    pub fn to_wgsl(&self) -> String {
        let constructor = self.shape.constructor().unwrap_or_default();
        format!("{constructor}({})", self.to_list())
    }

    /// The components, with commas between them.
    pub fn to_list(&self) -> String {
        Vec::from_iter(self.numbers.iter().map(|&it| literal(self.scalar, it))).join(", ")
    }
}

pub(super) fn shape_of(ty: &TypeInner) -> Option<(Shape, Scalar)> {
    Some(match *ty {
        TypeInner::Scalar(scalar) => (Shape::Scalar, scalar),
        TypeInner::Vector { size, scalar } => (Shape::Vector(size as usize), scalar),
        TypeInner::Matrix {
            columns,
            rows,
            scalar,
        } => {
            let (columns, rows) = (columns as usize, rows as usize);
            (Shape::Matrix { columns, rows }, scalar)
        }
        _ => return None,
    })
}

fn count(shape: Shape) -> usize {
    match shape {
        Shape::Scalar => 1,
        Shape::Vector(size) => size,
        Shape::Matrix { columns, rows } => columns * rows,
    }
}

fn number(literal: Literal) -> Number {
    match literal {
        Literal::F16(it) => Number::Float(it.to_f64()),
        Literal::F32(it) => Number::Float(it.into()),
        Literal::F64(it) | Literal::AbstractFloat(it) => Number::Float(it),
        Literal::I16(it) => Number::Integer(it.into()),
        Literal::U16(it) => Number::Integer(it.into()),
        Literal::I32(it) => Number::Integer(it.into()),
        Literal::U32(it) => Number::Integer(it.into()),
        Literal::I64(it) | Literal::AbstractInt(it) => Number::Integer(it.into()),
        Literal::U64(it) => Number::Integer(it.into()),
        Literal::Bool(it) => Number::Integer(it.into()),
    }
}

fn literal(scalar: Scalar, number: Number) -> String {
    let suffix = match scalar {
        Scalar::BOOL => return (number.whole() != 0).to_string(),
        Scalar::I16 => return format!("i16({})", number.whole()),
        Scalar::U16 => return format!("u16({})", number.whole()),
        Scalar::F16 => "h",
        Scalar::F32 => "f",
        Scalar::F64 => "lf",
        Scalar::I32 => "i",
        Scalar::U32 => "u",
        Scalar::I64 => "li",
        Scalar::U64 => "lu",
        _ => "",
    };
    match number {
        // This form always has a point or an exponent, and reads back exactly.
        Number::Float(it) => format!("{it:?}{suffix}"),
        // The least integer has no literal.
        Number::Integer(it) if it == -1 << (8 * scalar.width - 1) => {
            format!("{}{suffix} - 1", it + 1)
        }
        Number::Integer(it) => format!("{it}{suffix}"),
    }
}
