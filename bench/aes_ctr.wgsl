// Cryptography: AES-128 in counter mode, on n blocks. A word is a column of the state, first byte lowest.
@group(0) @binding(0) var<storage, read> sbox: array<u32, 256>;
@group(0) @binding(1) var<storage, read> round_keys: array<vec4u, 11>;
@group(0) @binding(2) var<storage, read> plaintext: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> ciphertext: array<vec4u>;
@group(0) @binding(4) var<uniform> n: u32;

const NONCE = vec3u(0x03020100u, 0x07060504u, 0x0b0a0908u);

// SubBytes and MixColumns of a byte in the first row. The other rows are rotations of it.
var<workgroup> table: array<u32, 256>;

fn rotl(x: u32, count: u32) -> u32 {
    return (x << count) | (x >> (32u - count));
}

fn swap_bytes(x: u32) -> u32 {
    return (rotl(x, 8u) & 0x00ff00ffu) | (rotl(x, 24u) & 0xff00ff00u);
}

fn lookup(word: u32, row: u32) -> u32 {
    return table[(word >> (8u * row)) & 0xffu];
}

fn column(s: vec4u) -> u32 {
    return lookup(s.x, 0u) ^ rotl(lookup(s.y, 1u), 8u) ^ rotl(lookup(s.z, 2u), 16u) ^ rotl(lookup(s.w, 3u), 24u);
}

// The last round has no MixColumns, and the middle bytes of an entry are the S-box's.
fn last_column(s: vec4u) -> u32 {
    return ((lookup(s.x, 0u) >> 8u) & 0xffu) | (lookup(s.y, 1u) & 0xff00u)
        | (lookup(s.z, 2u) & 0xff0000u) | ((lookup(s.w, 3u) << 8u) & 0xff000000u);
}

@compute @workgroup_size(256)
fn aes_ctr(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let once = sbox[lane];
    let twice = (once << 1u) ^ ((once >> 7u) * 0x11bu);
    table[lane] = twice | (once << 8u) | (once << 16u) | ((twice ^ once) << 24u);
    workgroupBarrier();
    if id.x >= n {
        return;
    }
    var s = vec4u(NONCE, swap_bytes(id.x)) ^ round_keys[0];
    for (var i = 1u; i < 10u; i++) {
        s = vec4u(column(s), column(s.yzwx), column(s.zwxy), column(s.wxyz)) ^ round_keys[i];
    }
    s = vec4u(last_column(s), last_column(s.yzwx), last_column(s.zwxy), last_column(s.wxyz)) ^ round_keys[10];
    ciphertext[id.x] = plaintext[id.x] ^ s;
}
