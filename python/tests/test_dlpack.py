"""Arrays that come by DLPack alone, on the host."""

import numpy as np
import pytest
from common import kernel, raises, saxpy
from producers import IS_COPIED, READ_ONLY, LegacyProducer, Producer, capsule_name


def launch(device, y):
    device.launch(saxpy(a=2, x=np.ones(8, np.float32), y=y).over(8))


@pytest.mark.parametrize(("kind", "used"), [(Producer, b"used_dltensor_versioned"), (LegacyProducer, b"used_dltensor")])
@pytest.mark.parametrize(
    "options",
    [
        {"shape": (4,)},
        {"shape": (2, 2), "strides": (2, 1)},
        {"shape": (1, 4, 1), "strides": (99, 1, 0)},
        {"shape": (2,), "lanes": 2},
        {"shape": (4,), "device": (3, 0)},
    ],
)
def test_a_tensor_is_used_in_place_and_deleted_once(cpu, kind, used, options):
    values = np.zeros(8, np.float32)
    y = kind.of(values, byte_offset=4, **options)
    launch(cpu, y)
    assert values.tolist() == [0, 2, 2, 2, 2, 0, 0, 0]
    assert (y.deleted, y.streams, [capsule_name(it) for it in y.capsules]) == (1, [None], [used])


def test_a_tensor_may_have_no_axes_or_no_elements(cpu):
    value = np.zeros((), np.float32)
    launch(cpu, Producer.of(value))
    assert value == 2
    empty = Producer(None, "f4", (3, 0), strides=(7, 7))
    cpu.launch(saxpy(a=1, x=empty, y=empty).over(0))
    assert empty.deleted == 2


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"flags": READ_ONLY}, ValueError, "read-only"),
        ({"flags": IS_COPIED}, ValueError, "read-only"),
        ({"shape": (4,), "strides": (2,)}, ValueError, "not contiguous"),
        ({"byte_offset": 2, "shape": (4,)}, ValueError, "not aligned"),
        ({"major": 2}, TypeError, "DLPack 2"),
        ({"code": 4, "bits": 16}, TypeError, "bfloat16"),
        ({"code": 17, "bits": 4}, TypeError, "no type for"),
        ({"device_type": 2}, ValueError, "on cuda:0"),
        ({"data": None}, ValueError, "no memory"),
        ({"ndim": -1}, ValueError, "not valid"),
        ({"shape": (-4,)}, ValueError, "not valid"),
        ({"shape": (1 << 62, 1 << 62)}, ValueError, "not valid"),
    ],
)
def test_a_bad_tensor_is_refused_and_deleted_once(cpu, options, error, text):
    y = Producer.of(np.zeros(8, np.float32), **options)
    with raises(error, "binding `y`", text):
        launch(cpu, y)
    assert y.deleted == 1


def test_a_read_only_tensor_can_be_read(cpu):
    x, y = Producer.of(np.ones(4, np.float32), flags=READ_ONLY), np.zeros(4, np.float32)
    cpu.launch(saxpy(a=2, x=x, y=y).over(4))
    assert y.tolist() == [2] * 4
    with raises(TypeError, "`y`"):
        cpu.launch(saxpy(a=2, x=x, y=np.zeros(4)).over(4))
    assert x.deleted == 2


@pytest.mark.parametrize(("device", "text"), [((2, 1), "cuda:1"), ((13, 0), "managed"), ((8, 0), "type 8")])
def test_another_devices_array_is_never_exported(cpu, device, text):
    y = Producer.of(np.zeros(8, np.float32), device=device)
    with raises(ValueError, "binding `y`", text):
        launch(cpu, y)
    assert y.capsules == []


def test_a_producer_may_fail(cpu):
    class Failing:
        def __init__(self, outcome):
            self.outcome = outcome

        def __dlpack__(self, **options):
            if isinstance(self.outcome, BaseException):
                raise self.outcome
            return self.outcome

    with raises(TypeError, "binding `y`", "it is sparse") as caught:
        launch(cpu, Failing(BufferError("it is sparse")))
    assert isinstance(caught.value.__cause__, BufferError)
    with pytest.raises(KeyboardInterrupt):
        launch(cpu, Failing(KeyboardInterrupt()))
    with raises(TypeError, "binding `y`", "returned int"):
        launch(cpu, Failing(5))
    values = np.zeros(8, np.float32)
    same_capsule = Failing(values.__dlpack__())
    launch(cpu, same_capsule)
    with raises(TypeError, "binding `y`", "unused"):
        launch(cpu, same_capsule)
    assert values.tolist() == [2] * 8


def test_a_producer_may_call_tripod_but_cannot_move_an_earlier_argument(cpu):
    x, values = np.ones(8, np.float32), np.zeros(8, np.float32)
    raw = bytearray(64)

    class Meddling(Producer):
        def __dlpack__(self, **options):
            launch(cpu, values)
            with pytest.raises(BufferError):
                raw.extend(bytes(1 << 20))
            return super().__dlpack__(**options)

    copy = kernel("y[i] = x[i].a;", "struct S { a: f32, b: u32 }", x="read array<S>", y="write array<f32>")
    cpu.launch(copy(x=raw, y=Meddling.of(x)).over(8))
    assert (x.tolist(), values.tolist()) == ([0] * 8, [2] * 8)
    raw.extend(bytes(4))
