"""Writes the files that `weights.rs` reads, beside itself. It needs torch and safetensors."""

import argparse
import os
import pickle
import zipfile
from pathlib import Path

import torch
from safetensors.torch import save_file


class Trap:
    """Whoever unpickles it makes a folder."""

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return os.mkdir, ("the-pickle-ran",)


def main() -> None:
    os.chdir(Path(__file__).parent)
    torch.manual_seed(0)
    base = torch.randn(2, 3, 4, 5)
    tensors = {
        "dense": base,
        "channels_last": base.contiguous(memory_format=torch.channels_last),
        "transposed": base[1, 2].t(),
        "sliced": base[:, 1:, ::2, 3],
        "row": base[1, 1, 1],
        "scalar": base[1, 1, 1, 1],
        "expanded": base[0, 0, 0].expand(3, 5),
        "empty": base[:, :0],
        "parameter": torch.nn.Parameter(torch.randn(3)),
    }
    for name in ["float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool"]:
        tensors[name] = torch.arange(-2, 4).to(getattr(torch, name)).reshape(2, 3).t()
    torch.save(tensors, "legacy.pth", _use_new_zipfile_serialization=False)
    for name in ["uint16", "uint32", "uint64"]:
        tensors[name] = torch.arange(6).to(getattr(torch, name)).reshape(2, 3).t()
    torch.save(tensors, "zip.pth")
    torch.save(tensors, "protocol_5.pth", pickle_protocol=5)
    dense = {name: it.detach().clone(memory_format=torch.contiguous_format) for name, it in tensors.items()}
    save_file(dense, "expected.safetensors")

    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 2)).square().sum().backward()
    optimizer.step()
    save_file(model.state_dict(), "model.safetensors")
    others = {"optimizer": optimizer.state_dict(), "epoch": 3, "args": argparse.Namespace(lr=0.1), "trap": Trap()}
    torch.save({**others, "model": model.state_dict()}, "training.pth")
    torch.save(
        {**others, "state_dict": model.state_dict()}, "training_legacy.pth", _use_new_zipfile_serialization=False
    )
    torch.save({"generator": {"layers": [torch.ones(1), torch.ones(2)]}, "model": torch.ones(3)}, "nested.pth")

    small = torch.nn.Linear(1, 1)
    torch.save(small, "module.pth")
    torch.save({"model": small, "step": torch.ones(1)}, "module_inside.pth")
    # PyTorch no longer writes TorchScript. These are the records by which it tells such a file.
    with zipfile.ZipFile("script.pt", "w") as archive:
        for name in ["data.pkl", "constants.pkl"]:
            archive.writestr(zipfile.ZipInfo(f"script/{name}"), pickle.dumps((), protocol=2))
    torch.save({"x": torch.eye(2).to_sparse()}, "sparse.pth")
    torch.save({"x": torch.ones(2).to(torch.float8_e4m3fn)}, "float8.pth")
    Path("detectron2.pkl").write_bytes(pickle.dumps({"model": {"x": torch.ones(2).numpy()}, "__author__": ""}))


if __name__ == "__main__":
    main()
