from collections.abc import Mapping, Sequence
from os import PathLike
from types import TracebackType
from typing import Any, Literal, Self, SupportsFloat, SupportsIndex, TypeAlias, final

import numpy as np
import numpy.typing as npt

__all__ = [
    "Binding",
    "Buffer",
    "Call",
    "CompileError",
    "Device",
    "DeviceInfo",
    "DeviceLost",
    "DeviceUnavailable",
    "Error",
    "Kernel",
    "KernelBug",
    "Launch",
    "OutOfMemory",
    "Profile",
    "ProfileRow",
    "__version__",
    "_doctor",
    "devices",
    "open",
]

_Overrides: TypeAlias = Mapping[str, SupportsFloat] | Mapping[int, SupportsFloat] | Mapping[str | int, SupportsFloat]
_Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Execution: TypeAlias = Literal["native", "interpreted"]

__version__: str

class Error(Exception):
    """A failure of Tripod's own. A bad argument is a TypeError or a ValueError."""

class CompileError(Error):
    """The WGSL was refused. The message shows the line, with a caret."""

class DeviceUnavailable(Error):
    """There is no such device, or this process cannot use it."""

class DeviceLost(Error):
    """The device is gone, and raises this from now on."""

class OutOfMemory(Error):
    """The device or the host has too little memory. The device is still usable."""

class KernelBug(Error):
    """cpu:check found a race, a bad index, a failed assertion or an endless loop."""

def open(name: str) -> Device:
    """Opens a device, such as "cpu", "cpu:check", "cuda:1" or "wgpu", or the first that opens of "cuda,cpu"."""

def devices() -> list[DeviceInfo]:
    """The devices of this machine. Unlike opening one, this loads every driver."""

def _doctor(argv: Sequence[str], child_command: Sequence[str]) -> int: ...

@final
class DeviceInfo:
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> Literal["cpu", "gpu", "software", "simulated"]: ...
    @property
    def description(self) -> str: ...
    @property
    def capabilities(self) -> frozenset[str]: ...
    @property
    def limits(self) -> dict[str, Any]: ...
    def __eq__(self, other: object, /) -> bool: ...

@final
class Device:
    @property
    def name(self) -> str: ...
    @property
    def info(self) -> DeviceInfo: ...
    def launch(self, launch: Launch, /) -> None:
        """Checks the arrays and runs the kernel. On a GPU it only queues it: on CUDA, on PyTorch's current stream."""

    def synchronize(self) -> None:
        """Waits for all the work so far. On CUDA that includes other libraries' work on this GPU."""

    def load(self, kernel: Kernel) -> _Execution:
        """Compiles a kernel now, which its first launch would otherwise do."""

    def upload(self, array: npt.ArrayLike) -> Buffer:
        """A new buffer with a copy of an array of the host's."""

    def zeros(self, shape: _Sizes, dtype: npt.DTypeLike | None = None) -> Buffer:
        """A new buffer of zeros. Its dtype is float32 unless one is given."""

    def profile(self) -> Profile:
        """Times the device's work inside a `with` block."""

@final
class Kernel:
    """A checked WGSL compute entry point, which any device can run."""

    def __new__(cls, source: str, *, entry: str | None = None, overrides: _Overrides | None = None) -> Self: ...
    @staticmethod
    def from_file(
        path: str | PathLike[str], *, entry: str | None = None, overrides: _Overrides | None = None
    ) -> Kernel: ...
    @property
    def name(self) -> str: ...
    @property
    def workgroup_size(self) -> tuple[int, int, int]: ...
    @property
    def bindings(self) -> tuple[Binding, ...]: ...
    def dtype(self, binding: str, length: int = 1) -> np.dtype[Any]:
        """The dtype of one element of a binding, padding included: `np.zeros(n, kernel.dtype("x"))` fits it.

        A struct that ends in a run-time array is one record, whose array has `length` elements.
        """

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]: ...
    def __call__(self, /, **arguments: object) -> Call:
        """Takes an array or a Buffer for each storage binding, and a number, a list or a dict for each uniform."""

@final
class Binding:
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def kind(self) -> Literal["uniform", "immediate", "read", "read_write"]: ...

@final
class Call:
    def over(self, x: _Sizes, y: SupportsIndex = 1, z: SupportsIndex = 1) -> Launch:
        """Runs at least this many invocations along each axis, rounded up to whole workgroups."""

    def groups(self, x: _Sizes, y: SupportsIndex = 1, z: SupportsIndex = 1) -> Launch:
        """Runs this many workgroups along each axis."""

@final
class Launch:
    """A kernel, its arguments and its grid, for `Device.launch`. It can be launched many times."""

@final
class Buffer:
    """An array in a device's own memory, from `Device.upload` or `Device.zeros`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def device(self) -> Device: ...
    def __len__(self) -> int: ...
    def numpy(self) -> npt.NDArray[Any]:
        """Waits for the work on it, and returns a copy."""

    def write(self, array: npt.ArrayLike) -> None:
        """Copies in an array of the same shape and dtype."""

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Profile:
    """The times of a device's work inside a `with` block, in seconds. It prints as a table."""

    def __enter__(self) -> Self: ...
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None, /
    ) -> None: ...
    @property
    def rows(self) -> tuple[ProfileRow, ...]: ...
    @property
    def device_time(self) -> float: ...
    @property
    def host_time(self) -> float: ...
    def save_trace(self, path: str | PathLike[str]) -> None:
        """Saves the timeline as JSON, for Perfetto."""

@final
class ProfileRow:
    @property
    def name(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def execution(self) -> _Execution | None: ...
    @property
    def calls(self) -> int: ...
    @property
    def total(self) -> float: ...
    @property
    def longest(self) -> float: ...
    @property
    def bytes(self) -> int: ...
