// Fixing an override evaluates each function again, and its `let`s too.

@group(0) @binding(0) var<storage, read_write> output: array<vec4i>;

override SEVEN = 7;
var<private> start = vec4(vec2i(), SEVEN, 1);

@compute @workgroup_size(1)
fn main() {
    let all = array<vec2i, 2>();
    var local = vec4(vec2(SEVEN), vec2i());
    output[0] = start;
    output[1] = local;
    output[2] = vec4(all[1], SEVEN, 2).wzyx;
    output[3] = select(vec4(vec2(SEVEN), 3, 4), vec4(5), vec4(false, true, true, false));
}
