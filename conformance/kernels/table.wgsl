// Calls `apply`, from the file joined to this one, on every pair of a left and a right operand.
// Each `put` that it makes fills one column of the results. Operands and results are of type `Word`.

@group(0) @binding(0) var<storage> lefts: array<Word>;
@group(0) @binding(1) var<storage> rights: array<Word>;
@group(0) @binding(2) var<storage, read_write> results: array<Word>;

var<private> cursor: u32;

fn put(value: Word) {
    results[cursor] = value;
    cursor += arrayLength(&lefts) * arrayLength(&rights);
}

@compute @workgroup_size(1)
fn uniform_operands(@builtin(workgroup_id) group: vec3u) {
    cursor = group.y * arrayLength(&lefts) + group.x;
    apply(lefts[group.x], rights[group.y]);
}

@compute @workgroup_size(32)
fn mixed_operands(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&lefts) {
        cursor = id.y * arrayLength(&lefts) + id.x;
        apply(lefts[id.x], rights[id.y]);
    }
}

@compute @workgroup_size(64)
fn varying_operands(@builtin(global_invocation_id) id: vec3u) {
    let width = arrayLength(&lefts);
    if id.x < width * arrayLength(&rights) {
        cursor = id.x;
        apply(lefts[id.x % width], rights[id.x / width]);
    }
}
