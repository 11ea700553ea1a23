"""`python -m tripod`. The doctor's findings are tested through the `tripod` command, which runs the same code."""

import json
import os
import subprocess
import sys

import pytest

import tripod


def run(*arguments, status=0, **variables):
    # With no Vulkan driver, there is less to wait for and the machine's own cannot fail.
    environment = os.environ | {"VK_DRIVER_FILES": "absent.json", "WGPU_BACKEND": "vulkan"} | variables
    command = [sys.executable, "-m", "tripod", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def backends(done):
    return {it["name"]: it for it in json.loads(done.stdout)["backends"]}


@pytest.fixture
def simulated(cuda):
    if tripod.open("cuda").info.kind != "simulated":
        if os.environ.get("TRIPOD_NO_SKIP"):
            pytest.fail("it needs the simulated driver")
        pytest.skip("SKIPPED: it needs the simulated driver")


def test_the_report_names_each_backend_and_runs_a_kernel():
    text = run("doctor").stdout
    assert text.startswith(f"tripod {tripod.__version__} on ")
    for part in ("\ncpu: ok\n", "ran a kernel, with the right result", "\ncuda: ", "\nwgpu: unavailable\n  cause "):
        assert part in text


def test_a_gpu_runs_a_kernel_and_its_tensor_cores_are_left_unchecked(simulated):
    cuda = backends(run("doctor", "--json", TRIPOD_SIM_GPUS="h100"))["cuda"]
    assert (cuda["status"], cuda["driver"]) == ("ok", "for CUDA 13.0")
    [device] = cuda["devices"]
    assert (device["reason"], device["has_tensor_cores"], device["tensor_cores"]) == (None, True, None)


@pytest.mark.parametrize(("failure", "reason"), [("crash", "crashed while starting"), ("hang", "stopped after 5 s")])
def test_a_driver_that_crashes_or_hangs_is_reported(simulated, failure, reason):
    done = run("doctor", "--json", "--timeout", "5", status=1, TRIPOD_SIM_FAIL=f"cuInit={failure}")
    assert reason in backends(done)["cuda"]["reason"]
    assert backends(done)["cpu"]["status"] == "ok"
    assert done.stderr == "error: something is wrong with cuda\n"


def test_help_the_version_and_bad_usage():
    assert "Usage: python -m tripod doctor" in run("doctor", "--help").stdout
    assert run("--version").stdout == f"tripod {tripod.__version__}\n"
    assert "doctor" in run(status=2).stderr
    assert "--timeout" in run("doctor", "--timeout", "0", status=2).stderr
