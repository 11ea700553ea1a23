// Language models: Mamba's gated state-space layer. Each invocation takes one channel of a sequence through n tokens.
const CHANNELS = 1536u;
const STATES = 16u;

struct Channel {
    a: array<f32, STATES>,
    skip: f32,
    bias: f32,
}

struct Token {
    b: array<f32, STATES>,
    c: array<f32, STATES>,
}

@group(0) @binding(0) var<storage, read> channels: array<Channel>;
@group(0) @binding(1) var<storage, read> tokens: array<Token>; // [sequence][n]
// These four are [sequence][n][CHANNELS].
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read> deltas: array<f32>;
@group(0) @binding(4) var<storage, read> gates: array<f32>;
@group(0) @binding(5) var<storage, read_write> y: array<f32>;
@group(0) @binding(6) var<uniform> n: u32;

fn softplus(value: f32) -> f32 {
    return select(log(1.0 + exp(value)), value, value > 20.0);
}

fn silu(value: f32) -> f32 {
    return value / (1.0 + exp(-value));
}

@compute @workgroup_size(64)
fn selective_scan(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= CHANNELS {
        return;
    }
    let channel = channels[id.x];
    var state: array<f32, STATES>;
    for (var t = 0u; t < n; t++) {
        let token = id.y * n + t;
        let index = token * CHANNELS + id.x;
        let value = x[index];
        let delta = softplus(deltas[index] + channel.bias);
        var sum = channel.skip * value;
        for (var i = 0u; i < STATES; i++) {
            state[i] = exp(delta * channel.a[i]) * state[i] + delta * value * tokens[token].b[i];
            sum += state[i] * tokens[token].c[i];
        }
        y[index] = sum * silu(gates[index]);
    }
}
