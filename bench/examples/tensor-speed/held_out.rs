//! Two models that the library was not tuned for, written from its public layers. They have the
//! shapes of torchvision's, as `bench/models.py` makes them.

use tripod_tensor::nn::{BatchNorm, Conv2d, Dropout, Init, LayerNorm, Linear, Module, Store};
use tripod_tensor::{AttentionOptions, Conv2dOptions, REST, Result, Tensor};

pub type Layers = Vec<Box<dyn Module>>;

/// ViT-S/16, for images of 224 by 224.
pub fn vision_transformer(store: &Store, classes: usize) -> Result<Layers> {
    const WIDTH: usize = 384;
    let patches = Conv2d::new(
        &store.scope("patches"),
        3,
        WIDTH,
        16,
        Conv2dOptions::default().stride(16),
    )?;
    let class = store.parameter("class", [1, 1, WIDTH], Init::Constant(0.0))?;
    let positions = store.parameter("positions", [1, 197, WIDTH], Init::Normal(0.02))?;
    let embed = move |images: &Tensor| {
        let tokens = patches.forward(images)?.flatten(2)?.t()?;
        let class = class.tensor().expand([tokens.size(0)?, 1, WIDTH])?;
        Tensor::cat(&[class, tokens], 1)?.add(positions.tensor())
    };
    let mut layers: Layers = vec![Box::new(embed)];
    for layer in 0..12 {
        layers.push(Box::new(encoder_block(&store.scope(layer), WIDTH, 6)?));
    }
    layers.push(Box::new(LayerNorm::new(&store.scope("norm"), [WIDTH])?));
    layers.push(Box::new(|x: &Tensor| x.select(1, 0)));
    layers.push(Box::new(Linear::new(&store.scope("head"), WIDTH, classes)?));
    Ok(layers)
}

pub fn encoder_block(store: &Store, width: usize, heads: usize) -> Result<impl Module + use<>> {
    let norm = |name| LayerNorm::new(&store.scope(name), [width]);
    let linear = |name, inputs, outputs| Linear::new(&store.scope(name), inputs, outputs);
    let (first_norm, second_norm) = (norm("ln_1")?, norm("ln_2")?);
    let (qkv, out) = (
        linear("qkv", width, 3 * width)?,
        linear("out", width, width)?,
    );
    let (up, down) = (
        linear("up", width, 4 * width)?,
        linear("down", 4 * width, width)?,
    );
    Ok(move |x: &Tensor| {
        let [batch, length, _] = x.dims()?;
        let parts = qkv
            .forward(&first_norm.forward(x)?)?
            .reshape([batch, length, 3, heads, REST])?;
        let [q, k, v] = [0, 1, 2].map(|at| parts.select(2, at)?.transpose(1, 2));
        let attended = q?.scaled_dot_product_attention(&k?, &v?, AttentionOptions::default())?;
        let x = x.add(out.forward(&attended.transpose(1, 2)?.flatten(2)?)?)?;
        x.add(down.forward(&up.forward(&second_norm.forward(&x)?)?.gelu()?)?)
    })
}

/// MobileNetV2.
pub fn mobilenet(store: &Store, classes: usize) -> Result<Layers> {
    // Each stage's expansion, channels, blocks and first stride.
    const STAGES: [[usize; 4]; 7] = [
        [1, 16, 1, 1],
        [6, 24, 2, 2],
        [6, 32, 3, 2],
        [6, 64, 4, 2],
        [6, 96, 3, 1],
        [6, 160, 3, 2],
        [6, 320, 1, 1],
    ];
    let mut count = 0;
    let mut unit = |inputs, outputs, [kernel, stride, groups]: [usize; 3], is_linear: bool| {
        count += 1;
        let (store, options) = (store.scope(count), Conv2dOptions::default().stride(stride));
        let options = options.padding(kernel / 2).groups(groups);
        let conv = Conv2d::without_bias(&store.scope(0), inputs, outputs, kernel, options)?;
        let norm = BatchNorm::new(&store.scope(1), outputs)?;
        Result::<Box<dyn Module>>::Ok(Box::new(move |x: &Tensor| {
            let y = norm.forward(&conv.forward(x)?)?;
            if is_linear { Ok(y) } else { y.clamp(0, 6) }
        }))
    };
    let (mut layers, mut inputs) = (vec![unit(3, 32, [3, 2, 1], false)?], 32);
    for [expansion, outputs, blocks, first_stride] in STAGES {
        for block in 0..blocks {
            let (wide, stride) = (
                inputs * expansion,
                if block == 0 { first_stride } else { 1 },
            );
            let mut branch = Layers::new();
            if expansion > 1 {
                branch.push(unit(inputs, wide, [1; 3], false)?);
            }
            branch.push(unit(wide, wide, [3, stride, wide], false)?);
            branch.push(unit(wide, outputs, [1; 3], true)?);
            layers.push(Box::new(move |x: &Tensor| match block {
                0 => branch.forward(x),
                _ => x.add(branch.forward(x)?),
            }));
            inputs = outputs;
        }
    }
    layers.push(unit(inputs, 1280, [1; 3], false)?);
    layers.push(Box::new(|x: &Tensor| x.mean([2, 3])));
    layers.push(Box::new(Dropout::new(store, 0.2)));
    layers.push(Box::new(Linear::new(&store.scope("head"), 1280, classes)?));
    Ok(layers)
}
