// Functions whose last statement is one that control never leaves.

@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<i32>;

struct Division { quotient: i32, rest: i32 }

fn common_divisor(x: i32, y: i32) -> i32 {
    var pair = vec2(x, y);
    loop {
        if pair.y == 0 { return pair.x; }
        pair = vec2(pair.y, pair.x % pair.y);
    }
}

// The parameter hides the type of the result.
fn divide(Division: i32) -> Division {
    for (var quotient = 0; ; quotient++) {
        if Division - 7 * quotient < 7 { return division(quotient, Division - 7 * quotient); }
    }
}

fn division(quotient: i32, rest: i32) -> Division { return Division(quotient, rest); }

fn next_multiple(start: i32) -> i32 {
    var x = start;
    switch start % 3 {
        case 0, 1: {
            if start % 2 == 0 {
                loop {
                    // This leaves the switch, and not the loop.
                    switch x % 5 { case 0: { return x; } default: { break; } }
                    continuing { x++; }
                }
            } else {
                { loop { loop { x++; break; } if x % 4 == 0 { return x; } } }
            }
        }
        default: { return -1; }
    }
}

fn with_dead_code(x: i32) -> i32 {
    return x + 1;
    output[0] = 0;
}

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    output[4 * id.x] = common_divisor(48, x);
    output[4 * id.x + 1] = 100 * divide(x).quotient + divide(x).rest;
    output[4 * id.x + 2] = next_multiple(x);
    output[4 * id.x + 3] = with_dead_code(x);
}
