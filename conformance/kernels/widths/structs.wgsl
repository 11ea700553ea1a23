// The comments give offsets in bytes.

enable wgpu_f64, wgpu_int16;

struct Record {
    tag: i16,           // 0
    total: u64,         // 8
    odd: array<u16, 3>, // 16
    weight: f32,        // 24
    position: vec3<i64>, // 32
    small: vec3<i16>,   // 56
    last: u16,          // 62, in the gap that the vec3 leaves
}                       // 64

// It ends halfway through a word.
struct Steps { up: u16, down: i16, scale: u16 }

struct Origin {
    shift: u32,         // 0
    offset: i64,        // 8
}

override BIAS: i16;
override MASK: u16;

@group(0) @binding(0) var<storage, read_write> records: array<Record>;
@group(0) @binding(1) var<uniform> steps: Steps;
var<immediate> origin: Origin;

var<workgroup> shared_records: array<Record, 6>;

// Each invocation updates the record of the one opposite, which it gets through workgroup memory.
@compute @workgroup_size(6)
fn update(@builtin(local_invocation_index) i: u32) {
    shared_records[i] = records[i];
    workgroupBarrier();
    var record = shared_records[5 - i];
    record.tag += steps.down + BIAS;
    record.odd[i % 3] += steps.up;
    record.position = record.position.zxy + origin.offset + vec3<i64>(record.small);
    record.last = (record.last * steps.scale) & MASK;
    record.total = record.total >> origin.shift;
    records[i] = record;
}

struct Transform {
    count: u32,         // 0
    wide: mat3x2<f64>,  // 16, 16 a column
    tall: mat2x3<f64>,  // 64, 32 a column
    scale: f64,         // 128
}                       // 160

override THIRD: f64;

@group(0) @binding(2) var<storage, read_write> matrices: array<mat3x3<f64>>;
@group(0) @binding(3) var<uniform> transform: Transform;
var<immediate> nudge: f64;

@compute @workgroup_size(8)
fn multiply(@builtin(local_invocation_index) i: u32) {
    if i < transform.count {
        matrices[i] = transform.tall * transform.wide * transform.scale + transpose(matrices[i]);
        matrices[i][i % 3][i % 2] = select(THIRD, nudge, i > 1);
    }
}
