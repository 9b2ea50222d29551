"""Hugging Face's generate with a static cache, which compiles the model into CUDA graphs."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8}
config = LlamaConfig(vocab_size=4096, num_hidden_layers=2, **sizes)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
prompt = torch.randint(config.vocab_size, (2, 16), device="cuda")
length = {"min_new_tokens": 24, "max_new_tokens": 24}
text = model.generate(prompt, cache_implementation="static", do_sample=False, **length)
print(text[:, -4:].tolist())
