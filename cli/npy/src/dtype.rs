//! NumPy's element types: numbers of any width and byte order, and records of them.

use std::fmt;

use anyhow::{Context as _, Result, bail};
use tripod_core::Scalar;

use super::literal::Literal;
use super::{Number, product};

/// The type of an array's items.
#[derive(Clone, Debug, PartialEq)]
pub enum Dtype {
    /// One number.
    Plain {
        /// NumPy's letter: `b`, `i`, `u`, `f`, or `V` for the padding in a record.
        kind: char,
        /// Its width.
        bytes: usize,
        /// Its byte order.
        big_endian: bool,
    },
    /// Fields, one after another.
    Record(Vec<Field>),
}

/// A part of a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Empty for padding.
    pub name: String,
    /// The type of its items.
    pub dtype: Dtype,
    /// Empty for a single item.
    pub shape: Vec<usize>,
}

impl Field {
    fn bytes(&self) -> usize {
        product(&self.shape).saturating_mul(self.dtype.bytes())
    }

    fn numbers(&self) -> usize {
        product(&self.shape).saturating_mul(self.dtype.numbers())
    }

    fn parse(literal: &Literal) -> Result<Self> {
        let parts = || match literal {
            Literal::Tuple(parts) => match &parts[..] {
                [Literal::Text(name), dtype] => Some((name, dtype, Vec::new())),
                [Literal::Text(name), dtype, shape] => Some((name, dtype, shape.to_shape()?)),
                _ => None,
            },
            _ => None,
        };
        let (name, dtype, shape) =
            parts().with_context(|| format!("its field {literal} is not understood"))?;
        Ok(Self {
            name: name.clone(),
            dtype: Dtype::parse_field(dtype, name.is_empty())?,
            shape,
        })
    }
}

impl Dtype {
    /// As a device holds `scalar`.
    pub fn of(scalar: Scalar) -> Self {
        let kind = match scalar {
            Scalar::I16 | Scalar::I32 | Scalar::I64 => 'i',
            Scalar::U16 | Scalar::U32 | Scalar::U64 => 'u',
            _ => 'f',
        };
        Self::Plain {
            kind,
            bytes: scalar.bytes() as usize,
            big_endian: cfg!(target_endian = "big"),
        }
    }

    /// From a header's `descr`.
    pub(crate) fn parse(descr: &Literal) -> Result<Self> {
        Self::parse_field(descr, false)
    }

    fn parse_field(descr: &Literal, is_padding: bool) -> Result<Self> {
        let text = match descr {
            Literal::List(fields) => {
                let fields = fields.iter().map(Field::parse);
                return Ok(Self::Record(fields.collect::<Result<_>>()?));
            }
            Literal::Text(text) => text.as_str(),
            _ => "",
        };
        let mut code = text.trim_start_matches(['<', '>', '|', '=']).chars();
        let what = match (code.next(), code.as_str().parse()) {
            (Some(kind @ 'b'), Ok(bytes @ 1))
            | (Some(kind @ ('i' | 'u')), Ok(bytes @ (1 | 2 | 4 | 8)))
            | (Some(kind @ 'f'), Ok(bytes @ (2 | 4 | 8)))
            | (Some(kind @ 'V'), Ok(bytes))
                if kind != 'V' || is_padding =>
            {
                return Ok(Self::Plain {
                    kind,
                    bytes,
                    big_endian: text.starts_with('>'),
                });
            }
            (Some('c'), _) => "complex numbers",
            (Some('O'), _) => "Python objects",
            (Some('S' | 'U'), _) => "strings",
            (Some('M' | 'm'), _) => "dates or times",
            _ => "values of an unknown type",
        };
        bail!("it holds {what} ({descr}); save floats, integers or bools of up to 64 bits")
    }

