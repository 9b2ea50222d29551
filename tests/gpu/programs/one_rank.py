"""Data-parallel training, for torchrun."""

import torch
from torch import distributed, nn

distributed.init_process_group("nccl")
model = nn.parallel.DistributedDataParallel(nn.Linear(512, 512).cuda())
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(20):
    model(torch.randn(256, 512, device="cuda")).square().mean().backward()
    optimiser.step()
distributed.destroy_process_group()
