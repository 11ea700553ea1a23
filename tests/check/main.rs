//! Planted bugs, each of which `cpu:check` must report at its line, and their corrections.

mod directives;
mod subgroups;

use tripod::{Error, Kernel, Options, Result};

/// Two workgroups of 64 run each body. `out` and `input` have 128 elements, and `input[i]` is `i`.
const PRELUDE: &str = "enable f16; enable wgpu_cooperative_matrix;
alias Matrix = coop_mat8x8<f32, C>;
struct Row { cells: array<u32, 4>, total: u32 }
@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@group(0) @binding(2) var<storage, read_write> rows: array<Row>;
@group(0) @binding(3) var<storage, read_write> counters: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> real: array<f32>;
@group(0) @binding(5) var<storage, read_write> halves: array<vec2h>;
var<workgroup> tile: array<u32, 64>;
var<workgroup> grid: array<array<u32, 8>, 8>;
var<workgroup> pairs: array<vec2u, 64>;
var<workgroup> matrices: array<f32, 128>;
var<workgroup> flag: u32;
var<workgroup> bins: array<atomic<u32>, 8>;
var<private> stack: array<u32, 4>;
fn larger(a: u32, b: u32) -> u32 { if a > b { return a; } return b; }
const TABLE = array(2u, 3u, 5u, 7u);
fn put(at: u32, value: u32) { tile[at] = value; } // put
fn pick(p: ptr<function, array<u32, 4>>, at: u32) -> u32 { return (*p)[at]; } // pick
@compute @workgroup_size(64) fn main(
    @builtin(local_invocation_index) i: u32,
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
) {
let g = id.x;
let x = f32(g);
";

/// A body in which `<<wrong|right>>` marks what differs between the two versions, and the comments `// !`
/// mark the lines to be reported, unless those are in the prelude's function of that name.
struct Bug {
    body: &'static str,
    finding: &'static str,
}

const fn bug(finding: &'static str, body: &'static str) -> Bug {
    Bug { body, finding }
}

#[rustfmt::skip]
const RACES: &[Bug] = &[
    bug("race on `tile`", "tile[i] = g; // !\n<<|workgroupBarrier();>>\nout[g] = tile[63u - i]; // !"),
    bug("race on `tile`", "tile[i] = g; workgroupBarrier();\nlet next = tile[(i + 1u) % 64u]; // !\n<<|workgroupBarrier();>>\ntile[i] = next; // !"),
    bug("race on `flag`", "<<|if i == 0u>> { flag = g; } // !"),
    bug("race on `flag`", "if i == 0u { flag = 1u; } // !\nout[g] = <<flag|workgroupUniformLoad(&flag)>>; // !"),
    bug("race on `tile`", "tile[i] = g; // !\n<<storageBarrier|workgroupBarrier>>();\nout[g] = tile[i ^ 1u]; // !"),
    bug("race on `tile`", "tile[i] = g; workgroupBarrier();\nfor (var s = 32u; s > 0u; s /= 2u) {\nif i < s { tile[i] += tile[i + s]; } // !\n<<if s > 16u|>> { workgroupBarrier(); } }"),
    bug("race on `tile`", "for (var t = 0u; t < input[3]; t++) {\ntile[i] = t; // !\nworkgroupBarrier();\nout[g] += tile[63u - i]; // !\n<<|workgroupBarrier();>> }"),
    bug("race on `tile`", "tile[i] = g; // !\n<<|subgroupBarrier();>>\nout[g] = tile[i ^ 1u]; // !"),
    bug("race on `tile`", "tile[i] = g; // !\nsubgroupBarrier();\nout[g] = tile[i ^ <<32u|3u>>]; // !"),
    bug("race on `tile`", "if i == 0u || i == 1u || i == <<40u|2u>> { out[g] = tile[0]; } // !\nsubgroupBarrier();\nif i == 0u { tile[0] = 1u; } // !"),
    bug("race on `tile`", "if i == <<40u|2u>> { out[g] = tile[0]; } // !\nif i < 2u { out[g] = tile[0]; }\nsubgroupBarrier();\nif i == 0u { tile[0] = 1u; } // !"),
    bug("race on `tile`", "tile[i] = g;\nsubgroupBarrier();\nlet other = tile[i ^ 1u]; // !\n<<if i < 32u|>> { subgroupBarrier(); }\ntile[i] = other; // !"),
    bug("race on `out`", "out[g] = g; // !\nsubgroupBarrier();\nreal[g] = f32(out[g ^ <<32u|31u>>]); // !"),
    bug("reach it together", "tile[i] = g; // !\nif i < 40u { subgroupBarrier();\nout[g] = tile[i ^ <<8u|4u>>]; } // !"),
    bug("reach it together", "tile[i] = g; // !\nif i >= 50u { return; }\nsubgroupBarrier();\nout[g] = tile[i ^ <<2u|1u>>]; // !"),
    bug("reach it together", "tile[i] = g; // !\nif i % 2u == 0u { subgroupBarrier(); } else { subgroupBarrier(); }\nout[g] = tile[i ^ <<1u|2u>>]; // !"),
    bug("reach it together", "if i < 32u { out[g] = tile[0]; } // !\nif i < <<16u|32u>> { subgroupBarrier(); }\nif i == 0u { tile[0] = 1u; } // !"),
    bug("reach it together", "if i == 0u { flag = g; } // !\nif i - <<1u|0u>> < 2u { subgroupBarrier(); }\nif i - <<0u|1u>> < 2u { subgroupBarrier(); }\nif i == 2u { out[g] = flag; } // !"),
    bug("reach it together", "tile[i] = g; subgroupBarrier();\nfor (var d = 16u; d > 0u; d /= 2u) { if i % 32u < d {\ntile[i] += tile[i + d]; // !\n<<if i % 32u < d / 2u|>> { subgroupBarrier(); } } }"),
    bug("race on `halves`", "halves[g / 2u][<<1u|g % 2u>>] = f16(g); // !"),
    bug("race on `halves`", "halves[g] = vec2h(1); // !\nreal[g] = f32(halves[<<g ^ 1u|g>>].y); // !"),
    bug("race on `grid`", "grid[i / 8u][i % 8u] = g; // !\n<<|workgroupBarrier();>>\nout[g] = grid[i % 8u][i / 8u]; // !"),
    bug("race on `pairs`", "pairs[i] = vec2u(g); // !\nout[g] = pairs[<<i ^ 1u|i>>].y; // !"),
    bug("race on `tile`", "put(<<i / 2u|i>>, g); // see put"),
    bug("race on `tile`", "<<tile[g % 8u] += 1u;|atomicAdd(&bins[g % 8u], 1u);>> // !"),
    bug("race on `tile`", "out[g] = tile[0]; // !\n<<|workgroupBarrier();>>\nif i == 0u { tile[0] = 1u; } // !"),
    bug("race on `matrices`", "coopStore(Matrix(), &matrices[subgroupBroadcastFirst(i) * <<1u|2u>>]); // !"),
    bug("race on `matrices`", "if subgroupAll(i < 32u) { coopStore(Matrix(), &matrices[0]); } // !\n<<|workgroupBarrier();>>\nreal[g] = matrices[i]; // !"),
    bug("race on `matrices`", "matrices[i] = x; // !\n<<|workgroupBarrier();>>\nlet m = coopLoadT<Matrix>(&matrices[0]); // !\nif subgroupAll(i < 32u) { coopStore(m, &real[64u * group.x]); }"),
    bug("race on `out`", "out[g] = g; // !\n<<workgroupBarrier|storageBarrier>>();\nreal[g] = f32(out[g ^ 1u]); // !"),
    bug("race on `out`", "out[<<i|g>>] = g; // !"),
    bug("race on `out`", "out[g] = g; // !\nstorageBarrier();\nreal[g] = f32(out[<<i|g ^ 1u>>]); // !"),
    bug("race on `out`", "real[g] = f32(out[<<64u|group.x * 64u>>]); // !\nstorageBarrier();\nout[g] = 1u; // !"),
    bug("race on `out`", "if i == 0u { out[<<0|group.x>>] += 1u; } // !"),
    bug("race on `out`", "if g > 0u { out[g] = <<out|input>>[g - 1u] + 1u; } // !"),
    bug("race on `rows`", "rows[g / 4u].cells[g % 4u] = g;\n<<|if g % 4u == 0u>> { rows[g / 4u].total = g; } // !"),
];

#[rustfmt::skip]
const INDEXES: &[Bug] = &[
    bug("index 128 is out of range in `out`", "if g <<<=|<>> 127u { out[g + 1u] = g; } // !"),
    bug("index -1 is out of range in `input`", "<<|if g > 0u>> { out[g] = input[i32(g) - 1]; } // !"),
    bug("index 64 is out of range in `tile`", "tile[<<g|i>>] = g; // !"),
    bug("index 128 is out of range in `matrices`", "if subgroupAll(i < 32u) { coopStore(Matrix(), &matrices[<<65|64>>]); } // !"),
    bug("is out of range in `real`", "let m = coopLoad<Matrix>(&real[0], <<18|17>>); // !\ncoopStore(m, &matrices[2u * subgroupBroadcastFirst(i)]);"),
    bug("index 8 is out of range in `grid`", "out[g] = grid[0][i % <<9u|8u>>]; // !"),
    bug("index 4 is out of range in `rows`", "out[g] = rows[0].cells[i % <<5u|4u>>]; // !"),
    bug("index 4 is out of range in `stack`", "for (var k = 0u; k <<<=|<>> 4u; k++) {\nstack[k] = g; // !\n}\nout[g] = stack[i % 4u];"),
    bug("index 3 is out of range in `v`", "var v = vec3u(g);\nv[i % <<4u|3u>>] = 0u; // !\nout[g] = v.x;"),
    bug("index 4 is out of range in `table`", "out[g] = TABLE[i & <<7u|3u>>]; // !"),
    bug("index 8 is out of range in `bins`", "atomicAdd(&bins[input[g] % <<16u|8u>>], 1u); // !"),
    bug("index 128 is out of range in `counters`", "atomicMax(&counters[arrayLength(&counters)<<| - 1u>>], g); // !"),
    bug("index 4 is out of range in `local`", "var local = array(g, g, g, g);\nout[g] = pick(&local, min(i, <<4u|3u>>)); // see pick"),
    bug("index 2 is out of range in `m`", "var m = mat2x2f(x, x, x, x);\nreal[g] = m[i % <<3u|2u>>].x; // !"),
];

/// The correct forms also read from lanes that do not take part, but ignore what they get.
#[rustfmt::skip]
const LANES: &[Bug] = &[
    bug("is out of range", "var sum = g;\nlet up = subgroupShuffleUp(sum, 2u); // !\nif i % 32u >= <<1u|2u>> { sum += up; }\nout[g] = sum; // !"),
    bug("is out of range", "let up = subgroupShuffleUp(x, 1u); // !\nreal[g] = select(x, up, <<i|i % 32u>> > 0u); // !"),
    bug("is out of range", "var sum = x;\nfor (var d = input[16]; d > 0u; d /= 2u) { sum += subgroupShuffleDown(sum, d); } // !\nif i % 32u == <<1u|0u>> { real[g] = sum; } // !"),
    bug("is out of range", "var best = x; var at = g;\nfor (var d = input[16]; d > 0u; d /= 2u) {\nlet its = at + d;\nlet other = subgroupShuffleDown(best, d); // !\nif other <= best { continue; } best = other; at = its; }\nif i % 32u == <<31u|0u>> { out[g] = at; } // !"),
    bug("is out of range", "let other = subgroupShuffleDown(g, 1u); // !\nlet more = larger(g, other);\nif i % 32u < <<32u|31u>> { out[g] = more; } // !"),
    bug("stores it", "stack[i % 4u] = g;\nfor (var d = 16u; d > 0u; d /= 2u) {\nlet other = subgroupShuffleDown(stack[0], d); // !\nif other > stack[0] { stack[0] = other; } }\nif i % 32u == <<31u|0u>> { out[g] = stack[0]; } // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nlet at = input[1];\nif up == 999u { stack[at] = 1u; }\nout[g] = stack[input[<<1|2>>]]; // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nif up != 999u { stack[input[1]] = 1u; }\nout[g] = stack[input[<<1|2>>]]; // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nif up != 999u && i < 4u { stack[i] = 1u; }\nif i % 32u >= <<0u|1u>> { out[g] = stack[i % 4u]; } // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nstack[i % 4u] = g;\nif up == 999u { stack = array<u32, 4>(); }\nif i % 32u >= <<0u|1u>> { out[g] = stack[3]; } // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nvar a = 0u; var b = 0u;\nfor (var k = 0u; k < input[3]; k++) { a += k; if up == k { b = 1u; continue; } b += 2u; }\nout[g] = <<b|a>>; // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nvar a = 0u; var b = 0u;\nfor (var k = 0u; k < input[3]; k++) { if k == 1u { continue; } a += k; stack[k] = k; if up == k { continue; } b += 2u; }\nout[g] = <<b|a + stack[2]>>; // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nvar a = 0u;\nloop { a += 1u; if a > up % 4u { break; } }\nif i % 32u >= <<0u|1u>> { out[g] = a; } // !"),
    bug("stores it", "var best = g;\nlet other = subgroupShuffleDown(best, 1u); // !\nif other > best { best = other; //@assert(i < 64u)\n//@print(i)\n}\nif i % 32u < <<32u|31u>> { out[g] = best; } // !"),
    bug("test the lane first", "let up = subgroupShuffleUp(x, 1u); // !\nif up != x && (<<i|i % 32u>> > 0u && sqrt(x) / f32(input[0] + 3u) > 0.1) { out[g] = 1u; } // !"),
    bug("test the lane first", "let up = subgroupShuffleUp(g, 1u); // !\nif <<up != g|i % 32u > 0u>> { if <<i % 32u > 0u|up != g>> { out[g] = 1u; } } // !"),
    bug("branches on it", "let up = subgroupShuffleUp(g, 1u); // !\nif up != g && <<i|i % 32u>> > 0u { out[g] = 1u; } // !"),
    bug("branches on it", "let up = subgroupShuffleUp(g, 1u); // !\nif <<i|i % 32u>> == 0u || up == 999u { return; } // !\nout[g] = 1u;"),
    bug("indexes with it", "let at = subgroupShuffleDown(g, 1u); // !\nif i % 32u < <<32u|31u>> { out[g] = input[at]; } // !"),
    bug("prints it", "let up = subgroupShuffleUp(g, 1u); // !\nif i == <<32u|33u>> { //@print(up) // !\n}"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\natomicAdd(&counters[0], up * u32(<<i|i % 32u>> > 0u)); // !"),
    bug("stores it", "stack[input[1]] = subgroupShuffleUp(g, 1u); // !\nout[g] = stack[input[<<1|2>>]]; // !"),
    bug("stores it", "let up = subgroupShuffleUp(g, 1u); // !\nout[g] = subgroupAdd(select(0u, up, <<i|i % 32u>> > 0u)); // !"),
    bug("stores it", "let down = subgroupShuffleDown(g, 1u); // !\nout[g] = subgroup<<Inclusive|Exclusive>>Add(down); // !"),
    bug("stores it", "let up = subgroupShuffleUp(vec2h(f16(x)), 1u); // !\nhalves[g] = subgroupBroadcast(up, <<0u|1u>>); // !"),
    bug("is out of range", "out[g] = subgroupShuffle(g, <<i|i % 32u>>); // !"),
    bug("is out of range", "out[g] = subgroupShuffleXor(g, <<32u|16u>>); // !"),
    bug("is out of range", "out[g] = subgroupBroadcast(g, <<32u|31u>>); // !"),
    bug("is not active", "if i % 32u < 16u { out[g] = subgroupShuffleXor(g, <<16u|8u>>); } // !"),
    bug("is not active", "if i % 32u > 0u { out[g] = subgroupBroadcast<<(g, 0u)|First(g)>>; } // !"),
    bug("is not active", "if i % 4u < 2u { out[g] = quadSwap<<Y|X>>(g); } // !"),
    bug("is not active", "if i % 4u == 3u { return; }\nout[g] = quadBroadcast(g, <<3u|2u>>); // !"),
];

#[rustfmt::skip]
const LOOPS: &[Bug] = &[
    bug("budget of 5000 iterations", "for (var k = g; k <<>=|>>> 0u; k--) { out[g] += 1u; } // !"),
    bug("budget of 5000 iterations", "var k = 0u;\nwhile k < g { // !\nif k == 100u { <<|k++;>> continue; } k++; }"),
    bug("budget of 5000 iterations", "for (var a = 0u; a < input[9]; <<|a++>>) { // !\nfor (var b = 0u; b < input[3]; b++) { out[g] += b; } }"),
    bug("budget of 5000 iterations", "<<|atomicStore(&counters[0], 1u);>>\nwhile atomicLoad(&counters[0]) == 0u {} // !\natomicStore(&counters[0], 1u);"),
];

#[rustfmt::skip]
const FLOATS: &[Bug] = &[
    bug("a NaN was made", "var y = 0.0;\n<<|if x >= 9.0>> { y = sqrt(x - 9.0); } // !\nreal[g] = y + 1.0;"),
    bug("an infinity was made", "let y = log(x<<| + 1.0>>); // !\nreal[g] = max(y, 0.0);"),
    bug("an infinity was made", "let y = <<exp|tanh>>(x); // !\nreal[g] = y;"),
    bug("a NaN was made", "real[g] = pow(<<x - 1.0|x>>, 2.0); // !"),
    bug("an infinity was made", "let down = subgroupShuffleDown(f32(i % 32u), 1u);\nlet y = 1.0 / <<(down - 1.0)|down>>; // !\nif i % 32u < 31u { real[g] = y; }"),
    bug("stores it", "let y = 1.0 / subgroupShuffleDown(f32(i % 32u), 1u); // !\nif i % 32u < <<32u|31u>> { real[g] = y; } // !"),
    bug("an infinity was made", "var y = 0.0;\nif subgroupShuffleUp(x, 1u) >= 0.0 { y = 1.0 / (f32(i % 32u)<< - 1.0|>>); } // !\nif i % 32u > 0u { real[g] = y; }"),
    bug("an infinity was made", "var y = subgroupShuffleXor(x, 1u);\n<<|if x > 0.0>> { y = 1.0 / x; } // !\nreal[g] = y;"),
    bug("a NaN was made", "let v = normalize(vec2f(x, <<x|1.0>>)); // !\nreal[g] = v.x;"),
];

fn source(bug: &Bug, correct: bool) -> String {
    let (mut text, mut rest) = (PRELUDE.to_owned(), bug.body);
    while let Some((before, marked)) = rest.split_once("<<") {
        let (wrong, after) = marked.split_once('|').unwrap();
        // The right text may itself end in `>`.
        let end = after.find(">>").unwrap();
        let end = end + usize::from(after[end..].starts_with(">>>"));
        text += before;
        text += if correct { &after[..end] } else { wrong };
        rest = &after[end + 2..];
    }
    text + rest + "\n}"
}

fn run(device: &str, source: &str) -> Result<()> {
    let options = Options::new().loop_budget(5000).on_print(|_| {});
    let stream = options.open(device)?.stream()?;
    let kernel = Kernel::from_wgsl(source)?;
    let bindings = &kernel.interface().bindings;
    let counting: Vec<u32> = (0..128).collect();
    let buffers = bindings.iter().map(|binding| match &*binding.name {
        "input" => stream.upload(&counting),
        _ => stream
            .device()
            .alloc(128 * binding.element_bytes as usize / 4),
    });
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    let mut call = kernel.call();
    for (binding, buffer) in bindings.iter().zip(&mut buffers) {
        call = call.bind(&binding.name, buffer.view_mut().cast::<u8>()?);
    }
    stream.launch(call.groups(2))
}

fn finds_each(device: &str, bugs: &[Bug]) {
    for bug in bugs {
        run(device, &source(bug, true)).unwrap_or_else(|error| panic!("{}\n{error}", bug.body));

        let text = source(bug, false);
        let finding = match run(device, &text) {
            Err(Error::KernelBug { finding, .. }) => finding,
            other => panic!("{}\n{other:?}", bug.body),
        };
        assert!(finding.contains(bug.finding), "{}\n{finding}", bug.body);
        let mark = format!(
            "// {}",
            bug.body.split_once("// see ").map_or("!", |(_, name)| name)
        );
        let marked = (1..)
            .zip(text.lines())
            .filter(|(_, line)| line.ends_with(&mark));
        let places = finding.split("kernel.wgsl:").skip(1);
        let mut shown: Vec<usize> = places
            .map(|at| at.split(':').next().unwrap().parse().unwrap())
            .collect();
        shown.sort();
        shown.dedup();
        assert_eq!(
            shown,
            marked.map(|(line, _)| line).collect::<Vec<_>>(),
            "{}\n{finding}",
            bug.body
        );
    }
}

#[test]
fn finds_races() {
    finds_each("cpu:check", RACES);
}

#[test]
fn finds_indexes_out_of_range() {
    finds_each("cpu:check", INDEXES);
}

#[test]
fn finds_values_from_lanes_that_do_not_take_part() {
    finds_each("cpu:check", LANES);
}

#[test]
fn finds_endless_loops() {
    finds_each("cpu:check", LOOPS);
}

#[test]
fn finds_the_first_nan_or_infinity_only_on_request() {
    finds_each("cpu:check:finite", FLOATS);
    FLOATS
        .iter()
        .filter(|bug| bug.finding.ends_with("was made"))
        .for_each(|bug| run("cpu:check", &source(bug, false)).unwrap());
}

#[test]
fn a_race_names_both_invocations_and_the_remedy() {
    let error = run("cpu:check", &format!("{PRELUDE}out[i] = g;\n}}")).unwrap_err();
    let expected = "\
cpu:check found a bug in kernel `main`: data race on `out` at byte 0
  --> kernel.wgsl:28:1
   |
28 | out[i] = g;
   | ^^^^^^^^^^ invocation [0, 0, 0] of workgroup [1, 0, 0] writes here
  --> kernel.wgsl:28:1
   |
28 | out[i] = g;
   | ^^^^^^^^^^ invocation [0, 0, 0] of workgroup [0, 0, 0] writes here
  = no barrier orders workgroups: use atomics, or a second launch";
    assert_eq!(error.to_string(), expected);
}
