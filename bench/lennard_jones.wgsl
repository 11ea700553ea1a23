// Simulation: the force on each of n atoms in a periodic box, and its energy, from lists of neighbours.

// In units of the atoms' diameter and of the depth of their well.
const BOX = 42.5;
const CUTOFF = 2.5;

@group(0) @binding(0) var<storage, read> positions: array<vec4f>;
@group(0) @binding(1) var<storage, read> counts: array<u32>;
@group(0) @binding(2) var<storage, read> neighbours: array<u32>; // [slot][n]
@group(0) @binding(3) var<storage, read_write> forces: array<vec4f>; // the energy last
@group(0) @binding(4) var<uniform> n: u32;

@compute @workgroup_size(128)
fn lennard_jones(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    let here = positions[id.x].xyz;
    let count = counts[id.x];
    var force = vec3f(0.0);
    var energy = 0.0;
    for (var slot = 0u; slot < count; slot++) {
        var apart = here - positions[neighbours[slot * n + id.x]].xyz;
        apart -= BOX * round(apart * (1.0 / BOX));
        let square = dot(apart, apart);
        if square < CUTOFF * CUTOFF {
            let inverse2 = 1.0 / square;
            let inverse6 = inverse2 * inverse2 * inverse2;
            force += 24.0 * inverse2 * inverse6 * (2.0 * inverse6 - 1.0) * apart;
            // Each atom of a pair takes half.
            energy += 2.0 * inverse6 * (inverse6 - 1.0);
        }
    }
    forces[id.x] = vec4f(force, energy);
}
