// Greedy suppression of boxes that are sorted by score, a block at a time. `suppress_within_block`
// finds a block's survivors, and `suppress_later` removes every later box that one of them
// overlaps. That needs no table of all pairs, and later boxes are compared only with survivors.

const BLOCK: u32 = 256;
const WORDS: u32 = BLOCK / 32;

struct Block {
    boxes: u32,
    // The block's first box.
    start: u32,
    threshold: f32,
}

struct Rectangle {
    low: vec2f,
    high: vec2f,
    group: u32,
}

@group(0) @binding(0) var<uniform> current: Block;
// Four rows: left, top, right and bottom.
@group(0) @binding(1) var<storage, read> corners: array<f32>;
@group(0) @binding(2) var<storage, read> groups: array<u32>;
@group(0) @binding(3) var<storage, read_write> suppressed: array<u32>;
@group(0) @binding(4) var<storage, read_write> kept: array<u32>;
// How many boxes were kept before this block, and up to its end.
@group(0) @binding(5) var<storage, read_write> counts: array<u32>;

// For each box of the block, a bit for each box that covers it.
var<workgroup> covered_by: array<u32, BLOCK * WORDS>;
var<workgroup> survivors: array<u32, WORDS>;

// A box with a corner that is not finite becomes empty. The test is on the bits, because a GPU may
// assume that there is no such number.
fn load(i: u32) -> Rectangle {
    let n = current.boxes;
    let given = vec4f(corners[i], corners[n + i], corners[2 * n + i], corners[3 * n + i]);
    let is_finite = all((bitcast<vec4u>(given) << vec4(1u)) < vec4(0xff000000u));
    let sides = select(vec4f(), given, is_finite);
    return Rectangle(sides.xy, sides.zw, groups[i]);
}

fn overlaps(a: Rectangle, b: Rectangle) -> bool {
    let common_size = min(a.high, b.high) - max(a.low, b.low);
    let intersection = common_size.x * common_size.y;
    let sizes = vec4f(a.high - a.low, b.high - b.low);
    let union_area = sizes.x * sizes.y + sizes.z * sizes.w - intersection;
    return a.group == b.group && all(common_size > vec2f(0)) && intersection > current.threshold * union_area;
}

@compute @workgroup_size(BLOCK)
fn suppress_within_block(@builtin(local_invocation_index) own: u32) {
    let size = min(BLOCK, current.boxes - current.start);
    let words = (size + 31) / 32;
    if own < size {
        let own_box = load(current.start + own);
        for (var word = 0u; word < words; word++) {
            var bits = 0u;
            if 32 * word < own {
                for (var other = 32 * word; other < min(32 * word + 32, size); other++) {
                    bits |= u32(overlaps(own_box, load(current.start + other))) << (other % 32);
                }
            }
            covered_by[word * BLOCK + own] = bits;
        }
    }
    workgroupBarrier();

    if own == 0 {
        var count = counts[1];
        counts[0] = count;
        for (var i = 0u; i < size; i++) {
            var suppressors = suppressed[current.start + i];
            for (var word = 0u; word <= i / 32; word++) {
                suppressors |= covered_by[word * BLOCK + i] & survivors[word];
            }
            if suppressors == 0 {
                survivors[i / 32] |= 1u << (i % 32);
                kept[count] = current.start + i;
                count++;
            }
        }
        counts[1] = count;
    }
}

@compute @workgroup_size(64)
fn suppress_later(@builtin(global_invocation_id) id: vec3u) {
    let own = current.start + BLOCK + id.x;
    if own >= current.boxes || suppressed[own] != 0 {
        return;
    }
    let own_box = load(own);
    var is_covered = false;
    for (var i = counts[0]; i < counts[1]; i++) {
        is_covered |= overlaps(own_box, load(kept[i]));
    }
    suppressed[own] = u32(is_covered);
}
