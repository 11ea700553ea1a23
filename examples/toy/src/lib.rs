//! A whole backend, written with Tripod's public API alone. `docs/backends.md` is its manual.
//!
//! | Device | What it is |
//! | --- | --- |
//! | `toy` | passes the conformance suite |
//! | `toy:flawed` | the same with a faulty compiler, which it declares as a defect |
//!
//! If the variable `TOY_LOG` names a file, each launch adds a line to it.

mod device;
mod flaw;

use std::sync::Arc;

use tripod::backend::{Backend, Device};
use tripod::{DeviceInfo, Error, Result};

use device::Toy;

/// Runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/backends.md")]
struct Manual;

/// The backend, for [`tripod::Options::backend`].
#[derive(Clone, Copy, Debug)]
pub struct Toys;

impl Backend for Toys {
    fn name(&self) -> &str {
        "toy"
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let info = |variant| Ok(self.open(variant)?.info().clone());
        [None, Some("flawed")].into_iter().map(info).collect()
    }

    fn open(&self, variant: Option<&str>) -> Result<Arc<dyn Device>> {
        match variant {
            None => Ok(Arc::new(Toy::open("toy", false)?)),
            Some("flawed") => Ok(Arc::new(Toy::open("toy:flawed", true)?)),
            Some(other) => Err(Error::UnknownDevice {
                name: format!("toy:{other}"),
                available: vec!["toy".to_owned(), "toy:flawed".to_owned()],
            }),
        }
    }
}
