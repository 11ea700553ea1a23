import importlib
import sys

import pytest


def test_tripod_torch_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "tripod.torch", raising=False)
    with pytest.raises(ModuleNotFoundError, match="tripod.torch needs PyTorch: run `pip install torch`"):
        importlib.import_module("tripod.torch")
