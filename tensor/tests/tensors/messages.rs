use std::fmt::Debug;

use tripod_tensor::loss::{self, Reduction};
use tripod_tensor::nn::{
    AttentionMasks, Conv1d, GroupNorm, Gru, KvCache, Lstm, MultiheadAttention, MultiheadOptions,
    RnnOptions, RotaryEmbedding, Store,
};
use tripod_tensor::{
    Conv1dOptions, Conv2dOptions, DType, Device, Interpolation, Keep, Order, Pool2dOptions, REST,
    Result, Rng, Tensor,
};

use crate::cpu;

#[track_caller]
fn says<T: Debug>(result: Result<T>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}

#[test]
fn a_mismatch_names_both_sides() -> Result<()> {
    let device = cpu();
    let x = Tensor::ones(&device, [2, 3])?;
    says(
        x.add(x.t()?),
        "add: shapes [2, 3] and [3, 2] do not match: counting from the end, lengths must be equal or 1",
    );
    says(
        x.mul(x.to(&Device::open("cpu:check")?)?),
        "mul: one tensor is on cpu and another on cpu:check; move one with `to`",
    );
    says(
        Tensor::cat(&[&x, &x.to(&cpu())?], 0),
        "cat: one tensor is on cpu and another on cpu, which was opened a second time; move one with `to`",
    );
    says(
        x.sub(x.cast(DType::I32)?),
        "sub: expected f32, but a tensor is i32; convert it with `cast`",
    );
    says(
        x.cast(DType::I32)?.mul(0.5),
        "mul: i32 has no 0.5; `cast` the tensor first",
    );
    says(
        loss::mse(&x.select(1, 0)?, &x.narrow(1, 0, 1)?, Reduction::Mean),
        "mse: shapes [2] and [2, 1] do not match: they must be equal",
    );
    Ok(())
}

#[test]
fn impossible_arguments_are_named() -> Result<()> {
    let device = cpu();
    let x = Tensor::ones(&device, [2, 3])?;
    says(x.sum(-3), "sum: there is no axis -3 in shape [2, 3]");
    says(x.mean([1, -1]), "mean: axis 1 is named twice");
    says(
        x.slice(1, 2..5),
        "slice: 2..5 is not within axis 1 of shape [2, 3]",
    );
    says(
        x.select(0, -3),
        "select: index -3 is out of range for an axis of length 2",
    );
    says(
        x.reshape([4, REST]),
        "reshape: shapes [2, 3] and [4, 1] do not match: they must have as many elements",
    );
    says(
        x.resize([1, 2_000_000_000], Interpolation::Nearest),
        "resize: a side of 2000000000 is above the limit of 16777216",
    );
    says(x.item::<f32>(), "item: shape [2, 3] is not one element");
    says(
        x.t()?.buffer::<f32>(),
        "buffer: the tensor is a strided view; call `contiguous` first",
    );
    says(
        x.narrow(0, 0, 0)?.max(0),
        "max: an axis of shape [0, 3] has nothing to choose from",
    );
    says(
        Tensor::from_slice(&device, &[1, 2], [3]),
        "from_slice: 2 elements do not make shape [3]",
    );
    says(
        Tensor::zeros(&device, [1; 9]),
        "shape: [1, 1, 1, 1, 1, 1, 1, 1, 1] has more than 8 axes",
    );
    Ok(())
}

#[test]
fn impossible_windows_and_grids_are_named() -> Result<()> {
    let x = Tensor::ones(&cpu(), [2, 3, 4, 5])?;
    let (row, plain) = (x.flatten(0)?, Conv2dOptions::default());
    says(row.tril(0), "tril: there is no axis -2 in shape [120]");
    says(
        x.pad_reflect([[4, 0], [0, 0]]),
        "pad_reflect: a width of 4 is not less than axis 2 of shape [2, 3, 4, 5]",
    );
    says(
        x.grid_sample(&x, Default::default()),
        "grid_sample: shapes [2, 3, 4, 5] and [2, 3, 4, 5] do not match: the grid must be (batch, rows, columns, 2)",
    );
    let (short, long) = (x.select(3, 0)?, x.select(2, 0)?);
    says(
        short.conv1d(&long, None, Default::default()),
        "conv1d: the kernel spans a width of 5, but the padded input has only 4",
    );
    says(
        x.conv_transpose2d(&x, None, plain, 0),
        "conv_transpose2d: shapes [2, 3, 4, 5] and [2, 3, 4, 5] do not match: the input's axis 1 must be the weight's axis 0",
    );
    says(
        x.conv_transpose2d(&x.transpose(0, 1)?, None, plain.stride(2), 2),
        "conv_transpose2d: an output padding of 2 is not less than the stride or the dilation",
    );
    Ok(())
}

