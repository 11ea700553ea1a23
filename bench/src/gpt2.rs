//! distilgpt2, under the names of its published weights.

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Dropout, Embedding, Init, KvCache, LayerNorm, Module, Store};
use tripod_tensor::optim::{Adam, Optimizer, clip_norm};
use tripod_tensor::{AttentionOptions, DType, Device, Parameter, REST, Result, Tensor};

/// The number of different tokens.
pub const VOCABULARY: usize = 50257;
const WIDTH: usize = 768;
const HEADS: usize = 12;
const LAYERS: usize = 6;
const POSITIONS: usize = 1024;

/// How the model computes.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// The probability of every dropout.
    pub dropout: f32,
    /// Whether attention is spelt out in products and a softmax.
    pub attention_by_hand: bool,
}

/// A linear layer whose weight is (inputs, outputs).
struct Projection(Parameter, Parameter);

impl Projection {
    fn new(store: &Store, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = store.parameter("weight", [inputs, outputs], Init::Normal(0.02))?;
        Ok(Self(
            weight,
            store.parameter("bias", [outputs], Init::Constant(0.0))?,
        ))
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let product = x.matmul(&self.0.tensor())?;
        product.add(self.1.tensor().cast(product.dtype())?)
    }
}

struct Block {
    norms: [LayerNorm; 2],
    qkv: Projection,
    attended: Projection,
    up: Projection,
    down: Projection,
}

/// The model, whose last layer shares the tokens' embedding.
pub struct Gpt2 {
    tokens: Embedding,
    positions: Embedding,
    blocks: Vec<Block>,
    norm: LayerNorm,
    dropout: Dropout,
    settings: Settings,
    store: Store,
}

impl Gpt2 {
    /// Adds its weights to a store.
    pub fn new(root: &Store, settings: Settings) -> Result<Self> {
        let store = root.scope("transformer");
        let block = |layer| {
            let store = store.scope("h").scope(layer);
            let norm = |name| LayerNorm::new(&store.scope(name), [WIDTH]);
            Ok(Block {
                norms: [norm("ln_1")?, norm("ln_2")?],
                qkv: Projection::new(&store.scope("attn.c_attn"), WIDTH, 3 * WIDTH)?,
                attended: Projection::new(&store.scope("attn.c_proj"), WIDTH, WIDTH)?,
                up: Projection::new(&store.scope("mlp.c_fc"), WIDTH, 4 * WIDTH)?,
                down: Projection::new(&store.scope("mlp.c_proj"), 4 * WIDTH, WIDTH)?,
            })
        };
        Ok(Self {
            tokens: Embedding::new(&store.scope("wte"), VOCABULARY, WIDTH)?,
            positions: Embedding::new(&store.scope("wpe"), POSITIONS, WIDTH)?,
            blocks: (0..LAYERS).map(block).collect::<Result<_>>()?,
            norm: LayerNorm::new(&store.scope("ln_f"), [WIDTH])?,
            dropout: Dropout::new(&store, settings.dropout),
            settings,
            store,
        })
    }

    /// The last layer's output for (batch, length) tokens, which follow the cached ones.
    fn hidden(&self, tokens: &Tensor, caches: &mut [KvCache]) -> Result<Tensor> {
        let positions =
            self.positions
                .weight
                .tensor()
                .narrow(0, caches[0].len(), tokens.size(1)?)?;
        let mut x = self
            .dropout
            .forward(&self.tokens.forward(tokens)?.add(positions)?)?;
        for (block, cache) in self.blocks.iter().zip(caches) {
            let attended = self.attend(&block.qkv.forward(&block.norms[0].forward(&x)?)?, cache)?;
            x = x.add(self.dropout.forward(&block.attended.forward(&attended)?)?)?;
            let wide = block
                .up
                .forward(&block.norms[1].forward(&x)?)?
                .gelu_tanh()?;
            x = x.add(self.dropout.forward(&block.down.forward(&wide)?)?)?;
        }
        self.norm.forward(&x)
    }

