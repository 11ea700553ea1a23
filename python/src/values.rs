//! Lays out a Python value as a uniform's bytes. Nothing is truncated or wrapped.

use std::fmt;

use half::f16;
use pyo3::exceptions::PyOverflowError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyMapping, PyTuple, PyType};
use tripod::Scalar;
use tripod_compiler::diagnostic::choices;
use tripod_compiler::layout::{Layout, Member};

use crate::array::show;
use crate::dlpack::{self, Place};
use crate::dtype;
use crate::error::{Misfit, type_name};
use crate::invoke::Invoke as _;

/// Where a part lies in the whole value. It displays as " at `light.colour[2]`", or as nothing.
#[derive(Clone, Copy)]
enum Path<'a> {
    Whole,
    Member(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Path<'_> {
    fn steps(self) -> String {
        match self {
            Self::Whole => String::new(),
            Self::Member(Self::Whole, name) => name.to_owned(),
            Self::Member(outer, name) => format!("{}.{name}", outer.steps()),
            Self::Index(outer, index) => format!("{}[{index}]", outer.steps()),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole => Ok(()),
            _ => write!(f, " at `{}`", self.steps()),
        }
    }
}

/// Whether it can be read as it is. NumPy's real numbers count, since they are common, and looking for the
/// attributes that they lack would cost as much as the launch.
#[inline]
fn is_plain(object: &Bound<'_, PyAny>) -> bool {
    static FLOATING: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let is_numpys = |class: &PyOnceLock<Py<PyType>>, name| {
        let class = class.import(object.py(), "numpy", name);
        class.is_ok_and(|it| object.get_type().is_subclass(it).unwrap_or(false))
    };
    object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyDict>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyList>()
        || is_numpys(&FLOATING, "floating")
        || is_numpys(&INTEGER, "integer")
}

/// Whether reading it here would be a copy between devices.
#[inline]
pub(crate) fn is_on_gpu(object: &Bound<'_, PyAny>) -> bool {
    !is_plain(object) && matches!(dlpack::place_of(object), Ok(Some(it)) if it != Place::Host)
}

/// Writes `object` into `bytes`, which are zero and are at least the size of `layout`.
#[inline]
pub(crate) fn pack(
    object: &Bound<'_, PyAny>,
    layout: &Layout,
    bytes: &mut [u8],
) -> Result<(), Misfit> {
    part(object, layout, bytes, Path::Whole)
}

fn part(
    object: &Bound<'_, PyAny>,
    layout: &Layout,
    bytes: &mut [u8],
    path: Path<'_>,
) -> Result<(), Misfit> {
    if let Layout::Struct { .. } = layout
        && !is_plain(object)
        && let Some(record) = exact_record(object, layout)?
    {
        bytes[..record.len()].copy_from_slice(&record);
        return Ok(());
    }
    // Errors name what the user gave, not what it was turned into.
    let given = object;
    let plain = (!is_plain(given)).then(|| to_plain(given, path));
    let plain = plain.transpose()?;
    let object = plain.as_ref().unwrap_or(given);
    let wrong = |wanted: &str| {
        let shape = given
            .getattr("shape")
            .and_then(|it| it.extract::<Vec<usize>>())
            .ok();
        let shape = shape
            .filter(|it| !it.is_empty())
            .map(|it| format!(" of shape {}", show(&it)));
        let (given, shape) = (type_name(given), shape.unwrap_or_default());
        Misfit::Type(format!(
            "has type {layout}{path}, so it takes {wanted}, not {given}{shape}"
        ))
    };
    if let Layout::Struct { members, .. } = layout {
        let mapping = object.cast::<PyMapping>().map_err(|_| wrong("a dict"))?;
        return structure(mapping, layout, members, bytes, path);
    }
    if let Some((element, count, stride)) = layout.elements() {
        let count = count.unwrap_or(0) as usize;
        let unit = match layout {
            Layout::Matrix { .. } => "columns",
            _ => "elements",
        };
        if !object.is_instance_of::<PyTuple>() && !object.is_instance_of::<PyList>() {
            return Err(wrong(&format!(
                "a list, a tuple or an array of {count} {unit}"
            )));
        }
        let given = object.len()?;
        if given != count {
            let problem =
                format!("has type {layout}{path}, so it takes {count} {unit}, not {given}");
            return Err(Misfit::Value(problem));
        }
        return (0..count).try_for_each(|at| {
            let bytes = &mut bytes[at * stride as usize..];
            part(
                &object.get_item(at)?,
                element,
                bytes,
                Path::Index(&path, at),
            )
        });
    }
    let scalar = layout.scalar().ok_or_else(|| wrong("nothing"))?;
    let is_float = matches!(scalar, Scalar::F16 | Scalar::F32 | Scalar::F64);
    let bits = match is_float {
        true if object.is_instance_of::<PyBool>() => return Err(wrong("a number")),
        true => object.extract().map(|it| float_bits(it, scalar)),
        false => integer_bits(object, scalar),
    };
    let bits = match bits {
        Err(error) if !error.is_instance_of::<PyOverflowError>(object.py()) => {
            return Err(wrong(if is_float { "a number" } else { "an integer" }));
        }
        bits => bits.ok().flatten().ok_or_else(|| {
            let given = object
                .str()
                .map_or_else(|_| "its value".to_owned(), |it| it.to_string());
            Misfit::Value(format!(
                "has type {layout}{path}, and {given} is out of its range"
            ))
        })?,
    };
    let size = scalar.bytes() as usize;
    bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    Ok(())
}

