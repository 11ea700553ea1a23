@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(40)
fn returns(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&input) { return; }
    let x = input[id.x];
    if x < 10 { return; }
    output[id.x] = 0;
    for (var i = 1u; i < 9; i++) {
        if x < i * 10 + 10 { return; }
        output[id.x] += i;
    }
    output[id.x] += 1000;
}

// Every store is to a uniform address, and at most one invocation makes it.
@compute @workgroup_size(40)
fn lone_stores(@builtin(global_invocation_id) id: vec3u) {
    for (var wanted = 0u; wanted < arrayLength(&output); wanted += 2) {
        if input[id.x] == wanted {
            output[wanted] = id.x;
            output[wanted + 1] = 7;
        }
    }
}

@compute @workgroup_size(5)
fn long_loop(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var i = 0u; i < input[id.x]; i++) { state = state * 31 + i; }
    output[id.x] = state;
}
