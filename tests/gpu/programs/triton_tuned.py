"""A Triton kernel whose block size is tuned on first use."""

import torch
import triton
import triton.language as tl

CONFIGS = [triton.Config({"BLOCK": size}, num_warps=w) for size in (512, 2048) for w in (4, 8)]


@triton.autotune(CONFIGS, key=["count"])
@triton.jit
def scale(x, y, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + places, 2 * tl.load(x + places, places < count), places < count)


x = torch.randn(1 << 20, device="cuda")
y = torch.empty_like(x)
for _ in range(200):
    scale[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, len(x))
print(y.sum().item())