    fn attend(&self, qkv: &Tensor, cache: &mut KvCache) -> Result<Tensor> {
        let [batch, length, _] = qkv.dims()?;
        let heads = |part: usize| {
            let part = qkv.narrow(2, part * WIDTH, WIDTH)?;
            part.reshape([batch, length, HEADS, REST])?.transpose(1, 2)
        };
        let (queries, (keys, values)) = (heads(0)?, cache.append(&heads(1)?, &heads(2)?)?);
        // A cache is followed by one token, which sees all the others.
        let is_causal = length > 1;
        let output = if self.settings.attention_by_hand {
            let mut scores = queries
                .matmul(&keys.t()?)?
                .div(((WIDTH / HEADS) as f32).sqrt())?;
            if is_causal {
                let places = Tensor::arange(qkv.device(), 0..length)?;
                scores = scores.masked_fill(&places.gt(places.unsqueeze(1)?)?, -1e30)?;
            }
            self.dropout
                .forward(&scores.softmax(-1)?)?
                .matmul(&values)?
        } else {
            let mut options = AttentionOptions::default().causal(is_causal);
            if self.store.is_training() {
                options = self
                    .store
                    .with_rng(|rng| options.dropout(self.settings.dropout, rng));
            }
            queries.scaled_dot_product_attention(&keys, &values, options)?
        };
        output.transpose(1, 2)?.reshape([batch, length, WIDTH])
    }

    fn logits(&self, hidden: &Tensor) -> Result<Tensor> {
        hidden.matmul(&self.tokens.weight.tensor().t()?)
    }

    /// Extends a prompt greedily. It returns the new tokens, and the logits of the last.
    pub fn generate(&self, prompt: &[u32], count: usize) -> Result<(Vec<u32>, Option<Tensor>)> {
        self.store.evaluate(|| {
            let (mut all, mut logits) = (prompt.to_vec(), None);
            let mut caches = vec![KvCache::with_capacity(prompt.len() + count); LAYERS];
            for _ in 0..count {
                let tokens =
                    Tensor::new(self.store.device(), &all[caches[0].len()..])?.unsqueeze(0)?;
                let last = self.hidden(&tokens, &mut caches)?.select(1, -1)?;
                all.push(logits.insert(self.logits(&last)?).argmax(1)?.item()?);
            }
            Ok((all.split_off(prompt.len()), logits))
        })
    }

    /// The loss of predicting each of (batch, length + 1) tokens from those before it.
    pub fn loss(&self, text: &Tensor) -> Result<Tensor> {
        let (tokens, next) = (text.slice(1, ..text.size(1)? - 1)?, text.slice(1, 1..)?);
        let hidden = self.hidden(&tokens, &mut vec![KvCache::default(); LAYERS])?;
        let logits = self.logits(&hidden)?.reshape([REST, VOCABULARY])?;
        cross_entropy(&logits, &next.flatten(0)?, Reduction::Mean)
    }

    /// A function that takes one step of AdamW with clipping on such tokens, and returns the loss.
    pub fn trainer(&self) -> Result<impl FnMut(&Tensor) -> Result<f32>> {
        let parameters = self.store.parameters();
        let mut optimizer =
            Optimizer::new(parameters.clone(), Adam::new(1e-5).decoupled_decay(0.01))?;
        Ok(move |text: &Tensor| {
            let loss = self.loss(text)?;
            let mut gradients = loss.backward()?;
            clip_norm(&parameters, &mut gradients, 1.0)?;
            optimizer.step(&gradients)?;
            loss.cast(DType::F32)?.item()
        })
    }
}

/// Arbitrary tokens for [`Gpt2::loss`].
pub fn text(device: &Device, batch: usize, length: usize) -> Result<Tensor> {
    let numbers = Tensor::arange(device, 0..batch.saturating_mul(length + 1))?;
    let tokens = numbers.mul(7919)?.rem(VOCABULARY)?;
    tokens.reshape([batch, length + 1])
}
