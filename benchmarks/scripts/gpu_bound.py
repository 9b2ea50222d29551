"""Steps that the GPU bounds: decoding eagerly and by a graph, and training with a copy stream."""

import torch
from torch import nn
from torch.cuda import nvtx

torch.manual_seed(0)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    model = nn.Sequential(
        *(
            nn.Sequential(
                nn.Linear(8192, 16384, bias=False),
                nn.SiLU(),
                nn.Linear(16384, 8192, bias=False),
                nn.RMSNorm(8192),
            )
            for _ in range(6)
        )
    )
    x = torch.randn(4, 8192)
with torch.no_grad():
    for name, n in (("warm", 3), ("eager", 30)):
        with nvtx.range(name):
            for _ in range(n):
                model(x).argmax().item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = model(x).argmax()
    for name, n in (("warm", 3), ("graph", 30)):
        with nvtx.range(name):
            for _ in range(n):
                graph.replay()
                out.item()
opt, copier, pinned = (
    torch.optim.AdamW(model.parameters(), fused=True),
    torch.cuda.Stream(),
    torch.randn(512, 8192).pin_memory(),
)
batches = [pinned.cuda(), pinned.cuda()]
for name, n in (("warm", 3), ("train", 12)):
    with nvtx.range(name):
        for i in range(n):
            with torch.cuda.stream(copier):
                batches[1 - i % 2].copy_(pinned, non_blocking=True)
            loss = model(batches[i % 2]).float().square().mean()
            loss.backward()
            opt.step()
            opt.zero_grad()
            torch.cuda.current_stream().wait_stream(copier)
            loss.item()
