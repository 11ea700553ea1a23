// One step of an optimiser on one parameter, in place. The formulas are PyTorch's.

struct Sgd {
    lr: f32,
    momentum: f32,
    weight_decay: f32,
    nesterov: u32,
}

// The host works out in f64 whatever does not depend on the element.
struct Adam {
    // The learning rate over the first moment's bias correction.
    step_size: f32,
    // One minus each beta.
    one_minus_betas: vec2f,
    // One over the square root of the second moment's bias correction.
    deviation_scale: f32,
    epsilon: f32,
    // Adam adds this much of the weight to the gradient.
    weight_decay: f32,
    // AdamW takes this much of the weight away.
    decoupled_decay: f32,
}

@group(0) @binding(0) var<uniform> sgd: Sgd;
@group(0) @binding(1) var<uniform> adam: Adam;
@group(0) @binding(2) var<storage, read> gradients: array<f32>;
@group(0) @binding(3) var<storage, read_write> weights: array<f32>;
@group(0) @binding(4) var<storage, read_write> averages: array<f32>;
@group(0) @binding(5) var<storage, read_write> squares: array<f32>;

@compute @workgroup_size(256)
fn sgd_step(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&weights) {
        let weight = weights[id.x];
        weights[id.x] = weight - sgd.lr * (gradients[id.x] + sgd.weight_decay * weight);
    }
}

@compute @workgroup_size(256)
fn momentum_step(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&weights) {
        let weight = weights[id.x];
        let gradient = gradients[id.x] + sgd.weight_decay * weight;
        let velocity = flush_subnormal(sgd.momentum * averages[id.x] + gradient);
        let direction = select(velocity, gradient + sgd.momentum * velocity, sgd.nesterov != 0u);
        averages[id.x] = velocity;
        weights[id.x] = weight - sgd.lr * direction;
    }
}

@compute @workgroup_size(256)
fn adam_step(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&weights) {
        let weight = weights[id.x];
        let gradient = gradients[id.x] + adam.weight_decay * weight;
        let average = flush_subnormal(averages[id.x] + adam.one_minus_betas.x * (gradient - averages[id.x]));
        let square = flush_subnormal(squares[id.x] + adam.one_minus_betas.y * (gradient * gradient - squares[id.x]));
        let deviation = sqrt(square) * adam.deviation_scale + adam.epsilon;
        averages[id.x] = average;
        squares[id.x] = square;
        weights[id.x] = weight - adam.decoupled_decay * weight - adam.step_size * (average / deviation);
    }
}

// The average of a gradient that has become zero, as a dead ReLU's does, would decay to a subnormal
// number and stay there, and many processors are very slow on those.
fn flush_subnormal(value: f32) -> f32 {
    return select(value, 0.0, (bitcast<u32>(value) & 0x7f800000u) == 0u);
}
