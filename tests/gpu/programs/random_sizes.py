"""Every run has the same kernels, on arrays whose sizes are drawn anew."""

import random

import torch

for _ in range(100):
    x = torch.rand(random.randrange(1 << 16, 1 << 21), device="cuda")
    print((x[x > 0.5] * 2).sum().item())
