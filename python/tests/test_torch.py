"""`tripod.torch`, on the CPU and, where PyTorch has it, on CUDA."""

import os
import subprocess
import sys
import textwrap
import weakref

import pytest
import torch
from torch import Tensor
from torch.testing import assert_close

import tripod
import tripod.torch
from tripod.torch import Plan, operator

pytestmark = pytest.mark.torch

PLACES = ["cpu", *(f"cuda:{at}" for at in range(torch.cuda.device_count()))]


@pytest.fixture(params=PLACES)
def place(request):
    torch.manual_seed(0)
    torch.compiler.reset()
    return torch.device(request.param)


def kernel(name, bindings, body):
    """`bindings` is such as `a: uniform f32, x: read f32, y: read_write f32`. The body has the index `i`."""
    lines = ["struct Affine { scale: f32, shift: f32 }"]
    for at, binding in enumerate(bindings.split(", ")):
        variable, kind, element = binding.replace(":", "").split()
        space, ty = ("uniform", element) if kind == "uniform" else (f"storage, {kind}", f"array<{element}>")
        lines.append(f"@group(0) @binding({at}) var<{space}> {variable}: {ty};")
    entry = f"@compute @workgroup_size(32) fn {name}(@builtin(global_invocation_id) id: vec3u)"
    return tripod.Kernel("\n".join([*lines, f"{entry} {{ let i = id.x; {body} }}"]))


PRODUCT = kernel(
    "product",
    "a: uniform f32, x: read f32, w: read f32, y: read_write f32",
    "if i < arrayLength(&y) { y[i] = a * x[i] * w[i]; }",
)
PRODUCT_BACKWARD = kernel(
    "product_backward",
    "a: uniform f32, x: read f32, w: read f32, grad_y: read f32, grad_x: read_write f32, grad_w: read_write f32",
    "if i < arrayLength(&x) { grad_x[i] = a * w[i] * grad_y[i]; grad_w[i] = a * x[i] * grad_y[i]; }",
)


@operator("tests::product", PRODUCT, PRODUCT_BACKWARD)
def product(x: Tensor, w: Tensor, a: float = 2.0) -> Plan:
    """a * x * w"""
    return Plan({"y": torch.empty_like(x)}, over=x.numel())


# A struct, a keyword-only parameter, two outputs with gradients, and a saved output in place of the input.
PAIR = kernel(
    "pair",
    "affine: uniform Affine, x: read f32, line: read_write f32, curve: read_write f32",
    "if i < arrayLength(&x) { line[i] = affine.scale * x[i] + affine.shift; curve[i] = exp(x[i]); }",
)
PAIR_BACKWARD = kernel(
    "pair_backward",
    "affine: uniform Affine, curve: read_write f32, grad_line: read f32, grad_curve: read f32, grad_x: read_write f32",
    "if i < arrayLength(&curve) { grad_x[i] = affine.scale * grad_line[i] + curve[i] * grad_curve[i]; }",
)


@operator("tests::pair", PAIR, PAIR_BACKWARD)
def pair(x: Tensor, *, scale: float = 3.0) -> Plan:
    affine = {"scale": scale, "shift": 1.0}
    return Plan(
        {"affine": affine, "curve": torch.empty_like(x), "line": torch.empty_like(x)}, groups=(x.numel() + 31) // 32
    )


# An integer output, a uniform from a stride, and a grid of its own for the backward kernel.
ROW_MAX = kernel(
    "row_max",
    "stride: uniform u32, x: read f32, best: read_write f32, index: read_write i32",
    """if i < arrayLength(&best) {
        var at = 0u;
        for (var j = 1u; j < stride; j++) { if x[i * stride + j] > x[i * stride + at] { at = j; } }
        best[i] = x[i * stride + at];
        index[i] = i32(at);
    }""",
)
ROW_MAX_BACKWARD = kernel(
    "row_max_backward",
    "stride: uniform u32, index: read i32, grad_best: read f32, grad_x: read_write f32",
    "if i < arrayLength(&grad_x) && i32(i % stride) == index[i / stride] { grad_x[i] = grad_best[i / stride]; }",
)


@operator("tests::row_max", ROW_MAX, ROW_MAX_BACKWARD)
def row_max(x: Tensor) -> Plan:
    rows = x.shape[0]
    outputs = {"best": x.new_empty(rows), "index": x.new_empty(rows, dtype=torch.int32)}
    return Plan({"stride": x.stride(0), **outputs}, over=rows, backward_over=x.numel())


def random(place, *shape):
    return torch.randn(*shape, device=place, requires_grad=True)


