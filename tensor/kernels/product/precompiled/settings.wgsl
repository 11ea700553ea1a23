// The settings of the kernels that are compiled with the crate. They take f32s with any strides. The
// tiled ones are for a CPU that cannot compile others, and carry the host routines.

const TILE_ROWS = 32u;
const TILE_COLUMNS = 32u;
const TILE_DEPTH = 8u;
const INVOCATIONS = 64u;
const IS_FOR_CPU = true;
const HAS_FEW_REGISTERS = true;
const OUTSIDE_READS_ZERO = false;
const LEFT_ACCESS = RAGGED;
const RIGHT_ACCESS = RAGGED;

const RESULT_RUN = 1u;
alias Stored = f32;

fn stored(values: vec4f) -> Stored {
    return values.x;
}
