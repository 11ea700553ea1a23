//! What a binding holds: from the command line or a file, and back to a file.

use std::io::Write;

use anyhow::{Result, ensure};
use tripod::Scalar;
use tripod_compiler::layout::Layout;
use tripod_npy::{self as npy, Array, Dtype};

use super::file::{DataFile, Format};
use super::packing::{Packing, room};
use super::typed::Typed;
use crate::console;

/// Where a binding's contents come from.
#[derive(Clone)]
pub enum Input {
    File(DataFile),
    Typed(Typed),
    Zeros(usize),
}

pub struct Contents<'a> {
    pub packing: Packing<'a>,
    /// Zeros have none, since a device makes those itself.
    pub bytes: Option<Vec<u8>>,
    /// The type and shape that it is saved with.
    form: (Dtype, Vec<usize>),
}

impl<'a> Contents<'a> {
    pub fn load(name: &str, layout: &'a Layout, input: &Input) -> Result<Self> {
        let new = |packing: Packing<'a>, bytes| Self {
            packing,
            bytes,
            form: packing.describe(layout.scalar().is_none()),
        };
        match input {
            Input::Zeros(count) => Ok(new(Packing::with_elements(layout, *count)?, None)),
            Input::Typed(typed) => {
                let numbers = typed.numbers(layout)?;
                let packing = Packing::with_numbers(layout, numbers.len())?;
                Ok(new(packing, Some(packing.pack(numbers.into_iter())?)))
            }
            Input::File(file) => {
                let mut bytes = file.read()?;
                if file.format != Format::Raw {
                    let array = Array::parse(&bytes)?;
                    return Self::from_array(name, file, layout, &array);
                }
                let packing = Packing::with_bytes(layout, bytes.len())?;
                bytes.truncate(packing.bytes());
                Ok(new(packing, Some(bytes)))
            }
        }
    }

    fn from_array(
        name: &str,
        file: &DataFile,
        layout: &'a Layout,
        array: &Array<'_>,
    ) -> Result<Self> {
        let Array {
            dtype: given,
            shape,
            ..
        } = array;
        let packing = Packing::with_numbers(layout, array.numbers())?;
        // A record of one field has nothing that could be out of order.
        let has_records = given.fields().len() > 1;
        let (dtype, usual_shape) = packing.describe(has_records || layout.scalar().is_none());
        let wrong_type = || format!("it holds {given}, but {layout} takes {dtype}");
        match given {
            Dtype::Record(_) => ensure!(!has_records || given.has_fields_of(&dtype), wrong_type()),
            Dtype::Plain { kind, .. } => {
                ensure!(
                    *kind != 'f'
                        || matches!(
                            layout.scalar(),
                            Some(Scalar::F16 | Scalar::F32 | Scalar::F64)
                        ),
                    wrong_type()
                );
                check_rows(packing, layout, shape)?;
            }
        }

        let bytes = match array.data_as(&dtype) {
            Some(data) if data.len() == packing.bytes() => {
                let mut bytes = room(data.len())?;
                bytes.extend_from_slice(data);
                bytes
            }
            _ => packing.pack(array.iter())?,
        };
        if given.to_string() != dtype.to_string() {
            console::note(format_args!(
                "converted {file} from {given} to {dtype} for binding `{name}`"
            ));
        }
        let keeps_shape = given.numbers() == dtype.numbers();
        Ok(Self {
            packing,
            bytes: Some(bytes),
            form: (
                dtype,
                if keeps_shape {
                    shape.clone()
                } else {
                    usual_shape
                },
            ),
        })
    }

    /// Writes what the binding holds after the run.
    pub fn save_npy(&self, to: impl Write, bytes: Vec<u8>) -> Result<()> {
        let (dtype, shape) = &self.form;
        npy::write(to, dtype, shape, &self.packing.unpad(bytes)?)
    }
}

/// Refuses rows that would be split across elements, such as (N, 3) for an array of `vec4f`.
fn check_rows(packing: Packing<'_>, layout: &Layout, shape: &[usize]) -> Result<()> {
    let (Some(each), [_, .., last]) = (packing.element_numbers(), shape) else {
        return Ok(());
    };
    let is_element = |axis| npy::product(&shape[axis..]) == each;
    ensure!(
        last.is_multiple_of(each) || (0..shape.len()).any(is_element),
        "its shape is {}, but each element of {layout} has {each} numbers; give (N, {each}), or \
         a flat array",
        npy::tuple(shape)
    );
    Ok(())
}
