//! The key-value cache, and dropout within layers.

use tripod::ndarray::{Axis, Slice};
use tripod_tensor::nn::{
    AttentionMasks, Gru, KvCache, MultiheadAttention, MultiheadOptions, RnnOptions, Store,
};
use tripod_tensor::{AttentionOptions, Result, Tensor};

use crate::check::{Check, cases, equal, fails};
use crate::compare::{TOLERANCE, upload};
use crate::target::Target;

cases!(
    a_cache_grows_and_never_changes_a_view,
    queries_after_a_cache_span_several_blocks,
    layers_drop_out_only_in_training,
);

fn a_cache_grows_and_never_changes_a_view(on: &Target) -> Check {
    // With an odd width, tokens of 16 bits share words.
    let (keys, values) = (on.noise(&[2, 9, 3], 1), on.noise(&[2, 9, 4], 2));
    let (all_keys, all_values) = (upload(on, &keys)?, upload(on, &values)?);
    let append = |cache: &mut KvCache, start, tokens| {
        cache.append(
            &all_keys.narrow(1, start, tokens)?,
            &all_values.narrow(1, start, tokens)?,
        )
    };
    let has_first = |found: &(Tensor, Tensor), tokens: usize| {
        let first = Slice::from(..tokens);
        equal(
            on.read_array(&found.0)?.view(),
            keys.slice_axis(Axis(1), first),
        )?;
        equal(
            on.read_array(&found.1)?.view(),
            values.slice_axis(Axis(1), first),
        )
    };
    let (mut cache, mut end) = (KvCache::with_capacity(4), 0);
    for tokens in [2, 1, 0, 1, 1, 2] {
        has_first(&append(&mut cache, end, tokens)?, end + tokens)?;
        end += tokens;
    }
    fails(
        cache.append(&all_keys, &all_keys),
        "only the number of tokens may change",
    )?;

    // Each of these reads places that are then written again.
    let view = append(&mut cache, 7, 1)?;
    cache.truncate(1);
    drop(append(&mut cache, 5, 1)?);
    has_first(&view, 8)?;
    cache.truncate(1);
    let pending = append(&mut cache, 1, 2)?;
    let pending = (pending.0.mul(1)?, { pending }.1.mul(1)?);
    cache.truncate(1);
    drop(append(&mut cache, 5, 1)?);
    has_first(&pending, 3)?;
    cache.truncate(1);
    drop(append(&mut cache, 1, 1)?);
    let mut clone = cache.clone();
    cache.truncate(0);
    drop(append(&mut cache, 5, 3)?);
    has_first(&append(&mut clone, 2, 1)?, 3)
}

fn queries_after_a_cache_span_several_blocks(on: &Target) -> Check {
    let x = upload(on, &on.noise(&[137, 2], 1))?;
    let attend = |start: usize| {
        let options = AttentionOptions::default().causal_after(start);
        x.slice(0, start..)?
            .scaled_dot_product_attention(&x, &x, options)
    };
    let whole = on.read_array(&attend(0)?.slice(0, 5..)?)?;
    // The weights and the result of either may round the other way.
    on.with_roundings(2, 0)
        .close("the later rows", &attend(5)?, &whole, TOLERANCE)
}

fn layers_drop_out_only_in_training(on: &Target) -> Check {
    let x = upload(on, &on.noise(&[2, 2, 4], 1))?;
    // Whether training changes the result.
    let drops = |store: &Store, run: &dyn Fn() -> Result<Tensor>| -> Check<bool> {
        Ok(on.read(&run()?)? != on.read(&store.evaluate(run)?)?)
    };
    for probability in [0.0, 0.5] {
        let options = MultiheadOptions::default().dropout(probability);
        let (store, layer) =
            on.layer(|it| Ok((it.clone(), MultiheadAttention::new(it, 4, 2, options)?)))?;
        let run = || layer.forward(&x, &x, &x, &AttentionMasks::default());
        equal(drops(&store, &run)?, probability > 0.0)?;
    }
    // The last layer's output is never dropped.
    for layers in [1, 2] {
        let options = RnnOptions::default().layers(layers).dropout(0.5);
        let (store, layer) = on.layer(|it| Ok((it.clone(), Gru::new(it, 4, 4, options)?)))?;
        equal(
            drops(&store, &|| Ok(layer.forward(&x, None)?.0))?,
            layers > 1,
        )?;
    }
    Ok(())
}
