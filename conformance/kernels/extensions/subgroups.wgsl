enable subgroups, f16, wgpu_f64, wgpu_int16;

@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> results: array<u32>;

// With every subgroup size but 4, the last subgroup of a workgroup is partial.
const INVOCATIONS = 76u;

var<workgroup> notes: array<u32, 128>;
var<private> cursor: u32;

// Each call fills one column of the results.
fn put(value: u32) {
    results[cursor] = value;
    cursor += arrayLength(&values);
}

// Fills the first four columns, which tell how the device formed the subgroups.
fn start(ids: Ids) -> u32 {
    cursor = ids.global.x;
    put(ids.size);
    put(ids.count);
    put(ids.subgroup);
    put(ids.lane);
    return values[ids.global.x];
}

// Whether a lane takes part. What is read from any other is indeterminate, and must not be used.
fn is_active(lane: u32) -> bool {
    let lanes = subgroupBallot(true);
    return lane < 128 && ((lanes[lane / 32 % 4] >> (lane % 32)) & 1) == 1;
}

fn put_from(lane: u32, value: u32) {
    put(select(0, value, is_active(lane)));
}

struct Ids {
    @builtin(global_invocation_id) global: vec3u,
    @builtin(subgroup_size) size: u32,
    @builtin(num_subgroups) count: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// The invocations whose value is a multiple of 5 sit out.
@compute @workgroup_size(INVOCATIONS)
fn combine(ids: Ids) {
    let x = start(ids);
    if x % 5 == 0 {
        return;
    }
    let small = f32(x % 64) - 70;
    put(subgroupAdd(x));
    put(subgroupMul(x | 1));
    put(subgroupAnd(x | 0xfff0));
    put(subgroupOr(x & 0xff00f));
    put(subgroupXor(x));
    put(subgroupMin(x));
    put(subgroupMax(x));
    put(u32(subgroupMin(i32(x >> 1))));
    put(u32(subgroupMax(i32(x) | -0x10000)));
    put(u32(-subgroupAdd(vec2(1, small)).y));
    put(u32(subgroupMin(-small)));
    put(u32(-subgroupMax(small)));
    put(subgroupExclusiveAdd(x));
    put(subgroupInclusiveAdd(x));
    put(subgroupExclusiveMul(x | 1));
    put(u32(subgroupInclusiveMul(f32(1 + u32(x % 3 == 0)))));
    put(u32(subgroupAll(x % 16 != 1)));
    put(u32(subgroupAny(x % 16 == 1)));
    put(dot(countOneBits(subgroupBallot(x % 3 == 0)), vec4(1u)));
    put(subgroupBallot().x);
    put(subgroupBroadcastFirst(x));
    put(u32(subgroupElect()));
}

@compute @workgroup_size(INVOCATIONS)
fn exchange(ids: Ids) {
    let x = start(ids);
    put(subgroupBroadcast(x, 2u));
    put_from(x % ids.size, subgroupShuffle(x, x % ids.size));
    put(u32(subgroupShuffleXor(vec2(0, f32(x % 999)), 3u).y));
    put_from(ids.lane - 1, subgroupShuffleUp(x, 1u));
    put_from(ids.lane + 2, subgroupShuffleDown(x, 2u));
    put(quadBroadcast(x, 3u));
    put(quadSwapX(x));
    put(quadSwapY(x));
    put(quadSwapDiagonal(x));
    let slot = ids.subgroup * ids.size + ids.lane;
    notes[slot] = x;
    subgroupBarrier();
    put(notes[slot ^ 1]);
}

fn first_match(x: u32) -> u32 {
    for (var bit = 0u; bit < 3; bit++) {
        if ((x >> bit) & 1) == 1 {
            return subgroupAdd(1u);
        }
    }
    return subgroupAdd(100u);
}

@compute @workgroup_size(INVOCATIONS)
fn diverge(ids: Ids) {
    let x = start(ids);
    if x % 2 == 0 {
        put(subgroupAdd(x));
    } else {
        put(subgroupXor(x));
    }
    var total = 0u;
    for (var iteration = 0u; iteration < x % 7; iteration++) {
        if (x >> iteration) % 4 == 0 {
            continue;
        }
        total += subgroupAdd(x);
    }
    put(total);
    put(first_match(x));
    // The outer loop has a length that the compiler cannot know.
    var count = 0u;
    for (var outer = 0u; outer < min(ids.size, 3); outer++) {
        for (var inner = 0u; inner < x % 4; inner++) {
            count += subgroupAdd(1u);
        }
    }
    put(count);
    put(subgroupAdd(x));
    workgroupBarrier();
    put(subgroupInclusiveAdd(x));
}

fn put_long(value: u64) {
    put(u32(value) ^ u32(value >> 32));
}

// In each of the rest, too, the invocations whose value is a multiple of 5 sit out.
@compute @workgroup_size(INVOCATIONS)
fn longs(ids: Ids) {
    let word = start(ids);
    if word % 5 == 0 {
        return;
    }
    let x = u64(word) * 0x9e3779b97f4a7c15lu;
    put_long(subgroupAdd(x));
    put_long(subgroupExclusiveMul(x | 1));
    put_long(subgroupXor(x));
    put_long(subgroupMax(x));
    put_long(u64(subgroupMin(i64(x))));
    put_long(subgroupBroadcastFirst(x));
    put_long(select(0lu, subgroupShuffleXor(vec2(0, x), 3u).y, is_active(ids.lane ^ 3)));
}

@compute @workgroup_size(INVOCATIONS)
fn shorts(ids: Ids) {
    let word = start(ids);
    if word % 5 == 0 {
        return;
    }
    let x = u16(word);
    put(u32(subgroupAdd(x)));
    put(u32(subgroupInclusiveMul(i16(x | 1))));
    put(u32(subgroupMin(x)));
    put(u32(subgroupMax(i16(x))));
    put_from(ids.lane ^ 3, u32(subgroupShuffleXor(i16(x), 3u)));
}

// The sums are exact.
@compute @workgroup_size(INVOCATIONS)
fn doubles(ids: Ids) {
    let word = start(ids);
    if word % 5 == 0 {
        return;
    }
    let x = f64(word);
    put(u32(subgroupAdd(x) / 128));
    put(u32(subgroupExclusiveAdd(x) / 128));
    put(u32(-subgroupMax(-x)));
    put_from(ids.lane ^ 3, u32(subgroupShuffleXor(x, 3u)));
}

@compute @workgroup_size(INVOCATIONS)
fn halves(ids: Ids) {
    let word = start(ids);
    if word % 5 == 0 {
        return;
    }
    let x = f16(word % 16);
    put(u32(subgroupInclusiveAdd(x)));
    put(u32(subgroupMin(x + 1)));
    put_from(ids.lane ^ 3, u32(subgroupShuffleXor(x, 3u)));
}
