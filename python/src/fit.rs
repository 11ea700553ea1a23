//! Whether an array's elements and shape are what a binding's type holds.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tripod_compiler::layout::Layout;

use crate::array::{Array, Element, Shape, show};
use crate::dtype;
use crate::error::Misfit;

/// A binding's type, seen as an array of elements. Any other type is an array of one.
pub(crate) struct Fit {
    layout: Arc<Layout>,
    /// The type of all its numbers, unless it mixes several.
    number: Option<Element>,
    /// An element is an array of this shape, of `innermost`: a scalar or a struct.
    shape: Shape,
    innermost: Layout,
    /// The bytes before its elements, and from each to the next.
    head: usize,
    stride: usize,
    is_padded: bool,
    /// The size of its largest scalar.
    alignment: usize,
    /// The last structured dtype that matched, since comparing one takes microseconds.
    accepted: Mutex<Option<Py<PyAny>>>,
}

/// The bytes of a type that hold numbers, and the size of the largest of those.
fn measure(layout: &Layout) -> (usize, usize) {
    match (layout, layout.elements()) {
        (Layout::Struct { members, .. }, _) => {
            let each = members.iter().map(|it| measure(&it.layout));
            each.fold((0, 1), |a, b| (a.0 + b.0, a.1.max(b.1)))
        }
        (_, Some((element, count, _))) => {
            let (bytes, largest) = measure(element);
            (bytes * count.unwrap_or(1) as usize, largest)
        }
        _ => (layout.size() as usize, layout.size() as usize),
    }
}

impl Fit {
    pub(crate) fn new(layout: &Arc<Layout>) -> Self {
        // Shaders often wrap an array in a struct, and nobody means that struct by it.
        let mut outer = &**layout;
        while let Layout::Struct { members, .. } = outer
            && let [only] = &members[..]
            && matches!(*only.layout, Layout::Array { .. })
        {
            outer = &only.layout;
        }
        let (mut shape, innermost) = dtype::as_array(outer, 1);
        let (element, (head, stride)) = match outer {
            Layout::Array {
                element, stride, ..
            } => {
                shape.remove(0);
                (&**element, (0, *stride))
            }
            _ => (outer, outer.runtime_array().unwrap_or((0, outer.size()))),
        };
        let (bytes, alignment) = measure(element);
        Self {
            layout: layout.clone(),
            number: layout.scalar().map(Element::of),
            shape,
            innermost: innermost.clone(),
            head: head as usize,
            stride: stride as usize,
            is_padded: bytes < stride as usize,
            alignment,
            accepted: Mutex::default(),
        }
    }

    pub(crate) fn element(&self) -> (&[usize], &Layout) {
        (&self.shape, &self.innermost)
    }

    /// `dtype` is called only for a structured array.
    #[inline]
    pub(crate) fn check<'py>(
        &self,
        name: &str,
        array: &Array,
        dtype: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<(), Misfit> {
        let (layout, is_struct) = (
            &self.layout,
            matches!(self.innermost, Layout::Struct { .. }),
        );
        if array.element == Element::Record && is_struct {
            self.check_record(name, &dtype()?)?;
            if self.head > 0 && array.shape.iter().any(|&it| it != 1) {
                return Err(Misfit::Value(format!(
                    "has type {layout}, which ends in a run-time array, so it takes one record and not shape {}",
                    show(&array.shape)
                )));
            }
        } else if Some(array.element) == self.number {
            self.check_shape(&array.shape)?;
        // PyTorch has no structured tensors, so structs that mix types can come as their bytes.
        } else if !(self.number.is_none() && array.element == Element::BYTE) {
            let wanted = match self.number {
                Some(number) if !is_struct => format!("an array of {number}"),
                _ => format!("a structured array, as from `np.zeros(n, kernel.dtype(\"{name}\"))`"),
            };
            let given = array.element;
            return Err(Misfit::Type(format!(
                "has type {layout}, so it takes {wanted}, not one of {given}"
            )));
        }
        if !array.is_contiguous {
            return Err(Misfit::Value(
                "was given an array that is not contiguous: it has gaps in its memory, repeats elements or is not \
                 in C's order. Copy it with `np.ascontiguousarray` or `.contiguous()`"
                    .to_owned(),
            ));
        }
        // An empty array is refused later, unless the grid is empty too.
        let (bytes, least) = (array.bytes, layout.size() as usize);
        if bytes == 0 {
            return Ok(());
        }
        if bytes < least {
            return Err(Misfit::Value(format!(
                "is too short: {layout} needs {least} bytes, and has {bytes}"
            )));
        }
        if layout.runtime_array().is_some() && !(bytes - self.head).is_multiple_of(self.stride) {
            return Err(Misfit::Value(format!(
                "has type {layout}, with elements of {} bytes, and an array of shape {} ends partway through one",
                self.stride,
                show(&array.shape)
            )));
        }
        if array.address & (self.alignment - 1) != 0 {
            return Err(Misfit::Value(format!(
                "was given an array that is not aligned: its address is not a multiple of {}. Copy it",
                self.alignment
            )));
        }
        Ok(())
    }

    /// Catches the shape `(n, 3)` for `vec3f`, whose elements are 16 bytes apart, and for `vec4f`.
    #[inline]
    fn check_shape(&self, given: &[usize]) -> Result<(), Misfit> {
        let (numbers, last) = (
            self.stride / self.alignment,
            given.last().copied().unwrap_or(1),
        );
        // Without padding, a row may hold any number of elements, and a flat array is one row.
        let is_in_rows = !self.is_padded && (given.len() <= 1 || last.is_multiple_of(numbers));
        let is_struct = matches!(self.innermost, Layout::Struct { .. });
        let is_shaped = !is_struct && given.ends_with(&self.shape);
        if is_in_rows || is_shaped || last == numbers || self.head > 0 || given == [0] {
            return Ok(());
        }
        let wanted = if is_struct {
            &[numbers][..]
        } else {
            &self.shape
        };
        let padding = if self.is_padded {
            ", counting WGSL's padding"
        } else {
            ""
        };
        Err(Misfit::Value(format!(
            "has type {}, so an array's shape must end in {}{padding}, and it is {}",
            self.layout,
            show(wanted),
            show(given)
        )))
    }

    fn check_record(&self, name: &str, dtype: &Bound<'_, PyAny>) -> Result<(), Misfit> {
        let accepted = self
            .accepted
            .lock()
            .as_ref()
            .map(|it| it.bind(dtype.py()).clone());
        if accepted.is_some_and(|it| it.is(dtype) || it.eq(dtype).unwrap_or(false)) {
            return Ok(());
        }
        if let Some(difference) = dtype::difference(dtype, &self.innermost)? {
            return Err(Misfit::Type(format!(
                "has type {}, but {difference}. `kernel.dtype(\"{name}\")` is the dtype that fits",
                self.layout
            )));
        }
        let earlier = self.accepted.lock().replace(dtype.clone().unbind());
        drop(earlier);
        Ok(())
    }
}
