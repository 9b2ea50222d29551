"""Prefill and greedy decoding with a model of Llama 3 8B's shape, random weights, bf16."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
torch.set_default_dtype(torch.bfloat16)
config = LlamaConfig(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).eval()
prompt = torch.randint(config.vocab_size, (4, 512), device="cuda")
text = model.generate(
    prompt,
    attention_mask=torch.ones_like(prompt),
    min_new_tokens=48,
    max_new_tokens=48,
    do_sample=False,
    pad_token_id=0,
)
print(text[:, -3:].tolist())
