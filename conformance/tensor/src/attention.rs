//! Scaled dot-product attention.

use tripod::ndarray::{Array1, s};
use tripod_tensor::{AttentionOptions, Rng, Tensor};

use crate::check::{Check, cases, equal, fails, nan_or, wrong};
use crate::compare::{Array, differentiable, noise, upload};
use crate::target::Target;

cases!(
    plain_and_scaled,
    large_scores_keep_their_difference,
    causal_over_several_blocks,
    grouped_queries,
    masks,
    only_minus_infinity_hides_a_row,
    dropout_is_the_same_backwards,
    nothing_to_attend_to,
    bad_operands,
);

/// Of (batch, heads, length, width). `bias` and `factor` take the head, the query and the key. The
/// first is added to a score, and hides the key if it is `None`. The second scales a weight.
fn attend(
    [q, k, v]: [&Array; 3],
    scale: f64,
    bias: impl Fn([usize; 3]) -> Option<f64>,
    factor: impl Fn([usize; 3]) -> f64,
) -> Array {
    let (&[batch, heads, queries, _], &[_, key_heads, keys, width]) = (q.shape(), v.shape()) else {
        return Array::default(&[][..]);
    };
    let mut output = Array::zeros(&[batch, heads, queries, width][..]);
    for at in 0..batch * heads * queries {
        let (b, h, i) = (at / queries / heads, at / queries % heads, at % queries);
        let (own_b, own_h) = (b % k.shape()[0], h / (heads / key_heads));
        let scores = k
            .slice(s![own_b, own_h, .., ..])
            .dot(&q.slice(s![b, h, i, ..]))
            * scale;
        let powers = Array1::from_shape_fn(keys, |j| {
            bias([h, i, j]).map_or(0.0, |it| (scores[j] + it).exp())
        });
        let total = powers.sum().max(f64::MIN_POSITIVE);
        let weights = Array1::from_shape_fn(keys, |j| powers[j] / total * factor([h, i, j]));
        output
            .slice_mut(s![b, h, i, ..])
            .assign(&weights.dot(&v.slice(s![own_b, own_h, .., ..])));
    }
    output
}

/// The scaled queries and the weights are rounded, and so are the gradients of the scores, of those
/// queries and of each block's keys and values. A result is a mean of values that may cancel.
fn rounding(on: &Target) -> Target {
    on.with_roundings(2, 5).with_terms_of(1.0)
}

/// Checks attention whose queries are 4 wide, and whose mask is fixed.
fn check(
    on: &Target,
    [queries, keys]: [[usize; 3]; 2],
    options: &AttentionOptions,
    sees: impl Fn([usize; 3]) -> bool,
) -> Check {
    let shaped = |[batch, heads, length]: [usize; 3], width, seed| {
        noise(&[batch, heads, length, width], seed)
    };
    differentiable(
        &rounding(on),
        [
            shaped(queries, 4, 1),
            shaped(keys, 4, 2),
            shaped(keys, 3, 3),
        ],
        |[q, k, v]| q.scaled_dot_product_attention(k, v, options.clone()),
        |[q, k, v]| attend([q, k, v], 0.5, |at| sees(at).then_some(0.0), |_| 1.0),
    )
}

fn plain_and_scaled(on: &Target) -> Check {
    check(
        on,
        [[2, 2, 5], [2, 2, 19]],
        &AttentionOptions::default(),
        |_| true,
    )?;
    differentiable(
        &rounding(on),
        [1, 2, 3].map(|seed| noise(&[1, 1, 3, 2], seed)),
        |[q, k, v]| {
            let [q, k, v] = [q, k, v].map(|it| it.reshape([3, 2]));
            let options = AttentionOptions::default().scale(-1.5);
            q?.scaled_dot_product_attention(&k?, &v?, options)?
                .reshape([1, 1, 3, 2])
        },
        |[q, k, v]| attend([q, k, v], -1.5, |_| Some(0.0), |_| 1.0),
    )
}

fn large_scores_keep_their_difference(on: &Target) -> Check {
    // The scores are 65,536 and 65,537, which overflow `f16` and are the same `bf16`.
    let (query, keys) = (
        on.tensor([[256.0, 1.0]])?,
        on.tensor([[256.0, 0.0], [256.0, 1.0]])?,
    );
    let options = AttentionOptions::default().scale(1.0);
    let output = query.scaled_dot_product_attention(&keys, &on.tensor([[0.0], [1.0]])?, options)?;
    let error = on.read(&output)?[0] - 1.0 / (1.0 + (-1f32).exp());
    equal(error.abs() <= on.unit_roundoff().max(1e-6), true)
}

fn causal_over_several_blocks(on: &Target) -> Check {
    let causal = AttentionOptions::default().causal(true);
    for [queries, keys] in [[131, 133], [7, 4]] {
        check(on, [[1, 1, queries], [1, 1, keys]], &causal, |[_, i, j]| {
            j <= i
        })?;
    }
    Ok(())
}

fn grouped_queries(on: &Target) -> Check {
    let causal = AttentionOptions::default().causal(true);
    for keys in [[2, 2, 5], [1, 1, 5]] {
        check(on, [[2, 6, 5], keys], &causal, |[_, i, j]| j <= i)?;
    }
    Ok(())
}

