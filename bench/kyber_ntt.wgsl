// Cryptography: a workgroup multiplies one of n pairs of polynomials in Kyber's ring, by number-theoretic transforms.
const Q = 3329;
const DEGREE = 256u;
const THREADS = DEGREE / 2u;
// The inverse of Q modulo 2^16, and 2^32 / 128 modulo Q.
const Q_INVERSE = -3327;
const SCALE = 1441;

// Powers of 17 in bit-reversed order, times 2^16.
@group(0) @binding(0) var<storage, read> zetas: array<i32>;
@group(0) @binding(1) var<storage, read> left: array<i32>;
@group(0) @binding(2) var<storage, read> right: array<i32>;
@group(0) @binding(3) var<storage, read_write> products: array<i32>;
@group(0) @binding(4) var<uniform> n: u32;

var<workgroup> a: array<i32, DEGREE>;
var<workgroup> b: array<i32, DEGREE>;

// Montgomery's product: x * y / 2^16 modulo Q.
fn multiply(x: i32, y: i32) -> i32 {
    let product = x * y;
    let factor = ((product * Q_INVERSE) << 16u) >> 16u;
    return (product - factor * Q) >> 16u;
}

fn barrett(x: i32) -> i32 {
    return x - ((20159 * x + (1 << 25u)) >> 26u) * Q;
}

@compute @workgroup_size(THREADS)
fn kyber_ntt(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    if group.x >= n {
        return;
    }
    let first = group.x * DEGREE;
    for (var i = lane; i < DEGREE; i += THREADS) {
        a[i] = left[first + i];
        b[i] = right[first + i];
    }
    workgroupBarrier();

    for (var level = 7u; level >= 1u; level--) {
        let span = 1u << level;
        let block = lane >> level;
        let i = lane + block * span;
        let zeta = zetas[(THREADS >> level) + block];
        let s = multiply(zeta, a[i + span]);
        let t = multiply(zeta, b[i + span]);
        a[i + span] = a[i] - s;
        a[i] += s;
        b[i + span] = b[i] - t;
        b[i] += t;
        workgroupBarrier();
    }

    // The transform stops at pairs, which multiply modulo x^2 - root.
    let root = zetas[THREADS / 2u + lane / 2u] * select(1, -1, (lane & 1u) == 1u);
    let x = vec2i(barrett(a[2u * lane]), barrett(a[2u * lane + 1u]));
    let y = vec2i(b[2u * lane], b[2u * lane + 1u]);
    a[2u * lane] = multiply(x.x, y.x) + multiply(multiply(x.y, y.y), root);
    a[2u * lane + 1u] = multiply(x.x, y.y) + multiply(x.y, y.x);
    workgroupBarrier();

    for (var level = 1u; level <= 7u; level++) {
        let span = 1u << level;
        let block = lane >> level;
        let i = lane + block * span;
        let zeta = zetas[(DEGREE >> level) - 1u - block];
        let low = a[i];
        let high = a[i + span];
        a[i] = barrett(low + high);
        a[i + span] = multiply(zeta, high - low);
        workgroupBarrier();
    }

    for (var i = lane; i < DEGREE; i += THREADS) {
        let value = multiply(a[i], SCALE);
        products[first + i] = value + ((value >> 31u) & Q);
    }
}
