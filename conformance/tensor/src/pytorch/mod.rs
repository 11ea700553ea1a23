//! Layers and operations, beside the values and gradients that PyTorch gave. `record.py` has the other
//! side of each.

mod results;

use tripod_tensor::nn::{
    AttentionMasks, Conv1d, ConvTranspose2d, GroupNorm, Gru, KvCache, Lstm, Module,
    MultiheadAttention, MultiheadOptions, RmsNorm, RnnOptions, RotaryEmbedding, Store,
};
use tripod_tensor::{
    AttentionOptions, Conv1dOptions, Conv2dOptions, Device, GridSampleOptions, PaddingMode,
    Pool2dOptions, Result, Tensor,
};

use self::results::{layer_matches, matches, starts_alike};
use crate::check::{Check, cases};
use crate::target::Target;

cases!(
    gelu_tanh,
    triangles,
    pad_reflect,
    pools_in_ceil_mode,
    grid_sample,
    conv1d,
    conv_transpose2d,
    norms,
    multihead_attention,
    attention_over_a_cache,
    rotary_embedding,
    lstm,
    gru,
    initial_values,
);

fn module_matches<M: Module>(
    on: &Target,
    case: &str,
    build: impl FnOnce(&Store) -> Result<M>,
) -> Check {
    layer_matches(on, case, build, |layer, x| Ok(vec![layer.forward(&x[0])?]))
}

fn gelu_tanh(on: &Target) -> Check {
    matches(on, "gelu_tanh", |x| x[0].mul(4)?.gelu_tanh())?;
    // The cube of these overflows.
    let large = on.finite(1e30);
    let x = on.tensor([-large, large])?.requires_grad()?;
    let y = x.gelu_tanh()?;
    on.holds(&y, &[0.0, large])?;
    on.holds(y.backward_with(&on.ones([2])?)?.of(&x)?, &[0.0, 1.0])
}

fn triangles(on: &Target) -> Check {
    layer_matches(
        on,
        "triangles",
        |_| Ok(()),
        |(), x| Ok(vec![x[0].tril(0)?, x[0].tril(-1)?, x[0].triu(2)?]),
    )?;
    on.holds(
        &Tensor::full(on, [2, 2], true)?.tril(0)?,
        &[true, false, true, true],
    )
}

fn pad_reflect(on: &Target) -> Check {
    // The gradient is rounded after each axis.
    matches(&on.with_roundings(0, 1), "pad_reflect", |x| {
        x[0].pad_reflect([[1, 2], [3, 0]])
    })
}

fn pools_in_ceil_mode(on: &Target) -> Check {
    let overlapping = Pool2dOptions::new(3).stride(2);
    let uneven = Pool2dOptions::new([2, 7]).stride([2, 3]).padding([1, 0]);
    for (at, options) in [overlapping, overlapping.padding(1), uneven]
        .into_iter()
        .enumerate()
    {
        let options = options.ceil_mode(true);
        matches(on, &format!("max_pool.{at}"), |x| x[0].max_pool2d(options))?;
        matches(on, &format!("avg_pool.{at}"), |x| x[0].avg_pool2d(options))?;
    }
    Ok(())
}

fn grid_sample(on: &Target) -> Check {
    let plain = GridSampleOptions::default();
    for mode in ["bilinear", "nearest"] {
        for padding in [
            PaddingMode::Zeros,
            PaddingMode::Border,
            PaddingMode::Reflection,
        ] {
            for aligns in [0, 1] {
                let options = plain
                    .nearest(mode == "nearest")
                    .padding_mode(padding)
                    .align_corners(aligns == 1);
                let case = format!("grid_sample.{mode}.{padding:?}.{aligns}").to_lowercase();
                matches(on, &case, |x| x[0].grid_sample(&x[1], options))?;
            }
        }
    }
    let mirrored = plain.padding_mode(PaddingMode::Reflection);
    matches(on, "grid_sample.far", |x| {
        x[0].grid_sample(&x[1].mul(8)?, mirrored)
    })?;
    matches(on, "grid_sample.one_row", |x| {
        x[0].grid_sample(&x[1], mirrored.align_corners(true))
    })
}

fn conv1d(on: &Target) -> Check {
    let plain = Conv1dOptions::default();
    let options = plain.stride(2).padding(3).dilation(2).groups(2);
    module_matches(on, "conv1d", |it| Conv1d::new(it, 4, 6, 3, options))?;
    module_matches(on, "conv1d.unbatched", |it| {
        Conv1d::without_bias(it, 2, 3, 2, plain)
    })
}

fn conv_transpose2d(on: &Target) -> Check {
    // The sums are rounded before the bias is added.
    let (on, plain) = (&on.with_roundings(1, 0), Conv2dOptions::default());
    module_matches(on, "transposed", |it| {
        let options = plain.stride([2, 3]).padding([1, 0]).groups(2);
        Ok(ConvTranspose2d::new(it, 4, 2, [3, 2], options)?.output_padding([1, 2]))
    })?;
    module_matches(on, "transposed.dilated", |it| {
        let options = plain.stride([1, 2]).padding(1).dilation(3);
        Ok(ConvTranspose2d::without_bias(it, 2, 3, 2, options)?.output_padding(2))
    })?;
    module_matches(on, "transposed.wide", |it| {
        ConvTranspose2d::new(it, 10, 8, [1, 2], plain.stride(2))
    })
}

