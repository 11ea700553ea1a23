//! Small workloads, as in `bench/small_workloads.py`. Those whose names end in `*` include the
//! backward pass.

use tripod_tensor::loss::{Reduction, binary_cross_entropy_with_logits, cross_entropy};
use tripod_tensor::nn::{BatchNorm, Module, Store};
use tripod_tensor::optim::{Adam, Optimizer, clip_norm};
use tripod_tensor::{
    AttentionOptions, Conv2dOptions, DType, Device, Gradients, Keep, Order, Parameter, Result, Rng,
    Tensor,
};

/// Runs it once. Its results live until the device has finished.
pub type Work = Box<dyn FnMut() -> Result<()>>;
type Workload = (&'static str, fn(&Device) -> Result<Work>);

const TOKENS: &[usize] = &[2048, 768];
const IMAGES: &[usize] = &[8, 64, 56, 56];
const LONG: &[usize] = &[1 << 22];
const MILLION: &[usize] = &[1 << 20];
const HEADS: &[usize] = &[1, 12, 1024, 64];

pub const WORKLOADS: &[Workload] = &[
    ("gelu*", |d| both_ways(d, [&[2048, 3072]], |[x]| x.gelu())),
    ("swiglu*", |d| {
        both_ways(d, [TOKENS; 2], |[a, b]| a.silu()?.mul(b))
    }),
    ("bias and relu*", |d| {
        both_ways(d, [TOKENS, &[768]], |[x, b]| x.add(b)?.relu())
    }),
    ("layer norm*", |d| {
        both_ways(d, [TOKENS, &[768], &[768]], |[x, w, b]| {
            x.layer_norm(w, Some(b), 1e-5)
        })
    }),
    ("rms norm*", |d| {
        both_ways(d, [TOKENS, &[768]], |[x, w]| x.rms_norm(w, 1e-5))
    }),
    ("group norm*", |d| {
        both_ways(d, [IMAGES, &[64], &[64]], |[x, w, b]| {
            x.group_norm(8, w, Some(b), 1e-5)
        })
    }),
    ("batch norm*", |d| {
        let norm = BatchNorm::new(&Store::new(d, 0), 64)?;
        both_ways(d, [IMAGES], move |[x]| norm.forward(x))
    }),
    ("softmax*", |d| {
        both_ways(d, [&[4096, 1024]], |[x]| x.softmax(-1))
    }),
    ("log-softmax of channels*", |d| {
        both_ways(d, [&[8, 21, 96, 96]], |[x]| x.log_softmax(1))
    }),
    ("cross-entropy of 128 by 50k*", |d| {
        let labels = indexes(d, &[128], 50257)?;
        both_ways(d, [&[128, 50257]], move |[x]| {
            cross_entropy(x, &labels, Reduction::Mean)
        })
    }),
    ("binary cross-entropy*", |d| {
        let target = Tensor::rand(d, MILLION, &mut Rng::new(0))?;
        both_ways(d, [MILLION], move |[x]| {
            binary_cross_entropy_with_logits(x, &target, Reduction::Mean)
        })
    }),
    ("dropout*", |d| {
        both_ways(d, [TOKENS], |[x]| x.dropout(0.1, &mut Rng::new(0)))
    }),
    ("causal attention, 12 by 1024 by 64*", |d| {
        both_ways(d, [HEADS; 3], |[q, k, v]| {
            q.scaled_dot_product_attention(k, v, AttentionOptions::default().causal(true))
        })
    }),
    ("rotary embedding", |d| {
        forward(d, [HEADS, &[1024, 64], &[1024, 64]], |[x, cos, sin]| {
            let turned = Tensor::cat(&[x.slice(-1, 32..)?.neg()?, x.slice(-1, ..32)?], -1)?;
            x.mul(cos)?.add(turned.mul(sin)?)
        })
    }),
    ("eight elementwise operations on 4M", |d| {
        forward(d, [LONG; 2], |[a, b]| {
            a.mul(b)?
                .add(1)?
                .abs()?
                .sqrt()?
                .sub(a)?
                .mul(0.5)?
                .tanh()?
                .add(b)
        })
    }),
    ("add of 4M", |d| forward(d, [LONG; 2], |[a, b]| a.add(b))),
    ("power of 1M", |d| {
        forward(d, [MILLION], |[x]| x.abs()?.pow(2.2))
    }),
    ("sum of 4M", |d| forward(d, [LONG], |[x]| x.sum(..))),
    ("sum of columns", |d| forward(d, [TOKENS], |[x]| x.sum(0))),
    ("variance of rows", |d| {
        forward(d, [TOKENS], |[x]| x.var(Keep(1), 1))
    }),
    ("argmax of 128 by 50k", |d| {
        forward(d, [&[128, 50257]], |[x]| x.argmax(1))
    }),
    ("transpose of 2048 by 2048", |d| {
        forward(d, [&[2048, 2048]], |[x]| x.t()?.contiguous())
    }),
    ("transpose to channels last", |d| {
        forward(d, [IMAGES], |[x]| x.permute([0, 2, 3, 1])?.contiguous())
    }),
    ("transpose of heads", |d| {
        forward(d, [HEADS], |[x]| x.transpose(1, 2)?.contiguous())
    }),
    ("depthwise 3x3 on 56 by 56*", |d| depthwise(d, IMAGES, 1)),
    ("depthwise 3x3 on 14 by 14*", |d| {
        depthwise(d, &[8, 384, 14, 14], 1)
    }),
    ("depthwise 3x3 with stride 2*", |d| depthwise(d, IMAGES, 2)),
    ("one-row linear", |d| {
        forward(d, [&[1, 768], &[3072, 768], &[3072]], |[x, w, b]| {
            x.matmul(&w.t()?)?.add(b)
        })
    }),
    ("embedding*", |d| {
        let tokens = indexes(d, &[2048], 8192)?;
        both_ways(d, [&[8192, 768]], move |[table]| {
            table.index_select(0, &tokens)
        })
    }),
    ("topk 50 of 50k", |d| {
        forward(d, [&[50257]], |[x]| Ok(x.topk(50, 0, Order::Descending)?.0))
    }),
    ("topk 50 of 32 by 50k", |d| {
        forward(d, [&[32, 50257]], |[x]| {
            Ok(x.topk(50, 1, Order::Descending)?.0)
        })
    }),
    ("sort of 1M", |d| {
        forward(d, [MILLION], |[x]| Ok(x.sort(0, Order::Ascending)?.0))
    }),
    ("nonzero of 1M", |d| {
        let mask = noise(d, MILLION, 0)?.gt(0)?;
        forward(d, [], move |[]| mask.nonzero())
    }),
    ("cumsum of 1M", |d| forward(d, [MILLION], |[x]| x.cumsum(0))),
    ("randn of 1M", |d| {
        let device = d.clone();
        forward(d, [], move |[]| {
            Tensor::randn(&device, MILLION, &mut Rng::new(0))
        })
    }),
    ("AdamW with clipping, 64 parameters", adam),
];

fn noise(device: &Device, shape: &[usize], seed: usize) -> Result<Tensor> {
    Tensor::randn(device, shape, &mut Rng::new(seed as u64))
}

fn indexes(device: &Device, shape: &[usize], bound: i32) -> Result<Tensor> {
    Tensor::randint(device, shape, 0..bound, &mut Rng::new(0))?.cast(DType::U32)
}

fn inputs<const N: usize>(device: &Device, shapes: [&[usize]; N]) -> Result<[Tensor; N]> {
    let tensors = shapes
        .iter()
        .enumerate()
        .map(|(at, shape)| noise(device, shape, at));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|at| tensors[at].clone()))
}

