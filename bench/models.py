#!/usr/bin/env python3
"""PyTorch's side of the small workloads and the models in tensors.py. Prints one line of JSON."""

import argparse
import json
from collections.abc import Callable
from typing import Any

import torch
from small_workloads import WORKLOADS
from tensor_peers import mebibytes, milliseconds
from torch.nn.functional import cross_entropy
from torchvision.models import VisionTransformer, mobilenet_v2
from transformers import GPT2LMHeadModel

GPT2 = "distilbert/distilgpt2"
PROMPT = [464, 2068, 7586, 21831, 18045, 625, 262, 16931]
NEW_TOKENS = 32


def gpt2(dtype: Any = torch.float32) -> Any:
    return GPT2LMHeadModel.from_pretrained(GPT2, dtype=dtype, attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0)


def generate(model: Any) -> tuple[list[int], Any]:
    """Greedily and with a cache. This loop does less than `model.generate`."""
    tokens, new, cache = [], torch.tensor([PROMPT]), None
    with torch.no_grad():
        for _ in range(NEW_TOKENS):
            output = model(new, past_key_values=cache, use_cache=True, logits_to_keep=1)
            new, cache = output.logits.argmax(-1), output.past_key_values
            tokens.append(new.item())
    return tokens, output.logits


def gpt2_trainer(model: Any) -> Callable[[], float]:
    text = (torch.arange(4 * 129) * 7919 % 50257).reshape(4, 129)
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5, weight_decay=0.01, fused=True)

    def step() -> float:
        loss = cross_entropy(model(text[:, :-1], use_cache=False).logits.flatten(0, 1), text[:, 1:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def held_out(job: str) -> Any:
    return VisionTransformer(224, 16, 12, 6, 384, 1536) if job == "vit" else mobilenet_v2()


def held_out_trainer(job: str, is_channels_last: bool) -> Callable[[], float]:
    layout = torch.channels_last if is_channels_last else torch.contiguous_format
    model = held_out(job).to(memory_format=layout)
    images, labels = torch.randn(8, 3, 224, 224).to(memory_format=layout), torch.arange(8)
    if job == "vit":
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=0.01, fused=True)
    else:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, fused=True)

    def step() -> float:
        loss = cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def figures(args: argparse.Namespace) -> list[float]:
    prepare = torch.compile if args.compile else lambda model: model
    dtype = torch.bfloat16 if args.bf16 else torch.float32
    match args.job:
        case "count":
            return [sum(parameter.numel() for parameter in held_out(name).parameters()) for name in args.names]
        case "vit" | "mobilenet":
            step = held_out_trainer(args.job, args.channels_last)
            step()
            return [milliseconds(4.0, step)]
        case "small":
            return [milliseconds(0.3, WORKLOADS[name]()) for name in args.names]
        case "gpt2-check":
            model = gpt2()
            tokens, logits = generate(model)
            step = gpt2_trainer(model)
            return [*tokens, step(), step(), *logits.flatten().tolist()]
        case "gpt2-tokens":
            return [*generate(gpt2(dtype))[0]]
        case "gpt2-generate":
            model = prepare(gpt2(dtype))
            return [milliseconds(2.0, lambda: generate(model))]
        case _:
            step = gpt2_trainer(prepare(gpt2()))
            step()
            return [milliseconds(4.0, step)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "job",
        choices=["small", "count", "vit", "mobilenet", "gpt2-check", "gpt2-tokens", "gpt2-generate", "gpt2-train"],
    )
    parser.add_argument("names", nargs="*", help="the small workloads to run, or the models whose weights to count")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--bf16", action="store_true", help="generate with weights of bf16")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    args = parser.parse_args()
    # The first optimiser imports much more of PyTorch, which is no part of the work.
    torch.optim.SGD([torch.zeros(1)])
    before = mebibytes("VmRSS:")
    measured = figures(args)
    print(json.dumps({"figures": measured, "before": before, "peak": mebibytes("VmHWM:")}))


if __name__ == "__main__":
    main()
