//! Describes a launch: a kernel, its arguments and its grid. Checking it is `check`'s job.

use std::ops::Range;

use smallvec::SmallVec;

use crate::view::Extent;
use crate::{Buffer, Element, Kernel, Scalar, SharedBuffer, View, ViewMut};

/// What is known of an argument's element type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ElementType {
    pub(crate) name: &'static str,
    pub(crate) scalar: Option<Scalar>,
    pub(crate) bytes: u64,
}

impl ElementType {
    fn of<T: Element>() -> Self {
        Self {
            name: std::any::type_name::<T>(),
            scalar: T::SCALAR,
            bytes: size_of::<T>() as u64,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Payload<'a> {
    Buffer {
        extent: Extent<'a>,
        writable: bool,
    },
    /// A range of [`Call::values`].
    Value(Range<usize>),
    /// A value of this many bytes, which the host had no memory to copy.
    Uncopied(u64),
}

/// A buffer or a view for [`Call::bind`]. `&` converts to one that is read, and `&mut` to one that
/// may be written.
#[derive(Debug)]
pub struct Argument<'a> {
    pub(crate) payload: Payload<'a>,
    pub(crate) element: ElementType,
}

impl<'a> Argument<'a> {
    fn buffer<T: Element>(view: View<'a, T>, writable: bool) -> Self {
        Self {
            payload: Payload::Buffer {
                extent: view.extent,
                writable,
            },
            element: ElementType::of::<T>(),
        }
    }
}

impl<'a, T: Element> From<View<'a, T>> for Argument<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::buffer(view, false)
    }
}

impl<'a, T: Element> From<ViewMut<'a, T>> for Argument<'a> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self::buffer(view.0, true)
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.view().into()
    }
}

impl<'a, T: Element> From<&'a SharedBuffer<T>> for Argument<'a> {
    fn from(buffer: &'a SharedBuffer<T>) -> Self {
        buffer.view().into()
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.view_mut().into()
    }
}

impl<'a, T: Element> From<&'a ViewMut<'_, T>> for Argument<'a> {
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        view.0.into()
    }
}

impl<'a, T: Element> From<&'a mut ViewMut<'_, T>> for Argument<'a> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        ViewMut::from(view).into()
    }
}

/// What can be given for a uniform of type `T`: a `T`, or a buffer whose first element is one.
///
/// The device reads a buffer when the launch runs, so an earlier launch can compute it.
pub trait Uniform<'a, T>: sealed::Uniform<'a, T> {}

impl<'a, T, U: sealed::Uniform<'a, T>> Uniform<'a, T> for U {}

impl<'a, T: Element> sealed::Uniform<'a, T> for T {
    #[inline]
    fn push_to(self, call: &mut Call<'a>, name: &'a str) {
        call.push_values(name, &[self]);
    }
}

macro_rules! uniforms_in_buffers {
    ($($buffer:ty),*) => {$(
        impl<'a, T: Element> sealed::Uniform<'a, T> for $buffer {
            fn push_to(self, call: &mut Call<'a>, name: &'a str) {
                call.push_buffer(name, self.into());
            }
        }
    )*};
}

