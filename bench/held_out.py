"""The sizes and inputs of the held-out kernels. They are those of src/cases/held_out.rs, value for value."""

from inputs import Case

CASES: dict[str, Case] = {}
