// Language models: byte-pair encoding. Each invocation turns one of n words, of 1 to LONGEST bytes, into tokens.
const LONGEST = 16u;
const LOG_SLOTS = 15u;
const SLOTS = 1u << LOG_SLOTS;
const NONE = 0xffffffffu;

// The merge that makes the lowest token goes first.
struct Merge {
    pair: u32,
    token: u32,
}

// A hash table with linear probing. An empty slot is NONE in both fields.
@group(0) @binding(0) var<storage, read> merges: array<Merge>;
@group(0) @binding(1) var<storage, read> text: array<u32>;
@group(0) @binding(2) var<storage, read> starts: array<u32>;
// A slot for each byte of the text. Those that a word does not need are NONE.
@group(0) @binding(3) var<storage, read_write> tokens: array<u32>;
@group(0) @binding(4) var<uniform> n: u32;

fn merged(left: u32, right: u32) -> u32 {
    let pair = (left << 16u) | right;
    var slot = (pair * 2654435769u) >> (32u - LOG_SLOTS);
    var merge = merges[slot];
    while merge.pair != pair && merge.pair != NONE {
        slot = (slot + 1u) % SLOTS;
        merge = merges[slot];
    }
    return merge.token;
}

@compute @workgroup_size(128)
fn bpe_merge(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    let start = starts[id.x];
    let bytes = starts[id.x + 1u] - start;
    var parts: array<u32, LONGEST>;
    // What each part and the next would become.
    var candidates: array<u32, LONGEST>;
    for (var i = 0u; i < bytes; i++) {
        let at = start + i;
        parts[i] = (text[at / 4u] >> (8u * (at % 4u))) & 0xffu;
    }
    for (var i = 0u; i + 1u < bytes; i++) {
        candidates[i] = merged(parts[i], parts[i + 1u]);
    }

    var count = bytes;
    while count > 1u {
        var best = NONE;
        var at = 0u;
        for (var i = 0u; i + 1u < count; i++) {
            if candidates[i] < best {
                best = candidates[i];
                at = i;
            }
        }
        if best == NONE {
            break;
        }
        parts[at] = best;
        count--;
        for (var i = at + 1u; i < count; i++) {
            parts[i] = parts[i + 1u];
            candidates[i] = candidates[i + 1u];
        }
        if at > 0u {
            candidates[at - 1u] = merged(parts[at - 1u], best);
        }
        if at + 1u < count {
            candidates[at] = merged(best, parts[at + 1u]);
        }
    }
    for (var i = 0u; i < bytes; i++) {
        tokens[start + i] = select(NONE, parts[i], i < count);
    }
}
