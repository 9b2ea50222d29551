"""Studies whose program and tracers are stand-ins (program.py), with a profile put in place."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from studies import ScratchStudy
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels, LaunchTable

HERE = Path(__file__).parent
SELECTORS = {
    "limits": "DYNAMIC_KERNEL_LIMIT_START\0TRACES_FOLDER",
    "range": "DYNAMIC_KERNEL_RANGE\0TRACES_FOLDER",
    "macsim": "SAMPLED_KERNEL_INFO",
}
NAMES = {
    "scale": ("_Z5scaleIfEvPT_", "void scale<float>(float*)"),
    "sum": ("_ZN12_GLOBAL__N_13sumEPKf", "(anonymous namespace)::sum(float const*)"),
    "gemm": ("gemm_kernel", "gemm_kernel"),
}
# Everything but the two rules that need nsys.
RULES = (
    *("build_app", "sample_launches", "trace_foreign", "postprocess_foreign", "convert_traces"),
    *("prepare_simulator", "simulate_shard", "estimate_stats", "trace", "postprocess"),
)


def launch(name, call="cudaLaunchKernel", blocks=2, ns=1000, **more):
    mangled, demangled = NAMES[name]
    return {
        "mangled": mangled,
        "demangled": demangled,
        "call": call,
        "blocks": blocks,
        "ns": ns,
    } | more


def table_of(launches, **columns):
    def labels(key):
        strings, codes = np.unique([each[key] for each in launches], return_inverse=True)
        return Labels(tuple(strings.tolist()), codes.astype(np.int32))

    zeros = np.zeros(len(launches), np.int64)
    return LaunchTable(
        ids=np.arange(len(launches)),
        name=labels("demangled"),
        grid=np.array([(each["blocks"], 1, 1) for each in launches]),
        block=np.array([(64, 1, 1)] * len(launches)),
        duration_ns=np.array([each["ns"] for each in launches]),
        mangled_name=labels("mangled"),
        api_function=labels("call"),
        **{"process": zeros, "device": zeros, "stream": zeros, **columns},
    )


def make_tracer(folder, kind, words="", processor=None):
    """`words` are for program.py: taught (every launch call), plain (no xz)."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ("main.so" if kind == "macsim" else "tracer_tool.so")).write_text(
        f"{SELECTORS[kind]}\0{words}"
    )
    target = folder / "traces-processing/post-traces-processing"
    target.parent.mkdir(exist_ok=True)
    if processor:
        shutil.copy(processor, target)
    else:
        target.write_text(f"#!{sys.executable} -S\n" + (HERE / "processor.py").read_text())
        target.chmod(0o755)
    return folder


def make_toolkit(folder):
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    for name in ("nvdisasm", "cuobjdump"):
        (folder / "bin" / name).touch(0o755)
    (folder / "bin/nvcc").write_text("#!/bin/sh\nexit 1\n")
    (folder / "bin/nvcc").chmod(0o755)
    return folder


class Scene:
    """What the stand-in program does. Each launch's addresses carry its id in the profile, + 1."""

    def __init__(self, folder):
        self.script = folder / "launches.json"
        self.command = [sys.executable, "-S", str(HERE / "program.py"), str(self.script)]

    def set(self, launches, **faults):
        marked = [{"mark": place, **each} for place, each in enumerate(launches, 1)]
        self.script.write_text(json.dumps({"launches": marked, "faults": faults}))

    def traced(self):
        """The launches that were traced since this was last asked."""
        path = self.script.with_name("traced")
        marks = path.read_text().split() if path.exists() else []
        path.unlink(missing_ok=True)
        return [int(mark) - 1 for mark in marks]


class ForeignStudy(ScratchStudy):
    def __init__(self, root, launches, config):
        super().__init__(root / "a study; $new")
        self.scene = Scene(root)
        self.scene.set(launches)
        tools = {"cuda": make_toolkit(root / "cuda"), **config["tools"]}
        config = {"sampling": {"method": "all"}, "simulation": {"shards": 1}} | config
        self.write("config/config.yaml", json.dumps(config | {"tools": tools}, default=str))
        self.write("apps/app/app.yaml", f"command: {' '.join(self.scene.command)}")
        profile = {"source": "live", "report_hash": "made up", "gpus": ["a stand-in"]}
        self.write("results/app/profile.json", json.dumps(profile))
        write_launch_table(table_of(launches), self.folder / "results/app/launches.csv")

    def snakemake(self, *arguments, **config):
        return super().snakemake(*arguments, "--allowed-rules", *RULES, **config)
