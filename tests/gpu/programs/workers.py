"""Workers, a pool and their parent use CUDA. The argument says how to start: fork or spawn."""

import multiprocessing
import subprocess
import sys

import torch


def work(steps):
    x = torch.ones(1 << 16, device="cuda")
    for _ in range(steps):
        x += 1
    torch.cuda.synchronize()


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=work, args=(steps,)) for steps in (100, 200)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    with context.Pool(1) as pool:
        pool.map(work, [300])
    work(50)
    # Processes that are forked once CUDA is in use, and never use it.
    for batch in torch.utils.data.DataLoader(range(8), batch_size=2, num_workers=2):
        batch.cuda()
    subprocess.run(["true"], check=True)
