#!/usr/bin/env python3
"""Usage: smollm2.py FILE

Downloads SmolLM2, and writes to FILE what smollm2.rs must match: a prompt, transformers' first 20 greedy tokens
after it, and the logits at every position. The metadata has the model's folder.
"""

import sys

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = [{"role": "user", "content": "Why is the sky blue?"}]
NEW_TOKENS = 20


def main(path: str) -> None:
    folder = snapshot_download(MODEL, allow_patterns=["config.json", "model.safetensors"])
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    inputs = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=True, return_tensors="pt")
    with torch.no_grad():
        text = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)
        logits = model(text[:, :-1]).logits[0]
    prompt, tokens = text[0].split([inputs["input_ids"].shape[1], NEW_TOKENS])
    print(tokenizer.decode(tokens))
    save_file({"prompt": prompt.clone(), "tokens": tokens.clone(), "logits": logits}, path, {"folder": folder})


if __name__ == "__main__":
    main(sys.argv[1])
