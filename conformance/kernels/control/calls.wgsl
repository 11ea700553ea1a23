struct Pair { low: u32, high: vec2u }

fn split(a: u32) -> Pair {
    if a < 8 { return Pair(a, vec2u()); }
    if a > 30 { return Pair(); }
    return Pair(a & 7, vec2(a >> 3, 1));
}

fn weigh(pair: Pair) -> u32 {
    return pair.low + 8 * pair.high.x + 100 * pair.high.y;
}

fn composite_results(a: u32, b: u32) {
    note(weigh(split(a)));
    if a > b { note(weigh(split(b * 6))); }
}

fn count_up(by: u32) -> u32 {
    var total: u32;
    total += by;
    return total;
}

fn fresh_locals(a: u32, b: u32) {
    for (var i = 0u; count_up(i) < b; i++) { note(count_up(a) + count_up(i)); }
}

fn bump(counter: ptr<function, u32>, by: u32) -> u32 {
    if by == 0 { return 0; }
    *counter += by;
    return *counter;
}

fn order_of_evaluation(a: u32, b: u32) {
    var x = a;
    note(x + bump(&x, b) * 64 + x * 4096);
    var cells = array(1u, 2, 3, 4);
    cells[bump(&x, 1) & 3] += 10;
    note(x + cells[1] * 64);
}

fn swap(p: ptr<function, u32>, q: ptr<function, u32>) {
    let held = *p;
    *p = *q;
    *q = held;
}

fn order(p: ptr<function, u32>, q: ptr<function, u32>) {
    if *p > *q { swap(p, q); }
}

fn pointer_arguments(a: u32, b: u32) {
    var x = a;
    var y = b * 5;
    var z = 17u;
    order(&x, &y);
    order(&y, &z);
    order(&x, &y);
    note(x * 4096 + y * 64 + z);
}

// A pointer keeps the index that it was made with.
fn pointers_to_parts(a: u32, b: u32) {
    var pairs: array<Pair, 2>;
    var at = a & 1;
    let chosen = &pairs[at];
    at = 1 - at;
    (*chosen).high[b & 1] = 3;
    note(bump(&pairs[at].low, a));
    note(weigh(pairs[0]) * 1024 + weigh(pairs[1]));
}

var<private> counters = array(5u, 6, 7);

fn raise(cells: ptr<private, array<u32, 3>>, at: u32) {
    (*cells)[at % 3] *= 3;
}

fn private_pointers(a: u32, b: u32) {
    raise(&counters, a);
    if a > 12 { raise(&counters, b); }
    note(counters[0] * 4096 + counters[1] * 64 + counters[2]);
}

fn double(cell: ptr<private, u32>) -> u32 {
    *cell *= 2;
    return *cell;
}

fn private_pointers_to_parts(a: u32, b: u32) {
    counters = array(5u, 6, 7);
    for (var i = 0u; i < b; i++) {
        if i != 2 { note(double(&counters[(a + i) % 3])); }
    }
}

fn lengthen(column: ptr<function, vec2f>, by: u32) {
    (*column).y += f32(by);
}

var<private> frame: mat2x2f;

fn widen(column: ptr<private, vec2f>, by: u32) {
    (*column).x += f32(by);
}

fn pointers_to_columns(a: u32, b: u32) {
    var m = mat2x2f(1, 2, 3, 4);
    lengthen(&m[1], a);
    lengthen(&m[a & 1], b);
    frame = m;
    widen(&frame[b & 1], a);
    note(u32(frame[0].x * 256 + frame[0].y));
    note(u32(frame[1].x * 256 + frame[1].y));
}

fn apply(a: u32, b: u32) {
    composite_results(a, b); put_trace();
    fresh_locals(a, b); put_trace();
    order_of_evaluation(a, b); put_trace();
    pointer_arguments(a, b); put_trace();
    pointers_to_parts(a, b); put_trace();
    private_pointers(a, b); put_trace();
    private_pointers_to_parts(a, b); put_trace();
    pointers_to_columns(a, b); put_trace();
}
