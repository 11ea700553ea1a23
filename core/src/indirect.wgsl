// Turns the counts of an indirect launch into the grid of each of its parts.

struct Launch {
    max_groups: vec3u,
    first_count: u32,
    // What one workgroup takes off a count.
    unit: vec3u,
    axes: u32,
    part_size: vec3u,
}

struct Part {
    // The uniform of a kernel that is launched in parts.
    first: vec4u,
    total: vec4u,
    @size(224) groups: vec4u,
}

@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage> counts: array<u32>;
@group(0) @binding(2) var<storage, read_write> parts: array<Part>;

@compute @workgroup_size(1)
fn indirect_grid(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) size: vec3u) {
    let at = launch.first_count + min(vec3(0u, 1u, 2u), vec3(launch.axes - 1));
    let count = vec3(counts[at.x], counts[at.y], counts[at.z]);
    let wanted = count / launch.unit + min(count % launch.unit, vec3(1u));
    let is_given = vec3(0u, 1u, 2u) < vec3(launch.axes);
    let total = select(launch.max_groups, min(wanted, launch.max_groups), is_given);

    let first = id * launch.part_size;
    let groups = min(total - min(total, first), launch.part_size);
    parts[id.x + size.x * (id.y + size.y * id.z)] = Part(vec4(first, 0), vec4(total, 0), vec4(groups, 0));
}
