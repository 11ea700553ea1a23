"""Other libraries' arrays, used in place, and the checks on them."""

import array
import mmap

import numpy as np
import pytest
from common import kernel, raises, saxpy

ENABLES = "enable f16; enable wgpu_f64; enable wgpu_int16;"
PARTICLE = "struct Particle { position: vec3f, id: u32, mass: f32 }"
step = kernel("p[i].position += p[i].mass; p[i].id = i;", PARTICLE, p="write array<Particle>")


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def launch(device, x, y):
    device.launch(saxpy(a=2.0, x=x, y=y).over(4))


@pytest.mark.parametrize(
    ("element", "dtype", "width"),
    [
        ("f32", "f4", 1),
        ("vec2i", "i4", 2),
        ("vec4f", "f4", 4),
        ("f64", "f8", 1),
        ("vec2<u64>", "u8", 2),
        ("f16", "f2", 1),
        ("u16", "u2", 1),
        ("vec4h", "f2", 4),
    ],
)
def test_a_slice_may_start_and_end_at_any_element(library, element, dtype, width):
    add = kernel(
        "if i < arrayLength(&y) { y[i] += x[i]; } if i == 0 { lengths = vec2(arrayLength(&x), arrayLength(&y)); }",
        ENABLES,
        64,
        x=f"read array<{element}>",
        y=f"write array<{element}>",
        lengths="write vec2u",
    )
    for first, second, count in [(0, 0, 64), (1, 0, 1), (0, 1, 67), (2, 3, 130), (3, 2, 3), (5, 7, 64)]:
        size = count * width
        values, expected = np.arange(size + 16).astype(dtype), np.full(size + 16, 100, dtype)
        x, y, lengths = library.array(values), library.array(expected), library.array(np.zeros(2, "u4"))
        library.device.launch(add(x=x[first : first + size], y=y[second : second + size], lengths=lengths).over(count))
        expected[second : second + size] += values[first : first + size]
        assert library.numpy(y).tolist() == expected.tolist()
        assert library.numpy(lengths).tolist() == [count, count]


def test_a_fixed_array_may_end_halfway_through_a_word(library):
    reverse = kernel("let old = x; x = array(old[2], old[1], old[0]);", ENABLES, x="write array<f16, 3>")
    x = library.array(np.arange(5, dtype="f2"))
    library.device.launch(reverse(x=x[1:4]).groups(1))
    assert library.numpy(x).tolist() == [0, 3, 2, 1, 4]
    with raises(ValueError, "`x`", "too short"):
        library.device.launch(reverse(x=x[1:3]).groups(1))


def test_atomics_work_on_a_slice(library):
    count = kernel("atomicAdd(&bins[i % 3], 1u);", size=64, bins="write array<atomic<u32>>")
    bins = library.array(np.zeros(5, "u4"))
    library.device.launch(count(bins=bins[1:4]).groups(3))
    assert library.numpy(bins).tolist() == [0, 64, 64, 64, 0]


def test_slices_that_only_touch_or_are_only_read_may_share_an_array(library):
    add = kernel("z[i] = x[i] + y[i];", x="read array<i32>", y="read array<i32>", z="write array<i32>")
    whole = library.array(np.arange(7, dtype="i4"))
    library.device.launch(add(x=whole[:3], y=whole[1:4], z=whole[4:]).over(3))
    assert library.numpy(whole).tolist() == [0, 1, 2, 3, 1, 3, 5]
    for z in whole[3:6], whole[1:4], whole:
        with raises(ValueError, "binding `z`", "overlaps that of binding `"):
            library.device.launch(add(x=whole[:3], y=whole[1:4], z=z).over(3))


def test_an_empty_array_needs_an_empty_grid(library):
    x, y = library.array(ones(0)), library.array(ones(0))
    library.device.launch(saxpy(a=1, x=x, y=y).over(0))
    with raises(ValueError, "`x`", "is empty"):
        launch(library.device, x, y)


