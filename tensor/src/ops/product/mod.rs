//! Launches the products of `kernels/product/`, for `matmul` and `conv2d`.

mod cooperative;
mod plan;
mod variant;

use std::sync::LazyLock;

use tripod::{Element, Execution, Kernel, View, ViewMut, host};

pub(crate) use self::cooperative::Checked;
pub use self::cooperative::TensorCores;
pub(super) use self::plan::{MAX_THIN_ROWS, Plan};
use crate::layout::Layout;
use crate::{DType, Device, Result, Tensor};

tripod::kernels! {
    pub(super) mod matmul = [
        "kernels/product/product.wgsl",
        "kernels/product/elements/f32.wgsl",
        "kernels/product/fetch.wgsl",
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/matmul.wgsl",
        "kernels/product/precompiled/settings.wgsl",
        "kernels/product/precompiled/matmul.wgsl",
    ];
    pub(super) mod forward = [
        "kernels/relu.wgsl",
        "kernels/product/product.wgsl",
        "kernels/product/elements/f32.wgsl",
        "kernels/product/fetch.wgsl",
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/forward.wgsl",
        "kernels/product/precompiled/settings.wgsl",
        "kernels/product/precompiled/forward.wgsl",
    ];
    mod of_input = [
        "kernels/product/product.wgsl",
        "kernels/product/elements/f32.wgsl",
        "kernels/product/fetch.wgsl",
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/input_gradient.wgsl",
        "kernels/product/precompiled/settings.wgsl",
        "kernels/product/precompiled/input_gradient.wgsl",
    ];
    mod of_weight = [
        "kernels/product/product.wgsl",
        "kernels/product/elements/f32.wgsl",
        "kernels/product/fetch.wgsl",
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/weight_gradient.wgsl",
        "kernels/product/precompiled/settings.wgsl",
        "kernels/product/precompiled/weight_gradient.wgsl",
    ];
    mod op = ["kernels/product/add_splits.wgsl", "kernels/relu.wgsl"];
}

/// What is multiplied. Each has a WGSL file that says where its matrices lie.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Matmul,
    Forward,
    InputGradient,
    WeightGradient,
}

impl Operation {
    /// Its precompiled tiled kernel, which host routines are attached to.
    pub fn tiled(self) -> &'static Kernel {
        match self {
            Self::Matmul => matmul::matmul::kernel(),
            Self::Forward => forward::conv2d::kernel(),
            Self::InputGradient => of_input::conv2d_input_gradient::kernel(),
            Self::WeightGradient => of_weight::conv2d_weight_gradient::kernel(),
        }
    }

    fn thin(self) -> &'static Kernel {
        match self {
            Self::Matmul => matmul::matmul_thin::kernel(),
            Self::Forward => forward::conv2d_thin::kernel(),
            Self::InputGradient => of_input::conv2d_input_gradient_thin::kernel(),
            Self::WeightGradient => of_weight::conv2d_weight_gradient_thin::kernel(),
        }
    }
}

/// One side of a product. Its lines are the left one's rows, or the right one's columns.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub words: View<'a, u32>,
    /// Whether its depth is the closer side in memory, and not its lines.
    pub depth_is_adjacent: bool,
    /// Along that side it is made of aligned vectors, of any power of two that divides this.
    pub alignment: usize,
    /// Along the other side, it is made of stretches of this many elements at one stride.
    pub stretch: usize,
    pub is_flipped: bool,
}

/// What a product may round to fewer digits than an `f32` has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    /// Its result, to the operands' type, and factors of `f32` if the device's TF32 switch is on.
    Usual,
    Nothing,
}

impl Rounding {
    /// The type that the result has in the end.
    pub fn result(self, operands: DType) -> DType {
        match self {
            Self::Usual => operands,
            Self::Nothing => DType::F32,
        }
    }
}

/// A batch of products, none of whose sizes is zero. If their sizes differ, these are the largest.
pub(super) struct Products<'a> {
    pub operation: Operation,
    /// That of both operands.
    pub dtype: DType,
    pub rounding: Rounding,
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub operands: [Operand<'a>; 2],
    /// The same as an operand's, for the result's columns.
    pub result_alignment: usize,
    /// Whether ReLU follows. The kernel does that itself, except with split-K.
    pub relu: bool,
    /// A kernel with the host routine to run, if there is one for this device and these sizes.
    pub routine: Option<&'a Kernel>,
}

/// Whether the device says that it runs host routines. One that does not must get the plain kernels:
/// it may pass its work on to the CPU, which would run a routine on params that were meant for WGSL.
///
/// An unoptimised build uses none, because the WGSL is then far faster than they are.
pub(super) fn runs_host_routines(device: &Device) -> Result<bool> {
    // It is never launched. Being small, it costs a GPU little to load.
    static PROBE: LazyLock<Kernel> =
        LazyLock::new(|| host::attach(op::add_splits::kernel(), "probe", |_| Ok(())));
    Ok(!cfg!(unoptimised) && device.raw().load(&PROBE)? == Execution::Twin)
}

impl Products<'_> {
    pub fn result(&self) -> DType {
        self.rounding.result(self.dtype)
    }

    /// Chooses a kernel and launches it, with `others` for the operation's own bindings. With more
    /// than one split-K slice, a second kernel then adds the partial sums.
    ///
    /// The result has its final type where the kernel can pack it, and is otherwise `f32`.
    pub fn run<P: Element>(
        &self,
        device: &Device,
        shape: &[usize],
        others: &[(&str, View<'_, u32>)],
        params: impl FnOnce(&Plan) -> P,
    ) -> Result<Tensor> {
        let dense = Layout::dense(shape)?;
        let len = dense.numel();
        let plan = Plan::new(device, self, len)?;
        let mut result = device.alloc_words(&dense, plan.result)?;
        let launch = |output| self.launch(device, &plan, params(&plan), others, output);
        if plan.splits == 1 {
            launch(result.view_mut())?;
        } else {
            let mut partials = device.alloc::<f32>([plan.splits as usize, len])?;
            launch(partials.view_mut().cast()?)?;
            let params = op::Splits::new(len as u32, plan.splits, self.relu.into());
            let sums = result.view_mut().cast()?.overwritten();
            device.enqueue(op::add_splits(params, &partials, sums).over(len))?;
        }
        Ok(Tensor::wrap(device, result, plan.result, dense))
    }

    /// A kernel that takes these operands in any layout, and writes `f32`s.
    pub fn thin_kernel(&self, device: &Device) -> Result<Kernel> {
        variant::Variant::new(device, self, variant::Method::Thin, 1).kernel(device)
    }

    /// Variants differ in their bindings, and in their types. Bytes fit any.
    fn launch(
        &self,
        device: &Device,
        plan: &Plan,
        params: impl Element,
        others: &[(&str, View<'_, u32>)],
        result: ViewMut<'_, u32>,
    ) -> Result<()> {
        let [left, right] = self.operands.map(|it| it.words);
        let mut call = plan.kernel.call().value("params", params);
        call = call.bind("left_values", left.cast::<u8>()?);
        call = call.bind("right_values", right.cast::<u8>()?);
        call = call.bind("result", result.cast::<u8>()?.overwritten());
        let vectors = [("left_vectors", left), ("right_vectors", right)];
        for binding in &plan.kernel.interface().bindings[4..] {
            let mut all = vectors.iter().chain(others);
            if let Some(&(name, words)) = all.find(|it| it.0 == binding.name) {
                let bytes = device.at_least(binding.min_bytes, words.cast()?)?;
                call = call.bind(name, bytes);
            }
        }
        device.enqueue(call.groups(plan.groups).cost(plan.cost))
    }
}
