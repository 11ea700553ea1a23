// The counter is uniform while the loop runs, and is not once it has ended.
fn counter_after_loop(a: u32, b: u32) {
    var i = b;
    var last = 99u;
    while i * 3 < a {
        last = i * i;
        i++;
    }
    note(i);
    note(last);
}

fn break_and_continue(a: u32, b: u32) {
    for (var i = 0u; i < b + 3; i++) {
        if ((a >> i) & 1) == 1 { continue; }
        note(i);
        if i == b + 1 { break; }
        if a < i * 4 { note(50); break; }
        note(60);
    }
}

// `break if` sees a `let` as it was computed, and a `var` as `continuing` left it.
fn continuing_and_break_if(a: u32, b: u32) {
    var i = 0u;
    loop {
        let done = i >= b;
        if ((a + i) & 3) == 0 { continue; }
        note(i);
        continuing {
            i++;
            if a > i * 8 { note(70); }
            break if done;
        }
    }
    loop {
        continuing {
            i += 5;
            break if i > a;
        }
    }
    note(i);
}

fn swapped_variables(a: u32, b: u32) {
    var x = 1u;
    var y = b;
    var z = a;
    var p = true;
    var q = a > 10;
    for (var i = 0u; i < (a & 3) + b; i++) {
        let first = x;
        x = y;
        y = z;
        z = first;
        let held = p;
        p = q;
        q = held;
    }
    note(x * 4096 + y * 64 + z);
    note(u32(p) * 2 + u32(q));
}

fn nested_loops(a: u32, b: u32) {
    for (var i = 0u; i < b; i++) {
        if i == (a & 3) { continue; }
        for (var j = i; j < 6; j++) {
            if j * 7 > a { break; }
            if j == b { continue; }
            note(i * 8 + j);
        }
        if a + i > 33 { break; }
    }
}

fn switch_in_loop(a: u32, b: u32) {
    for (var i = 0u; i < b; i++) {
        switch (a + i * i) & 7 {
            case 0: { continue; }
            case 1: { break; }
            case 2: { return; }
            case 3: {
                for (var j = 0u; ; j++) {
                    if j >= i { break; }
                    note(j);
                }
            }
            default: { note(20); }
        }
        note(30);
    }
    note(40);
}

fn factor(a: u32, b: u32) -> u32 {
    for (var i = 2u; i < b + 2; i++) {
        for (var j = i; j < 9; j++) {
            if i * j == a { return i * 16 + j; }
        }
        if i * 9 > a + 20 { return 1; }
    }
    return b;
}

fn variables_start_anew(a: u32, b: u32) {
    for (var i = 0u; i < b; i++) {
        var zero: u32;
        var five = 5u;
        var cells: array<u32, 3>;
        if ((a >> i) & 1) == 1 {
            zero += 2;
            five += a;
            cells[i % 3] += 7;
        }
        note(zero + five + cells[a % 3]);
    }
}

// The bounds are constants, which invites unrolling.
fn short_fixed_loops(a: u32, b: u32) {
    var i = 0u;
    for (; i < 4; i++) {
        if i == b { continue; }
        if a < i * 9 { break; }
        note(i);
    }
    for (var j = 2; j >= 0; j -= 2) { note(i + u32(j)); }
    for (var j = 3; j < 3; j++) { note(90); }
}

// For an invocation that has already left, the inner loop would never end.
fn idle_invocations(a: u32, b: u32) {
    if a == 0 { return; }
    var n = a;
    while n != 1 {
        if (n & 1) == 1 { n = 3 * n + 1; }
        while (n & 1) == 0 { n >>= 1; }
        note(n + b);
    }
}

fn apply(a: u32, b: u32) {
    counter_after_loop(a, b); put_trace();
    break_and_continue(a, b); put_trace();
    continuing_and_break_if(a, b); put_trace();
    swapped_variables(a, b); put_trace();
    nested_loops(a, b); put_trace();
    switch_in_loop(a, b); put_trace();
    note(factor(a, b)); put_trace();
    variables_start_anew(a, b); put_trace();
    short_fixed_loops(a, b); put_trace();
    idle_invocations(a, b); put_trace();
}
