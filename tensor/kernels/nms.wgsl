// Greedy suppression of boxes that are sorted by score, a block at a time. `suppress_within_block`
// finds a block's survivors, and `suppress_later` removes every later box that one of them
// overlaps. That needs no table of all pairs, and later boxes are compared only with survivors.

const BLOCK: u32 = 256;
const WORDS: u32 = BLOCK / 32;
// As bits.
const SMALLEST_NORMAL = 0x800000u;

struct Block {
    boxes: u32,
    // The block's first box.
    start: u32,
    threshold: f32,
    // Always 0, which no compiler can know.
    zero: u32,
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

// Keeps a compiler from fusing the operation that gave `x` with the next, or reordering the two.
fn rounded(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | current.zero);
}

fn area(size: vec2f) -> f32 {
    return rounded(size.x * size.y);
}

// Whether `a / b`, correctly rounded, is above `limit`. None is negative. A GPU's division may be 2.5 ULP
// off, so this does not divide.
fn quotient_exceeds(a: f32, b: f32, limit: f32) -> bool {
    let product = limit * b;
    let bits = bitcast<vec3u>(vec3(a, b, limit));
    let is_close = bits.x - bitcast<u32>(product) + 4u <= 8u;
    if !is_close || any(bits < vec3(SMALLEST_NORMAL)) {
        return a > product;
    }
    // The quotient rounds to more than the limit if it is above the midpoint between that and the next
    // float, which it cannot equal. As integers, `a` and `midpoint * b` have 49 bits. They are so close
    // that their difference fits in the lowest 32.
    let exponents = bits >> vec3(23u);
    let mantissas = (bits % SMALLEST_NORMAL) + SMALLEST_NORMAL;
    let scaled = mantissas.x << (exponents.x + 151u - exponents.y - exponents.z);
    return bitcast<i32>(scaled - (2u * mantissas.z + 1u) * mantissas.y) > 0;
}

// Each step is rounded to `f32` as in torchvision, so every device decides alike.
fn overlaps(a: Rectangle, b: Rectangle) -> bool {
    let common_size = min(a.high, b.high) - max(a.low, b.low);
    let intersection = area(common_size);
    let union_area = rounded(area(a.high - a.low) + area(b.high - b.low)) - intersection;
    return a.group == b.group && all(common_size > vec2f(0)) && quotient_exceeds(intersection, union_area, current.threshold);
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
