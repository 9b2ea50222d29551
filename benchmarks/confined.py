"""Run a PyTorch script on only some of the GPU's SMs, in a green context.

python benchmarks/confined.py SMS SCRIPT
"""

import runpy
import sys

import torch

torch.zeros(1, device="cuda")
context = torch.cuda.green_contexts.GreenContext.create(int(sys.argv[1]), 0)
context.set_context()
runpy.run_path(sys.argv[2], run_name="__main__")
