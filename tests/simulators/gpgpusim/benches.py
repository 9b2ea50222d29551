"""A study whose stages run in the test's own process, which spares Snakemake's start."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.jobs import execute
from warpmill.jobs.rules.execution import ExecutionInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import ExecutionRequest, StageRequest
from warpmill.study import paths
from warpmill.study.apps.stage_inputs import stages_of

HERE = Path(__file__).parent
LOGS = HERE / "logs"

# For tests of what surrounds the simulator. They prove nothing about simulation itself.
_SETUP = """\
export GPGPUSIM_CONFIG=gcc-1/cuda-11080/$1 CUDA_VERSION_NUMBER=11080
export LD_LIBRARY_PATH="$(dirname "$BASH_SOURCE")/lib/$GPGPUSIM_CONFIG"
export GPGPUSIM_SETUP_ENVIRONMENT_WAS_RUN=1
"""
_CONFIG = """\
-gpgpu_n_clusters 4
-gpgpu_n_cores_per_cluster 1
-gpgpu_clock_domains 1000:1000:1000:1000
-gpgpu_kernel_launch_latency 5000
-inter_config_file mesh.icnt
"""


def make_install(root):
    """The files of a built checkout and of its toolkit, with nothing in them that simulates."""
    files = {
        "setup_environment": _SETUP,
        "lib/gcc-1/cuda-11080/release/libcudart.so": "",
        "lib/gcc-1/cuda-11080/release/libcudart.so.11.0": "",
        "configs/tested-cfgs/SM7_QV100/gpgpusim.config": _CONFIG,
        "configs/tested-cfgs/SM7_QV100/mesh.icnt": "topology = mesh;",
        "cuda/bin/cuobjdump": "",
        "cuda/bin/ptxas": "",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return {"gpgpusim": str(root), "gpgpusim_cuda": str(root / "cuda")}


class Bench(ScratchStudy):
    def __init__(self, folder, tools):
        super().__init__(folder)
        self.tools = tools
        self.configure()

    def configure(self, **settings):
        self.write("config/config.yaml", yaml.safe_dump({"tools": self.tools, **settings}))

    def app(self, **keys):
        self.write("apps/app/app.yaml", yaml.safe_dump(keys, sort_keys=False))

    def overlay(self, name, **keys):
        self.write(f"config/gpus/{name}.yaml", yaml.safe_dump({"kind": "overlay", **keys}))

    def run(self, gpu="SM7_QV100-GPGPUSIM", workload="app"):
        """Every job of stats.csv, in order. Returns that file's folder."""
        workflow = Workflow({})
        execution = ExecutionInputs(workflow)
        for stage in stages_of(workflow.workload(workload)):
            if stage.supplied:
                continue
            wildcards = {"workload": workload, "gpu": gpu, "stage": stage.name}
            request = Path(execution.stage_request(SimpleNamespace(**wildcards)))
            files, record = (
                Path(pattern.format(**wildcards))
                for pattern in (paths.STAGE_FILES, paths.STAGE_RECORD)
            )
            record.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(files, ignore_errors=True)
            execute.run_stage(StageRequest.load(request), files, record, workflow.config.site)
        folder = Path("results", workload, gpu)
        request = Path(execution.report_request(SimpleNamespace(workload=workload, gpu=gpu)))
        names = ("stats.csv", "kernels.csv", "provenance.json", "report.html")
        execute.report_execution(ExecutionRequest.load(request), *(folder / name for name in names))
        return folder

    def figures(self, *arguments, **named):
        return self.stats(self.run(*arguments, **named) / "stats.csv")

    def failure(self, *arguments, **named):
        with pytest.raises(WarpmillError) as caught:
            self.run(*arguments, **named)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    def stored_runs(self):
        return len(list(self.folder.glob("results/_store/gpgpusim/*/*/run.json")))
