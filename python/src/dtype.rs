//! Between WGSL's types and NumPy's dtypes.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use tripod::Scalar;
use tripod_compiler::layout::Layout;

use crate::array::{Class, Element, Shape, show};

/// It is imported at its first use, so that importing Tripod is quick.
pub(crate) fn numpy(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static NUMPY: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = NUMPY.get_or_try_init(py, || py.import("numpy").map(Bound::unbind))?;
    Ok(module.bind(py))
}

/// What a dtype that is no subarray holds.
pub(crate) fn element(dtype: &Bound<'_, PyAny>) -> PyResult<Element> {
    let class = match dtype.getattr("kind")?.extract()? {
        'i' => Class::Int,
        'u' => Class::Uint,
        'f' => Class::Float,
        'c' => Class::Complex,
        'b' => Class::Bool,
        'V' if !dtype.getattr("names")?.is_none() => return Ok(Element::Record),
        _ => return Ok(Element::Other),
    };
    Ok(match dtype.getattr("isnative")?.is_truthy()? {
        true => Element::Number(class, dtype.getattr("itemsize")?.extract()?),
        false => Element::Swapped,
    })
}

/// A type as an array of scalars or structs: the shape, and one of those. A `vec3` that is an element or a
/// column has a fourth number, for its padding. A run-time array has `length` elements.
pub(crate) fn as_array(mut layout: &Layout, length: u32) -> (Shape, &Layout) {
    let (mut shape, mut room) = (Shape::new(), 0);
    while let Some((element, count, stride)) = layout.elements() {
        let is_vector = matches!(layout, Layout::Vector { .. });
        let padded = if is_vector { room / stride } else { 0 };
        shape.push(count.unwrap_or(length).max(padded) as usize);
        (layout, room) = (element, stride);
    }
    (shape, layout)
}

fn number(layout: &Layout) -> Element {
    Element::of(layout.scalar().unwrap_or(Scalar::U32))
}

/// The size of a struct whose run-time array, if it has one, has `length` elements.
fn size(layout: &Layout, length: u32) -> u64 {
    let end =
        |(offset, stride): (u32, u32)| u64::from(offset) + u64::from(stride) * u64::from(length);
    layout.runtime_array().map_or(layout.size().into(), end)
}

/// The dtype of one element of an array: `layout`, in a `shape` that counts any padding.
pub(crate) fn of<'py>(
    py: Python<'py>,
    (shape, layout): (&[usize], &Layout),
    length: u32,
) -> PyResult<Bound<'py, PyAny>> {
    let dtype = numpy(py)?.getattr("dtype")?;
    let base = match layout {
        Layout::Struct { members, .. } => {
            let formats = members.iter().map(|member| {
                let (shape, inner) = as_array(&member.layout, length);
                of(py, (&shape, inner), length)
            });
            let fields = PyDict::new(py);
            fields.set_item("names", Vec::from_iter(members.iter().map(|it| &it.name)))?;
            fields.set_item("formats", formats.collect::<PyResult<Vec<_>>>()?)?;
            fields.set_item(
                "offsets",
                Vec::from_iter(members.iter().map(|it| it.offset)),
            )?;
            fields.set_item("itemsize", size(layout, length))?;
            dtype.call1((fields,))?
        }
        _ => dtype.call1((number(layout).to_string(),))?,
    };
    match shape {
        [] => Ok(base),
        _ => dtype.call1(((base, PyTuple::new(py, shape)?),)),
    }
}

/// How a structured dtype differs from a struct, if it does. It may have more fields, to name the padding.
pub(crate) fn difference(dtype: &Bound<'_, PyAny>, layout: &Layout) -> PyResult<Option<String>> {
    let Layout::Struct { members, .. } = layout else {
        return Ok(Some(format!("{layout} is no struct")));
    };
    if dtype.getattr("hasobject")?.is_truthy()? {
        return Ok(Some("the dtype holds Python objects".to_owned()));
    }
    let (fields, mut length) = (dtype.getattr("fields")?, 1);
    for member in members {
        let name = &member.name;
        let Ok(field) = fields.get_item(name) else {
            return Ok(Some(format!("the dtype has no field `{name}`")));
        };
        let (given, offset): (_, u64) = (field.get_item(0)?, field.get_item(1)?.extract()?);
        let (base, shape): (_, Vec<usize>) =
            (given.getattr("base")?, given.getattr("shape")?.extract()?);
        if member.layout.runtime_array().is_some() {
            length = shape.first().map_or(1, |&it| it as u32);
        }
        let (wanted, inner) = as_array(&member.layout, length);
        let is_struct = matches!(inner, Layout::Struct { .. });
        let wanted_element = if is_struct {
            Element::Record
        } else {
            number(inner)
        };
        let given_element = element(&base)?;
        if given_element != wanted_element || shape[..] != wanted[..] {
            let describe = |element: Element, shape: &[usize]| match shape {
                [] => element.to_string(),
                _ => format!("{element} of shape {}", show(shape)),
            };
            return Ok(Some(format!(
                "field `{name}` is {}, and {} needs {}",
                describe(given_element, &shape),
                member.layout,
                describe(wanted_element, &wanted)
            )));
        }
        if offset != u64::from(member.offset) {
            let wanted = member.offset;
            return Ok(Some(format!(
                "field `{name}` is at byte {offset}, and WGSL puts it at {wanted}"
            )));
        }
        if is_struct && let Some(difference) = difference(&base, inner)? {
            return Ok(Some(format!("in field `{name}`, {difference}")));
        }
    }
    let (given, wanted): (u64, _) = (dtype.getattr("itemsize")?.extract()?, size(layout, length));
    Ok((given != wanted).then(|| format!("a record has {given} bytes, and {layout} has {wanted}")))
}
