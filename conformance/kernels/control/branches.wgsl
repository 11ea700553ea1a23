fn nested_ifs(a: u32, b: u32) {
    if a % 2 == 0 {
        if b > 2 {
            if a % 3 == 0 { note(1); } else { note(2); }
            note(3);
        }
        note(4);
    } else if b % 2 == 1 {
        note(5);
    } else if a > 20 {
        note(6);
    }
    note(7);
}

// Each arm assigns uniform values, but the choice of arm is not uniform.
fn merged_values(a: u32, b: u32) {
    var count = b;
    var scale = 1.5;
    var flag = false;
    if a > b * 4 {
        count = b + 9;
        flag = true;
    } else if b == 3 {
        scale = 2.5;
    }
    let before = count;
    if flag { count = 2; }
    note(before * 16 + count + u32(scale * 200.0));
}

fn switches(a: u32, b: u32) {
    switch a & 7 {
        case 0, 3: { note(1); }
        default: { note(2); }
        case 5: {
            if b > 3 { break; }
            note(3);
        }
        case 1: {}
    }
    switch b {
        default: { note(4); }
    }
}

fn nested_switches(a: u32, b: u32) {
    switch i32(b) - 3 {
        case -3: { note(1); }
        case 2, default: {
            switch a & 3 {
                case 0: { break; }
                case 1: { return; }
                default: { note(2); }
            }
            if a > 30 { break; }
            note(3);
        }
        case -1: { return; }
    }
    note(4);
}

fn noted(value: u32, answer: bool) -> bool {
    note(value);
    return answer;
}

fn short_circuits(a: u32, b: u32) {
    if (noted(1, a > 9) && noted(2, b > 2)) || (noted(3, b == 1) || noted(4, a % 2 == 0)) { note(5); }
    note(u32(noted(6, a > 20) & noted(7, b < 4)));
    note(u32(select(noted(8, true), noted(9, false), a > b)));
}

fn early_returns(a: u32, b: u32) {
    if a < 3 { return; }
    if b > 1 {
        if a % 2 == 0 { return; }
        if b == 4 { return; }
        note(1);
    }
    if a > 16 {
        if a > 24 { return; } else { note(2); return; }
    }
    note(3);
}

fn apply(a: u32, b: u32) {
    nested_ifs(a, b); put_trace();
    merged_values(a, b); put_trace();
    switches(a, b); put_trace();
    nested_switches(a, b); put_trace();
    short_circuits(a, b); put_trace();
    early_returns(a, b); put_trace();
}
