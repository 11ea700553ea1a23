"""DLPack producers that share no code with Tripod: one for host memory, and one on the CUDA driver."""

import ctypes as c
import types

import numpy as np

READ_ONLY, IS_COPIED = 1, 2


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Legacy(c.Structure):
    _fields_ = [("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter)]


class Versioned(c.Structure):
    _fields_ = [
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    ]


Export = c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
CurrentStream = c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))


class ExchangeApi(c.Structure):
    _fields_ = [
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("older", c.c_void_p),
        ("allocate", c.c_void_p),
        ("export", Export),
        ("to_object", c.c_void_p),
        ("borrow", c.c_void_p),
        ("current_stream", CurrentStream),
    ]


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))
capsule_name = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", c.pythonapi))
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))

# By address, each exported struct with its producer. They are never removed, so a second deletion is counted.
_exported = {}


@Deleter
def _delete(address):
    _exported[address][0].deleted += 1


def read_capsule(capsule):
    """The struct in an unused capsule, which must outlive it."""
    name = capsule_name(capsule)
    return {b"dltensor": Legacy, b"dltensor_versioned": Versioned}[name].from_address(capsule_pointer(capsule, name))


class Producer:
    """Exports any struct that it is told to. `fields` replace those of the DLTensor."""

    def __init__(self, address, dtype, shape, device=(1, 0), *, strides=None, flags=0, major=1, keep=None, **fields):
        self.address, self.dtype, self.shape, self.device = address, np.dtype(dtype), shape, device
        self.strides, self.flags, self.major, self.keep, self.fields = strides, flags, major, keep, fields
        self.capsules, self.streams, self.deleted = [], [], 0

    @classmethod
    def of(cls, array, **options):
        return cls(array.ctypes.data, array.dtype, options.pop("shape", array.shape), keep=array, **options)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        shape, strides = (it and (c.c_int64 * len(it))(*it) or None for it in (self.shape, self.strides))
        code = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[self.dtype.kind]
        tensor = Tensor(self.address, *self.device, len(self.shape), code, 8 * self.dtype.itemsize, 1, shape, strides)
        for name, value in self.fields.items():
            setattr(tensor, name, value)
        if max_version is None:
            managed, name = Legacy(tensor, None, _delete), b"dltensor"
        else:
            managed, name = Versioned(self.major, 0, None, _delete, self.flags, tensor), b"dltensor_versioned"
        _exported[c.addressof(managed)] = (self, managed, shape, strides)
        self.capsules.append(new_capsule(c.addressof(managed), name, None))
        return self.capsules[-1]


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class Host:
    """NumPy, with the methods of `Cuda`."""

    def __init__(self, device):
        self.device = device

    def array(self, values):
        return np.array(values)

    def numpy(self, array):
        return array.copy()


class Cuda:
    """A small GPU library. It works on a non-blocking stream of its own, which nothing is ordered with by default."""

    def __init__(self, device):
        self.device, self.driver, context = device, c.CDLL("libcuda.so.1"), c.c_void_p()
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.stream = self.new_stream()

    def call(self, function, *arguments):
        code = getattr(self.driver, function)(*(c.c_uint64(it) if isinstance(it, int) else it for it in arguments))
        assert code == 0, f"{function} gave {code}"

    def make(self, function, argument):
        handle = c.c_uint64()
        self.call(function, c.byref(handle), argument)
        return handle.value

    def new_stream(self):
        return self.make("cuStreamCreate", 1)

    def order(self, first, then):
        event = self.make("cuEventCreate", 0)
        self.call("cuEventRecord", event, first)
        self.call("cuStreamWaitEvent", then, event, 0)
        self.call("cuEventDestroy_v2", event)

    def array(self, values, kind=None):
        """Its contents are only queued."""
        values = np.ascontiguousarray(values)
        array = (kind or CudaArray)(self, self.make("cuMemAlloc_v2", max(values.nbytes, 1)), values.dtype, values.shape)
        self.write(array.address, values, self.stream)
        return array

    def write(self, address, values, stream):
        self.call("cuMemcpyHtoDAsync_v2", address, values.ctypes.data, values.nbytes, stream)

    def read(self, array, stream):
        """Waits for that stream alone."""
        values = np.empty(array.shape, array.dtype)
        self.call("cuMemcpyDtoHAsync_v2", values.ctypes.data, array.address, values.nbytes, stream)
        self.call("cuStreamSynchronize", stream)
        return values

    def numpy(self, array):
        self.device.synchronize()
        return self.read(array, self.stream)

    def as_torch(self, has_c_api):
        """A module with what Tripod uses of PyTorch, whose current stream is this library's."""

        def export(tensor, out):
            out[0] = capsule_pointer(tensor.__dlpack__(stream=-1, max_version=(1, 0)), b"dltensor_versioned")
            return 0

        def current_stream(device_type, index, out):
            out[0] = self.stream if (device_type, index) == (2, 0) else None
            return 0

        class Tensor(FakeTensor):
            pass

        torch = types.ModuleType("torch")
        torch.Tensor = Tensor
        torch.cuda = types.SimpleNamespace(
            is_initialized=lambda: True, current_stream=lambda index: types.SimpleNamespace(cuda_stream=self.stream)
        )
        if has_c_api:
            torch.api = ExchangeApi(major=1, export=Export(export), current_stream=CurrentStream(current_stream))
            Tensor.__dlpack_c_exchange_api__ = new_capsule(c.addressof(torch.api), b"dlpack_exchange_api", None)
            # The slow ways must then not be taken.
            Tensor.detach = torch.cuda.current_stream = None
        return torch

    def as_cupy(self):
        cupy = types.ModuleType("cupy")
        cupy.ndarray = CudaArray
        cupy.cuda = types.SimpleNamespace(get_current_stream=lambda index: types.SimpleNamespace(ptr=self.stream))
        return cupy


class CudaArray(Producer):
    def __init__(self, library, address, dtype, shape):
        super().__init__(address, dtype, shape, (2, 0))
        self.library = library

    def __getitem__(self, part):
        start, stop, _ = part.indices(self.shape[0])
        return type(self)(self.library, self.address + start * self.dtype.itemsize, self.dtype, (stop - start,))

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream != 0, "DLPack forbids it"
        if stream != -1:
            self.library.order(self.library.stream, stream or 1)
        return super().__dlpack__(stream=stream, max_version=max_version)


class FakeTensor(CudaArray):
    requires_grad = False

    def is_neg(self):
        return False

    def untyped_storage(self):
        return types.SimpleNamespace(data_ptr=lambda: self.address, nbytes=lambda: self.shape[0] * self.dtype.itemsize)

    def detach(self):
        return self
