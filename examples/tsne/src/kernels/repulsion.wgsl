// Each point's repulsion: the sums of w^2 d (in xy) and of w (in z) over all other points, where d leads
// from the other point to this one, and w = 1 / (1 + |d|^2).
//
// The tree is a complete binary one over the points in the order of a Hilbert curve: node i has
// the children 2i and 2i + 1. It is right for any order, and only faster for a good one, so its
// bounds are refitted at every step and the points are sorted now and then.

const LEAF: u32 = 16;
// The points that traverse the tree together are those under one node.
const LEAVES_IN_GROUP: u32 = 2;
const GROUP: u32 = LEAVES_IN_GROUP * LEAF;
const CURVE_BITS = 15u;

struct Node {
    centre: vec2f,
    low: vec2f,
    high: vec2f,
    count: f32,
    // No point is farther from the centre than this.
    squared_radius: f32,
    // The sums of xx, yy and xy about the centre.
    moments: vec3f,
}

// The index of a level's first node, which is also the level's number of nodes.
@group(0) @binding(0) var<uniform> level: u32;
@group(0) @binding(1) var<uniform> theta: f32;
@group(0) @binding(2) var<storage> positions: array<vec2f>;
@group(0) @binding(3) var<storage> order: array<u32>;
@group(0) @binding(4) var<storage> nodes: array<Node>;
@group(0) @binding(5) var<storage, read_write> new_nodes: array<Node>;
@group(0) @binding(6) var<storage, read_write> sorted: array<vec2f>;
@group(0) @binding(7) var<storage, read_write> keys: array<u32>;
@group(0) @binding(8) var<storage, read_write> repulsions: array<vec4f>;

// A point's w with itself.
const SELF_TERM = vec3f(0, 0, 1);

fn repulsion_of_point(d: vec2f) -> vec3f {
    let w = 1 / fma(d.x, d.x, fma(d.y, d.y, 1.0));
    return vec3(w * w * d, w);
}

// The Taylor series about a node's centre, to second order.
fn repulsion_of_node(d: vec2f, count: f32, moments: vec3f) -> vec3f {
    let w = 1 / (1 + dot(d, d));
    let moments_d = moments.xy * d + moments.z * d.yx;
    let along = 4 * w * dot(d, moments_d);
    let spread = moments.x + moments.y;
    let force = (count + w * (3 * along - 2 * spread)) * d - 4 * w * moments_d;
    return vec3(w * w * force, w * (count + w * (along - spread)));
}

@compute @workgroup_size(64)
fn all_pairs(@builtin(global_invocation_id) id: vec3u) {
    let n = arrayLength(&positions);
    if id.x >= n {
        return;
    }
    let here = positions[id.x];
    var sum = -SELF_TERM;
    for (var other = 0u; other < n; other++) {
        sum += repulsion_of_point(here - positions[other]);
    }
    repulsions[id.x] = vec4(sum, 0);
}

// Here `positions` are the sorted ones, and `level` is that of the leaves. A node is opened or not
// for the whole group, by its distance from the group's bounds, so no invocation diverges.
@compute @workgroup_size(GROUP)
fn traverse(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let n = arrayLength(&positions);
    if id.x >= n {
        return;
    }
    let here = positions[id.x];
    let low = nodes[level / LEAVES_IN_GROUP + group.x].low;
    let high = nodes[level / LEAVES_IN_GROUP + group.x].high;
    var sum = -SELF_TERM;
    var at = 1u;
    loop {
        let centre = nodes[at].centre;
        let gap = centre - clamp(centre, low, high);
        // w is smooth within a distance of 1, so a small node need not be far.
        if nodes[at].squared_radius <= theta * theta * (1 + dot(gap, gap)) {
            sum += repulsion_of_node(here - centre, nodes[at].count, nodes[at].moments);
        } else if at < level {
            at *= 2;
            continue;
        } else {
            let end = min((at - level + 1) * LEAF, n);
            for (var other = (at - level) * LEAF; other < end; other++) {
                sum += repulsion_of_point(here - positions[other]);
            }
        }
        // On to the next sibling of this node or of an ancestor.
        at = (at + 1) >> countTrailingZeros(at + 1);
        if at == 1 {
            break;
        }
    }
    repulsions[order[id.x]] = vec4(sum, 0);
}

// Nodes without points come last, and are all zeros.
fn merge(a: Node, b: Node) -> Node {
    let count = a.count + b.count;
    let share = b.count / max(count, 1);
    let d = b.centre - a.centre;
    let centre = a.centre + share * d;
    let low = select(a.low, min(a.low, b.low), b.count > 0);
    let high = select(a.high, max(a.high, b.high), b.count > 0);
    let corner = max(high - centre, centre - low);
    let moments = a.moments + b.moments + a.count * share * vec3(d * d, d.x * d.y);
    return Node(centre, low, high, count, dot(corner, corner), moments);
}

@compute @workgroup_size(64)
fn refit_leaves(@builtin(global_invocation_id) id: vec3u) {
    let first = id.x * LEAF;
    let end = min(first + LEAF, arrayLength(&positions));
    if first >= end {
        return;
    }
    let start = positions[order[first]];
    var leaf = Node(start, start, start, 0, 0, vec3f());
    for (var at = first; at < end; at++) {
        let here = positions[order[at]];
        sorted[at] = here;
        leaf = merge(leaf, Node(here, here, here, 1, 0, vec3f()));
    }
    new_nodes[level + id.x] = leaf;
}

@compute @workgroup_size(64)
fn refit_level(@builtin(global_invocation_id) id: vec3u) {
    if id.x < level {
        let at = level + id.x;
        new_nodes[at] = merge(new_nodes[2 * at], new_nodes[2 * at + 1]);
    }
}

// Each point's place along a Hilbert curve over the root's bounds.
@compute @workgroup_size(64)
fn curve_keys(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&positions) {
        return;
    }
    const LAST = (1u << CURVE_BITS) - 1;
    let size = nodes[1].high - nodes[1].low;
    let unit = (positions[id.x] - nodes[1].low) / max(max(size.x, size.y), 1e-30);
    var cell = vec2u(saturate(unit) * f32(LAST));
    var key = 0u;
    for (var bit = CURVE_BITS; bit > 0; bit--) {
        let quadrant = (cell >> vec2(bit - 1)) & vec2(1u);
        key = key * 4 + ((3 * quadrant.x) ^ quadrant.y);
        // The curve runs through the two lower quadrants mirrored in one diagonal or the other.
        cell = select(cell, cell.yx ^ vec2(quadrant.x * LAST), quadrant.y == 0);
    }
    keys[id.x] = key;
}
