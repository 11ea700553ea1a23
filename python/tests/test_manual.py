"""Runs the Python in docs/python.md, in order. Each `print` must give what its comment says, where `...` is any text."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
# It ends each `print`, whose text may have several lines.
PRELUDE = "import functools; print = functools.partial(print, end='\\0')\n"


def run(blocks, folder):
    program = folder / "manual.py"
    program.write_text(PRELUDE + "\n".join(blocks), encoding="utf-8")
    done = subprocess.run([sys.executable, program], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    promised = re.findall(r"^ *print\(.*  # (.*)", "\n".join(blocks), re.MULTILINE)
    assert len(promised) > 5
    for text, promise in zip(done.stdout.split("\0")[:-1], promised, strict=True):
        assert re.fullmatch(".*".join(map(re.escape, promise.split("..."))), text, re.DOTALL), text


def test_what_needs_only_numpy(tmp_path):
    run([it for it in BLOCKS if "torch" not in it], tmp_path)
    assert "fall" in (tmp_path / "trace.json").read_text()


@pytest.mark.torch
def test_the_whole_page(tmp_path):
    run(BLOCKS, tmp_path)
