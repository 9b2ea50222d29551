"""Steady loops of library kernels on random data, which take no part in fitting energy.

    python energy_loops.py [LOOP...]

runs the steps of these loops, or of all, for a capture: the last of each is in an NVTX
range of its name.
"""

import sys
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

WARMING_STEPS = 2


def random(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda", dtype=dtype)


def product(rows, columns, depth, dtype, tf32=False):
    inputs, weights = random(rows, depth, dtype=dtype), random(columns, depth, dtype=dtype)

    def step():
        torch.backends.cuda.matmul.allow_tf32 = tf32
        return inputs @ weights.T

    return step


def fp8_product():
    inputs, weights = (random(4096, 2048).to(torch.float8_e4m3fn) for _ in range(2))
    one = torch.ones((), device="cuda")
    return partial(torch._scaled_mm, inputs, weights.T, one, one, out_dtype=torch.bfloat16)


def attend(queries, keys, values):
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(queries, keys, values, enable_gqa=True)


def convolution():
    images = random(32, 128, 56, 56).to(memory_format=torch.channels_last)
    filters = random(128, 128, 3, 3).to(memory_format=torch.channels_last)
    return partial(F.conv2d, images, filters, padding=1)


def sparse_product():
    """A matrix with the pattern of a five-point stencil, times a vector."""
    side = 1024
    rows = torch.arange(side * side, device="cuda", dtype=torch.int32)
    offsets = torch.tensor([-side, -1, 0, 1, side], device="cuda", dtype=torch.int32)
    columns = ((rows[:, None] + offsets) % len(rows)).flatten()
    starts = torch.arange(0, len(columns) + 1, 5, device="cuda", dtype=torch.int32)
    values = random(len(columns), dtype=torch.float64)
    matrix = torch.sparse_csr_tensor(starts, columns, values, (len(rows), len(rows)))
    return partial(torch.mv, matrix, random(len(rows), dtype=torch.float64))


def graph_step(nodes, edges, *features):
    """Each edge adds its source's features to its target's."""
    numbers = torch.arange(edges, device="cuda")
    sources, targets = numbers * 40503 % nodes, numbers * 30011 % nodes
    old, new = (random(nodes, *features, dtype=torch.float32) for _ in range(2))
    return lambda: new.index_add_(0, targets, old.index_select(0, sources))


def decoding(batch=8, context=1024, width=2048, hidden=8192, heads=32, shared_heads=8):
    """One token of two layers of Llama 3.2 1B's shape, with 32,000 words."""
    size = width // heads
    sizes = [width, shared_heads * size, shared_heads * size]
    shapes = [(sum(sizes), width), (width, width), (2 * hidden, width), (width, hidden)]
    layers = [[random(*shape) / shape[1] ** 0.5 for shape in shapes] for _ in range(2)]
    caches = [random(2, batch, shared_heads, context, size) for _ in layers]
    token, scale, words = random(batch, width), random(width), random(32000, width)

    def step():
        x = token
        for (into, out, up, down), (keys, values) in zip(layers, caches, strict=True):
            parts = F.linear(F.rms_norm(x, (width,), scale), into).split(sizes, 1)
            query, keys[:, :, -1:], values[:, :, -1:] = (p.view(batch, -1, 1, size) for p in parts)
            x = x + F.linear(attend(query, keys, values).reshape(batch, width), out)
            gate, signal = F.linear(F.rms_norm(x, (width,), scale), up).chunk(2, 1)
            x = x + F.linear(F.silu(gate) * signal, down)
        return F.linear(F.rms_norm(x, (width,), scale), words).argmax(1)

    return step


# Each makes its data, and gives its step.
LOOPS = {
    "bf16_product": partial(product, 4096, 4096, 4096, torch.bfloat16),
    "bf16_thin_product": partial(product, 32, 8192, 8192, torch.bfloat16),
    "fp16_product": partial(product, 1024, 1024, 8192, torch.float16),
    "fp8_product": fp8_product,
    "tf32_product": partial(product, 2048, 2048, 2048, torch.float32, tf32=True),
    "fp32_product": partial(product, 1024, 2048, 512, torch.float32),
    "fp64_product": partial(product, 1024, 2048, 1024, torch.float64),
    "attention": lambda: partial(attend, *random(3, 2, 16, 1024, 128)),
    "convolution": convolution,
    "layer_norm": lambda: partial(F.layer_norm, random(4096, 4096), (4096,), *random(2, 4096)),
    "softmax": lambda: partial(torch.softmax, random(16384, 1024, dtype=torch.float32), 1),
    "converting_copy": lambda: random(4096, 4096, dtype=torch.float32).bfloat16,
    "transposing_copy": lambda: random(2048, 4096, dtype=torch.float32).T.contiguous,
    "sparse_product": sparse_product,
    "page_rank": partial(graph_step, 1 << 20, 1 << 20),
    "graph_features": partial(graph_step, 1 << 17, 1 << 15, 128),
    "decoding": decoding,
}

if __name__ == "__main__":
    torch.manual_seed(0)
    for name in sys.argv[1:] or LOOPS:
        step = LOOPS[name]()
        for _ in range(WARMING_STEPS):
            step()
        with torch.cuda.nvtx.range("step"), torch.cuda.nvtx.range(name):
            step()
        torch.cuda.synchronize()
