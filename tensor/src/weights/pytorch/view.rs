//! A pickled tensor: a view of a storage.

use std::collections::BTreeMap;
use std::ops::Range;

use ::safetensors::Dtype;

use super::pickle::{Object, Pickle, Value};
use crate::weights::{Entry, Fault, Table};

/// Tensors have fewer, but one that is never read does no harm.
const MAX_AXES: usize = 16;
/// A stride of 0 repeats elements, so the file's length does not bound such a tensor's size.
const MAX_REPEATED_ELEMENTS: usize = 1 << 24;

/// PyTorch's names for a type, as a storage's class and as a `dtype`.
const TYPES: [(&str, Dtype); 20] = [
    ("FloatStorage", Dtype::F32),
    ("DoubleStorage", Dtype::F64),
    ("HalfStorage", Dtype::F16),
    ("BFloat16Storage", Dtype::BF16),
    ("LongStorage", Dtype::I64),
    ("IntStorage", Dtype::I32),
    ("ShortStorage", Dtype::I16),
    ("CharStorage", Dtype::I8),
    ("ByteStorage", Dtype::U8),
    ("BoolStorage", Dtype::BOOL),
    ("ComplexFloatStorage", Dtype::C64),
    ("UntypedStorage", Dtype::U8),
    ("uint16", Dtype::U16),
    ("uint32", Dtype::U32),
    ("uint64", Dtype::U64),
    ("float8_e4m3fn", Dtype::F8_E4M3),
    ("float8_e4m3fnuz", Dtype::F8_E4M3FNUZ),
    ("float8_e5m2", Dtype::F8_E5M2),
    ("float8_e5m2fnuz", Dtype::F8_E5M2FNUZ),
    ("float8_e8m0fnu", Dtype::F8_E8M0),
];

fn dtype(global: &str) -> Result<Dtype, Fault> {
    let name = global.rsplit('.').next();
    let known = TYPES.iter().find(|it| Some(it.0) == name).map(|it| it.1);
    known.ok_or_else(|| unsupported(&format!("a tensor of `{global}`")))
}

fn unsupported(what: &str) -> Fault {
    Fault::new(format!(
        "it has {what}, which cannot be read; save plain dense tensors, such as those of \
         `to_dense()`, `dequantize()` or `clone()`"
    ))
}

fn size(value: Value) -> Option<usize> {
    match value {
        Value::Int(number) => number.try_into().ok(),
        _ => None,
    }
}

pub(super) struct Storage<'a> {
    pub(super) key: &'a str,
    class: &'a str,
    /// Of elements.
    pub(super) count: usize,
    /// Whether it is a part of another storage, as before PyTorch 0.4.1.
    is_part: bool,
}

impl<'a> Storage<'a> {
    /// From a persistent id. The device that it names is ignored.
    pub(super) fn of(pickle: &'a Pickle, id: Value) -> Option<Self> {
        let &[kind, class, key, _, count, ref rest @ ..] = pickle.list(id)? else {
            return None;
        };
        (pickle.text(kind)? == "storage").then_some(Self {
            key: pickle.text(key)?,
            class: pickle.global(class)?,
            count: size(count)?,
            is_part: !matches!(rest, [] | [Value::None]),
        })
    }

    pub(super) fn bytes(&self) -> Result<u64, Fault> {
        Ok((self.count as u64).saturating_mul(dtype(self.class)?.bitsize() as u64 / 8))
    }
}

