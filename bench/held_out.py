"""The sizes and inputs of the held-out kernels. They are those of src/cases/held_out.rs, value for value."""

from dataclasses import replace

from inputs import Case

CASES: dict[str, Case] = {}
CASES = {name: replace(case, opencl="held_out.cl") for name, case in CASES.items()}