#[test]
fn misuse_of_a_layer_is_explained() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    let (x, plain) = (
        Tensor::ones(store.device(), [5, 2, 4])?,
        RnnOptions::default(),
    );
    says(
        GroupNorm::new(&store, 4, 6),
        "group_norm: 6 channels do not make 4 equal groups",
    );
    says(
        Conv1d::new(&store, 3, 4, 1, Conv1dOptions::default().groups(2)),
        "conv1d: 3 inputs and 4 outputs do not make 2 equal groups",
    );
    says(
        Gru::new(&store, 4, 3, plain.layers(0)),
        "gru: it needs a layer and a hidden feature",
    );
    let lstm = Lstm::new(&store, 4, 3, plain)?;
    says(
        lstm.forward(&x.t()?, None),
        "lstm: shape [5, 4, 2] is not one or more steps of 4 features",
    );
    says(
        lstm.forward(&x, Some((x.clone(), x.clone()))),
        "lstm: shapes [1, 2, 3] and [5, 2, 4] do not match: a state must be (layers * directions, batch, hidden)",
    );

    let attention = |heads| MultiheadAttention::new(&store, 4, heads, MultiheadOptions::default());
    says(
        attention(0),
        "multihead_attention: a width of 4 does not make 0 equal heads",
    );
    let (attention, masks) = (attention(2)?, AttentionMasks::default());
    says(
        attention.forward(&x, &x.t()?, &x, &masks),
        "multihead_attention: the keys need 2 or 3 axes and 4 features, not [5, 4, 2]",
    );
    let one = x.slice(1, ..1)?;
    says(
        attention.forward(&x, &one, &one, &masks),
        "multihead_attention: shapes [5, 2, 4] and [5, 1, 4] do not match: queries and keys must have one batch",
    );
    says(
        attention.forward(&x, &x, &x, &masks.key_padding_mask(&x.select(2, 0)?)),
        "multihead_attention: shapes [2, 2, 5, 5] and [5, 2] do not match: `key_padding_mask` must be (batch, keys)",
    );

    says(
        RotaryEmbedding::new(store.device(), 3, 8, 1e4),
        "rotary_embedding: the width 3 must be even, and the base 10000 above 0",
    );
    says(
        RotaryEmbedding::new(store.device(), 4, 8, 1e4)?.forward(&x, 7),
        "rotary_embedding: 2 tokens from position 7 pass the 8 that it was made for",
    );
    Ok(())
}

#[test]
fn misuse_of_backward_is_explained() -> Result<()> {
    let x = Tensor::ones(&cpu(), [2])?.requires_grad()?;
    says(
        x.backward(),
        "backward: shape [2] is not one number; reduce it, or use `backward_with`",
    );
    let loss = x.sum(..)?;
    loss.backward()?;
    assert!(
        loss.backward()
            .unwrap_err()
            .to_string()
            .contains("an earlier `backward` freed")
    );
    says(
        loss.with_gradient([&x], |grad, _| Ok([Some(grad.clone())]))
            .backward(),
        "backward: shapes [2] and [] do not match: a gradient must have the shape of its tensor",
    );
    Ok(())
}

