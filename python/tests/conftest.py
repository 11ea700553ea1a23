"""The devices to test on. `cuda` is a real GPU, or the driver that scripts/with-simulated-cuda puts on the path."""

import os

import pytest
from producers import Cuda, Host

import tripod

# It needs a real GPU, PyTorch, CuPy and JAX. Name it on the command line to run it.
collect_ignore = ["test_real_gpu.py"]


def open_or_skip(name):
    try:
        return tripod.open(name)
    except tripod.DeviceUnavailable as error:
        if os.environ.get("TRIPOD_NO_SKIP"):
            raise
        pytest.skip(f"SKIPPED: {error}")


@pytest.fixture(params=["cpu", "cpu:check", "wgpu", "cuda"])
def device(request):
    return open_or_skip(request.param)


@pytest.fixture(params=["wgpu", "cuda"])
def gpu(request):
    return open_or_skip(request.param)


@pytest.fixture
def cpu():
    return tripod.open("cpu")


@pytest.fixture
def wgpu():
    return open_or_skip("wgpu")


@pytest.fixture
def cuda():
    return Cuda(open_or_skip("cuda"))


@pytest.fixture(params=["cpu", "cpu:baseline", "cpu:interpreter", "cpu:check", "cuda"])
def library(request):
    """Another library, whose arrays its device uses in place."""
    return (Cuda if request.param == "cuda" else Host)(open_or_skip(request.param))
