"""Threads, forks, imports and exit. Most run in an interpreter of their own."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from common import kernel, run_script, saxpy

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork and /proc")


def test_a_launch_releases_the_gil(cpu):
    # The kernel ends early only if Python runs while it does.
    wait = kernel(
        """atomicStore(&flags[0], 1u);
           for (var n = 0u; n < 4000000000 && atomicLoad(&flags[1]) == 0; n++) { atomicAdd(&flags[3], 1u); }
           atomicStore(&flags[2], atomicLoad(&flags[1]));""",
        flags="write array<atomic<u32>>",
    )
    flags = np.zeros(4, np.uint32)
    thread = threading.Thread(target=cpu.launch, args=[wait(flags=flags).groups(1)])
    thread.start()
    while thread.is_alive() and not flags[0]:
        pass
    flags[1] = 1
    thread.join()
    assert flags[2] == 1


@pytest.mark.parametrize("wait", ["device.synchronize()", "y.numpy()", "tripod.Kernel(SAXPY)"])
def test_waiting_releases_the_gil(gpu, wait):
    # With so long an interval the GIL changes hands only where it is released.
    run_script(f"""
        import sys, threading, time, tripod
        from common import SAXPY, saxpy

        device = tripod.open("{gpu.name}")
        x, y = device.zeros(1 << 16), device.zeros(1 << 16)
        y.numpy()
        is_waiting, seen = False, threading.Event()

        def watch():
            while not is_waiting:
                time.sleep(0)
            seen.set()

        sys.setswitchinterval(1000)
        threading.Thread(target=watch, daemon=True).start()
        for _ in range(1000):
            device.launch(saxpy(a=1, x=x, y=y).over(len(y)))
            is_waiting = True
            {wait}
            is_waiting = False
            if seen.is_set():
                break
        assert seen.is_set()
    """)


def test_threads_share_a_device_a_kernel_and_a_buffer(device):
    x, total = device.upload(np.ones(64, np.float32)), device.zeros(64)

    def work(_):
        own = device.zeros(64)
        for _ in range(20):
            device.launch(saxpy(a=1, x=x, y=own).over(64))
            device.launch(saxpy(a=1, x=x, y=total).over(64))
        return own.numpy()[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [20] * 8
    assert total.numpy().tolist() == [160] * 64


@linux_only
def test_the_cpu_loads_no_other_library():
    run_script("""
        import sys, tripod
        assert not {"torch", "numpy"} & set(sys.modules)
        from common import saxpy
        device = tripod.open("cpu")
        device.launch(saxpy(a=1, x=device.zeros(1), y=device.zeros(1)).over(1))
        assert "torch" not in sys.modules
        maps = open("/proc/self/maps").read()
        assert "libcuda" not in maps and "libvulkan" not in maps
    """)


@linux_only
def test_a_forked_child_uses_the_cpu_with_threads_of_its_own():
    script = """
        import os, pathlib, signal, threading, numpy as np, tripod
        from common import saxpy

        device, n = tripod.open("cpu"), 1 << 20
        x, shared, is_done = device.upload(np.ones(n, "f4")), device.zeros(n), False

        def keep_busy():
            while not is_done:
                device.launch(saxpy(a=1, x=x, y=shared).over(n))

        thread = threading.Thread(target=keep_busy)
        thread.start()
        codes = []
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                before = shared.numpy()
                for each in device, tripod.open("cpu"):
                    each.launch(saxpy(a=1, x=x, y=shared).over(n))
                is_right = (shared.numpy() == before[0] + 2).all()
                os._exit(0 if is_right and len(list(pathlib.Path("/proc/self/task").iterdir())) >= 3 else 1)
            codes.append(os.waitpid(child, 0)[1])
        is_done = True
        thread.join()
        assert codes == [0] * 20, codes
    """
    run_script(script, TRIPOD_THREADS="3")


@linux_only
def test_a_forked_child_is_refused_the_gpu_and_exits_cleanly(gpu):
    run_script(f"""
        import os, signal, sys, tripod
        from common import raises, saxpy

        device = tripod.open("{gpu.name}")
        x, y = device.upload(memoryview(bytes(16)).cast("f")), device.zeros(4)
        launch = saxpy(a=1, x=x, y=y).over(4)
        device.launch(launch)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            uses = [lambda: device.launch(launch), device.synchronize, y.numpy, lambda: device.zeros(1)]
            for use in [*uses, lambda: tripod.open(device.name)]:
                with raises(tripod.DeviceUnavailable, "fork", "spawn"):
                    use()
            assert tripod.open(device.name + ",cpu").name == "cpu"
            del launch, uses, use, x, y
            sys.stderr.flush()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert y.numpy().tolist() == [0] * 4
    """)


def test_python_exits_with_work_and_objects_alive(device):
    run_script(f"""
        import threading, numpy as np, tripod
        from common import saxpy

        device = tripod.open("{device.name}")
        x, y = device.zeros(1 << 14), device.zeros(1 << 14)
        launch, profile, started = saxpy(a=1, x=x, y=y).over(len(y)), device.profile().__enter__(), threading.Event()
        capsule = None if device.name.startswith("wgpu") else x.__dlpack__()

        def keep_busy():
            while True:
                device.launch(launch)
                started.set()

        threading.Thread(target=keep_busy, daemon=True).start()
        started.wait()
    """)


@pytest.mark.parametrize("use", ["device.upload(Slow())", "device.launch(saxpy(a=1, x=Slow(), y=y).over(4))"])
def test_python_exits_while_a_thread_is_in_an_arguments_code(use):
    run_script(f"""
        import threading, time, tripod
        from common import saxpy

        device, started = tripod.open("cpu"), threading.Event()
        y = device.zeros(4)

        class Slow:
            def __array__(self, *_, **__):
                started.set()
                while True:
                    time.sleep(0.001)

            __dlpack__ = __array__

        class Lingers:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        # It is dropped once the interpreter is exiting, and gives the thread time to ask for the GIL.
        tripod.lingers = Lingers()
        threading.Thread(target=lambda: {use}, daemon=True).start()
        started.wait()
    """)


def test_the_stubs_match_the_module(tmp_path):
    if not os.environ.get("TRIPOD_NO_SKIP"):
        pytest.importorskip("mypy")
    allowed = tmp_path / "allowed"
    # It takes positional arguments only to explain that a kernel has none.
    allowed.write_text("tripod._native.Kernel.__call__\n")
    command = [sys.executable, "-m", "mypy.stubtest", "--ignore-unused-allowlist", "--allowlist", allowed]
    result = subprocess.run([*command, "tripod._native"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
