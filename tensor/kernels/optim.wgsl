// One step of an optimiser, in place. The formulas are PyTorch's. These entry points take one parameter,
// and src/optim/multi_tensor.rs writes others that take several.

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

fn sgd_update(gradient: f32, weight: f32) -> f32 {
    return weight - sgd.lr * (gradient + sgd.weight_decay * weight);
}

// Gives the new weight and velocity.
fn momentum_update(plain_gradient: f32, weight: f32, old_velocity: f32) -> vec2f {
    let gradient = plain_gradient + sgd.weight_decay * weight;
    let velocity = flush_subnormal(sgd.momentum * old_velocity + gradient);
    let direction = select(velocity, gradient + sgd.momentum * velocity, sgd.nesterov != 0u);
    return vec2(weight - sgd.lr * direction, velocity);
}

// Gives the new weight, and the new averages of the gradient and of its square.
fn adam_update(plain_gradient: f32, weight: f32, old_average: f32, old_square: f32) -> vec3f {
    let gradient = plain_gradient + adam.weight_decay * weight;
    let average = flush_subnormal(old_average + adam.one_minus_betas.x * (gradient - old_average));
    let square = flush_subnormal(old_square + adam.one_minus_betas.y * (gradient * gradient - old_square));
    let deviation = sqrt(square) * adam.deviation_scale + adam.epsilon;
    return vec3(weight - adam.decoupled_decay * weight - adam.step_size * (average / deviation), average, square);
}

@compute @workgroup_size(256)
fn sgd_step(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&weights) {
        weights[id.x] = sgd_update(gradients[id.x], weights[id.x]);
    }
}

@compute @workgroup_size(256)
fn momentum_step(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&weights) {
        let next = momentum_update(gradients[id.x], weights[id.x], averages[id.x]);
        weights[id.x] = next.x;
        averages[id.x] = next.y;
    }
}

@compute @workgroup_size(256)
fn adam_step(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&weights) {
        let next = adam_update(gradients[id.x], weights[id.x], averages[id.x], squares[id.x]);
        weights[id.x] = next.x;
        averages[id.x] = next.y;
        squares[id.x] = next.z;
    }
}

// The average of a gradient that has become zero, as a dead ReLU's does, would decay to a subnormal
// number and stay there, and many processors are very slow on those.
fn flush_subnormal(value: f32) -> f32 {
    return select(value, 0.0, (bitcast<u32>(value) & 0x7f800000u) == 0u);
}