def test_any_contiguous_shape_and_any_buffer_serves(cpu, tmp_path):
    ones(4).tofile(tmp_path / "x")
    read_only = np.memmap(tmp_path / "x", np.float32, "r")
    for x in ones(2, 2), ones(4, 3)[None, :2, :], ones(1, 4).T, array.array("f", [1] * 4), read_only:
        y = memoryview(mmap.mmap(-1, 16)).cast("f")
        launch(cpu, x, y)
        assert y.tolist() == [2] * 4


@pytest.mark.parametrize(
    ("y", "error", "text"),
    [
        (ones(4, dtype="f8"), TypeError, "an array of float32, not one of float64"),
        (ones(4, dtype="i4"), TypeError, "int32"),
        (ones(4, dtype=">f4"), TypeError, "byte order"),
        (ones(4, dtype="c8"), TypeError, "complex64"),
        (ones(4, dtype=bool), TypeError, "bool"),
        (ones(4, dtype=object), TypeError, "no type for"),
        (ones(4, dtype="M8[s]"), TypeError, "cannot take"),
        (ones(4, dtype=[("a", "f4")]), TypeError, "records"),
        (bytearray(16), TypeError, "uint8"),
        ([1.0] * 4, TypeError, "not list"),
        (None, TypeError, "NoneType"),
        (1.0, TypeError, "not float"),
        (np.frombuffer(bytes(16), "f4"), ValueError, "read-only"),
        (ones(8)[::2], ValueError, "not contiguous"),
        (ones(4)[::-1], ValueError, "not contiguous"),
        (ones(4, 4)[:, :2], ValueError, "not contiguous"),
        (ones(2, 2).T, ValueError, "not contiguous"),
        (np.broadcast_to(ones(1), 4), ValueError, "not contiguous"),
        (np.frombuffer(bytearray(18), "f4", offset=2), ValueError, "not aligned"),
    ],
)
def test_a_bad_array_is_refused_by_name(cpu, y, error, text):
    with raises(error, "binding `y` of kernel `saxpy`", text):
        launch(cpu, ones(4), y)


@pytest.mark.parametrize(
    ("wgsl_type", "fitting", "others"),
    [
        ("array<vec3f>", [(5, 4), (2, 2, 4), (4,)], [(4, 3), (12,), (2, 8)]),
        ("array<vec4f>", [(5, 4), (8,), (3, 8)], [(4, 3), (6, 2), (6,)]),
        ("array<mat3x3f>", [(2, 3, 4), (2, 12)], [(4, 3, 3), (2, 4, 3)]),
        ("array<mat2x4f>", [(3, 2, 4), (16,)], [(3, 4, 2)]),
        ("array<Pair>", [(3, 2), (6,)], [(2, 3), (3,)]),
        ("Wrapped", [(3, 2), (6,)], [(2, 3)]),
        ("Headed", [(8,), (10,)], [(4,), (9,)]),
        ("array<f32, 6>", [(6,), (2, 3)], [(5,)]),
        ("f32", [(), (1,)], []),
    ],
)
def test_a_shape_must_match_the_elements(cpu, wgsl_type, fitting, others):
    head = """struct Pair { a: f32, b: f32 }
              struct Wrapped { items: array<vec2f> }
              struct Headed { head: vec4f, items: array<vec2f> }"""
    touch = kernel("_ = &x;", head, x=f"write {wgsl_type}")
    for shape in fitting:
        cpu.launch(touch(x=ones(*shape)).groups(1))
    cpu.launch(touch(x=np.zeros(1 if wgsl_type == "Headed" else 6, touch.dtype("x", 3))).groups(1))
    for shape in others:
        with raises(ValueError, "binding `x`"):
            cpu.launch(touch(x=ones(*shape)).groups(1))