def assert_same(ours, theirs, inputs, retain_graph=True):
    """Values, and gradients for a random weighting of them."""
    assert_close(ours, theirs)
    weights = torch.randn_like(theirs)
    assert_close(*(torch.autograd.grad(it, inputs, weights, retain_graph) for it in (ours, theirs)))


def test_values_and_gradients_with_and_without_a_default(place):
    x, w = random(place, 7, 11), random(place, 7, 11)
    assert_same(product(x, w), 2 * x * w, (x, w))
    assert_same(product(x, a=-0.5, w=w), -0.5 * x * w, (x, w))
    assert_same(torch.ops.tests.product(x, x, 3), 3 * x * x, x)
    assert product(x, w).device == place
    assert product.__doc__ == "a * x * w"


def test_inputs_and_gradients_may_have_any_strides_and_offset(place):
    x, w = random(place, 11, 7), random(place, 200)
    for view in (w[1:78].view(7, 11), w[:154:2].view(7, 11), w[3:14].expand(7, 11)):
        ours, theirs = product(x.T, view), 2 * x.T * view
        assert_same(ours.T, theirs.T, (x, w))
        # The gradient of a sum is one element, expanded.
        assert_close(*(torch.autograd.grad(it.sum(), (x, w)) for it in (ours, theirs)))


def test_a_tensor_with_no_axes(place):
    x, w = random(place, ()), random(place, ())
    assert_same(product(x, w), 2 * x * w, (x, w))


def test_a_tensor_may_be_a_uniform(place):
    @operator("tests::tensor_uniform", PRODUCT, PRODUCT_BACKWARD)
    def op(x: Tensor, w: Tensor, a: Tensor) -> Plan:
        return Plan({"y": torch.empty_like(x)}, over=x.numel())

    x, a = random(place, 9), torch.tensor([0.0, 5.0], device=place)[1]
    assert_same(op(x, x, a), a * x * x, x)


def test_an_input_that_needs_no_gradient_gets_none(place):
    x, w = random(place, 40), torch.randn(40, device=place)
    product(x, w).sum().backward()
    assert_close(x.grad, 2 * w)
    assert w.grad is None
    assert not product(w, w).requires_grad
    with torch.inference_mode():
        assert_close(product(x + 1, w), 2 * (x + 1) * w)


def test_either_of_two_outputs_may_go_unused(place):
    x = random(place, 50)
    line, curve = pair(x, scale=0.5)
    assert_same(line, 0.5 * x + 1, x)
    assert_same(curve, x.exp(), x)
    assert_same(line * curve, (0.5 * x + 1) * x.exp(), x)
    assert_same(pair(x)[0], 3 * x + 1, x)


def test_an_integer_output_is_saved_and_has_no_gradient(place):
    x = random(place, 9, 40)
    for view in (x, x.T):
        (best, index), expected = row_max(view), view.max(dim=1)
        assert not index.requires_grad
        assert_close(index, expected.indices.int())
        assert_same(best, expected.values, x)


def test_only_what_the_backward_kernel_binds_is_saved(place):
    x = random(place, 5, 6)
    unread = x + 1
    reference = weakref.ref(unread)
    best, _ = row_max(unread)
    del unread
    assert reference() is None
    assert_same(best, (x + 1).amax(dim=1), x)

    read = x + 1
    y = product(read, x)
    read += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_empty_tensors(place):
    x = random(place, 0, 3)
    assert_same(product(x, x), x * x, x)
    best, index = row_max(x)
    assert best.shape == index.shape == (0,)
    assert torch.autograd.grad(best.sum(), x)[0].shape == (0, 3)


