// Multiplies one tile of small integers, whose product is exact in every type, with the operands
// stored by rows and then by columns. It takes `Scalar` and the settings of cooperative.wgsl.
//
// It does so twice in the same memory, which catches a driver that moves an access across a barrier.

const CHECKERS = 128u;
const LEN = SIZE * SIZE;

// For each invocation, the size of its subgroup if all that it compared was right, and otherwise zero.
@group(0) @binding(0) var<storage, read_write> verdicts: array<u32>;

var<workgroup> factors: array<Scalar, 4u * LEN>;
var<workgroup> products: array<f32, LEN>;

// Neither operand is symmetric, and no two of its rows or columns are the same.
fn left_at(row: u32, column: u32) -> i32 {
    return i32((5u * row + 3u * column * column + column) % 37u) - 18;
}

fn right_at(row: u32, column: u32) -> i32 {
    return i32((7u * row * row + 2u * row + 11u * column) % 41u) - 20;
}

// `shift` is added to the left operand.
fn is_right(local: u32, subgroup: u32, shift: i32) -> bool {
    for (var at = local; at < LEN; at += CHECKERS) {
        factors[at] = Scalar(left_at(at / SIZE, at % SIZE) + shift);
        factors[LEN + at] = Scalar(right_at(at / SIZE, at % SIZE));
        factors[2u * LEN + at] = Scalar(left_at(at % SIZE, at / SIZE) + shift);
        factors[3u * LEN + at] = Scalar(right_at(at % SIZE, at / SIZE));
    }
    workgroupBarrier();
    if subgroup == 0u {
        var sum = Sum();
        sum = coopMultiplyAdd(coopLoadT<Left>(&factors[0], SIZE), coopLoadT<Right>(&factors[LEN], SIZE), sum);
        sum = coopMultiplyAdd(coopLoad<Left>(&factors[2u * LEN], SIZE), coopLoad<Right>(&factors[3u * LEN], SIZE), sum);
        coopStoreT(sum, &products[0], SIZE);
    }
    workgroupBarrier();
    var agrees = true;
    for (var at = local; at < LEN; at += CHECKERS) {
        var expected = 0;
        for (var k = 0u; k < SIZE; k++) {
            expected += 2 * (left_at(at / SIZE, k) + shift) * right_at(k, at % SIZE);
        }
        agrees &= products[at] == f32(expected);
    }
    return agrees;
}

@compute @workgroup_size(CHECKERS)
fn cooperative_check(
    @builtin(local_invocation_index) local: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) subgroup_size: u32,
) {
    var verdict = subgroup_size;
    // The compiler does not know the count, so this stays a loop, as in a product.
    for (var shift = 0u; shift < 2u * arrayLength(&verdicts) / CHECKERS; shift++) {
        verdict = select(0u, verdict, is_right(local, subgroup, i32(shift)));
    }
    verdicts[local] = verdict;
}
