// Stable sorts of each row: a bitonic network for one tile, a merge for a few, and a radix sort from the
// lowest digit up for more.

var<workgroup> tile_keys: array<u32, TILE>;
var<workgroup> tile_indexes: array<u32, TILE>;

// The indexes break ties, which makes the network stable.
fn put_in_order(low: u32, high: u32) {
    let a = vec2(tile_keys[low], tile_indexes[low]);
    let b = vec2(tile_keys[high], tile_indexes[high]);
    if (b.x < a.x) | ((b.x == a.x) & (b.y < a.y)) {
        tile_keys[low] = b.x;
        tile_indexes[low] = b.y;
        tile_keys[high] = a.x;
        tile_indexes[high] = a.y;
    }
}

// Sorts each part, whose span is a power of two. Short rows share a workgroup.
@compute @workgroup_size(WIDTH)
fn sort_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span_bits = firstTrailingBit(params.span);
    let first_row = group.x / params.tiles * (TILE >> span_bits);
    let start = group.x % params.tiles * TILE;
    let slots = min(TILE >> span_bits, params.rows - first_row) << span_bits;
    for (var slot = lane; slot < slots; slot += WIDTH) {
        let index = start + (slot & (params.span - 1u));
        var key = ~0u;
        if index < params.len {
            key = sort_key(first_row + (slot >> span_bits), index);
        }
        tile_keys[slot] = key;
        tile_indexes[slot] = index;
    }
    workgroupBarrier();
    for (var run = 1u; run < params.span; run *= 2u) {
        for (var distance = run; distance > 0u; distance /= 2u) {
            // The first step mirrors the second run, so that the two are a bitonic sequence.
            let partner = select(distance, 2u * run - 1u, distance == run);
            for (var pair = lane; pair < slots / 2u; pair += WIDTH) {
                let low = 2u * pair - (pair & (distance - 1u));
                put_in_order(low, low ^ partner);
            }
            workgroupBarrier();
        }
    }
    for (var slot = lane; slot < slots; slot += WIDTH) {
        if tile_indexes[slot] < params.len {
            move_pair(first_row + (slot >> span_bits), tile_indexes[slot], start + (slot & (params.span - 1u)));
        }
    }
}

// Merges all of a row's sorted tiles at once. A key's place is the number of keys that go before it.
@compute @workgroup_size(WIDTH)
fn merge_tiles(@builtin(global_invocation_id) id: vec3u) {
    let row = id.x / params.len;
    let index = id.x % params.len;
    if row >= params.rows {
        return;
    }
    let key = sort_key(row, index);
    var place = 0u;
    for (var start = 0u; start < params.len; start += TILE) {
        var before = 0u;
        for (var step = TILE; step > 0u; step /= 2u) {
            if before + step <= min(TILE, params.len - start) {
                let at = start + before + step - 1u;
                let other = sort_key(row, at);
                before += select(0u, step, (other < key) | ((other == key) & (at < index)));
            }
        }
        place += before;
    }
    move_pair(row, index, place);
}

// Both have the shape (rows, digits, tiles). `starts` is the exclusive scan of each row of `counts`.
@group(0) @binding(5) var<storage, read_write> counts: array<u32>;
@group(0) @binding(6) var<storage, read> starts: array<u32>;

fn counter_of(group: u32, digit: u32) -> u32 {
    return (group / params.tiles * WIDTH + digit) * params.tiles + group % params.tiles;
}

@compute @workgroup_size(WIDTH)
fn count_digits(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = group.x % params.tiles * TILE;
    for (var index = start + lane; index < min(start + TILE, params.len); index += WIDTH) {
        atomicAdd(&histogram[digit_of(sort_key(group.x / params.tiles, index), params.shift)], 1u);
    }
    workgroupBarrier();
    counts[counter_of(group.x, lane)] = atomicLoad(&histogram[lane]);
}

const MASK_WORDS = WIDTH / 32u;

// For each digit, a bit for each invocation that holds it, and where its next key goes.
var<workgroup> holders: array<array<atomic<u32>, WIDTH>, MASK_WORDS>;
var<workgroup> next_place: array<u32, WIDTH>;

@compute @workgroup_size(WIDTH)
fn scatter_digits(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = group.x / params.tiles;
    let start = group.x % params.tiles * TILE;
    let own_bit = 1u << (lane % 32u);
    next_place[lane] = starts[counter_of(group.x, lane)];
    for (var first = start; first < min(start + TILE, params.len); first += WIDTH) {
        let index = first + lane;
        var digit = 0u;
        if index < params.len {
            digit = digit_of(sort_key(row, index), params.shift);
            atomicOr(&holders[lane / 32u][digit], own_bit);
        }
        workgroupBarrier();
        if index < params.len {
            var place = next_place[digit] + countOneBits(atomicLoad(&holders[lane / 32u][digit]) & (own_bit - 1u));
            for (var word = 0u; word < lane / 32u; word++) {
                place += countOneBits(atomicLoad(&holders[word][digit]));
            }
            move_pair(row, index, place);
        }
        workgroupBarrier();
        for (var word = 0u; word < MASK_WORDS; word++) {
            next_place[lane] += countOneBits(atomicLoad(&holders[word][lane]));
            atomicStore(&holders[word][lane], 0u);
        }
        workgroupBarrier();
    }
}
