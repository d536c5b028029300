"""Times `from_torch` and `plan` on a whole Hugging Face Llama whose weights are meta tensors."""

import argparse
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

import planner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=30)
    parser.add_argument("--tokens", type=int, default=512)
    parser.add_argument("--attention", choices=("sdpa", "eager"), default="sdpa")
    options = parser.parse_args()
    config = LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_attention_heads=32,
        num_key_value_heads=8,
        num_hidden_layers=options.layers,
        use_cache=False,
        attn_implementation=options.attention,
    )
    with torch.device("meta"):
        model = LlamaForCausalLM(config).half().eval()
        tokens = torch.zeros(1, options.tokens, dtype=torch.long)

    start = time.process_time()
    kernel = planner.from_torch(model, (tokens,))
    traced = time.process_time()
    plan = planner.plan(kernel, effort="quick")
    end = time.process_time()

    (function,) = plan.functions
    work = (*function.steps, *function.conversions)
    on_host = sum("unsupported host" in entry.instructions for entry in work)
    print(f"{options.layers} layers: {len(list(kernel.functions[0].walk()))} ops")
    print(f"{len(function.conversions)} conversions, {on_host} steps on the host")
    print(f"{plan.status}, cost {plan.cost:.0f}")
    print(f"CPU time: from_torch {traced - start:.1f} s, plan {end - traced:.2f} s")


if __name__ == "__main__":
    main()
