@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;
@group(0) @binding(2) var<uniform> size: vec2i;

// One generation of Conway's Life, on a torus.
@compute @workgroup_size(8, 4)
fn life(@builtin(global_invocation_id) id: vec3u) {
    let here = vec2i(id.xy);
    if any(here >= size) { return; }
    var alive = 0u;
    for (var dy = -1; dy <= 1; dy++) {
        for (var dx = -1; dx <= 1; dx++) {
            let there = (here + vec2(dx, dy) + size) % size;
            alive += input[there.y * size.x + there.x];
        }
    }
    let at = here.y * size.x + here.x;
    output[at] = u32(alive == 3 || (alive == 4 && input[at] == 1));
}
