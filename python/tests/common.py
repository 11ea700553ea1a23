"""Kernels and helpers that several tests use."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tripod

SAXPY = """
@group(0) @binding(0) var<uniform> a: f32;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn saxpy(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&y) { y[id.x] += a * x[id.x]; }
}
"""
saxpy = tripod.Kernel(SAXPY)


def kernel(body, head="", size=1, **bindings):
    """A kernel round `body`, in which `i` is the invocation. A binding is "uniform TYPE", "read TYPE" or "write TYPE"."""
    spaces = {"uniform": "uniform", "read": "storage, read", "write": "storage, read_write"}
    lines = [head]
    for index, (name, declaration) in enumerate(bindings.items()):
        space, wgsl_type = declaration.split(" ", 1)
        lines.append(f"@group(0) @binding({index}) var<{spaces[space]}> {name}: {wgsl_type};")
    lines.append(f"@compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u) {{")
    return tripod.Kernel("\n".join([*lines, "let i = id.x;", body, "}"]))


@contextlib.contextmanager
def raises(kind, *parts):
    with pytest.raises(kind) as caught:
        yield caught
    for part in parts:
        assert part in str(caught.value)


def run_script(script, **environment):
    """Runs it in a new interpreter, which must exit cleanly."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | environment
    command = [sys.executable, "-P", "-X", "faulthandler", "-c", textwrap.dedent(script)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return result
