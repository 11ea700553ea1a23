"""Tripod's own buffers."""

import gc

import numpy as np
import pytest
from common import kernel, raises, saxpy
from producers import IS_COPIED, Producer, read_capsule

import tripod


@pytest.mark.parametrize(
    "values",
    [
        np.arange(24, dtype="f4").reshape(2, 3, 4),
        np.arange(12).reshape(3, 4).T,
        np.arange(3, dtype="f2"),
        np.array([True]),
        np.array(2.5),
        np.zeros((0, 3), "u4"),
        np.array([(1, [2, 3])] * 2, [("a", "u4"), ("b", "f4", 2)]),
    ],
)
def test_an_array_comes_back_as_it_went(device, values):
    buffer = device.upload(values)
    assert (buffer.shape, buffer.dtype, buffer.nbytes) == (values.shape, values.dtype, values.nbytes)
    assert buffer.device is device
    np.testing.assert_array_equal(buffer.numpy(), values, strict=True)
    buffer = device.zeros(values.shape, values.dtype)
    np.testing.assert_array_equal(np.asarray(buffer), np.zeros_like(values), strict=True)
    buffer.write(values)
    np.testing.assert_array_equal(buffer.numpy(), values, strict=True)


def test_a_kernel_runs_on_buffers(device):
    values = np.arange(100, dtype=np.float32)
    x, y = device.upload(values), device.zeros(100)
    values[:] = 0
    device.launch(saxpy(a=2.0, x=x, y=y).over(len(y)))
    device.synchronize()
    assert y.numpy().tolist() == list(range(0, 200, 2))


def test_a_buffer_is_checked_like_an_array(device):
    x, other = device.zeros(4), tripod.open("cpu:interpreter")
    with raises(ValueError, "binding `y`", "overlaps that of binding `x`"):
        device.launch(saxpy(a=1, x=x, y=x).over(4))
    with raises(TypeError, "binding `y`", "int32"):
        device.launch(saxpy(a=1, x=x, y=device.zeros(4, "i4")).over(4))
    with raises(ValueError, "binding `y`", "cpu:interpreter", device.name):
        device.launch(saxpy(a=1, x=x, y=other.zeros(4)).over(4))


def test_a_bound_buffer_is_whole_words(cpu):
    with raises(ValueError, "binding `x`", "not a multiple of 4"):
        cpu.launch(kernel("x[0] = 1;", "enable f16;", x="write array<f16>")(x=cpu.zeros(3, "f2")).over(1))


def test_bad_contents_are_refused(cpu):
    for values in np.array([None]), np.array(["a"]), np.ones(1, ">f4"), np.zeros(1, [("a", "O")]):
        with raises(TypeError, "numbers or records"):
            cpu.upload(values)
    with raises(TypeError, "float32", "float64"):
        cpu.zeros(2).write(np.ones(2))
    with raises(ValueError, "(2,)", "(3,)"):
        cpu.zeros(2).write(np.ones(3, "f4"))
    for shape in -1, (2, -1), (1 << 62, 1 << 62), (0, 1 << 62, 1 << 62):
        with raises(ValueError, "shape"):
            cpu.zeros(shape)
    with raises(TypeError, "shape"):
        cpu.zeros(2.0)
    with raises(TypeError, "no length"):
        len(cpu.zeros(()))


def test_numpy_shares_a_buffer_of_the_cpu_and_keeps_it(cpu):
    buffer = cpu.zeros((2, 2))
    shared = np.from_dlpack(buffer)
    cpu.launch(saxpy(a=3, x=np.ones(4, "f4"), y=buffer).over(4))
    with raises(ValueError, "binding `y`", "overlaps"):
        cpu.launch(saxpy(a=3, x=shared[1], y=buffer).over(2))
    del buffer
    gc.collect()
    successor = cpu.upload(np.full((2, 2), 9, "f4"))
    assert shared.tolist() == [[3, 3], [3, 3]] and successor.numpy()[0, 0] == 9


def test_an_export_is_freed_with_its_capsule_or_by_its_consumer(cpu):
    def address(buffer):
        return np.from_dlpack(buffer).ctypes.data

    # The pool hands out the block that was freed last.
    for export in lambda it: it.__dlpack__(), lambda it: it.__dlpack__(max_version=(1, 0)), np.from_dlpack:
        buffer = cpu.zeros(77_777)
        first, held = address(buffer), export(buffer)
        del buffer
        assert address(cpu.zeros(77_777)) != first
        del held
        assert first in [address(it) for it in [cpu.zeros(77_777) for _ in range(4)]]


def test_an_export_follows_its_options(cpu):
    buffer = cpu.upload(np.arange(6, dtype="i2").reshape(2, 3))
    capsules = [buffer.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=it) for it in (False, True)]
    shared, copied = map(read_capsule, capsules)
    assert (shared.major, shared.flags, copied.flags) == (1, 0, IS_COPIED) and shared.tensor.data != copied.tensor.data
    tensor = copied.tensor
    assert (tensor.code, tensor.bits, tensor.shape[:2], tensor.strides[:2]) == (0, 16, [2, 3], [3, 1])
    with raises(BufferError, "only there"):
        buffer.__dlpack__(dl_device=(2, 0))
    with raises(ValueError, "no stream"):
        buffer.__dlpack__(stream=5)
    with raises(BufferError, "records"):
        cpu.zeros(1, [("a", "f4")]).__dlpack__()
    assert np.from_dlpack(cpu.zeros((0, 2))).shape == (0, 2)


def test_wgpu_shares_nothing(wgpu):
    with raises(BufferError, ".numpy()"):
        np.from_dlpack(wgpu.zeros(4))


def test_an_array_that_has_only_dlpack_can_be_uploaded(device):
    buffer = device.upload(Producer.of(np.float32([1, 2])))
    assert buffer.numpy().tolist() == [1, 2]
    buffer.write(Producer.of(np.float32([3, 4])))
    assert buffer.numpy().tolist() == [3, 4]