def test_a_second_derivative_is_refused(place):
    x = random(place, 5)
    for y in (product(x, x), pair(x)[1]):
        (grad,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        with pytest.raises(NotImplementedError, match="tests::p.* has no second derivative"):
            (grad + x).sum().backward()


def test_with_no_backward_kernel_there_is_no_gradient(place):
    @operator("tests::forward_only", PRODUCT)
    def forward_only(x: Tensor, w: Tensor) -> Plan:
        return Plan({"a": 1.0, "y": torch.empty_like(x)}, over=x.numel())

    x = random(place, 5)
    assert_close(forward_only(x, x), x * x)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        forward_only(x, x).sum().backward()


def test_opcheck(place):
    x = random(place, 6, 5)
    torch.library.opcheck(product, (x, random(place, 5, 6).T.detach()))
    torch.library.opcheck(pair, (x,), {"scale": 0.25})
    torch.library.opcheck(row_max, (x,))


def test_inductor_compiles_one_graph_for_all_shapes(place):
    def ours(x, w):
        line, curve = pair(product(x.sin(), w.T, 0.5), scale=2.0)
        return row_max((line + curve).T)[0].cos()

    def theirs(x, w):
        y = 0.5 * x.sin() * w.T
        return (2 * y + 1 + y.exp()).amax(dim=0).cos()

    compiled = torch.compile(ours, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, columns in [(5, 7), (40, 3), (9, 33)]:
            x, w = random(place, rows, columns), random(place, columns, rows)
            assert_same(compiled(x, w), theirs(x, w), (x, w), retain_graph=False)


def test_work_is_ordered_on_the_current_stream(place):
    stream = torch.cuda.Stream(place) if place.type == "cuda" else None
    with torch.cuda.stream(stream):
        x = torch.ones(1 << 22, device=place, requires_grad=True)
        y = x
        for _ in range(20):
            y = product(y + 1, x.detach(), 1.0)
        y.sum().backward()
        assert (y == 21).all()
        assert (x.grad == 1).all()


def test_the_profile_of_its_device_has_both_kernels(place):
    device = tripod.torch.device(place)
    assert device is tripod.torch.device(str(place))
    assert device.name.startswith(str(place))
    x = random(place, 100)
    with device.profile() as profile:
        product(x, x).sum().backward()
    assert sorted(row.name for row in profile.rows) == ["product", "product_backward"]


def test_cpu_check_finds_a_bug_in_the_backward_kernel():
    racing = kernel("racing", "grad_y: read f32, grad_x: read_write f32", "grad_x[0] += grad_y[i];")

    @operator("tests::racing", PRODUCT, racing)
    def op(x: Tensor, w: Tensor, a: float) -> Plan:
        return Plan({"y": torch.empty_like(x)}, over=x.numel())

    x, plain = random("cpu", 32), tripod.torch.device("cpu")
    with pytest.raises(tripod.KernelBug, match="data race on `grad_x`"), tripod.torch.using("cpu:check") as checking:
        assert tripod.torch.device("cpu") is checking is not plain
        op(x, x, 1.0).sum().backward()
    assert tripod.torch.device("cpu") is plain


def test_blocks_may_be_left_in_any_order():
    first, second = tripod.torch.using("cpu:check"), tripod.torch.using("cpu:interpreter")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert tripod.torch.device("cpu").name == "cpu:interpreter"
    second.__exit__(None, None, None)
    assert tripod.torch.device("cpu").name == "cpu"


def test_devices_that_share_no_memory_are_refused():
    with pytest.raises(ValueError, match="only on cpu and cuda, and not on mps"):
        tripod.torch.device("mps")
    for name in ("wgpu", "cuda", "cpu:avx512,wgpu"):
        with pytest.raises(ValueError, match=f"not `{name}`"), tripod.torch.using(name):
            pass


@pytest.mark.parametrize("other", ["meta", *PLACES[1:]])
def test_mixed_devices_are_refused(other):
    with pytest.raises(ValueError, match=f"tests::product: `w` is on {other}, but `x` is on cpu"):
        product(torch.ones(3), torch.ones(3, device=other))


def test_a_wrong_type_names_the_binding(place):
    with pytest.raises(TypeError, match="`w`"):
        product(torch.ones(4, device=place), torch.ones(4, device=place, dtype=torch.float64))


def test_autocast_can_be_registered(place):
    @operator("tests::autocast", PRODUCT)
    def op(x: Tensor, w: Tensor, a: float) -> Plan:
        return Plan({"y": torch.empty_like(x)}, over=x.numel())

    op.register_autocast(place.type, torch.float32)
    x = torch.full((4,), 3, device=place, dtype=torch.bfloat16)
    with torch.autocast(place.type, torch.bfloat16):
        assert op(x, x, 1.0).tolist() == [9] * 4


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="SKIPPED: it needs fork")
def test_a_data_loaders_forked_worker_runs_operators():
    x = torch.ones(1 << 18)
    assert product(x, x).sum() == 2 << 18
    loader = torch.utils.data.DataLoader(
        [x, 2 * x],
        num_workers=1,
        multiprocessing_context="fork",
        collate_fn=lambda it: product(it[0], x).sum(),
        timeout=60,
    )
    assert list(loader) == [2 << 18, 4 << 18]


def test_a_name_needs_a_namespace():
    with pytest.raises(ValueError, match="`product` does not"):
        operator("product", PRODUCT)


def plain(x: Tensor, w: Tensor, a: float) -> Plan: ...
def lacks_w(x: Tensor, a: float) -> Plan: ...
def takes_y(x: Tensor, w: Tensor, y: Tensor) -> Plan: ...
def optional_w(x: Tensor, w: Tensor | None) -> Plan: ...
def unannotated(x, w): ...


def backward(bindings):
    uses = "".join(f"_ = &{it.partition(':')[0]};" for it in bindings.split(", "))
    return kernel("backward", bindings, uses)


@pytest.mark.parametrize(
    ("function", "kernels", "message"),
    [
        (lacks_w, [PRODUCT], "reads `w`, but no Tensor parameter"),
        (takes_y, [PRODUCT], "may write `y`, but an operator cannot change its inputs"),
        (optional_w, [PRODUCT], "`w` must be one Tensor"),
        (unannotated, [PRODUCT], "no parameter is annotated as a Tensor"),
        (plain, [backward("x: read f32")], "has no `read_write` binding"),
        (plain, ["@compute fn f() {}"], "expected a tripod.Kernel, not str"),
        (plain, [PRODUCT, backward("dy: read f32")], "binds `dy`, which is no input or output"),
        (plain, [PRODUCT, backward("grad_y: read f32")], "writes no input's gradient, such as `grad_x`"),
        (plain, [PRODUCT, backward("grad_x: read_write f32")], "reads no output's gradient, such as `grad_y`"),
        (plain, [PRODUCT, backward("grad_x: read f32")], "declare `grad_x` as `var<storage, read_write>`"),
        (plain, [PRODUCT, backward("grad_y: read_write f32")], "declare `grad_y` as `var<storage, read>`"),
        (plain, [PRODUCT, backward("x: read_write f32")], "declare `x` as `var<storage, read>`"),
    ],
)
def test_a_faulty_definition_is_refused_at_once(function, kernels, message):
    with pytest.raises(TypeError, match=message):
        operator("tests::faulty", *kernels)(function)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (lambda y: y, "must return a Plan, and not Tensor"),
        (lambda y: Plan({"a": 1.0}, over=1), "needs a new tensor for the output `y`"),
        (lambda y: Plan({"y": y, "b": 1.0}, over=1), "has `b`, which no kernel binds"),
        (lambda y: Plan({"y": y, "a": 1.0, "w": y + 1}, over=1), "`w` is no output"),
        (lambda y: Plan({"y": y}, over=1), "`a`"),
        (lambda y: Plan({"y": y}), "either `over` or `groups`"),
        (lambda y: Plan({"y": y}, over=1, backward_over=1, backward_groups=1), "not both"),
    ],
)
def test_a_faulty_plan_is_refused(plan, message):
    @operator("tests::faulty_plan", PRODUCT)
    def op(x: Tensor, w: Tensor) -> Plan:
        return plan(torch.empty_like(x))

    with pytest.raises(TypeError, match=message):
        op(torch.ones(1), torch.ones(1))


