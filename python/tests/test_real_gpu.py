"""PyTorch, CuPy and JAX on a real GPU. It is collected only if it is named on the command line.

Each test of order first keeps the stream busy, so that work on any other would run too early.
"""

import os

import numpy as np
import pytest
import torch
from common import kernel, raises, run_script, saxpy

import tripod

N = 1 << 20
BUSY_CYCLES = 200_000_000


@pytest.fixture
def device():
    device = tripod.open("cuda")
    device.load(saxpy)
    yield device
    device.synchronize()


def launch(device, x, y):
    device.launch(saxpy(a=2, x=x, y=y).over(N))


@pytest.mark.parametrize("is_default", [True, False])
def test_a_launch_is_ordered_on_torchs_current_stream_and_does_not_wait(device, is_default):
    stream = torch.cuda.default_stream() if is_default else torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x, y = torch.zeros(N, device="cuda"), torch.ones(N, device="cuda")
        # Loading one of PyTorch's kernels may wait for the GPU.
        x.fill_(1).mul_(2)
        torch.cuda._sleep(BUSY_CYCLES)
        x.fill_(3)
        launch(device, x, y)
        assert not stream.query()
        del x
        torch.zeros(N, device="cuda")
        assert (y * 2).unique().tolist() == [14]


@pytest.mark.parametrize(
    ("element", "dtype", "width"),
    [("f32", torch.float32, 1), ("vec4f", torch.float32, 4), ("f16", torch.float16, 1), ("vec4h", torch.float16, 4)],
)
def test_a_slice_may_start_at_any_element(device, element, dtype, width):
    add = kernel("y[i] += x[i];", "enable f16;", 64, x=f"read array<{element}>", y=f"write array<{element}>")
    for first in range(9):
        size = 67 * width
        x, y = torch.arange(size + 9, device="cuda").to(dtype), torch.ones(size + 9, device="cuda", dtype=dtype)
        expected = y.clone()
        expected[first : first + size] += x[1 : 1 + size]
        device.launch(add(x=x[1 : 1 + size], y=y[first : first + size]).over(128))
        assert torch.equal(y, expected)


def test_buffers_are_ordered_with_torch_in_both_directions(device):
    x, y = device.upload(np.ones(N, np.float32)), device.zeros(N)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        launch(device, x, y)
    with torch.cuda.stream(torch.cuda.Stream()):
        shared = torch.from_dlpack(y)
        assert shared.unique().tolist() == [2]
        torch.cuda._sleep(BUSY_CYCLES)
        shared += 1
        launch(device, x, y)
    assert np.unique(y.numpy()).tolist() == [5]


def test_a_uniform_may_be_a_tensor_on_the_gpu(device):
    x, y = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda")
    device.launch(saxpy(a=x.sum(), x=x, y=y).over(4))
    assert y.tolist() == [4] * 4


def test_nothing_is_copied_between_devices(device):
    on_gpu, pinned, cpu = torch.ones(N, device="cuda"), torch.ones(N).pin_memory(), tripod.open("cpu")
    for x in torch.ones(N), pinned:
        with raises(ValueError, "binding `x`", "host"):
            launch(device, x, on_gpu)
    with raises(ValueError, "binding `x`", "cuda:0"):
        launch(cpu, on_gpu, pinned)
    launch(cpu, torch.ones(N), pinned)
    assert pinned.unique().tolist() == [3]


def test_a_graph_captures_a_launch(device):
    x, y, graph = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch(device, x, y)
    assert y.unique().tolist() == [0]
    graph.replay()
    graph.replay()
    assert y.unique().tolist() == [4]


def test_what_a_graph_cannot_capture_is_an_exception():
    run_script("""
        import contextlib, torch, tripod
        from common import raises

        device = tripod.open("cuda")
        torch.zeros(1, device="cuda")
        with contextlib.suppress(RuntimeError), torch.cuda.graph(torch.cuda.CUDAGraph()), raises(tripod.Error):
            device.synchronize()
    """)


@pytest.mark.parametrize("is_default", [True, False])
def test_cupy_sees_the_result_with_no_wait(device, is_default):
    import cupy

    stream = cupy.cuda.Stream.null if is_default else cupy.cuda.Stream(non_blocking=True)
    spin = kernel("for (var n = 0u; n < 20000000; n++) { x[0] = sin(x[0]); }", x="write array<f32>")
    device.load(spin)
    with stream:
        x, y = cupy.asarray(np.ones(N + 1, np.float32)), cupy.asarray(np.ones(N, np.float32))
        device.launch(spin(x=x[:1]).groups(1))
        launch(device, x[1:], y)
        assert np.unique(y.get()).tolist() == [3]
        buffer = device.zeros(N)
        launch(device, y, buffer)
        assert np.unique(cupy.from_dlpack(buffer).get()).tolist() == [6]


def test_managed_memory_is_taken(device):
    import cupy

    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        y = cupy.asarray(np.ones(N, np.float32))
    launch(device, torch.ones(N, device="cuda"), y)
    device.synchronize()
    assert np.unique(y.get()).tolist() == [3]


def test_jaxs_arrays_are_read_and_kept(device):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    y = device.zeros(N)
    torch.cuda._sleep(BUSY_CYCLES)
    launch(device, jax.device_put(np.full(N, 3, np.float32)), y)
    jax.device_put(np.zeros(N, np.float32)).block_until_ready()
    assert np.unique(np.asarray(jax.numpy.from_dlpack(y))).tolist() == [6]
