use tripod_tensor::nn::{Dropout, Linear, Module, ResNet, Store};
use tripod_tensor::{Result, Tensor};

use crate::cpu;

fn names(store: &Store) -> Vec<String> {
    store.state().into_iter().map(|(name, _)| name).collect()
}

#[test]
fn resnets_have_torchvisions_names_and_sizes() -> Result<()> {
    for (depth, entries, parameters) in [(18, 122, 11_689_512), (50, 320, 25_557_032)] {
        let store = Store::new(&cpu(), 0);
        ResNet::new(&store, depth, 1000)?;
        let sizes = store.parameters().into_iter().map(|it| it.tensor().numel());
        assert_eq!((names(&store).len(), sizes.sum()), (entries, parameters));
        assert_eq!(
            names(&store.scope("layer2.0.downsample")),
            [
                "0.weight",
                "1.weight",
                "1.bias",
                "1.running_mean",
                "1.running_var",
                "1.num_batches_tracked"
            ]
        );
    }
    Ok(())
}

#[test]
fn a_frozen_stage_gets_no_gradient_and_keeps_its_statistics() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    let network = ResNet::backbone(&store, 18, 2)?;
    store.scope("layer1").set_frozen(true);
    let images = store.with_rng(|rng| Tensor::randn(store.device(), [2, 3, 17, 19], rng))?;
    let features = network.forward(&images)?;
    assert_eq!(features.shape(), [2, network.channels(), 3, 3]);
    let gradients = features.mean(..)?.backward()?;
    for (name, parameter) in store.named_parameters() {
        assert_eq!(
            gradients.get(&parameter).is_none(),
            name.starts_with("layer1."),
            "{name}"
        );
    }
    for (name, count) in store
        .state()
        .iter()
        .filter(|(name, _)| name.ends_with("tracked"))
    {
        assert_eq!(
            count.tensor().item::<i32>()? == 0,
            name.starts_with("layer1."),
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn a_resnet_gives_each_stages_features() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    let shorter = Store::new(store.device(), 0);
    let network = ResNet::backbone(&store, 18, 3)?;
    let images = Tensor::randn(
        store.device(),
        [2, 3, 17, 35],
        &mut tripod_tensor::Rng::new(1),
    )?;
    let stages = network.stage_features(&images)?;
    assert_eq!(network.stage_channels(), [64, 128, 256]);
    let shapes = Vec::from_iter(stages.iter().map(Tensor::shape));
    assert_eq!(shapes, [[2, 64, 5, 9], [2, 128, 3, 5], [2, 256, 2, 3]]);
    // The same seed gives the first two stages the same weights.
    let second = ResNet::backbone(&shorter, 18, 2)?.features(&images)?;
    assert_eq!(stages[1].to_vec::<f32>()?, second.to_vec::<f32>()?);
    Ok(())
}

#[test]
fn a_scope_leaves_training_mode_by_itself() {
    let store = Store::new(&cpu(), 0);
    let modes = || ["a", "a.b", "ab"].map(|name| store.scope(name).is_training());
    store.scope("a").set_training(false);
    assert_eq!(store.evaluate(modes), [false; 3]);
    assert_eq!(modes(), [false, false, true]);
    store.set_training(true);
    assert_eq!(modes(), [true; 3]);
}

#[test]
fn evaluation_neither_drops_out_nor_records() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    let layers: Vec<Box<dyn Module + Send + Sync>> = vec![
        Box::new(Linear::new(&store.scope(0), 1, 64)?),
        Box::new(Tensor::exp),
        Box::new(Dropout::new(&store, 0.5)),
    ];
    let x = Tensor::ones(store.device(), [1])?;
    let evaluated = store.evaluate(|| layers.forward(&x))?;
    assert!(evaluated.all(..)?.item::<bool>()? && !evaluated.is_tracked());
    assert!(!layers.forward(&x)?.all(..)?.item::<bool>()?);
    assert_eq!(
        Linear::new(&store.scope(0), 1, 1).unwrap_err().to_string(),
        "parameter: `0.weight` exists already; give each layer a scope of its own"
    );
    Ok(())
}