fn forward<const N: usize>(
    device: &Device,
    shapes: [&[usize]; N],
    operation: impl Fn(&[Tensor; N]) -> Result<Tensor> + 'static,
) -> Result<Work> {
    let (inputs, device) = (inputs(device, shapes)?, device.clone());
    Ok(Box::new(move || {
        operation(&inputs).and_then(|_kept| device.synchronize())
    }))
}

fn both_ways<const N: usize>(
    device: &Device,
    shapes: [&[usize]; N],
    operation: impl Fn(&[Tensor; N]) -> Result<Tensor> + 'static,
) -> Result<Work> {
    let (mut inputs, device) = (inputs(device, shapes)?, device.clone());
    for input in &mut inputs {
        *input = input.requires_grad()?;
    }
    let grad = noise(&device, operation(&inputs)?.shape(), N)?;
    Ok(Box::new(move || {
        let output = operation(&inputs)?;
        output
            .backward_with(&grad)
            .and_then(|_kept| device.synchronize())
    }))
}

fn depthwise(device: &Device, images: &[usize], stride: usize) -> Result<Work> {
    let options = Conv2dOptions::default()
        .stride(stride)
        .padding(1)
        .groups(images[1]);
    both_ways(device, [images, &[images[1], 1, 3, 3]], move |[x, w]| {
        x.conv2d(w, None, options)
    })
}

fn adam(device: &Device) -> Result<Work> {
    let (mut parameters, mut gradients) = (Vec::new(), Gradients::default());
    for at in 0..64 {
        let shape: &[usize] = if at % 2 == 0 { &[256, 256] } else { &[256] };
        parameters.push(Parameter::new(&noise(device, shape, at)?));
        gradients.insert(&parameters[at], &noise(device, shape, at + 64)?)?;
    }
    let mut optimizer = Optimizer::new(parameters.clone(), Adam::new(1e-3).decoupled_decay(0.01))?;
    let (device, mut limit) = (device.clone(), 100.0);
    Ok(Box::new(move || {
        // The gradients are clipped in place, so a falling limit makes every step clip.
        limit *= 0.999;
        clip_norm(&parameters, &mut gradients, limit)?;
        optimizer.step(&gradients)?;
        device.synchronize()
    }))
}
