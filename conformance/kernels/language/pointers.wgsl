// Parameters that point into storage, workgroup and uniform memory.
requires unrestricted_pointer_parameters;

@group(0) @binding(0) var<uniform> weights: array<vec4u, 2>;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;
@group(0) @binding(3) var<storage, read_write> counts: array<atomic<u32>>;

struct Cell { tag: u32, left: array<u32, 2>, right: array<u32, 2>, turn: mat2x2f }

var<workgroup> cells: array<Cell, 8>;
var<workgroup> spare: Cell;
var<workgroup> total: atomic<u32>;
var<workgroup> shared_words: array<u32, 2>;

fn last(words: ptr<storage, array<u32>>) -> u32 { return words[arrayLength(words) - 1]; }
fn put(to: ptr<storage, u32, read_write>, value: u32) { *to = value; }
fn put_at(to: ptr<storage, array<u32>, read_write>, at: u32, value: u32) { put(&(*to)[at], value); }
fn weight(row: ptr<uniform, vec4u>, at: u32) -> u32 { return (*row)[at]; }

@compute @workgroup_size(8)
fn buffers(@builtin(local_invocation_index) i: u32) {
    var at = i;
    // A pointer keeps the index that it was made with.
    let mine = &output[at];
    at += 8;
    put(mine, last(&input) + input[i]);
    put_at(&output, at, weight(&weights[i / 4], i % 4));
}

fn raise(word: ptr<workgroup, u32>, by: ptr<function, u32>) -> u32 {
    *word += *by;
    *by *= 2;
    return *word;
}

fn raise_both(pair: ptr<workgroup, array<u32, 2>>, first: i32, by: ptr<function, u32>) {
    _ = raise(&pair[first], by);
    _ = raise(&pair[1 - first], by);
}

fn set_column(column: ptr<workgroup, vec2f>, x: u32) { *column = vec2f(f32(x), 2); }

fn fill(cell: ptr<workgroup, Cell>, seed: u32) {
    var by = seed;
    raise_both(&cell.left, 0, &by);
    raise_both(&cell.right, 1, &by);
    set_column(&cell.turn[seed % 2], seed);
}

fn digest(cell: ptr<workgroup, Cell>) -> u32 {
    let words = vec4(cell.left[0], cell.left[1], cell.right[0], cell.right[1]);
    return dot(words, vec4u(1, 10, 100, 1000)) + u32(cell.turn[1].x);
}

@compute @workgroup_size(8)
fn parts(@builtin(local_invocation_index) i: u32) {
    fill(&cells[i], i + 1);
    if i == 3 { fill(&spare, 21); }
    workgroupBarrier();
    output[i] = digest(&cells[7 - i]);
    output[8 + i] = digest(&spare);
}

fn count(counter: ptr<storage, atomic<u32>, read_write>) { atomicAdd(counter, 1); }
fn add(sum: ptr<workgroup, atomic<u32>>, x: u32) { atomicAdd(sum, x); }
fn agreed(word: ptr<workgroup, u32>) -> u32 { return workgroupUniformLoad(word); }

@compute @workgroup_size(8)
fn atomics(@builtin(local_invocation_index) i: u32) {
    count(&counts[input[i] % 3]);
    add(&total, input[i]);
    workgroupBarrier();
    if i == 0 { shared_words[1] = atomicLoad(&total); }
    // The result is uniform, so a barrier may depend on it.
    let sum = agreed(&shared_words[1]);
    if sum > 0 { workgroupBarrier(); }
    output[i] = sum;
}