uniforms_in_buffers!(View<'a, T>, &'a Buffer<T>, &'a SharedBuffer<T>);

/// A kernel with its arguments. Give it a grid to make a [`Launch`].
///
/// It comes from a function that `kernels!` wrote, or from [`Kernel::call`], which has an example.
/// Nothing is checked until [`crate::Stream::launch`].
#[derive(Debug)]
#[must_use = "give it a grid with `over` or `groups`, and pass that to `Stream::launch`"]
pub struct Call<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) arguments: SmallVec<[(&'a str, Argument<'a>); 5]>,
    pub(crate) values: SmallVec<[u8; 256]>,
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn new(kernel: &'a Kernel) -> Self {
        Self {
            kernel,
            arguments: SmallVec::new(),
            values: SmallVec::new(),
        }
    }

    /// The kernel that will run.
    pub fn kernel(&self) -> &'a Kernel {
        self.kernel
    }

    /// Runs another kernel that has the same bindings, such as one whose overrides were set at run
    /// time.
    pub fn with_kernel(self, kernel: &'a Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Gives a buffer, or a range of one, for the storage binding `name`.
    ///
    /// A uniform takes one too. Its value is then the start of the buffer when the launch runs.
    #[inline]
    pub fn bind(mut self, name: &'a str, buffer: impl Into<Argument<'a>>) -> Self {
        self.push_buffer(name, buffer.into());
        self
    }

    /// Gives the value of the uniform or immediate `name`.
    #[inline]
    pub fn value<T: Element>(self, name: &'a str, value: T) -> Self {
        self.values(name, &[value])
    }

    /// Gives the value of the uniform or immediate `name` as consecutive elements, or as raw bytes.
    #[inline]
    pub fn values<T: Element>(mut self, name: &'a str, values: &[T]) -> Self {
        self.push_values(name, values);
        self
    }

    /// For the code that `kernels!` writes: [`Self::bind`], without copying the whole call.
    #[doc(hidden)]
    #[inline]
    pub fn push_buffer(&mut self, name: &'a str, buffer: Argument<'a>) {
        self.arguments.push((name, buffer));
    }

    /// The same for a uniform that may be in a buffer.
    #[doc(hidden)]
    #[inline]
    pub fn push_uniform<T>(&mut self, name: &'a str, uniform: impl Uniform<'a, T>) {
        uniform.push_to(self, name);
    }

    /// The same for [`Self::values`].
    #[doc(hidden)]
    #[inline]
    pub fn push_values<T: Element>(&mut self, name: &'a str, values: &[T]) {
        let (start, bytes) = (self.values.len(), size_of_val(values));
        // A binding is whole words, but a value of 16-bit numbers may end halfway through one.
        let alignment = T::SCALAR.map_or(align_of::<T>() as u32, Scalar::bytes);
        let padding = if alignment == 2 { bytes % 4 } else { 0 };
        let payload = if self.values.try_reserve(bytes + padding).is_ok() {
            self.values.extend_from_slice(bytemuck::cast_slice(values));
            self.values.extend_from_slice(&[0; 4][..padding]);
            Payload::Value(start..self.values.len())
        } else {
            Payload::Uncopied(bytes as u64)
        };
        self.arguments.push((
            name,
            Argument {
                payload,
                element: ElementType::of::<T>(),
            },
        ));
    }

    /// Runs at least this many invocations along each axis. It is rounded up to whole workgroups,
    /// so the kernel must ignore the extra ones.
    #[inline]
    pub fn over(self, invocations: impl Grid) -> Launch<'a> {
        Launch {
            call: self,
            grid: invocations.axes(),
            in_groups: false,
            counts: None,
            cost: 0,
        }
    }

    /// Runs this many workgroups along each axis.
    #[inline]
    pub fn groups(self, groups: impl Grid) -> Launch<'a> {
        Launch {
            in_groups: true,
            ..self.over(groups)
        }
    }

    /// Like [`Self::over`], with the invocations that `counts` holds when the launch runs, up to `max`.
    /// The host does not wait for them.
    ///
    /// `counts` has a number for each of the first one, two or three axes, and any other axis has
    /// its size in `max`. Keep `max` tight, since CUDA starts that many and ends the extra ones at once.
    ///
    /// ```
    /// # let stream = tripod::open("cpu")?.stream()?;
    /// let kernel = tripod::Kernel::from_wgsl(
    ///     "@group(0) @binding(0) var<uniform> count: u32;
    ///      @group(0) @binding(1) var<storage, read_write> x: array<u32>;
    ///      @compute @workgroup_size(64) fn mark(@builtin(global_invocation_id) id: vec3u) {
    ///          if id.x < count { x[id.x] = 1; }
    ///      }",
    /// )?;
    /// let count = stream.upload(&[1000u32])?; // or from `algorithms::compact`
    /// let mut x = stream.alloc::<u32>(4096)?;
    /// let call = kernel.call().bind("count", &count).bind("x", &mut x);
    /// stream.launch(call.over_indirect(&count, 4096))?;
    /// assert_eq!(stream.download(&x)?[999..1001], [1, 0]);
    /// # Ok::<(), tripod::Error>(())
    /// ```
    #[doc(alias = "dispatch_indirect")]
    pub fn over_indirect(self, counts: impl Into<View<'a, u32>>, max: impl Grid) -> Launch<'a> {
        Launch {
            counts: Some(counts.into().extent),
            ..self.over(max)
        }
    }

    /// Like [`Self::over_indirect`], where `counts` and `max` are workgroups.
    #[doc(alias = "dispatch_workgroups_indirect")]
    pub fn groups_indirect(self, counts: impl Into<View<'a, u32>>, max: impl Grid) -> Launch<'a> {
        Launch {
            in_groups: true,
            ..self.over_indirect(counts, max)
        }
    }
}

/// A kernel, its arguments and its grid, for [`crate::Stream::launch`].
#[derive(Debug)]
#[must_use = "pass it to `Stream::launch`"]
pub struct Launch<'a> {
    pub(crate) call: Call<'a>,
    pub(crate) grid: [i128; 3],
    pub(crate) in_groups: bool,
    /// The grid of an indirect launch, of which `grid` is the upper bound.
    pub(crate) counts: Option<Extent<'a>>,
    pub(crate) cost: u64,
}

impl Launch<'_> {
    /// States about how many multiply-adds, or operations as cheap, the whole grid does. For an
    /// indirect launch, that is the largest grid.
    ///
    /// A system resets a GPU that stays on one submission for a few seconds. So a launch that costs
    /// more than [`crate::Limits::launch_cost`] is submitted in parts, with its built-in ids still
    /// right, and takes one more uniform binding.
    #[inline]
    pub fn cost(mut self, operations: u64) -> Self {
        self.cost = operations;
        self
    }
}

/// A size along one, two or three axes: an integer, or an array of up to three.
pub trait Grid: sealed::Axes {}

mod sealed {
    pub trait Uniform<'a, T> {
        #[doc(hidden)]
        fn push_to(self, call: &mut super::Call<'a>, name: &'a str);
    }

    pub trait Axes {
        #[doc(hidden)]
        fn axes(self) -> [i128; 3];
    }
}

macro_rules! grids {
    ($($integer:ty),*) => {$(
        grids!($integer: $integer, x => [x, 1, 1]);
        grids!($integer: [$integer; 1], [x] => [x, 1, 1]);
        grids!($integer: [$integer; 2], [x, y] => [x, y, 1]);
        grids!($integer: [$integer; 3], axes => axes);
    )*};
    ($integer:ty: $grid:ty, $pattern:pat => $axes:expr) => {
        impl Grid for $grid {}

        impl sealed::Axes for $grid {
            fn axes(self) -> [i128; 3] {
                let $pattern = self;
                $axes.map(|axis: $integer| axis as i128)
            }
        }
    };
}

// `i32` is here because it is the type of a bare literal.
grids!(usize, u64, u32, i32);
