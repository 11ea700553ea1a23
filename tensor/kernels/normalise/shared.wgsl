// A workgroup shares each task. It defines what alone.wgsl does.

// A multiple of 32. That is one gang on a CPU, which then reads its memory in order.
override WIDTH = 32u;
const IS_SHARED = true;
override STEP = WIDTH;

var<workgroup> partial: array<f32, WIDTH>;

fn task_of(group: u32, lane: u32) -> u32 {
    return group;
}

fn first_element(lane: u32) -> u32 {
    return lane;
}

fn combine(a: vec4f, b: vec4f, is_max: bool) -> vec4f {
    return select(a + b, max(a, b), is_max);
}

fn four_partials(at: u32) -> vec4f {
    return vec4(partial[at], partial[at + 1u], partial[at + 2u], partial[at + 3u]);
}

fn across(value: f32, lane: u32, is_max: bool) -> f32 {
    workgroupBarrier();
    partial[lane] = value;
    workgroupBarrier();
    if WIDTH > 32u {
        if lane < 32u {
            var total = vec4(value);
            for (var other = 32u; other < WIDTH; other += 32u) {
                total = combine(total, vec4(partial[lane + other]), is_max);
            }
            partial[lane] = total.x;
        }
        workgroupBarrier();
    }
    var totals = four_partials(0u);
    for (var at = 4u; at < 32u; at += 4u) {
        totals = combine(totals, four_partials(at), is_max);
    }
    totals = combine(totals, totals.zwxy, is_max);
    return combine(totals, totals.yxwz, is_max).x;
}
