"""The example, held to torchvision on the CPU and, where PyTorch has it, on CUDA."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from torch.testing import assert_close

import tripod.torch

pytestmark = pytest.mark.torch

SCRIPT = Path(__file__).parents[1] / "examples/roi_pool.py"
sys.path.append(str(SCRIPT.parent))
EXAMPLE = importlib.import_module(SCRIPT.stem)
roi_pool, roi_pool_with_argmax = EXAMPLE.roi_pool, EXAMPLE.roi_pool_with_argmax


@pytest.fixture(params=["cpu", "cpu:check", *["cuda"] * torch.cuda.is_available()])
def place(request):
    torch.manual_seed(0)
    with tripod.torch.using("cpu" if request.param == "cuda" else request.param):
        yield request.param.partition(":")[0]


def assert_matches(features, rois, size, scale=1.0):
    """Exactly: a maximum is not rounded, and neither is a sum of small whole numbers."""
    features = features.detach().requires_grad_()
    if isinstance(rois, tuple):
        rois = torch.tensor(rois, dtype=torch.float32, device=features.device)
    ours, theirs = (pool(features, rois, size, scale) for pool in (roi_pool, torchvision.ops.roi_pool))
    assert_close(ours, theirs, rtol=0, atol=0)
    weights = torch.randint_like(theirs, 1, 9)
    assert_close(*(torch.autograd.grad(it, features, weights) for it in (ours, theirs)), rtol=0, atol=0)
    return ours


def boxes(count, images, low, high, place):
    corners = torch.empty(count, 4).uniform_(low, high)
    return torch.cat([torch.randint(images, (count, 1)), corners], dim=1).to(place)


@pytest.mark.parametrize("size", [1, 7, (2, 5), (6, 3)])
@pytest.mark.parametrize("scale", [1.0, 1 / 16, 0.3])
def test_random_boxes_that_overlap_stick_out_or_are_inside_out(place, size, scale):
    assert_matches(torch.randn(3, 4, 19, 23, device=place), boxes(200, 3, -8 / scale, 30 / scale, place), size, scale)


def test_every_width_is_cut_into_the_same_bins(place):
    # The last bit of `width / bins` decides whether the last bin takes one pixel more.
    features = torch.arange(200.0, device=place).view(1, 1, 1, 200)
    rois = tuple((0, 0, 0, right, 0) for right in range(190))
    for bins in range(1, 30):
        assert_matches(features, rois, (1, bins))
        assert_matches(-features, rois, (1, bins))


@pytest.mark.parametrize("scale", [1.0, 0.5, 0.1, 0.7])
def test_halves_are_rounded_away_from_zero(place, scale):
    halves = torch.arange(-4.5, 12) / scale
    corners = torch.cat([halves, halves.nextafter(halves + 1), halves.nextafter(halves - 1)])
    rois = torch.stack([0 * corners, corners, corners, corners.flip(0), 0 * corners + 9 / scale], dim=1)
    assert_matches(torch.randn(1, 2, 12, 12, device=place), rois.to(place), 3, scale)


def test_an_empty_bin_is_zero(place):
    features = -1 - torch.rand(1, 1, 6, 6, device=place)
    pooled = assert_matches(features, ((0, 20, 20, 30, 30), (0, -9, -9, -2, -2), (0, 3, 3, 11, 11)), 3)
    assert (pooled != 0).sum(dim=(1, 2, 3)).tolist() == [0, 0, 1]


def test_the_first_of_equal_values_takes_the_gradient(place):
    assert_matches(torch.randint(2, (2, 3, 9, 9), device=place).float(), boxes(40, 2, 0, 9, place), 2)


def test_infinities_and_nans(place):
    values = torch.tensor([-torch.inf, torch.nan, torch.inf, torch.finfo().min, 1], device=place)
    assert_matches(values[torch.randint(5, (2, 3, 9, 9))], boxes(40, 2, 0, 9, place), 4)


def test_a_list_of_boxes_and_features_with_channels_last(place):
    features = torch.randn(2, 5, 8, 8, device=place).contiguous(memory_format=torch.channels_last)
    assert_matches(features, [boxes(count, 1, 0, 8, place)[:, 1:] for count in (3, 4)], 2)


def test_no_boxes(place):
    assert assert_matches(torch.randn(1, 2, 4, 4, device=place), boxes(0, 1, 0, 4, place), 3).shape == (0, 2, 3, 3)


def test_a_box_in_no_image_is_empty(place):
    # torchvision reads out of bounds here.
    rois = torch.tensor([[2.0, 0, 0, 3, 3], [-1, 0, 0, 3, 3]], device=place)
    assert not roi_pool(torch.ones(2, 1, 4, 4, device=place), rois, 2).any()


def test_wrong_shapes_are_refused(place):
    with pytest.raises(ValueError, match=r"rois \[K, 5\]"):
        roi_pool(torch.ones(1, 1, 4, 4, device=place), torch.ones(2, 4, device=place), 2)


@pytest.mark.filterwarnings("ignore:Input #0 requires gradient and is not a double")
def test_gradcheck(place):
    # gradcheck's defaults are for f64: in f32, a step of 1e-6 is mostly rounding. These inputs are under 2 and 0.02
    # apart, so a step of 0.005 moves no maximum, and the function is linear over it. What is left is the rounding of
    # x + step and x - step, by 6e-8 each, over twice the step: 1.2e-5.
    features = (0.02 * torch.randperm(2 * 2 * 6 * 7, device=place) - 1.7).view(2, 2, 6, 7).requires_grad_()
    rois = boxes(6, 2, -2, 14, place)
    assert torch.autograd.gradcheck(lambda it: roi_pool(it, rois, (2, 3), 0.5), features, eps=0.005, atol=2e-5, rtol=0)


def test_opcheck(place):
    features = torch.randn(2, 3, 9, 8, device=place, requires_grad=True)
    torch.library.opcheck(roi_pool_with_argmax, (features, boxes(5, 2, 0, 16, place), 0.5, 2, 3))


def test_inductor_with_any_number_of_boxes(place):
    def model(pool, features, rois):
        return pool(2 * features, rois, 3, 0.5).sum(dim=1)

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for count, height in [(7, 9), (20, 13)]:
            features, rois = (
                torch.randn(2, 4, height, 10, device=place, requires_grad=True),
                boxes(count, 2, 0, 20, place),
            )
            ours, theirs = compiled(roi_pool, features, rois), model(torchvision.ops.roi_pool, features, rois)
            assert_close(ours, theirs)
            assert_close(*(torch.autograd.grad(it.sum(), features) for it in (ours, theirs)))


def run(script, device):
    command = [sys.executable, script, "--device", device, "--boxes", "4"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_script_passes(device):
    done = run(SCRIPT, device)
    assert done.returncode == 0, done.stderr
    assert f"4 boxes on {device}" in done.stdout
    assert "0 of 100352 values and 0 of 1945600 gradients differ" in done.stdout


def test_the_script_fails_with_a_wrong_gradient(tmp_path):
    (tmp_path / SCRIPT.name).write_text(SCRIPT.read_text())
    (tmp_path / "roi_pool.wgsl").write_text(
        SCRIPT.with_suffix(".wgsl").read_text().replace("grad_pooled[id.x]", "grad_pooled[0]")
    )
    done = run(tmp_path / SCRIPT.name, "cpu")
    assert done.returncode == 1
    assert "0 of 100352 values and" in done.stdout
