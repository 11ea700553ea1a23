"""Write a compute kernel once in WGSL, and run it on NumPy's and PyTorch's arrays, on the device that you name.

    device = tripod.open("cpu")
    saxpy = tripod.Kernel(source)
    device.launch(saxpy(a=2.0, x=x, y=y).over(len(x)))
    device.synchronize()

Importing this loads neither PyTorch nor any GPU library. `tripod.torch` makes PyTorch operators.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from tripod._native import (
    Binding,
    Buffer,
    Call,
    CompileError,
    Device,
    DeviceInfo,
    DeviceLost,
    DeviceUnavailable,
    Error,
    Kernel,
    KernelBug,
    Launch,
    OutOfMemory,
    Profile,
    ProfileRow,
    __version__,
    devices,
    open,
)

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
    "devices",
    "open",
]

# Hidden from type checkers, for which it would make every misspelt name a module.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        if name == "torch":
            return importlib.import_module("tripod.torch")
        raise AttributeError(f"module 'tripod' has no attribute {name!r}")