/// The bytes of a NumPy record that is laid out as the struct is. Its matrices have their padding.
fn exact_record(object: &Bound<'_, PyAny>, layout: &Layout) -> PyResult<Option<Vec<u8>>> {
    let void = dtype::numpy(object.py())?.getattr("void")?;
    if !object.is_instance(&void)?
        || dtype::difference(&object.getattr("dtype")?, layout)?.is_some()
    {
        return Ok(None);
    }
    let bytes: Vec<u8> = object.invoke_method("tobytes", ())?.extract()?;
    Ok(Some(bytes).filter(|it| it.len() == layout.size() as usize))
}

/// Turns NumPy's and PyTorch's scalars, arrays and records into numbers, lists and dicts.
fn to_plain<'py>(object: &Bound<'py, PyAny>, path: Path<'_>) -> Result<Bound<'py, PyAny>, Misfit> {
    let py = object.py();
    if is_on_gpu(object) {
        return Err(Misfit::Value(format!(
            "was given an array on a GPU{path}, and nothing is copied between devices unless you ask: call `.tolist()`"
        )));
    }
    let Some(tolist) = object.getattr_opt(intern!(py, "tolist"))? else {
        return Ok(object.clone());
    };
    let dtype = object.getattr_opt(intern!(py, "dtype"))?;
    let names = dtype
        .map(|it| it.getattr_opt(intern!(py, "names")))
        .transpose()?;
    let Some(names) = names.flatten().filter(|it| !it.is_none()) else {
        return Ok(tolist.invoke((), None)?);
    };
    if object.getattr(intern!(py, "ndim"))?.is_truthy()? {
        return Ok(py.get_type::<PyList>().call1((object,))?);
    }
    let record = PyDict::new(py);
    for name in names.try_iter()? {
        let name = name?;
        record.set_item(&name, object.get_item(&name)?)?;
    }
    Ok(record.into_any())
}

fn structure(
    given: &Bound<'_, PyMapping>,
    layout: &Layout,
    members: &[Member],
    bytes: &mut [u8],
    path: Path<'_>,
) -> Result<(), Misfit> {
    let check_names = || {
        let names = || members.iter().map(|it| &*it.name);
        let mut keys = given.keys()?.iter().map(|it| it.to_string());
        match keys.find(|key| !names().any(|it| it == key)) {
            None => Ok(()),
            Some(key) => Err(Misfit::Type(format!(
                "has type {layout}{path}, which has no member `{key}`; {}",
                choices(&key, names())
            ))),
        }
    };
    if given.len()? != members.len() {
        check_names()?;
    }
    for Member {
        name,
        offset,
        layout: inner,
    } in members
    {
        let Ok(value) = given.get_item(name) else {
            check_names()?;
            let problem =
                format!("has type {layout}{path}, whose member `{name}` ({inner}) was not given");
            return Err(Misfit::Type(problem));
        };
        part(
            &value,
            inner,
            &mut bytes[*offset as usize..],
            Path::Member(&path, name),
        )?;
    }
    Ok(())
}

/// Rounds to the nearest, unless that would make a finite number infinite.
fn float_bits(value: f64, scalar: Scalar) -> Option<u64> {
    let (bits, is_finite) = match scalar {
        Scalar::F16 => {
            let half = f16::from_f64(value);
            (half.to_bits().into(), half.is_finite())
        }
        Scalar::F32 => ((value as f32).to_bits().into(), (value as f32).is_finite()),
        _ => (value.to_bits(), true),
    };
    (is_finite || !value.is_finite()).then_some(bits)
}

fn integer_bits(object: &Bound<'_, PyAny>, scalar: Scalar) -> PyResult<Option<u64>> {
    let unused = 64 - 8 * scalar.bytes();
    Ok(match scalar {
        Scalar::I16 | Scalar::I32 | Scalar::I64 => {
            let value: i64 = object.extract()?;
            (value << unused >> unused == value).then_some(value as u64)
        }
        _ => Some(object.extract::<u64>()?).filter(|value| value << unused >> unused == *value),
    })
}
