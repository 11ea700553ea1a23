"""Numbers, vectors and dicts as uniforms, and the names of arguments."""

import types

import numpy as np
import pytest
from common import kernel, raises, saxpy

ENABLES = "enable f16; enable wgpu_f64; enable wgpu_int16;"
PARAMS = """
struct Light { direction: vec3f, power: f32 }
struct Params { count: u32, light: Light, turn: mat3x3f, steps: array<vec4i, 2> }
"""


def echo(device, wgsl_type, value, head=ENABLES):
    """The uniform as the kernel saw it."""
    copy = kernel("out = value;", head, value=f"uniform {wgsl_type}", out=f"write {wgsl_type}")
    out = device.zeros(2, copy.dtype("out"))
    device.launch(copy(value=value, out=out).groups(1))
    return out.numpy()[0]


def params(**changes):
    light = {"power": 0.5, "direction": (1, 2, 3)}
    return {"count": 7, "light": light, "turn": np.arange(9).reshape(3, 3), "steps": [[1, 2, 3, 4]] * 2} | changes


@pytest.mark.parametrize(
    ("wgsl_type", "value"),
    [
        ("f32", 1.5),
        ("f32", 3),
        ("f32", np.float16(0.25)),
        ("f32", np.array(2.0)),
        ("f32", float("-inf")),
        ("f16", 65504.0),
        ("f64", 1e300),
        ("u32", 2**32 - 1),
        ("u32", True),
        ("u32", np.True_),
        ("u32", np.int64(5)),
        ("i32", -(2**31)),
        ("i16", -3),
        ("u16", 65535),
        ("i64", -(2**63)),
        ("u64", 2**64 - 1),
    ],
)
def test_a_scalar_arrives_exactly(cpu, wgsl_type, value):
    assert echo(cpu, wgsl_type, value) == value


@pytest.mark.parametrize(
    ("wgsl_type", "value", "error"),
    [
        ("u32", -1, ValueError),
        ("u32", 2**32, ValueError),
        ("i32", 2**31, ValueError),
        ("i16", -32769, ValueError),
        ("u64", 2**64, ValueError),
        ("f32", 1e39, ValueError),
        ("f32", 10**400, ValueError),
        ("f16", 65520, ValueError),
        ("u32", 2.0, TypeError),
        ("i32", np.float32(2), TypeError),
        ("f32", "1", TypeError),
        ("f32", None, TypeError),
        ("f32", True, TypeError),
        ("f32", np.complex64(1), TypeError),
        ("f32", np.ones(1), TypeError),
        ("vec2f", 1.0, TypeError),
        ("vec2f", "12", TypeError),
        ("vec2f", (1, 2, 3), ValueError),
    ],
)
def test_a_value_is_never_truncated(cpu, wgsl_type, value, error):
    with raises(error, "binding `value` of kernel `main`"):
        echo(cpu, wgsl_type, value)


def test_a_struct_is_a_dict_or_a_record(device):
    seen = echo(device, "Params", params(), PARAMS)
    assert (seen["count"], seen["light"]["power"], seen["light"]["direction"].tolist()) == (7, 0.5, [1, 2, 3])
    assert seen["turn"][:, :3].tolist() == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert seen["steps"].tolist() == [[1, 2, 3, 4]] * 2
    assert echo(device, "Light", seen["light"], PARAMS) == seen["light"]
    assert echo(device, "Params", seen, PARAMS)["turn"][:, :3].tolist() == seen["turn"][:, :3].tolist()
    assert echo(device, "Params", types.MappingProxyType(params()), PARAMS)["count"] == 7


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        ({"count": 1}, TypeError, "member `light` (Light) was not given"),
        (params(cuont=1), TypeError, "no member `cuont`; did you mean `count`"),
        (params(light={"direction": (1, 2, 3), "pwer": 1}), TypeError, "did you mean `power`"),
        (params(light={"direction": (1, 2, "3"), "power": 1}), TypeError, "at `light.direction[2]`"),
        (params(turn=np.eye(4)), ValueError, "at `turn`, so it takes 3 columns, not 4"),
        ((1, 2), TypeError, "takes a dict, not tuple"),
    ],
)
def test_a_bad_member_is_named(cpu, value, error, text):
    with raises(error, "binding `value`", text):
        echo(cpu, "Params", value, PARAMS)


def test_an_immediate_takes_a_value(cpu):
    scale, out = kernel("out = factor;", "var<immediate> factor: f32;", out="write f32"), np.zeros(1, np.float32)
    cpu.launch(scale(factor=3, out=out).groups(1))
    assert out[0] == 3 and scale.bindings[-1].kind == "immediate"
    with raises(ValueError, "`factor`", "takes a value"):
        cpu.launch(scale(factor=cpu.zeros(1), out=out).groups(1))


def test_a_uniform_can_be_in_a_buffer(device):
    assert echo(device, "f32", device.upload(np.float32(4)), "") == 4


def test_a_uniform_on_the_gpu_is_read_there(cuda, cpu):
    assert echo(cuda.device, "vec4f", cuda.array(np.arange(5, dtype=np.float32))[1:]).tolist() == [1, 2, 3, 4]
    with raises(ValueError, "`value`", "on cuda:0"):
        echo(cpu, "f32", cuda.array(np.float32(1)))
    with raises(ValueError, "at `count`", "nothing is copied"):
        echo(cpu, "Params", params(count=cuda.array(np.uint32(1))), PARAMS)


def test_arguments_go_by_name():
    x = np.ones(1, np.float32)
    with raises(TypeError, "binding `y` of kernel `saxpy`", "not given"):
        saxpy(a=1, x=x)
    with raises(TypeError, "`a`", "not given"):
        saxpy()
    with raises(TypeError, "no binding `Y`; did you mean `y`"):
        saxpy(a=1, x=x, Y=x)
    with raises(TypeError, "no binding `n`"):
        saxpy(a=1, x=x, y=x, n=1)
    with raises(TypeError, "saxpy(a=..., x=..., y=...)"):
        saxpy(1, x, x)


def test_an_array_for_a_number_is_named_with_its_shape():
    with raises(TypeError, "binding `a`", "ndarray of shape (1,)"):
        saxpy(a=np.float32([2]), x=np.ones(1, np.float32), y=np.ones(1, np.float32))
