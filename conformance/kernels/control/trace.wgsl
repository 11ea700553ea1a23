// A hash of the path that an invocation takes.

var<private> trace: u32;

fn note(value: u32) {
    trace = trace * 31 + value + 1;
}

fn put_trace() {
    put(trace);
    trace = 0;
}
