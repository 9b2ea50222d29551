"""Training with a copy stream, a side stream, events and reads, at three speeds of the GPU."""

import torch
from torch import nn
from torch.cuda import nvtx

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)).cuda()
opt = torch.optim.SGD(model.parameters(), lr=0.01)
pinned, paged = torch.randn(2048, 512).pin_memory(), torch.randint(10, (2048,))
inputs = [torch.empty(2048, 512, device="cuda") for _ in range(2)]
copier, side, main = torch.cuda.Stream(), torch.cuda.Stream(), torch.cuda.current_stream()


def steps(cycles, count):
    done = None
    for i in range(count):
        copier.wait_stream(main)
        with torch.cuda.stream(copier):
            inputs[i % 2].copy_(pinned, non_blocking=True)
            copied = copier.record_event()
        torch.cuda._sleep(cycles // 4)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            torch.cuda._sleep(cycles)
        main.wait_event(copied)
        loss = nn.functional.cross_entropy(model(inputs[i % 2]), labels)
        torch.cuda._sleep(cycles // 2)
        loss.backward()
        main.wait_stream(side)
        opt.step()
        opt.zero_grad()
        if done:
            done.synchronize()
        done = main.record_event()
        if i % 8 == 7:
            loss.item()
            labels.copy_(paged)
    torch.cuda.synchronize()


labels = paged.cuda()
with nvtx.range("warm"):
    steps(1000, 16)
for cycles in (200_000, 1_200_000, 4_000_000):
    with nvtx.range(f"train {cycles}"):
        steps(cycles, 48)
for cycles in (2_000, 20_000, 80_000):
    with nvtx.range(f"queue {cycles}"):
        for _ in range(3000):
            torch.cuda._sleep(cycles)
        torch.cuda.synchronize()