    /// For a header's `descr`.
    pub(crate) fn descr(&self) -> Literal {
        let field = |field: &Field| {
            let mut parts = vec![Literal::Text(field.name.clone()), field.dtype.descr()];
            parts.extend((!field.shape.is_empty()).then(|| Literal::from_shape(&field.shape)));
            Literal::Tuple(parts)
        };
        match self {
            Self::Record(fields) => Literal::List(fields.iter().map(field).collect()),
            Self::Plain {
                kind,
                bytes,
                big_endian,
            } => Literal::Text(format!(
                "{}{kind}{bytes}",
                if *big_endian { '>' } else { '<' }
            )),
        }
    }

    /// The size of one item, saturating.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Plain { bytes, .. } => *bytes,
            Self::Record(fields) => fields
                .iter()
                .map(Field::bytes)
                .fold(0, usize::saturating_add),
        }
    }

    /// How many numbers one item holds, saturating.
    pub fn numbers(&self) -> usize {
        match self {
            Self::Plain { kind, .. } => usize::from(*kind != 'V'),
            Self::Record(fields) => {
                (fields.iter().map(Field::numbers)).fold(0, usize::saturating_add)
            }
        }
    }

    /// The fields that are not padding.
    pub fn fields(&self) -> Vec<&Field> {
        match self {
            Self::Plain { .. } => Vec::new(),
            Self::Record(fields) => fields.iter().filter(|it| !it.name.is_empty()).collect(),
        }
    }

    /// Whether both have the same fields, in the same order and of the same lengths.
    pub fn has_fields_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.fields(), other.fields());
        let same = |(a, b): (&&Field, &&Field)| {
            let is_wrapper = a.dtype.fields().len() < 2;
            (&a.name, a.numbers()) == (&b.name, b.numbers())
                && (is_wrapper || a.dtype.has_fields_of(&b.dtype))
        };
        ours.len() == theirs.len() && ours.iter().zip(&theirs).all(same)
    }

    /// The number with this index in an item, if it has that many.
    pub fn number(&self, item: &[u8], mut index: usize) -> Option<Number> {
        let (kind, bytes, big_endian) = match *self {
            Self::Plain {
                kind,
                bytes,
                big_endian,
            } => (kind, bytes, big_endian),
            Self::Record(ref fields) => {
                let mut start = 0;
                for Field { dtype, shape, .. } in fields {
                    let (items, each) = (product(shape), dtype.numbers());
                    if index < items.saturating_mul(each) {
                        start += index / each * dtype.bytes();
                        return dtype.number(item.get(start..)?, index % each);
                    }
                    index -= items * each;
                    start += items * dtype.bytes();
                }
                return None;
            }
        };
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match big_endian {
            true => item.get(..bytes)?.iter().fold(0, append),
            false => item.get(..bytes)?.iter().rfold(0, append),
        };
        let unused = 64 - 8 * bytes;
        Some(match (kind, bytes) {
            ('f', 2) => Number::Float(half::f16::from_bits(bits as u16).into()),
            ('f', 4) => Number::Float(f32::from_bits(bits as u32).into()),
            ('f', _) => Number::Float(f64::from_bits(bits)),
            ('i', _) => Number::Integer(((bits << unused).cast_signed() >> unused).into()),
            ('b', _) => Number::Integer((bits != 0).into()),
            _ => Number::Integer(bits.into()),
        })
    }
}

/// As NumPy names it, without the byte order or padding.
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Plain { kind, bytes, .. } => match kind {
                'b' => f.write_str("bool"),
                'f' => write!(f, "float{}", 8 * bytes),
                'i' => write!(f, "int{}", 8 * bytes),
                _ => write!(f, "uint{}", 8 * bytes),
            },
            Self::Record(_) => {
                let show = |Field { name, dtype, shape }: &Field| match product(shape) {
                    1 => format!("{name}: {dtype}"),
                    count => format!("{name}: {count} of {dtype}"),
                };
                let fields: Vec<String> = self.fields().into_iter().map(show).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}
