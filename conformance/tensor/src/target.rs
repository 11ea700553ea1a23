//! The device and the type of float that a case runs with, and tensors of that type.

use std::cell::Cell;
use std::fmt::Debug;
use std::ops::Deref;
use std::rc::Rc;

use tripod::half::{bf16, f16};
use tripod::ndarray::ArrayD;
use tripod_tensor::nn::Store;
use tripod_tensor::{DType, Data, Device, Result, Tensor, Value};

use crate::check::{Check, same_elements, wrong};
use crate::compare::Roundings;

/// What a case runs on. Its methods take and give `f32`s, which stand for its type of float.
#[derive(Clone)]
pub(crate) struct Target {
    device: Device,
    pub float: DType,
    pub roundings: Roundings,
    /// Shared by the clones.
    has_made_floats: Rc<Cell<bool>>,
}

impl Deref for Target {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.device
    }
}

impl Target {
    /// Runs a case. A repeat in 16 bits fails if it would show nothing about them.
    pub fn run(device: &Device, float: DType, case: impl FnOnce(&Self) -> Check) -> Check {
        let on = Self {
            device: device.clone(),
            float,
            roundings: Roundings::default(),
            has_made_floats: Rc::default(),
        };
        case(&on)?;
        match on.is_f32() || on.has_made_floats.get() {
            true => Ok(()),
            false => wrong(format!("it made no {float} tensor, so list it in `ONCE`")),
        }
    }

    pub fn is_f32(&self) -> bool {
        self.float == DType::F32
    }

    /// For operands that may be `f32` beside others of 16 bits.
    pub fn in_f32(&self) -> Self {
        Self {
            float: DType::F32,
            ..self.clone()
        }
    }

    /// The choice for `f32`, `f16` or `bf16`.
    pub fn pick<T>(&self, [of_f32, of_f16, of_bf16]: [T; 3]) -> T {
        match self.float {
            DType::F16 => of_f16,
            DType::BF16 => of_bf16,
            _ => of_f32,
        }
    }

    /// The largest relative error of one rounding.
    pub fn unit_roundoff(&self) -> f32 {
        0.5f32.powi(self.pick([24, 11, 8]))
    }

    /// The nearest number that the type has.
    pub fn round(&self, value: f32) -> f32 {
        match self.float {
            DType::F16 => f16::from_f32(value).into(),
            DType::BF16 => bf16::from_f32(value).into(),
            _ => value,
        }
    }

    /// The nearest finite one.
    pub fn finite(&self, value: f32) -> f32 {
        let largest = self.pick([f32::MAX, f16::MAX.into(), bf16::MAX.into()]);
        self.round(value.clamp(-largest, largest))
    }

    /// Rounds on the host, so that the case's kernels load the type, and have no cast to fuse with.
    pub fn floats(&self, values: &ArrayD<f32>) -> Result<Tensor> {
        self.has_made_floats.set(true);
        match self.float {
            DType::F16 => Tensor::from_array(self, &values.mapv(f16::from_f32)),
            DType::BF16 => Tensor::from_array(self, &values.mapv(bf16::from_f32)),
            _ => Tensor::from_array(self, values),
        }
    }

    /// As [`Tensor::new`].
    pub fn tensor(&self, data: impl Data) -> Result<Tensor> {
        let tensor = Tensor::new(self, data)?;
        match tensor.dtype() == DType::F32 && !self.is_f32() {
            true => self.floats(&tensor.to_array()?),
            false => Ok(tensor),
        }
    }

    pub fn full(&self, shape: impl AsRef<[usize]>, value: f32) -> Result<Tensor> {
        self.has_made_floats.set(true);
        match self.float {
            DType::F16 => Tensor::full(self, shape, f16::from_f32(value)),
            DType::BF16 => Tensor::full(self, shape, bf16::from_f32(value)),
            _ => Tensor::full(self, shape, value),
        }
    }

    pub fn zeros(&self, shape: impl AsRef<[usize]>) -> Result<Tensor> {
        self.full(shape, 0.0)
    }

    pub fn ones(&self, shape: impl AsRef<[usize]>) -> Result<Tensor> {
        self.full(shape, 1.0)
    }

    /// Builds a layer in a store of its own, and converts its weights.
    pub fn layer<T>(&self, build: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let store = Store::new(self, 0);
        let layer = build(&store)?;
        self.has_made_floats.set(true);
        store.cast(self.float).map(|()| layer)
    }

    /// The elements of a tensor. It is an error if they have another type.
    pub fn read(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        fn widened<T: Value + Into<f32>>(tensor: &Tensor) -> Result<Vec<f32>> {
            Ok(tensor.to_vec::<T>()?.into_iter().map(T::into).collect())
        }
        self.pick::<fn(&Tensor) -> _>([widened::<f32>, widened::<f16>, widened::<bf16>])(tensor)
    }

    /// Checks that the elements are exactly these, once they are rounded. NaN counts as equal to NaN.
    #[track_caller]
    pub fn holds<T: Element>(&self, tensor: &Tensor, expected: &[T]) -> Check {
        let expected = Vec::from_iter(expected.iter().map(|it| it.rounded(self)));
        same_elements(&T::read(self, tensor)?, &expected)
    }
}

/// A value that a case writes down. Only `f32` changes with the target.
pub(crate) trait Element: Value + PartialOrd + Debug {
    fn rounded(self, _: &Target) -> Self {
        self
    }

    fn read(_: &Target, tensor: &Tensor) -> Result<Vec<Self>> {
        tensor.to_vec()
    }
}

impl Element for i32 {}
impl Element for u32 {}
impl Element for bool {}

impl Element for f32 {
    fn rounded(self, on: &Target) -> Self {
        on.round(self)
    }

    fn read(on: &Target, tensor: &Tensor) -> Result<Vec<Self>> {
        on.read(tensor)
    }
}
