"""Runs the documents' Python, in order. Each `print` must give what its comment says, where `...` is any text."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def blocks_in(page, language="python"):
    text = (Path(__file__).parents[2] / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


BLOCKS = blocks_in("docs/python.md")
# It ends each `print`, whose text may have several lines.
PRELUDE = "import functools; print = functools.partial(print, end='\\0')\n"


def run(blocks, folder):
    program = folder / "manual.py"
    program.write_text(PRELUDE + "\n".join(blocks), encoding="utf-8")
    done = subprocess.run([sys.executable, program], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    promised = re.findall(r"^ *print\(.*  # (.*)", "\n".join(blocks), re.MULTILINE)
    assert promised
    for text, promise in zip(done.stdout.split("\0")[:-1], promised, strict=True):
        assert re.fullmatch(".*".join(map(re.escape, promise.split("..."))), text, re.DOTALL), text


def test_the_readme(tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/saxpy.wgsl").write_text(blocks_in("README.md", "wgsl")[0])
    run(blocks_in("README.md"), tmp_path)


def test_what_needs_only_numpy(tmp_path):
    run([it for it in BLOCKS if "torch" not in it], tmp_path)
    assert "fall" in (tmp_path / "trace.json").read_text()


@pytest.mark.torch
def test_the_whole_page(tmp_path):
    run(BLOCKS, tmp_path)
