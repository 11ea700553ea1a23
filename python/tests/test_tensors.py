"""PyTorch's tensors as arguments, on the CPU. test_real_gpu.py has what needs CUDA."""

import numpy as np
import pytest
from common import kernel, raises, saxpy

pytestmark = pytest.mark.torch


@pytest.fixture
def torch():
    import torch

    return torch


def launch(device, x, y):
    device.launch(saxpy(a=2, x=x, y=y).over(4))


def test_a_slice_is_used_in_place_without_calling_dlpack(torch, cpu, monkeypatch):
    monkeypatch.delattr(torch.Tensor, "__dlpack__")
    whole = torch.zeros(8)
    launch(cpu, torch.arange(6.0)[2:], whole[1:5])
    assert whole.tolist() == [0, 4, 6, 8, 10, 0, 0, 0]
    halves = torch.zeros(5, dtype=torch.float16)
    cpu.launch(kernel("x[i] = f16(arrayLength(&x));", "enable f16;", x="write array<f16>")(x=halves[1:4]).over(8))
    assert halves.tolist() == [0, 3, 3, 3, 0]


def test_a_tensor_is_released(torch, cpu):
    x = torch.ones(4)
    launch(cpu, x, torch.ones(4))
    with raises(TypeError):
        launch(cpu, x, torch.ones(4).double())
    assert x._use_count() == 1


def test_one_that_requires_a_gradient_is_written_only_under_no_grad(torch, cpu):
    x, y = torch.nn.Parameter(torch.ones(4)), torch.nn.Parameter(torch.ones(4))
    with raises(ValueError, "binding `y`", "requires a gradient", "tripod.torch"):
        launch(cpu, x, y)
    with torch.no_grad():
        launch(cpu, x, y)
    assert y.tolist() == [3] * 4


def test_autograd_learns_of_a_write(torch, cpu):
    weight, x, y = torch.ones(4, requires_grad=True), torch.ones(4), torch.ones(4)
    of_read, of_written = (weight * x).sum(), (weight * y).sum()
    launch(cpu, x, y)
    of_read.backward()
    with raises(RuntimeError, "modified by an inplace operation"):
        of_written.backward()
    with torch.inference_mode():
        y = torch.ones(4)
        launch(cpu, x, y)
    assert y.tolist() == [3] * 4


def test_a_tensor_that_is_not_its_plain_memory_is_refused(torch, cpu):
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode():
        fake = torch.ones(4)
    shrunk = torch.ones(1 << 20)
    shrunk.untyped_storage().resize_(16)
    for x, error, text in [
        (torch.ones(8)[::2], ValueError, "not contiguous"),
        (torch.ones(1).expand(4), ValueError, "not contiguous"),
        (torch.ones(1, 2, 2, 2).to(memory_format=torch.channels_last), ValueError, "not contiguous"),
        (torch.ones(4)._neg_view(), ValueError, "resolve_neg"),
        (torch.ones(4, dtype=torch.complex64).conj(), TypeError, "complex64"),
        (torch.ones(4, dtype=torch.bfloat16), TypeError, "bfloat16"),
        (torch.ones(4).to_sparse(), TypeError, "cannot take"),
        (torch.ones(4, device="meta"), (TypeError, ValueError), ""),
        (torch._efficientzerotensor(4), (TypeError, ValueError), ""),
        (shrunk, ValueError, "larger than its storage"),
        (fake, (TypeError, ValueError), ""),
    ]:
        with raises(error, "binding `x`", text) as caught:
            launch(cpu, x, torch.ones(4))
        assert "\n" not in str(caught.value)


def test_a_tensor_overlaps_the_array_that_it_came_from(torch, cpu):
    values = np.ones(4, np.float32)
    with raises(ValueError, "binding `y`", "overlaps"):
        launch(cpu, values, torch.from_numpy(values))


def test_a_tensor_is_exported_after_other_arguments_code_has_run(torch, cpu):
    x, y = torch.ones(4), np.zeros(4, np.float32)

    class Resizing:
        def __dlpack__(self, **options):
            x.resize_(1 << 20).fill_(5)
            return y.__dlpack__(**options)

    launch(cpu, x, Resizing())
    assert y.tolist() == [10] * 4


def test_tensors_go_into_uniforms_and_buffers_and_come_out(torch, cpu):
    y = cpu.upload(torch.ones(4))
    cpu.launch(saxpy(a=torch.tensor(3.0, requires_grad=True), x=torch.ones(4), y=y).over(4))
    shared = torch.from_dlpack(y)
    shared += 1
    assert y.numpy().tolist() == [5] * 4


def test_a_data_loaders_workers_can_launch(torch, cpu):
    def collate(batch):
        y = torch.zeros(1 << 18)
        cpu.launch(saxpy(a=batch[0], x=torch.ones(1 << 18), y=y).over(len(y)))
        return y[-1].item()

    assert collate([1]) == 1
    loader = torch.utils.data.DataLoader(range(4), num_workers=2, collate_fn=collate, multiprocessing_context="fork")
    assert list(loader) == [0, 1, 2, 3]
