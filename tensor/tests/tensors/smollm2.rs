//! `HuggingFaceTB/SmolLM2-135M-Instruct`, a Llama, from the public layers. `smollm2.py` records what
//! transformers gives.

use std::path::Path;

use serde::Deserialize;
use tripod_tensor::nn::{Embedding, KvCache, Linear, Module, RmsNorm, RotaryEmbedding, Store};
use tripod_tensor::weights::Reader;
use tripod_tensor::{AttentionOptions, DType, Device, Error, REST, Result, Tensor};

#[derive(Deserialize)]
struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: f32,
}

impl Config {
    fn head_width(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    fn norm(&self, store: &Store) -> Result<RmsNorm> {
        let mut norm = RmsNorm::new(store, [self.hidden_size])?;
        norm.epsilon = self.rms_norm_eps;
        Ok(norm)
    }
}

struct Block {
    norms: [RmsNorm; 2],
    qkv: [Linear; 3],
    attended: Linear,
    gate: Linear,
    up: Linear,
    down: Linear,
    head_width: usize,
}

impl Block {
    fn new(store: &Store, config: &Config) -> Result<Self> {
        let linear = |name, from, to| Linear::without_bias(&store.scope(name), from, to);
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let shared = config.num_key_value_heads * config.head_width();
        Ok(Self {
            norms: [
                config.norm(&store.scope("input_layernorm"))?,
                config.norm(&store.scope("post_attention_layernorm"))?,
            ],
            qkv: [
                linear("self_attn.q_proj", width, width)?,
                linear("self_attn.k_proj", width, shared)?,
                linear("self_attn.v_proj", width, shared)?,
            ],
            attended: linear("self_attn.o_proj", width, width)?,
            gate: linear("mlp.gate_proj", width, wide)?,
            up: linear("mlp.up_proj", width, wide)?,
            down: linear("mlp.down_proj", wide, width)?,
            head_width: config.head_width(),
        })
    }

    /// `x` is (tokens, width).
    fn forward(&self, x: &Tensor, rotary: &RotaryEmbedding, cache: &mut KvCache) -> Result<Tensor> {
        let (normed, start) = (self.norms[0].forward(x)?, cache.len());
        let split = [x.size(0)?, REST, self.head_width];
        let heads = |it: &Linear| it.forward(&normed)?.reshape(split)?.transpose(0, 1);
        let [q, k, v] = self.qkv.each_ref().map(heads);
        let queries = rotary.forward(&q?, start)?;
        let (keys, values) = cache.append(&rotary.forward(&k?, start)?, &v?)?;
        let causal = AttentionOptions::default().causal_after(start);
        let heads = queries.scaled_dot_product_attention(&keys, &values, causal)?;
        let x = x.add(self.attended.forward(&heads.transpose(0, 1)?.flatten(1)?)?)?;

        let normed = self.norms[1].forward(&x)?;
        let gate = self.gate.forward(&normed)?.silu()?;
        x.add(self.down.forward(&gate.mul(self.up.forward(&normed)?)?)?)
    }
}

struct Llama {
    embedding: Embedding,
    rotary: RotaryEmbedding,
    blocks: Vec<Block>,
    norm: RmsNorm,
    head: Linear,
}

impl Llama {
    fn load(store: &Store, folder: &Path) -> Result<Self> {
        let config = std::fs::read(folder.join("config.json")).map_err(Error::other)?;
        let config: Config = serde_json::from_slice(&config).map_err(Error::other)?;
        let (words, width) = (config.vocab_size, config.hidden_size);
        let (positions, base) = (config.max_position_embeddings, config.rope_theta);
        let embedding = Embedding::new(&store.scope("embed_tokens"), words, width)?;
        let blocks = (0..config.num_hidden_layers)
            .map(|at| Block::new(&store.scope("layers").scope(at), &config));
        let model = Self {
            rotary: RotaryEmbedding::new(store.device(), config.head_width(), positions, base)?,
            blocks: blocks.collect::<Result<_>>()?,
            norm: config.norm(&store.scope("norm"))?,
            head: Linear::tied(&store.scope("lm_head"), &embedding.weight)?,
            embedding,
        };
        let file = Reader::open(folder.join("model.safetensors"))?;
        store.load_from(&file.rename(|name| Some(name.replacen("model.", "", 1)))?)?;
        Ok(model)
    }

    /// The logits after each of these tokens, which follow the cached ones.
    fn forward(&self, tokens: &Tensor, caches: &mut [KvCache]) -> Result<Tensor> {
        let mut x = self.embedding.forward(tokens)?;
        for (block, cache) in self.blocks.iter().zip(caches) {
            x = block.forward(&x, &self.rotary, cache)?;
        }
        self.head.forward(&self.norm.forward(&x)?)
    }

    /// The greedy tokens after a prompt, and the logits at every position.
    fn generate(&self, prompt: Tensor, count: usize) -> Result<(Vec<i32>, Tensor)> {
        let mut caches = vec![KvCache::default(); self.blocks.len()];
        let (mut new, mut tokens, mut all_logits) = (prompt, Vec::new(), Vec::new());
        for _ in 0..count {
            let logits = self.forward(&new, &mut caches)?;
            let best = logits.select(0, -1)?.argmax(0)?;
            new = best.cast(DType::I32)?.unsqueeze(0)?;
            tokens.push(new.item()?);
            all_logits.push(logits);
        }
        Ok((tokens, Tensor::cat(&all_logits, 0)?))
    }
}

#[test]
#[ignore = "it needs the model and transformers' results; run `scripts/full-check models`"]
fn it_gives_transformers_logits_and_tokens() -> Result<()> {
    let path = std::env::var_os("TRIPOD_SMOLLM2").expect("the file that smollm2.py wrote");
    let reference = Reader::open(path)?;
    for name in ["cpu", "wgpu"] {
        let store = Store::new(&Device::open(name)?, 0);
        let model = Llama::load(&store, Path::new(reference.metadata("folder").unwrap()))?;
        let recorded = |name| reference.tensor(store.device(), name);
        let (tokens, logits) = store.evaluate(|| model.generate(recorded("prompt")?, 20))?;
        assert_eq!(tokens, recorded("tokens")?.to_vec::<i32>()?, "{name}");

        let expected = recorded("logits")?;
        assert_eq!(logits.shape(), expected.shape());
        let largest = |it: Tensor| it.abs()?.max(..)?.item::<f32>();
        let (error, size) = (largest(logits.sub(&expected)?)?, largest(expected)?);
        let shape = logits.shape();
        println!("{name}: {shape:?} logits of up to {size} differ by at most {error:e}");
        // The conformance suite's tolerance for one operation.
        assert!(error <= 2e-5 * size, "{name}: {error} in {size}");
    }
    Ok(())
}
