enable subgroups;

// Each kernel is correct if this is 0, and otherwise has one bug.
@group(0) @binding(0) var<uniform> is_wrong: u32;
@group(0) @binding(1) var<storage, read_write> results: array<u32>;
@group(0) @binding(2) var<storage, read_write> scratch: array<u32>;

// At least two subgroups of any size, and none of them partial.
const INVOCATIONS = 256u;

var<workgroup> notes: array<u32, INVOCATIONS>;

struct Ids {
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

fn slot(ids: Ids) -> u32 {
    return ids.subgroup * ids.size + ids.lane;
}

// A neighbour, or else the same lane of another subgroup.
fn partner(ids: Ids) -> u32 {
    return slot(ids) ^ select(1, ids.size, is_wrong == 1);
}

@compute @workgroup_size(INVOCATIONS)
fn workgroup_exchange(ids: Ids) {
    notes[slot(ids)] = slot(ids) ^ 1;
    subgroupBarrier();
    results[slot(ids)] = notes[partner(ids)];
}

@compute @workgroup_size(INVOCATIONS)
fn storage_exchange(ids: Ids) {
    scratch[slot(ids)] = slot(ids);
    storageBarrier();
    let theirs = scratch[partner(ids)];
    subgroupBarrier();
    scratch[slot(ids)] = 0;
    results[slot(ids)] = theirs ^ 1;
}

// The barrier orders the even lanes, and leaves out the odd ones.
@compute @workgroup_size(INVOCATIONS)
fn partial_exchange(ids: Ids) {
    var value = slot(ids);
    notes[value] = value ^ 2;
    if ids.lane % 2 == 0 {
        subgroupBarrier();
        value = notes[value ^ (2 + is_wrong)];
    }
    results[slot(ids)] = value;
}

// The first lanes read below the subgroup, and must ignore what they get.
@compute @workgroup_size(INVOCATIONS)
fn scan(ids: Ids) {
    var count = 1u;
    for (var step = 1u; step < ids.size; step *= 2) {
        let below = subgroupShuffleUp(count, step);
        if ids.lane + is_wrong >= step {
            count += below;
        }
    }
    results[slot(ids)] = ids.subgroup * ids.size + count - 1;
}

// Only the first lane ends with the whole sum, and nothing indeterminate in it.
@compute @workgroup_size(INVOCATIONS)
fn reduction(ids: Ids) {
    var count = 1u;
    for (var step = ids.size / 2; step > 0; step /= 2) {
        count += subgroupShuffleDown(count, step);
    }
    results[slot(ids)] = ids.subgroup * subgroupShuffle(count, is_wrong) + ids.lane;
}

// The odd lanes sit out.
@compute @workgroup_size(INVOCATIONS)
fn divergent(ids: Ids) {
    var value = slot(ids);
    if ids.lane % 2 == 0 {
        value = subgroupShuffle(value, ids.lane ^ (2 + is_wrong)) ^ 2;
    }
    results[slot(ids)] = value;
}
