"""An encoder under torch.compile, in the mode that the argument names."""

import sys

import torch
from torch import nn

torch.manual_seed(0)
layers = [
    nn.LayerNorm(1024),
    nn.Linear(1024, 2048),
    nn.GELU(),
    nn.Linear(2048, 1024),
    nn.Softmax(-1),
]
model = torch.compile(nn.Sequential(*layers).cuda().half().eval(), mode=sys.argv[1])
x = torch.randn(2048, 1024, device="cuda", dtype=torch.half)
with torch.no_grad():
    for _ in range(60):
        y = model(x)
print(y.float().mean().item())
