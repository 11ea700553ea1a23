// Radix selection. A workgroup keeps the `k` keys of its part that sort first, in the order that they
// had. So the first `k` of the whole row are among those kept, and ties still go to the lower index.

// The last key to keep, and how many of the keys that equal it are kept.
struct Threshold {
    key: u32,
    ties: u32,
}

var<workgroup> narrowed: Threshold;

// Finds it a digit at a time, from the highest down.
fn find_threshold(row: u32, start: u32, end: u32, lane: u32) -> Threshold {
    var threshold = Threshold(0u, min(params.k, end - start));
    for (var bits = 32u; bits > 0u; bits -= DIGIT_BITS) {
        let shift = bits - DIGIT_BITS;
        for (var index = start + lane; index < end; index += WIDTH) {
            let key = sort_key(row, index);
            if ((key ^ threshold.key) >> shift) < WIDTH {
                atomicAdd(&histogram[digit_of(key, shift)], 1u);
            }
        }
        workgroupBarrier();
        let count = atomicExchange(&histogram[lane], 0u);
        let before = sum_before(lane, count);
        if (before < threshold.ties) & (threshold.ties <= before + count) {
            narrowed = Threshold(threshold.key | (lane << shift), threshold.ties - before);
        }
        workgroupBarrier();
        threshold = narrowed;
    }
    return threshold;
}

@compute @workgroup_size(WIDTH)
fn select_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = group.x / params.tiles;
    let tile = group.x % params.tiles;
    let start = tile * params.span;
    let end = min(start + params.span, params.len);
    let threshold = find_threshold(row, start, end, lane);

    let own_start = start + lane * (params.span / WIDTH);
    let own_end = min(own_start + params.span / WIDTH, end);
    var below = 0u;
    var ties = 0u;
    for (var index = own_start; index < own_end; index++) {
        let key = sort_key(row, index);
        below += u32(key < threshold.key);
        ties += u32(key == threshold.key);
    }
    below = sum_before(lane, below);
    ties = sum_before(lane, ties);
    for (var index = own_start; index < own_end; index++) {
        let key = sort_key(row, index);
        if (key < threshold.key) | ((key == threshold.key) & (ties < threshold.ties)) {
            move_pair(row, index, tile * params.k + below + min(ties, threshold.ties));
        }
        below += u32(key < threshold.key);
        ties += u32(key == threshold.key);
    }
}