pub(super) struct View<'a> {
    pub(super) storage: Storage<'a>,
    dtype: Dtype,
    /// In elements, like the strides.
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> View<'a> {
    /// The tensor that a call would make, if it would make one.
    pub(super) fn of(
        pickle: &'a Pickle,
        mut callee: Value,
        mut arguments: Value,
    ) -> Result<Option<Self>, Fault> {
        let malformed = || Fault::damaged("the description of a tensor is malformed");
        // Wrappers do not nest this deep, unless they form a cycle.
        for _ in 0..4 {
            let function = pickle.global(callee).unwrap_or_default();
            let name = (function.strip_prefix("torch._utils._rebuild_"))
                .or(function.strip_prefix("torch._tensor._rebuild_"));
            let Some(name) = name else {
                return Ok(None);
            };
            let all = pickle.list(arguments).ok_or_else(malformed)?;
            (callee, arguments) = match (name, all) {
                ("parameter" | "parameter_with_state", &[data, ..]) => match pickle.object(data) {
                    Some(&Object::Call {
                        callee, arguments, ..
                    }) => (callee, arguments),
                    _ => break,
                },
                ("from_type" | "from_type_v2", &[callee, _, arguments, _]) => (callee, arguments),
                ("tensor" | "tensor_v2" | "tensor_v3", _) => {
                    let view = Self::dense(pickle, all, name == "tensor_v3");
                    return view.ok_or_else(malformed)?.map(Some);
                }
                _ => return Err(unsupported(&format!("a tensor from `{function}`"))),
            };
        }
        Err(malformed())
    }

    /// The arguments are the storage, the offset, the shape, the strides, two for autograd, perhaps
    /// a type, and perhaps flags. It is `None` if they are not.
    fn dense(pickle: &'a Pickle, all: &[Value], has_dtype: bool) -> Option<Result<Self, Fault>> {
        let sizes = |value| {
            let list = pickle.list(value).filter(|it| it.len() <= MAX_AXES)?;
            Option::<Vec<_>>::from_iter(list.iter().copied().map(size))
        };
        let &[storage, offset, shape, strides] = all.first_chunk()?;
        let &Object::Persistent(id) = pickle.object(storage)? else {
            return None;
        };
        let (storage, offset, shape) = (Storage::of(pickle, id)?, size(offset)?, sizes(shape)?);
        let strides = sizes(strides).filter(|it| it.len() == shape.len())?;
        let type_name = match has_dtype {
            true => pickle.global(*all.get(6)?)?,
            false => storage.class,
        };
        let flags = all.get(6 + usize::from(has_dtype));
        if storage.is_part || flags.is_some_and(|&it| !pickle.pairs(it).is_empty()) {
            return Some(Err(unsupported("a negated view or a view of a storage")));
        }
        Some(dtype(type_name).map(|dtype| Self {
            storage,
            dtype,
            offset,
            shape,
            strides,
        }))
    }

    /// Checks it against the bytes that its storage really has.
    fn entry(self, name: &str, storage: Option<&Range<u64>>) -> Result<Entry, Fault> {
        let damaged = |how: &str| Fault::damaged(format!("the tensor `{name}` {how}"));
        let storage = storage.ok_or_else(|| damaged("has no data"))?;
        let (stored, stated) = (storage.end - storage.start, self.storage.bytes()?);
        if stored != stated {
            return Err(damaged(&format!(
                "has a storage of {stored} bytes, which is said to have {stated}"
            )));
        }
        // A sum or a product that saturates is too large for any file.
        let (mut count, mut span, mut is_dense) = (1usize, 1usize, true);
        for (&length, &stride) in self.shape.iter().zip(&self.strides).rev() {
            is_dense &= length == 1 || stride == count;
            count = count.saturating_mul(length);
            span = span.saturating_add(length.saturating_sub(1).saturating_mul(stride));
        }
        let bytes =
            |elements: usize| (elements as u64).saturating_mul(self.dtype.bitsize() as u64 / 8);
        let (start, end) = match count {
            0 => (0, 0),
            _ => (bytes(self.offset), bytes(self.offset.saturating_add(span))),
        };
        if end > stored {
            return Err(damaged(&format!(
                "has shape {:?}, strides {:?} and offset {}, which go past its {stored} bytes",
                self.shape, self.strides, self.offset
            )));
        }
        if count > span.max(MAX_REPEATED_ELEMENTS) {
            return Err(Fault::new(format!(
                "the tensor `{name}` repeats its {} bytes to fill shape {:?}; if that is meant, \
                 save its `contiguous()`",
                end - start,
                self.shape
            )));
        }
        Ok(Entry {
            dtype: self.dtype,
            shape: self.shape,
            bytes: storage.start + start..storage.start + end,
            strides: (!is_dense && count > 0).then_some(self.strides),
        })
    }
}

/// `storages` has the place in the file of each key.
pub(super) fn table(
    views: Vec<(String, View<'_>)>,
    storages: &BTreeMap<&str, Range<u64>>,
) -> Result<Table, Fault> {
    let mut table = Table::default();
    for (name, view) in views {
        let storage = storages.get(view.storage.key);
        let entry = view.entry(&name, storage)?;
        table.entries.push((name, entry));
    }
    Ok(table)
}
