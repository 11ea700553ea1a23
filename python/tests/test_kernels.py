"""Making kernels and opening devices, grids, `cpu:check` and the profiler."""

import copy
import json
import pickle

import numpy as np
import pytest
from common import SAXPY, kernel, raises, saxpy

import tripod

TWO_ENTRIES = """
override WIDTH: u32 = 8;
@id(7) override NEGATE = false;
@group(0) @binding(0) var<storage, read_write> x: array<i32>;
@compute @workgroup_size(WIDTH) fn first() { x[0] = 1; }
@compute @workgroup_size(1) fn second() { x[0] = select(i32(WIDTH), -i32(WIDTH), NEGATE); }
"""


def test_a_kernel_describes_itself():
    assert (saxpy.name, saxpy.workgroup_size) == ("saxpy", (64, 1, 1))
    assert [(it.name, it.type, it.kind) for it in saxpy.bindings] == [
        ("a", "f32", "uniform"),
        ("x", "array<f32>", "read"),
        ("y", "array<f32>", "read_write"),
    ]
    assert repr(saxpy) == "<tripod.Kernel saxpy(a: f32, x: array<f32>, y: array<f32>)>"


def test_the_entry_and_the_overrides_are_chosen_and_survive_pickling(cpu, tmp_path):
    path = tmp_path / "two.wgsl"
    path.write_text(TWO_ENTRIES)
    made = tripod.Kernel.from_file(path, entry="second", overrides={"WIDTH": np.int64(5), 7: True})
    for each in made, pickle.loads(pickle.dumps(made)), copy.deepcopy(made):
        x = np.zeros(1, np.int32)
        cpu.launch(each(x=x).groups(1))
        assert x[0] == -5
    assert tripod.Kernel(TWO_ENTRIES, entry="first", overrides={"WIDTH": 32}).workgroup_size == (32, 1, 1)


def test_a_bad_kernel_shows_a_caret(tmp_path):
    path = tmp_path / "bad.wgsl"
    path.write_text(SAXPY.replace("a * x", "b * x"))
    with raises(tripod.CompileError, "bad.wgsl:8", "^"):
        tripod.Kernel.from_file(str(path))
    with raises(tripod.CompileError, 'Kernel.from_file("bad.wgsl")'):
        tripod.Kernel("bad.wgsl")
    with raises(tripod.Error, "cannot read", "absent.wgsl"):
        tripod.Kernel.from_file(tmp_path / "absent.wgsl")
    with raises(tripod.CompileError, "`first`", "`second`"):
        tripod.Kernel(TWO_ENTRIES)
    with raises(tripod.CompileError, "did you mean `WIDTH`"):
        tripod.Kernel(TWO_ENTRIES, entry="first", overrides={"WIDHT": 1})
    with raises(tripod.CompileError, "`WIDTH`", "1.5"):
        tripod.Kernel(TWO_ENTRIES, entry="first", overrides={"WIDTH": 1.5})
    with raises(TypeError, "`WIDTH`", "str"):
        tripod.Kernel(TWO_ENTRIES, entry="first", overrides={"WIDTH": "8"})


def test_a_listed_device_opens_as_one_object(device):
    assert device.info in tripod.devices()
    assert tripod.open(device.name) is device is tripod.open(f" {device.name.upper()},cpu")
    assert pickle.loads(pickle.dumps(device)) is device
    assert device.info.description in str(device)
    assert device.info.limits["workgroup_invocations"] >= 256
    assert device.load(saxpy) == ("interpreted" if device.name == "cpu:check" else "native")


def test_tripods_own_errors_say_what_to_do(cpu):
    assert cpu.info.kind == "cpu" and "f16" in cpu.info.capabilities
    with raises(tripod.DeviceUnavailable, "there is no device `tpu`; available: cpu") as caught:
        tripod.open("tpu")
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), tripod.Error)
    with raises(tripod.OutOfMemory, "buffer_bytes"):
        cpu.zeros(1 << 50)
    with raises(tripod.Error, "storage_bindings"):
        names = [f"x{it}" for it in range(65)]
        cpu.load(kernel("".join(f"{it} = 1;" for it in names), **dict.fromkeys(names, "write u32")))


