//! DETR's encoder and decoder. Positions are added to the queries and keys of every attention, and
//! each norm comes after its residual sum.

use std::f32::consts::TAU;

use tripod_tensor::nn::{Dropout, LayerNorm, Linear, Module as _, Store};
use tripod_tensor::{AttentionOptions, Error, REST, Result, Tensor};

use super::Design;

/// A map of features as a sequence.
pub struct Cells {
    /// Both are (images, cells, width).
    values: Tensor,
    positions: Tensor,
    /// Hides the cells that are padding.
    options: AttentionOptions,
}

impl Cells {
    /// `padded` is the input's height and width, and `sizes` are each picture's width and height.
    pub fn new(map: &Tensor, padded: [usize; 2], sizes: &[[f32; 2]]) -> Result<Self> {
        let ([images, width, rows, columns], device) = (map.dims()?, map.device());
        let (mut positions, mut is_seen) = (Vec::new(), Vec::new());
        for &[across, down] in sizes {
            // A cell belongs to the picture if its first pixel does.
            let used_rows = (down as usize * rows).div_ceil(padded[0]);
            let used_columns = (across as usize * columns).div_ceil(padded[1]);
            let table = |count, used, shape: [usize; 3]| {
                Tensor::from_slice(device, &sinusoids(count, used, width / 2), shape)?.expand([
                    rows,
                    columns,
                    width / 2,
                ])
            };
            let halves = [
                table(rows, used_rows, [rows, 1, width / 2])?,
                table(columns, used_columns, [1, columns, width / 2])?,
            ];
            positions.push(Tensor::cat(&halves, 2)?);
            let is_used = |cell| cell / columns < used_rows && cell % columns < used_columns;
            is_seen.extend((0..rows * columns).map(is_used));
        }
        let mut options = AttentionOptions::default();
        if is_seen.contains(&false) {
            let shape = [images, 1, 1, rows * columns];
            options = options.mask(&Tensor::from_slice(device, &is_seen, shape)?);
        }
        let shape = [images, rows * columns, width];
        Ok(Self {
            values: map.permute([0, 2, 3, 1])?.reshape(shape)?,
            positions: Tensor::stack(&positions, 0)?.reshape(shape)?,
            options,
        })
    }
}

/// `width` sines and cosines for each of `count` places. The fastest turns once over the `used` ones.
fn sinusoids(count: usize, used: usize, width: usize) -> Vec<f32> {
    let value = |index: usize| {
        let (place, feature) = (index / width + 1, index % width);
        let period = 1e4f32.powf((feature / 2 * 2) as f32 / width as f32);
        let angle = place as f32 / used as f32 * TAU / period;
        [angle.sin(), angle.cos()][feature % 2]
    };
    (0..count * width).map(value).collect()
}

pub struct Transformer {
    encoder: Vec<(Attention, FeedForward)>,
    /// Among the queries, and then from them to the cells.
    decoder: Vec<([Attention; 2], FeedForward)>,
    norm: LayerNorm,
    dropout: Dropout,
}

impl Transformer {
    pub fn new(store: &Store, design: &Design) -> Result<Self> {
        let width = usize::from(design.d_model);
        if width == 0 || width % 2 == 1 {
            return Err(Error::other(format!("`d_model` cannot be {width}")));
        }
        let encoder = (0..design.encoder_layers).map(|layer| {
            let (store, heads) = (
                store.scope("encoder.layers").scope(layer),
                design.encoder_attention_heads,
            );
            let attention = Attention::new(&store, "self_attn", design, heads)?;
            Ok((
                attention,
                FeedForward::new(&store, design, design.encoder_ffn_dim)?,
            ))
        });
        let decoder = (0..design.decoder_layers).map(|layer| {
            let (store, heads) = (
                store.scope("decoder.layers").scope(layer),
                design.decoder_attention_heads,
            );
            let attention = |name| Attention::new(&store, name, design, heads);
            let both = [attention("self_attn")?, attention("encoder_attn")?];
            Ok((
                both,
                FeedForward::new(&store, design, design.decoder_ffn_dim)?,
            ))
        });
        Ok(Self {
            encoder: encoder.collect::<Result<_>>()?,
            decoder: decoder.collect::<Result<_>>()?,
            norm: LayerNorm::new(&store.scope("decoder.layernorm"), [width])?,
            dropout: Dropout::new(store, design.dropout),
        })
    }

