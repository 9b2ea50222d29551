"""Training convolutions whose algorithms cuDNN picks by timing them. The steps are timed too."""

import torch
from torch import nn

torch.backends.cudnn.benchmark = True
layers = [nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 1)]
model = nn.Sequential(*layers).cuda()
images = torch.randn(16, 3, 32, 32, device="cuda")
for _ in range(20):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    model(images).square().mean().backward()
    end.record()
    end.synchronize()
    print(start.elapsed_time(end))
