# Prefill and 48 tokens of a model of Llama 3 8B's shape. Each token reads 15 GB of weights.
command: python llama8b_decode.py
