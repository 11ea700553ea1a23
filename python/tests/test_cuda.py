"""The order of work on CUDA, and how long memory is kept.

The simulated driver runs nothing until someone waits for it, so there a missing dependency gives a wrong answer.
"""

import ctypes
import sys
import threading

import numpy as np
import pytest
from common import raises, run_script, saxpy
from producers import CudaArray, Producer, read_capsule

DEFAULT_STREAM, PER_THREAD_STREAM = 1, 2


def full(value):
    return np.full(64, value, np.float32)


def launch(cuda, x, y):
    cuda.device.launch(saxpy(a=2, x=x, y=y).over(64))


@pytest.fixture(params=["C API", "Python"])
def torch(request, cuda, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", cuda.as_torch(request.param == "C API"))
    return sys.modules["torch"]


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)


def consume(cuda, buffer, stream, **options):
    capsule = buffer.__dlpack__(stream=stream, **options)
    tensor = read_capsule(capsule).tensor
    assert (tensor.device_type, tensor.device_id) == buffer.__dlpack_device__() == (2, 0)
    array = CudaArray(cuda, tensor.data, buffer.dtype, buffer.shape)
    array.keep = capsule
    return array


def test_a_launch_follows_its_producers_work_and_precedes_the_default_streams(cuda, no_torch):
    x, y = cuda.array(full(1)), cuda.array(full(10))
    launch(cuda, x, y)
    assert x.streams == y.streams == [DEFAULT_STREAM]
    assert cuda.read(y, DEFAULT_STREAM).tolist() == [12] * 64


def test_a_producers_memory_is_kept_until_the_work_is_done(cuda):
    x, y = cuda.array(full(1)), cuda.array(full(10))
    launch(cuda, x, y)
    assert (x.deleted, y.deleted) == (0, 0)
    cuda.device.synchronize()
    assert (x.deleted, y.deleted) == (1, 1)


def test_later_launches_release_it_too(cuda):
    x, y = cuda.array(full(1)), cuda.array(full(10))
    launch(cuda, x, y)
    cuda.call("cuCtxSynchronize")
    launch(cuda, cuda.array(full(1)), cuda.array(full(1)))
    assert (x.deleted, y.deleted) == (1, 1)


def test_a_refused_launch_releases_it_at_once(cuda):
    x, y = cuda.array(full(1)), cuda.array(np.ones(64))
    with raises(TypeError, "`y`"):
        launch(cuda, x, y)
    assert (x.deleted, y.deleted) == (1, 1)


def test_a_launch_goes_on_torchs_current_stream(cuda, torch):
    for stream in cuda.new_stream(), cuda.new_stream(), 0, PER_THREAD_STREAM:
        cuda.stream = stream
        x, y = cuda.array(full(1)), cuda.array(full(10), torch.Tensor)
        launch(cuda, x, y)
        assert (x.streams, y.streams, y.deleted) == ([cuda.stream or DEFAULT_STREAM], [-1], 1)
        assert cuda.read(y, cuda.stream).tolist() == [12] * 64


def test_a_launch_goes_on_cupys_current_stream(cuda, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cuda.as_cupy())
    y = cuda.array(full(10))
    launch(cuda, cuda.device.upload(full(1)), y)
    assert (y.streams, y.deleted) == ([cuda.stream], 1)
    assert cuda.read(y, cuda.stream).tolist() == [12] * 64


def test_buffers_are_ordered_between_torchs_streams(cuda, torch):
    y = cuda.device.upload(full(10))
    for stream in cuda.new_stream(), 0, cuda.new_stream():
        cuda.stream = stream
        launch(cuda, cuda.array(full(1), torch.Tensor), y)
    cuda.stream = cuda.new_stream()
    launch(cuda, cuda.device.upload(full(100)), y)
    cuda.stream = cuda.new_stream()
    assert y.numpy().tolist() == [216] * 64


def test_synchronize_waits_for_every_stream(cuda, torch):
    y = cuda.array(full(10), torch.Tensor)
    launch(cuda, cuda.array(full(1), torch.Tensor), y)
    cuda.stream = cuda.new_stream()
    cuda.device.synchronize()
    assert cuda.read(y, cuda.new_stream()).tolist() == [12] * 64


def test_a_consumers_stream_waits_for_an_export_and_may_then_go(cuda, no_torch):
    x = cuda.device.upload(full(1))
    for options in {}, {"copy": True, "max_version": (1, 0)}:
        y, stream = cuda.device.zeros(64), cuda.new_stream()
        launch(cuda, x, y)
        assert cuda.read(consume(cuda, y, stream, **options), stream).tolist() == [2] * 64
        cuda.call("cuStreamDestroy_v2", stream)
        launch(cuda, x, y)
        assert y.numpy().tolist() == [4] * 64
    with raises(ValueError, "`y`", "overlaps"):
        launch(cuda, consume(cuda, y, None), y)


def test_exported_memory_is_not_reused_before_its_consumers_work_is_done(cuda, no_torch):
    kept = cuda.array(full(0))
    shared = consume(cuda, cuda.device.upload(full(7)), cuda.stream)
    cuda.call("cuMemcpyDtoDAsync_v2", kept.address, shared.address, 256, cuda.stream)
    del shared
    assert cuda.device.upload(full(9)).numpy()[0] == 9
    assert cuda.numpy(kept).tolist() == [7] * 64


def test_only_this_gpus_memory_is_taken(cuda):
    x, y = cuda.array(full(1)), cuda.array(full(10))
    cuda.device.synchronize()
    launch(cuda, Producer(x.address, "f4", (64,), (13, 0)), y)
    assert cuda.numpy(y).tolist() == [12] * 64
    for device, text in ((2, 1), "on cuda:1"), ((3, 0), "host"):
        with raises(ValueError, "binding `x`", text, "cuda:0"):
            launch(cuda, Producer(x.address, "f4", (64,), device), y)
    with raises(ValueError, "on cuda:0", "from the host"):
        cuda.device.upload(x)


def test_a_launch_leaves_the_threads_context_alone(cuda):
    x, y, seen = cuda.device.zeros(64), cuda.device.zeros(64), ctypes.c_void_p(1)

    def work():
        launch(cuda, x, y)
        cuda.call("cuCtxGetCurrent", ctypes.byref(seen))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert seen.value is None


def test_a_fault_loses_the_device_and_releases_the_arrays(cuda):
    if cuda.device.info.kind != "simulated":
        pytest.skip("it would fault a real GPU")
    run_script("""
        import tripod
        from common import raises, saxpy
        from producers import Cuda, CudaArray

        cuda = Cuda(tripod.open("cuda"))
        unmapped = CudaArray(cuda, 1 << 20, "f4", (64,))
        cuda.device.launch(saxpy(a=1, x=unmapped, y=cuda.device.zeros(64)).over(64))
        for _ in range(2):
            with raises(tripod.DeviceLost, "error 700"):
                cuda.device.synchronize()
        assert unmapped.deleted == 1
    """)