/// Chains of operations with arbitrary shapes, types and arguments either fail or can be read and
/// differentiated. `cpu:check` fails one that leaves its buffers.
#[test]
fn no_arguments_cause_a_panic_or_a_stray_access() -> Result<()> {
    let (device, mut rng, mut succeeded) = (Device::open("cpu:check")?, Rng::new(1), 0);
    let tensor = |rng: &mut Rng| {
        let shape: Vec<usize> = (0..rng.below(4))
            .map(|_| [0, 1, 2, 2, 3][rng.below(5)])
            .collect();
        let values = Tensor::randint(&device, shape, 0..2, rng)?;
        match rng.below(6) {
            0 | 1 => Ok(values),
            2 => values.cast(DType::Bool),
            _ => values.cast(DType::F32)?.requires_grad(),
        }
    };
    for _ in 0..1500 {
        let mut x = tensor(&mut rng)?;
        for _ in 0..6 {
            let (y, z) = (tensor(&mut rng)?, tensor(&mut rng)?);
            let axis = [-9, -2, -1, 0, 0, 1, 2, i32::MAX][rng.below(8)];
            let [a, b] = [(); 2].map(|()| [0, 1, 1, 2, 3, 1 << 31, usize::MAX][rng.below(7)]);
            let result = match rng.below(26) {
                0 => x.reshape([a, b]),
                1 => x.expand([a, b]),
                2 => x.narrow(axis, a, b),
                3 => x.step_by(axis, a),
                4 => x.repeat(axis, a),
                5 => x.pad([[a, b]], 1),
                6 => x.flip(axis).and_then(|it| it.t()),
                7 => x.flatten(axis),
                8 => Tensor::cat(&[&x, &y], axis),
                9 => Tensor::stack(&[&x, &x], axis),
                10 => x.mul_add(&y, &z),
                11 => y.where_cond(&x, &z),
                12 => x.sum(Keep(axis)),
                13 => x.max(axis),
                14 => x.argmin(axis),
                15 => x.cumsum(axis),
                16 => x.topk(a, axis, Order::Descending).map(|it| it.0),
                17 => x.index_select(axis, &y),
                18 => x.gather(axis, &y),
                19 => x.scatter(axis, &y, &z),
                20 => x.index_add(axis, &y, &z),
                21 => x.one_hot(a),
                22 => x.standardize(axis, 0.1),
                23 => x.matmul(&y),
                24 => x.prod(axis),
                _ => loss::cross_entropy(&x, &y, Reduction::Sum),
            };
            match result {
                Ok(result) => (x, succeeded) = (result, succeeded + 1),
                Err(error) => assert!(!matches!(error, tripod_tensor::Error::Device(_)), "{error}"),
            }
        }
        if x.is_tracked() {
            x.sum(..)?.backward()?;
        }
        let read = x.cast(DType::F32)?.to_vec::<f32>();
        assert!(matches!(
            read,
            Ok(_) | Err(tripod_tensor::Error::IndexOutOfRange { .. })
        ));
    }
    assert!(succeeded > 1500, "only {succeeded} operations ran");
    Ok(())
}

/// The same for the operations on images and sequences, each of which must succeed sometimes.
#[test]
fn no_arguments_of_a_layer_cause_a_panic_or_a_stray_access() -> Result<()> {
    let (device, rng) = (Device::open("cpu:check")?, &mut Rng::new(2));
    let store = Store::new(&device, 0);
    let gru = Gru::new(&store, 2, 2, RnnOptions::default().bidirectional(true))?;
    let attention = MultiheadAttention::new(&store, 2, 2, MultiheadOptions::default())?;
    let (rotary, mut succeeded) = (RotaryEmbedding::new(&device, 2, 4, 10.0)?, [0; 13]);
    for attempt in 0..500 * succeeded.len() {
        let rank = [0, 1, 2, 3, 3, 4, 4][rng.below(7)];
        let mut tensor = || {
            let rank = if rng.below(8) == 0 { 2 } else { rank };
            let shape = Vec::from_iter((0..rank).map(|_| [0, 1, 2, 2, 2, 2, 2, 3][rng.below(8)]));
            Tensor::ones(&device, shape)?.requires_grad()
        };
        let (x, y) = (tensor()?, tensor()?);
        let [a, b, c] = [(); 3].map(|()| [0, 1, 1, 1, 2, 3, 1 << 31, usize::MAX][rng.below(8)]);
        let (masks, kind) = (AttentionMasks::default(), attempt % succeeded.len());
        let pool = Pool2dOptions::new(a).stride(b).padding(c).ceil_mode(true);
        let spread = Conv2dOptions::default().stride(a).padding(b);
        let result = match kind {
            0 => x.triu(a as i32),
            1 => x.pad_reflect([[a, b]]),
            2 => x.max_pool2d(pool),
            3 => x.avg_pool2d(pool),
            4 => x.multinomial(a, b == 1, rng),
            5 => x.grid_sample(&y, Default::default()),
            6 => x.conv1d(&y, None, Conv1dOptions::default().dilation(a).groups(b)),
            7 => x.conv_transpose2d(&y, None, spread, c / 2),
            8 => gru.forward(&x, (a == 0).then_some(y)).map(|it| it.0),
            9 => attention.forward(&x, &y, &y, &masks.causal(a == 1)),
            10 => attention.attention_weights(&x, &y, &masks),
            11 => rotary.forward(&x, a),
            _ => {
                let (mut cache, x, y) = (KvCache::with_capacity(a), x.detach(), y.detach());
                let appended = cache.append(&x, &x).and_then(|_| cache.append(&y, &y));
                appended.map(|it| it.0)
            }
        };
        match result {
            Err(error) => assert!(!matches!(error, tripod_tensor::Error::Device(_)), "{error}"),
            Ok(result) => {
                succeeded[kind] += 1;
                if result.is_tracked() {
                    result.sum(..)?.backward()?;
                }
                result.cast(DType::F32)?.to_vec::<f32>()?;
            }
        }
    }
    assert!(succeeded.iter().all(|&it| it >= 5), "{succeeded:?}");
    Ok(())
}
