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

    start, start_cpu = time.perf_counter(), time.process_time()
    kernel = planner.from_torch(model, (tokens,))
    traced = time.perf_counter()
    plan = planner.plan(kernel)
    end, cpu = time.perf_counter(), time.process_time() - start_cpu

    ops = [op.name for op in kernel.functions[0].walk()]
    conversions = plan.to_json()["functions"][0]["conversions"]
    print(f"{options.layers} layers: {len(ops)} ops, {ops.count('host')} on the host")
    print(f"{plan.status}, cost {plan.cost:.0f}, {len(conversions)} conversions")
    print(f"from_torch {traced - start:.1f} s, plan {end - traced:.1f} s")
    print(f"together {end - start:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()