@pytest.mark.parametrize(
    ("method", "sizes", "groups"),
    [
        ("over", (9,), [3, 1, 1]),
        ("over", (8, 3, np.int64(2)), [2, 2, 2]),
        ("over", ((4, 5),), [1, 3, 1]),
        ("groups", ([2, 3, 4],), [2, 3, 4]),
        ("groups", (5, 0), [0, 0, 0]),
    ],
)
def test_a_grid_counts_invocations_or_workgroups(device, method, sizes, groups):
    count = tripod.Kernel("""
        @group(0) @binding(0) var<storage, read_write> counts: vec3u;
        @compute @workgroup_size(4, 2)
        fn main(@builtin(num_workgroups) groups: vec3u, @builtin(global_invocation_id) id: vec3u) {
            if all(id == vec3u()) { counts = groups; }
        }""")
    counts = device.zeros(3, np.uint32)
    device.launch(getattr(count(counts=counts), method)(*sizes))
    assert counts.numpy().tolist() == groups


@pytest.mark.parametrize(
    ("sizes", "error"),
    [
        ((-1,), ValueError),
        ((1, -1), ValueError),
        ((1 << 70,), ValueError),
        ((1 << 40,), ValueError),
        ((1 << 30,) * 3, ValueError),
        (((),), ValueError),
        (((1, 1, 1, 1),), ValueError),
        ((2.0,), TypeError),
        (("2",), TypeError),
        (((2, 2), 2), TypeError),
    ],
)
def test_a_bad_grid_is_refused(cpu, sizes, error):
    with raises(error, "grid"):
        cpu.launch(saxpy(a=1, x=np.ones(1, "f4"), y=np.ones(1, "f4")).over(*sizes))


def test_launch_takes_only_a_launch(cpu):
    with raises(TypeError, "needs a grid"):
        cpu.launch(saxpy(a=1, x=np.ones(1, "f4"), y=np.ones(1, "f4")))
    with raises(TypeError, "Kernel"):
        cpu.launch(saxpy)


def test_cpu_check_finds_bugs_and_prints(capsys):
    check, x = tripod.open("cpu:check"), np.zeros(4, np.uint32)
    with raises(tripod.KernelBug, "race", "^"):
        check.launch(kernel("x[0] = i;", size=4, x="write array<u32>")(x=x).groups(1))
    with raises(tripod.KernelBug, "`x`", "4"):
        check.launch(kernel('//@print("at {}", i)\nx[i + 4] = 1;', x="write array<u32>")(x=x).groups(1))
    assert capsys.readouterr().err.endswith("of workgroup [0, 0, 0]: at 0\n")
    check.launch(kernel("x[i] = i;", x="write array<u32>")(x=x).groups(4))
    assert x.tolist() == [0, 1, 2, 3] and capsys.readouterr().err == ""


def test_a_profile_has_the_work_of_its_block(device, tmp_path):
    x, y = (device.upload(np.ones(256, np.float32)) for _ in "xy")
    launch = saxpy(a=1, x=x, y=y).over(256)
    device.launch(launch)
    with device.profile() as profile:
        device.launch(launch)
        device.launch(launch)
        y.numpy()
        with raises(tripod.Error, "after its `with` block"):
            _ = profile.rows
    device.launch(launch)
    rows = {it.name: it for it in profile.rows}
    assert (rows["saxpy"].calls, rows["(read)"].bytes, rows["(read)"].execution) == (2, 1024, None)
    assert rows["saxpy"].longest <= rows["saxpy"].total <= profile.device_time and profile.host_time > 0
    assert "saxpy" in str(profile)
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(it["name"] == "saxpy" for it in events) == 2
    with raises(FileNotFoundError, "absent"):
        profile.save_trace(tmp_path / "absent" / "trace.json")


def test_a_profile_ends_when_its_block_raises(cpu):
    with pytest.raises(KeyError), cpu.profile() as first:
        raise KeyError
    with cpu.profile() as second, raises(ValueError, "has one already"), cpu.profile():
        pass
    assert first.rows == second.rows == ()
    with raises(tripod.Error, "used once"), first:
        pass