fn norms(on: &Target) -> Check {
    module_matches(on, "group_norm", |it| GroupNorm::new(it, 2, 6))?;
    module_matches(on, "rms_norm", |it| RmsNorm::new(it, [2, 5]))
}

fn multihead_attention(on: &Target) -> Check {
    // Both projections round twice, and attention three times. The way back has as many again.
    let (on, plain) = (&on.with_roundings(7, 14), MultiheadOptions::default());
    let masks = |pairs: &Tensor, keys: &Tensor| {
        AttentionMasks::default()
            .attn_mask(pairs)
            .key_padding_mask(keys)
    };
    let build = |options| move |store: &Store| MultiheadAttention::new(store, 4, 2, options);
    let run = |layer: &MultiheadAttention, [q, k, v]: [&Tensor; 3], masks| {
        let output = layer.forward(q, k, v, &masks)?;
        let weights = layer.attention_weights(q, k, &masks)?;
        Ok(vec![output, weights])
    };
    layer_matches(on, "multihead.bools", build(plain), |layer, x| {
        let masks = masks(&x[3].gt(0.5)?, &x[4].gt(0.5)?);
        run(layer, [&x[0], &x[1], &x[2]], masks)
    })?;
    let separate = build(plain.kdim(3).vdim(5).batch_first(true));
    layer_matches(on, "multihead.floats", separate, |layer, x| {
        run(layer, [&x[0], &x[1], &x[2]], masks(&x[3], &x[4]))
    })?;
    let (unbiased, causal) = (plain.bias(false), AttentionMasks::default().causal(true));
    layer_matches(on, "multihead.causal", build(unbiased), |layer, x| {
        let masks = causal.clone().key_padding_mask(&x[1].gt(0.5)?);
        run(layer, [&x[0]; 3], masks)
    })
}

fn attention_over_a_cache(on: &Target) -> Check {
    // The queries and the weights are rounded. A key's gradient is rounded again at each `append`.
    matches(&on.with_roundings(2, 6), "cached", |x| {
        let (mut cache, mut outputs) = (KvCache::default(), Vec::new());
        for tokens in [2, 1, 3] {
            let start = cache.len();
            let new = |at: usize| x[at].narrow(2, start, tokens);
            let (keys, values) = cache.append(&new(1)?, &new(2)?)?;
            let causal = AttentionOptions::default().causal_after(start);
            outputs.push(new(0)?.scaled_dot_product_attention(&keys, &values, causal)?);
        }
        Tensor::cat(&outputs, 2)
    })
}

fn rotary_embedding(on: &Target) -> Check {
    let halves = RotaryEmbedding::new(on, 6, 8, 100.0)?;
    matches(on, "rotary", |x| halves.forward(&x[0], 5))?;
    let positions = Tensor::new(on, [[[0, 1]], [[7, 3]]])?;
    matches(on, "rotary.at", |x| halves.forward_at(&x[0], &positions))?;
    let partial = RotaryEmbedding::new(on, 4, 5, 1e4)?.interleaved(true);
    matches(on, "rotary.interleaved", |x| partial.forward(&x[0], 2))
}

/// Each layer rounds its two projections twice and the hidden state once, and the gates damp the error
/// of earlier steps. The way back has as many again.
fn for_two_recurrent_layers(on: &Target) -> Target {
    on.with_roundings(10, 20)
}

fn lstm(on: &Target) -> Check {
    let (on, plain) = (&for_two_recurrent_layers(on), RnnOptions::default());
    let run = |layer: &Lstm, x: &[Tensor]| {
        let state = x.get(1).cloned().zip(x.get(2).cloned());
        let (output, (hidden, cell)) = layer.forward(&x[0], state)?;
        Ok(vec![output, hidden, cell])
    };
    layer_matches(
        on,
        "lstm",
        |it| Lstm::new(it, 3, 2, plain.layers(2).bidirectional(true)),
        run,
    )?;
    layer_matches(
        on,
        "lstm.unbatched",
        |it| Lstm::new(it, 3, 2, plain.bias(false)),
        run,
    )
}

fn gru(on: &Target) -> Check {
    let options = RnnOptions::default()
        .layers(2)
        .bidirectional(true)
        .batch_first(true);
    layer_matches(
        &for_two_recurrent_layers(on),
        "gru",
        |it| Gru::new(it, 3, 2, options),
        |layer, x| {
            let (output, hidden) = layer.forward(&x[0], Some(x[1].clone()))?;
            Ok(vec![output, hidden])
        },
    )
}

fn initial_values(device: &Device) -> Check {
    let (one, two) = (Conv1dOptions::default(), Conv2dOptions::default());
    starts_alike(device, "conv1d", |it| {
        Conv1d::new(it, 8, 64, 3, one.groups(2))
    })?;
    starts_alike(device, "transposed", |it| {
        ConvTranspose2d::new(it, 4, 64, 2, two.groups(2))
    })?;
    starts_alike(device, "group_norm", |it| GroupNorm::new(it, 2, 4))?;
    starts_alike(device, "rms_norm", |it| RmsNorm::new(it, [4]))?;
    let plain = MultiheadOptions::default();
    for (case, options) in [("multihead", plain), ("multihead.separate", plain.kdim(24))] {
        starts_alike(device, case, |it| {
            MultiheadAttention::new(it, 8, 2, options)
        })?;
    }
    starts_alike(device, "lstm", |it| {
        Lstm::new(it, 2, 16, RnnOptions::default())
    })?;
    starts_alike(device, "gru", |it| {
        Gru::new(it, 2, 24, RnnOptions::default())
    })
}
