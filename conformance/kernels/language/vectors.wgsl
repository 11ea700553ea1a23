// Constant vectors that have a vector among their arguments.

@group(0) @binding(0) var<storage, read_write> output: array<vec4i>;

struct Ray { origin: vec3i }
alias Four = vec4i;

const NONE = vec2i();
const PAIR = vec2i(8, 9);
const WHOLE = Four(NONE, 1, 2);
var<private> start = vec4i(3, Ray().origin);

@compute @workgroup_size(1)
fn main() {
    output[0] = vec4i(1, vec3i());
    output[1] = WHOLE;
    output[2] = start;
    output[3] = WHOLE.wzyx;
    output[4] = vec4(WHOLE.y, WHOLE[2], vec3(vec2(), 5).yz);
    output[5] = WHOLE * 2 + vec4(vec3i(), 1);
    output[6] = select(vec4(PAIR, 3, 4), vec4(5), vec4(vec2<bool>(), true, false));
    let none = vec2i();
    let pair = PAIR;
    output[7] = vec4(none, 6, 7);
    output[8] = vec4(1, pair, 2);
    output[9] = vec4(vec3(none, 4), 5).wzyx;
}
