// One decoding step of a language model: a workgroup attends from one head's query to the n tokens in its cache.
@group(0) @binding(0) var<storage, read> queries: array<vec4f>; // [head][HEAD_SIZE / 4]
@group(0) @binding(1) var<storage, read> keys: array<vec4f>; // [head][CONTEXT][HEAD_SIZE / 4]
@group(0) @binding(2) var<storage, read> values: array<f32>; // [head][CONTEXT][HEAD_SIZE]
@group(0) @binding(3) var<storage, read_write> output: array<f32>; // [head][HEAD_SIZE]
@group(0) @binding(4) var<uniform> n: u32;

const HEAD_SIZE = 128u;
const VECTORS = HEAD_SIZE / 4u;
const CONTEXT = 1024u;

var<workgroup> query: array<vec4f, VECTORS>;
var<workgroup> scores: array<f32, CONTEXT>;
var<workgroup> partial: array<f32, HEAD_SIZE>;

fn workgroup_max(lane: u32, value: f32) -> f32 {
    partial[lane] = value;
    workgroupBarrier();
    for (var stride = HEAD_SIZE / 2u; stride > 0u; stride >>= 1u) {
        if lane < stride {
            partial[lane] = max(partial[lane], partial[lane + stride]);
        }
        workgroupBarrier();
    }
    let result = partial[0];
    workgroupBarrier();
    return result;
}

fn workgroup_sum(lane: u32, value: f32) -> f32 {
    partial[lane] = value;
    workgroupBarrier();
    for (var stride = HEAD_SIZE / 2u; stride > 0u; stride >>= 1u) {
        if lane < stride {
            partial[lane] += partial[lane + stride];
        }
        workgroupBarrier();
    }
    return partial[0];
}

@compute @workgroup_size(HEAD_SIZE)
fn attention(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let head = group.x;
    let cache = head * CONTEXT;
    if lane < VECTORS {
        query[lane] = queries[head * VECTORS + lane] * inverseSqrt(f32(HEAD_SIZE));
    }
    workgroupBarrier();

    // An invocation scores every 128th token.
    var top = -3.0e38;
    for (var token = lane; token < n; token += HEAD_SIZE) {
        var score = 0.0;
        for (var i = 0u; i < VECTORS; i++) {
            score += dot(query[i], keys[(cache + token) * VECTORS + i]);
        }
        scores[token] = score;
        top = max(top, score);
    }
    top = workgroup_max(lane, top);

    var total = 0.0;
    for (var token = lane; token < n; token += HEAD_SIZE) {
        let weight = exp(scores[token] - top);
        scores[token] = weight;
        total += weight;
    }
    total = workgroup_sum(lane, total);

    // Then it sums one component of the values.
    var sum = 0.0;
    for (var token = 0u; token < n; token++) {
        sum += scores[token] * values[(cache + token) * HEAD_SIZE + lane];
    }
    output[head * HEAD_SIZE + lane] = sum / total;
}