def test_structs_are_structured_arrays(device):
    dtype = step.dtype("p")
    assert (dtype.itemsize, [dtype.fields[it][1] for it in dtype.names]) == (32, [0, 12, 16])
    padded = np.dtype([("position", "f4", 3), ("id", "u4"), ("mass", "f4"), ("padding", "u4", 3)])
    for each in dtype, padded:
        particles = np.zeros(3, each)
        particles["mass"] = [1, 2, 3]
        given = particles if device.info.kind == "cpu" else device.upload(particles)
        device.launch(step(p=given).over(3))
        assert np.asarray(given)["position"].tolist() == [[1] * 3, [2] * 3, [3] * 3]
        assert np.asarray(given)["id"].tolist() == [0, 1, 2]


def test_structs_can_come_as_bytes(library):
    particles = library.array(np.zeros(64, np.uint8))
    library.device.launch(step(p=particles).over(2))
    assert library.numpy(particles).view(step.dtype("p"))["id"].tolist() == [0, 1]
    with raises(ValueError, "`p`", "partway"):
        library.device.launch(step(p=particles[:48]).over(1))


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ([("position", "f4", 3), ("id", "u4"), ("mass", "f4")], "a record has 20 bytes, and Particle has 32"),
        ([("position", "f4", 3), ("ID", "u4"), ("mass", "f4")], "no field `id`"),
        ([("position", "f4", 3), ("id", "i4"), ("mass", "f4")], "field `id` is int32, and u32 needs uint32"),
        ([("position", "f4", 3), ("id", ">u4"), ("mass", "f4")], "byte order"),
        ([("position", "f4", 2), ("id", "u4"), ("mass", "f4")], "of shape (2,)"),
        ([("position", "f4", 3), ("mass", "f4"), ("id", "u4")], "field `id` is at byte 16, and WGSL puts it at 12"),
        ([("position", "f4", 3), ("id", "u4"), ("mass", "f4"), ("owner", "O"), ("rest", "u4")], "objects"),
        ("f4", "a structured array"),
    ],
)
def test_a_dtype_must_match_the_struct(cpu, dtype, text):
    cpu.launch(step(p=np.zeros(8, step.dtype("p"))).over(1))
    with raises(TypeError, "binding `p`", text, 'kernel.dtype("p")'):
        cpu.launch(step(p=np.zeros(8, dtype)).over(1))


def test_a_struct_may_end_in_an_array_of_structs(cpu):
    head = PARTICLE + "struct World { count: u32, items: array<Particle> }"
    count = kernel("w.count = arrayLength(&w.items); w.items[4].id = 9;", head, w="write World")
    world = np.zeros((), count.dtype("w", 5))
    cpu.launch(count(w=world).groups(1))
    assert (world["count"], world["items"]["id"].tolist()) == (5, [0, 0, 0, 0, 9])
    with raises(ValueError, "`w`", "one record"):
        cpu.launch(count(w=np.zeros(3, count.dtype("w", 5))).groups(1))


def test_a_gpu_copies_no_array_of_the_hosts(gpu):
    with raises(ValueError, "binding `x`", "host", gpu.name, "device.upload(array)"):
        launch(gpu, ones(4), gpu.zeros(4))


def test_a_launch_takes_the_memory_that_an_array_has_when_it_runs(cpu):
    y = array.array("f", [0] * 4)
    again = saxpy(a=2, x=ones(4096), y=y).over(4096)
    cpu.launch(again)
    y.extend([0] * 4092)
    cpu.launch(again)
    assert y.tolist() == [4] * 4 + [2] * 4092


def test_an_array_that_numpy_cannot_export_gives_its_reason(cpu):
    pairs = kernel("x[i].a += x[i].b;", "struct Pair { a: f32, b: f32 }", x="write array<Pair>")
    dtype = {"names": ["b", "a"], "formats": ["f4", "f4"], "offsets": [4, 0]}
    with raises(TypeError, "binding `x`", "out-of-order fields"):
        cpu.launch(pairs(x=np.zeros(2, dtype)).over(2))
