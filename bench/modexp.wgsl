// Cryptography: RSA's public operation. Each invocation raises one of n numbers to a power, modulo one of 768 bits.

// A limb has 16 bits, so that a product and two more limbs fit in a u32. The lowest comes first.
const LIMBS = 48u;
const WORDS = LIMBS / 2u;
alias Number = array<u32, LIMBS>;

// R is 2^768.
struct Key {
    modulus: Number,
    r_squared: Number,
    inverse: u32, // -1 / modulus, in one limb
    exponent: u32, // odd, and over 1
}

@group(0) @binding(0) var<storage, read> key: Key;
// These two have two limbs in each word.
@group(0) @binding(1) var<storage, read> bases: array<u32>;
@group(0) @binding(2) var<storage, read_write> powers: array<u32>;
@group(0) @binding(3) var<uniform> n: u32;

// Montgomery's product, a * b / R.
fn multiply(a: ptr<function, Number>, b: ptr<function, Number>) -> Number {
    var t: Number;
    var top = 0u;
    for (var i = 0u; i < LIMBS; i++) {
        let limb = (*b)[i];
        var product = t[0] + (*a)[0] * limb;
        let factor = (product * key.inverse) & 0xffffu;
        var reduced = (product & 0xffffu) + factor * key.modulus[0];
        for (var j = 1u; j < LIMBS; j++) {
            product = t[j] + (*a)[j] * limb + (product >> 16u);
            reduced = (product & 0xffffu) + factor * key.modulus[j] + (reduced >> 16u);
            t[j - 1u] = reduced & 0xffffu;
        }
        top += (product >> 16u) + (reduced >> 16u);
        t[LIMBS - 1u] = top & 0xffffu;
        top >>= 16u;
    }

    // The sum is under twice the modulus.
    var less: Number;
    var borrow = 0u;
    for (var j = 0u; j < LIMBS; j++) {
        let difference = t[j] - key.modulus[j] - borrow;
        less[j] = difference & 0xffffu;
        borrow = difference >> 31u;
    }
    if borrow > top {
        return t;
    }
    return less;
}

@compute @workgroup_size(64)
fn modexp(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    var base: Number;
    for (var i = 0u; i < WORDS; i++) {
        let word = bases[id.x * WORDS + i];
        base[2u * i] = word & 0xffffu;
        base[2u * i + 1u] = word >> 16u;
    }
    var r_squared = key.r_squared;
    var scaled = multiply(&base, &r_squared);
    var power = scaled;
    for (var bit = firstLeadingBit(key.exponent) - 1u; bit > 0u; bit--) {
        power = multiply(&power, &power);
        if ((key.exponent >> bit) & 1u) != 0u {
            power = multiply(&power, &scaled);
        }
    }
    // The last bit is set. Taking the plain base for it also leaves Montgomery's form.
    power = multiply(&power, &power);
    power = multiply(&power, &base);
    for (var i = 0u; i < WORDS; i++) {
        powers[id.x * WORDS + i] = power[2u * i] | (power[2u * i + 1u] << 16u);
    }
}