    /// (images, queries, width), for `queries` of (queries, width).
    pub fn forward(&self, cells: Cells, queries: &Tensor) -> Result<Tensor> {
        let mut memory = self.dropout.forward(&cells.values)?;
        for (attention, feed_forward) in &self.encoder {
            let placed = memory.add(&cells.positions)?;
            let attended =
                attention.forward(&memory, [&placed, &placed, &memory], &cells.options)?;
            memory = feed_forward.forward(&attended)?;
        }

        let (keys, [count, width]) = (memory.add(&cells.positions)?, queries.dims()?);
        let mut x = Tensor::zeros(memory.device(), [memory.size(0)?, count, width])?;
        for ([among_queries, to_cells], feed_forward) in &self.decoder {
            let placed = x.add(queries)?;
            x = among_queries.forward(&x, [&placed, &placed, &x], &AttentionOptions::default())?;
            x = to_cells.forward(&x, [&x.add(queries)?, &keys, &memory], &cells.options)?;
            x = feed_forward.forward(&x)?;
        }
        self.norm.forward(&x)
    }
}

/// How each sublayer ends.
struct AddAndNorm(Dropout, LayerNorm);

impl AddAndNorm {
    fn new(store: &Store, name: &str, design: &Design) -> Result<Self> {
        let store = store.scope(format!("{name}_layer_norm"));
        let norm = LayerNorm::new(&store, [usize::from(design.d_model)])?;
        Ok(Self(Dropout::new(&store, design.dropout), norm))
    }

    fn forward(&self, residual: &Tensor, change: &Tensor) -> Result<Tensor> {
        self.1.forward(&residual.add(self.0.forward(change)?)?)
    }
}

/// The library's layer stacks its three projections in one weight, and these files keep them apart.
struct Attention {
    /// Of the queries, the keys and the values.
    projections: [Linear; 3],
    output: Linear,
    heads: usize,
    end: AddAndNorm,
}

impl Attention {
    fn new(store: &Store, name: &str, design: &Design, heads: u8) -> Result<Self> {
        let (width, heads) = (usize::from(design.d_model), usize::from(heads));
        if !width.is_multiple_of(heads) {
            let problem = format!("a `d_model` of {width} does not make {heads} equal heads");
            return Err(Error::other(problem));
        }
        let layer = |part| Linear::new(&store.scope(format!("{name}.{part}_proj")), width, width);
        Ok(Self {
            projections: [layer("q")?, layer("k")?, layer("v")?],
            output: layer("out")?,
            heads,
            end: AddAndNorm::new(store, name, design)?,
        })
    }

    fn forward(
        &self,
        x: &Tensor,
        inputs: [&Tensor; 3],
        options: &AttentionOptions,
    ) -> Result<Tensor> {
        let heads = |part: usize| {
            let [images, tokens, _] = inputs[part].dims()?;
            let projected = self.projections[part].forward(inputs[part])?;
            projected
                .reshape([images, tokens, self.heads, REST])?
                .transpose(1, 2)
        };
        let attended =
            heads(0)?.scaled_dot_product_attention(&heads(1)?, &heads(2)?, options.clone())?;
        let merged = attended.transpose(1, 2)?.flatten(2)?;
        self.end.forward(x, &self.output.forward(&merged)?)
    }
}

struct FeedForward([Linear; 2], AddAndNorm);

impl FeedForward {
    fn new(store: &Store, design: &Design, hidden: u16) -> Result<Self> {
        let [width, hidden] = [design.d_model, hidden].map(usize::from);
        let layers = [
            Linear::new(&store.scope("fc1"), width, hidden)?,
            Linear::new(&store.scope("fc2"), hidden, width)?,
        ];
        Ok(Self(layers, AddAndNorm::new(store, "final", design)?))
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let Self([first, second], end) = self;
        end.forward(x, &second.forward(&first.forward(x)?.relu()?)?)
    }
}
