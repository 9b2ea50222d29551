"""The price of collectives against published results of nccl-tests.

    python benchmarks/collectives.py FOLDER

FOLDER has the tables nccl_perf of github.com/ai-dynamo/aiconfigurator (095f58a),
saved as CSV. Each has four collectives on 2, 4 and 8 GPUs, from 512 bytes to 512 MB. Only the
H100's were used for fitting. The last two cards stand for the presets with the same PCIe.
"""

import sys
from pathlib import Path

import pandas as pd

from warpmill import load_gpu
from warpmill.models.links import collective_ns
from warpmill.profiling.collectives import kind_in

PRESETS = {
    "h100_sxm-2.29.2": "SM90_H100",
    "h200_sxm-2.29.2": "SM90_H200",
    "a100_sxm-2.27.3": "SM80_A100",
    "b200_sxm-2.29.2": "SM100_B200",
    "l40s-2.27.3": "SM89_RTX4090",
    "rtx_pro_6000_server-2.29.2": "SM120_RTX5090",
}
LONG_BYTES = 16 << 20

for name, preset in PRESETS.items():
    rows = pd.read_csv(Path(sys.argv[1], f"{name}.csv"))
    rows, gpu = rows[rows.nccl_dtype == "half"], load_gpu(preset).parameters
    sizes = 2 * rows.message_size
    calls = zip(map(kind_in, rows.op_name), sizes, rows.num_gpus, strict=True)
    errors = [collective_ns([call], gpu) for call in calls] / (rows.latency * 1e6) - 1
    print(
        f"{name:28} {len(rows)} results: mean error {errors.abs().mean():.0%}, worst "
        f"{errors.abs().max():.0%}; bias {errors[sizes < LONG_BYTES].mean():+.0%} below 16 MB, "
        f"{errors[sizes >= LONG_BYTES].mean():+.0%} from there"
    )