fn masks(on: &Target) -> Check {
    // Head 1's query 2 sees nothing.
    let sees = |[h, i, j]: [usize; 3]| (h + i + j) % 3 != 0 && (h, i) != (1, 2);
    let mask = Vec::from_iter((0..4 * 5 * 6).map(|at| sees([at / 30, at / 6 % 5, at % 6])));
    let options = AttentionOptions::default().mask(&Tensor::from_slice(on, &mask, [4, 5, 6])?);
    check(on, [[2, 4, 5], [2, 2, 6]], &options, sees)?;

    let padding = on.tensor([f32::NEG_INFINITY, 0.0, 0.0])?;
    let options = AttentionOptions::default().mask(&padding).causal(true);
    check(on, [[1, 1, 3], [1, 1, 3]], &options, |[_, i, j]| {
        (1..=i).contains(&j)
    })?;

    differentiable(
        &rounding(on),
        [
            noise(&[1, 2, 130, 4], 1),
            noise(&[1, 2, 3, 4], 2),
            noise(&[130, 3], 3),
        ],
        |[q, k, bias]| q.scaled_dot_product_attention(k, k, AttentionOptions::default().mask(bias)),
        |[q, k, bias]| attend([q, k, k], 0.5, |[_, i, j]| Some(bias[[i, j]]), |_| 1.0),
    )
}

fn only_minus_infinity_hides_a_row(on: &Target) -> Check {
    let nan = nan_or(on, 0.0);
    let (queries, keys) = (
        on.tensor([[0.0], [0.0], [nan]])?,
        on.tensor([[2.0], [4.0]])?,
    );
    let mask = on.tensor([[f32::NEG_INFINITY], [on.finite(f32::MIN)], [0.0]])?;
    let output = queries.scaled_dot_product_attention(
        &keys,
        &keys,
        AttentionOptions::default().mask(&mask),
    )?;
    on.holds(&output, &[0.0, 3.0, 3.0 + nan])
}

fn dropout_is_the_same_backwards(on: &Target) -> Check {
    let options = AttentionOptions::default().dropout(0.25, &mut Rng::new(5));
    // Equal scores, and the identity as the values, show each weight's factor.
    let (q, k) = (on.zeros([1, 1, 256, 4])?, on.zeros([1, 1, 4, 4])?);
    let identity = Tensor::eye(on, 4)?.cast(on.float)?.reshape([1, 1, 4, 4])?;
    let factors = q.scaled_dot_product_attention(&k, &identity, options.clone())?;
    let factors = on.read(&factors.mul(4)?)?;
    let dropped = factors.iter().filter(|&&it| it == 0.0).count();
    let is_scaled = |it: &f32| *it == 0.0 || (it - on.round(4.0 / 3.0)).abs() < 1e-5;
    if !(200..312).contains(&dropped)
        || !factors.iter().all(is_scaled)
        || factors[..512] == factors[512..]
    {
        return wrong(format!(
            "{dropped} of 1024 were dropped, from {:?}",
            &factors[..8]
        ));
    }
    differentiable(
        &rounding(on),
        [
            noise(&[1, 1, 256, 4], 1),
            noise(&[1, 1, 4, 4], 2),
            noise(&[1, 1, 4, 3], 3),
        ],
        |[q, k, v]| q.scaled_dot_product_attention(k, v, options.clone()),
        |[q, k, v]| {
            attend(
                [q, k, v],
                0.5,
                |_| Some(0.0),
                |[_, i, j]| f64::from(factors[4 * i + j] != 0.0) / 0.75,
            )
        },
    )
}

fn nothing_to_attend_to(on: &Target) -> Check {
    let (some, none) = (
        upload(on, &on.noise(&[2, 3, 4], 1))?.requires_grad()?,
        on.ones([2, 0, 4])?,
    );
    let causal = AttentionOptions::default().causal(true);
    let output = some.scaled_dot_product_attention(&none, &none, causal.clone())?;
    on.holds(&output, &[0.0; 24])?;
    on.holds(output.sum(..)?.backward()?.of(&some)?, &[0.0; 24])?;
    let output = none.scaled_dot_product_attention(&some, &some, causal)?;
    equal(output.shape(), &[2, 0, 4])?;
    on.holds(output.sum(..)?.backward()?.of(&some)?, &[0.0; 24])
}

fn bad_operands(on: &Target) -> Check {
    let attend = |shapes: [&[usize]; 3], options| {
        let [q, k, v] = shapes.map(|shape| on.ones(shape));
        q?.scaled_dot_product_attention(&k?, &v?, options)
    };
    let (plain, good): (_, &[usize]) = (AttentionOptions::default, &[4, 5, 2]);
    fails(attend([&[2], good, good], plain()), "need two axes or more")?;
    fails(attend([good, &[4, 5, 3], good], plain()), "must be as wide")?;
    fails(
        attend([good, good, &[4, 6, 2]], plain()),
        "may differ only in their last axis",
    )?;
    fails(
        attend([good, &[3, 5, 2], &[3, 5, 2]], plain()),
        "heads must divide",
    )?;
    fails(
        attend([good; 3], plain().mask(&on.ones([2, 4, 5, 5])?)),
        "the mask must broadcast",
    )?;
    fails(
        attend([good; 3], plain().mask(&on.tensor(1)?)),
        "expected bool or floats",
    )?;
    fails(
        attend([good; 3], plain().dropout(1.5, &mut Rng::new(0))),
        "is not between 0 and 1",
    )
}
