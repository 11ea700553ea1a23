struct Entry { key: u32, on: bool, place: vec2f }

const PRIMES = array(2u, 3, 5, 7, 11, 13, 17);
const GRID = array(vec3(1, -2, 3), vec3(-4, 5, -6));
const ENTRIES = array(Entry(4, true, vec2(0.5, 8.0)), Entry(9, false, vec2(1.5, 6.0)), Entry());

var<private> seeded = array(3u, 1, 4, 1, 5);
var<private> blank: array<Entry, 2>;

fn weigh(entry: Entry) -> u32 {
    return entry.key + 100 * u32(entry.on) + 1000 * u32(entry.place.y);
}

fn last_of(cells: array<u32, 3>, at: u32) -> u32 {
    var copy = cells;
    copy[at] = 0;
    return copy[2];
}

fn apply(a: u32, b: u32) {
    put(PRIMES[a % 7] * 100 + PRIMES[b]);
    put(u32(GRID[a & 1][b % 3]));
    put(weigh(ENTRIES[a % 3]));

    seeded[a % 5] += 10;
    put(seeded[b % 5]);

    blank[a & 1] = Entry(a, b > 2, vec2(0.0, 2.0));
    put(weigh(blank[b & 1]));

    var nested: array<array<u32, 3>, 2>;
    nested[a & 1][b % 3] = a + 1;
    nested[b & 1][1] += 50;
    put(nested[b & 1][a % 3]);

    var cells = array(a, b, 77);
    let snapshot = cells;
    cells[a % 3] = 5;
    put(snapshot[b % 3] + 100 * last_of(cells, b % 3) + 10000 * cells[2]);

    var sieve: array<bool, 8>;
    for (var at = b; at < 8; at += 3) { sieve[at] = (a & 1) == 0; }
    var switches = vec3(true, false, true);
    switches[a % 3] = sieve[a & 7];
    put(u32(switches.x) + 2 * u32(switches.y) + 4 * u32(switches[2]));

    var vector = vec4(1u, 2, 3, 4);
    vector[a & 3] = b;
    var matrix = mat2x2(1.0, 2.0, 3.0, 4.0);
    matrix[a & 1][b & 1] = 9.0;
    put(dot(vector.wzyx, vec4(1u, 8, 64, 512)) + 4096 * u32(matrix[1].x + 2.0 * matrix[0].y));

    var stack: array<u32, 40>;
    var depth = 0u;
    for (var n = a; n > b; n -= 1) { stack[depth] = n; depth++; }
    var folded = 0u;
    while depth > 0 { depth--; folded = folded * 3 + stack[depth]; }
    put(folded);
}
