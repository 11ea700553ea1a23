// What the invocations of one workgroup do together.

const WIDTH = 256u;
// The elements that a workgroup takes, and those of each invocation.
const TILE = 2048u;
const ITEMS = TILE / WIDTH;

var<workgroup> partial_sums: array<u32, WIDTH>;

// The sum of `value` over the invocations before this one.
fn sum_before(lane: u32, value: u32) -> u32 {
    var sum = value;
    for (var distance = 1u; distance < WIDTH; distance *= 2u) {
        partial_sums[lane] = sum;
        workgroupBarrier();
        if lane >= distance {
            sum += partial_sums[lane - distance];
        }
        workgroupBarrier();
    }
    return sum - value;
}
