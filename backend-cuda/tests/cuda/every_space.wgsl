// Every way that the PTX writer addresses memory, for NVIDIA's compilers to check.
struct Far {
    padding: array<u32, 300000000>,
    last: vec4u,
}

@group(0) @binding(0) var<uniform> in_parameters: array<vec4u, 200>;
@group(0) @binding(1) var<uniform> in_memory: array<vec4u, 4096>;
@group(0) @binding(2) var<storage, read> far: Far;
@group(0) @binding(3) var<storage, read_write> out: array<vec3u>;

var<workgroup> zeroed_in_a_loop: array<array<vec2u, 64>, 96>;

@compute @workgroup_size(4, 2, 2)
fn every_space(@builtin(local_invocation_index) lane: u32) {
    const table = array(vec2u(5, 6), vec2u(7, 4294967295));
    var own: array<vec4u, 100>;
    own[lane] = in_parameters[lane] + in_memory[lane] + far.last;
    let at = own[lane / 2];
    out[lane] = own[at.x].xyz + vec3u(table[at.y] + zeroed_in_a_loop[at.z][at.w], 0);
}
