// Forms that NVIDIA's compiler gets wrong unless Tripod steps in, and their near relatives. The CUDA
// backend's tests also compile each function above `apply` alone, and run its machine code.

fn max_of_abs(a: i32, b: i32) -> i32 { return max(abs(a), b); }

fn max_of_negation(a: i32, b: i32) -> i32 { return max(max(a, -a), b); }

fn min_of_negation(a: i32, b: i32) -> i32 { return min(min(a, -a), b); }

fn unsigned_max_of_negation(a: i32, b: i32) -> i32 { return i32(max(max(u32(a), u32(-b)), 9)); }

fn max_by_selects(a: i32, b: i32) -> i32 {
    let size = select(a, -a, a < -a);
    return select(size, b, size < b);
}

fn max_of_a_countdown(a: i32, b: i32) -> i32 {
    var rest = 0;
    var most = b;
    for (var i = 0; i < 4; i++) {
        rest -= a;
        most = max(rest, most);
    }
    return most;
}

fn max_in_a_loop(a: i32, b: i32) -> i32 {
    var most = b;
    for (var i = 1; i <= (b & 7); i++) {
        most = max(most, -(a ^ i));
    }
    return most;
}

// The subtraction and the shift vanish from the first iteration.
fn max_of_abs_unrolled(a: i32, b: i32) -> i32 {
    var most = b;
    for (var i = 0u; i < 2; i++) {
        most = max(most, (abs(a) >> i) - i32(i));
    }
    return most;
}

fn select_of_abs(a: i32, b: i32) -> i32 { return select(abs(a), b, abs(a) < b); }

fn branches_after_abs(a: i32, b: i32) -> i32 {
    var most = abs(a);
    for (var i = 0; i < 2; i++) {
        if most < (b ^ i) { most = b ^ i; }
    }
    return most;
}

fn low_bits_of_a_square(a: i32, b: i32) -> i32 {
    let shifted = (8 ^ (u32(a) << 8)) << 14;
    return i32(7 & (shifted * shifted)) + b;
}

fn high_bits_of_a_square(a: i32, b: i32) -> i32 {
    let shifted = (4 * u32(a) + 2) * 65536;
    return i32(shifted * shifted * 536870912) + b;
}

fn max_with_zero(a: i32, b: i32) -> i32 { return min(i32(max(0u, (u32(a) << 26) | 24)), 0) + b; }

fn max_with_one(a: i32, b: i32) -> i32 { return min(i32(max(1u, (u32(a) << 26) | 24)), 0) + b; }

fn at_least_zero(a: i32, b: i32) -> i32 {
    if select(0u, 0xffffffffu, a != 32) >= 0 { return b; }
    return 77;
}

fn apply(left: u32, right: u32) {
    let a = bitcast<i32>(left);
    let b = bitcast<i32>(right);
    put(u32(max_of_abs(a, b)));
    put(u32(max_of_negation(a, b)));
    put(u32(min_of_negation(a, b)));
    put(u32(unsigned_max_of_negation(a, b)));
    put(u32(max_by_selects(a, b)));
    put(u32(max_of_a_countdown(a, b)));
    put(u32(max_in_a_loop(a, b)));
    put(u32(max_of_abs_unrolled(a, b)));
    put(u32(select_of_abs(a, b)));
    put(u32(branches_after_abs(a, b)));
    put(u32(low_bits_of_a_square(a, b)));
    put(u32(high_bits_of_a_square(a, b)));
    put(u32(max_with_zero(a, b)));
    put(u32(max_with_one(a, b)));
    put(u32(at_least_zero(a, b)));
}
