// Simulation: one finite-volume step of a flood over n by n cells of terrain, with walls round them.
const GRAVITY = 9.81;
// Cells are a metre wide.
const DT = 0.02;
const DRY = 0.001;
const FRICTION = 0.05;

struct Cell {
    discharge: vec2f,
    depth: f32,
    bed: f32,
}

@group(0) @binding(0) var<storage, read> cells: array<Cell>;
@group(0) @binding(1) var<storage, read_write> next: array<Cell>;
@group(0) @binding(2) var<uniform> n: u32;

fn velocity(cell: Cell) -> vec2f {
    if cell.depth < DRY {
        return vec2f(0.0);
    }
    return cell.discharge / cell.depth;
}

fn flux(depth: f32, flow: vec2f, normal: vec2f) -> vec3f {
    let mass = depth * dot(flow, normal);
    return vec3f(mass * flow + 0.5 * GRAVITY * depth * depth * normal, mass);
}

// Harten, Lax and van Leer's approximate Riemann solver.
fn hll(left: f32, left_flow: vec2f, right: f32, right_flow: vec2f, normal: vec2f) -> vec3f {
    if left + right <= 0.0 {
        return vec3f(0.0);
    }
    let speeds = vec2f(dot(left_flow, normal), dot(right_flow, normal));
    let waves = sqrt(GRAVITY * vec2f(left, right));
    let slow = min(speeds.x - waves.x, speeds.y - waves.y);
    let fast = max(speeds.x + waves.x, speeds.y + waves.y);
    let left_flux = flux(left, left_flow, normal);
    let right_flux = flux(right, right_flow, normal);
    if slow >= 0.0 {
        return left_flux;
    }
    if fast <= 0.0 {
        return right_flux;
    }
    let jump = vec3f(right * right_flow - left * left_flow, right - left);
    return (fast * left_flux - slow * right_flux + slow * fast * jump) / (fast - slow);
}

fn outflow(here: Cell, at: vec2i, side: vec2i) -> vec3f {
    let normal = vec2f(side);
    let beside = at + side;
    var other = here;
    if all(beside >= vec2i(0)) && all(beside < vec2i(i32(n))) {
        other = cells[u32(beside.y) * n + u32(beside.x)];
    } else {
        other.discharge = reflect(here.discharge, normal);
    }
    // Depths are taken above the higher bed, so that still water stays still on a slope.
    let sill = max(here.bed, other.bed);
    let left = max(here.depth + here.bed - sill, 0.0);
    let right = max(other.depth + other.bed - sill, 0.0);
    let pressure = 0.5 * GRAVITY * (here.depth * here.depth - left * left);
    return hll(left, velocity(here), right, velocity(other), normal) + vec3f(pressure * normal, 0.0);
}

@compute @workgroup_size(16, 16)
fn shallow_water(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let at = vec2i(id.xy);
    let here = cells[id.y * n + id.x];
    let total = outflow(here, at, vec2i(1, 0)) + outflow(here, at, vec2i(-1, 0))
        + outflow(here, at, vec2i(0, 1)) + outflow(here, at, vec2i(0, -1));
    let depth = max(here.depth - DT * total.z, 0.0);
    let drag = 1.0 + DT * FRICTION * length(velocity(here)) / max(depth, DRY);
    next[id.y * n + id.x] = Cell((here.discharge - DT * total.xy) / drag, depth, here.bed);
}