def run(program, *arguments, **variables):
    command = [sys.executable, "-c", textwrap.dedent(program), *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_cached_graph_does_not_outlive_an_edit_to_the_backward_kernel(tmp_path):
    program = """
        import sys, torch, tripod, tripod.torch
        saved = sys.argv[1]
        source = f'''
            @group(0) @binding(0) var<storage> x: array<f32>;
            @group(0) @binding(1) var<storage, read_write> y: array<f32>;
            @group(0) @binding(2) var<storage> grad_y: array<f32>;
            @group(0) @binding(3) var<storage, read_write> grad_x: array<f32>;
            @compute @workgroup_size(1) fn forward() {{ y[0] = 2 * x[0]; }}
            @compute @workgroup_size(1) fn backward() {{ grad_x[0] = grad_y[0] * {saved}[0]; }}'''

        @tripod.torch.operator("tests::edited", *(tripod.Kernel(source, entry=it) for it in ("forward", "backward")))
        def edited(x: torch.Tensor) -> tripod.torch.Plan:
            return tripod.torch.Plan({"y": torch.empty_like(x)}, over=1)

        x = torch.tensor([3.0], requires_grad=True)
        torch.compile(lambda x: edited(x), fullgraph=True)(x).backward()
        print(x.grad.item())
    """
    assert [run(program, it, TORCHINDUCTOR_CACHE_DIR=str(tmp_path)) for it in "yx"] == ["6.0\n", "3.0\n"]


def test_a_graph_for_another_backward_kernel_is_refused():
    x = torch.ones(3)
    with pytest.raises(RuntimeError, match="made for another backward kernel"):
        torch.ops.tests.product_backward("y grad_y grad_x", x, x, x)
