import os
import subprocess
from pathlib import Path

import pytest

from simulators.gpgpusim.benches import HERE, Bench, make_install
from warpmill.models.config import Tools
from warpmill.simulators.gpgpusim.install import set_up


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """GPGPU-Sim would trip over its name."""
    folder = tmp_path / "a study: $new"
    folder.mkdir()
    monkeypatch.chdir(folder)
    # Where such a study's runs work, and where a failed one stays.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return folder


@pytest.fixture
def made_up(folder, tmp_path):
    return Bench(folder, make_install(tmp_path / "made-up"))


@pytest.fixture(scope="session")
def install():
    place = os.environ.get("WARPMILL_GPGPUSIM")
    if not place:
        pytest.skip("WARPMILL_GPGPUSIM does not name a built checkout of GPGPU-Sim")
    return set_up(Tools(gpgpusim=str(Path(place).resolve())))


@pytest.fixture
def real(folder, install):
    bench = Bench(folder, {"gpgpusim": str(install.root)})
    # GPGPU-Sim's time goes with cycles times units.
    options = [
        "-gpgpu_n_mem 2",
        "-gpgpu_memory_partition_indexing 0",
        "-gpgpu_kernel_launch_latency 100",
    ]
    bench.write(
        "config/gpus/TINY.yaml",
        f"kind: preset\nbase: SM7_QV100-GPGPUSIM\nparameters: {{sms: 2}}\noptions: {options}",
    )
    return bench


@pytest.fixture(scope="session")
def nvcc(install, tmp_path_factory):
    """Compile in a folder that all tests share, and give the product's path."""
    folder = tmp_path_factory.mktemp("binaries")

    def compile_as(name, *arguments):
        if not (folder / name).exists():
            command = [install.toolkit / "bin/nvcc", *arguments, "-o", name]
            subprocess.run(command, cwd=folder, check=True, timeout=300)
        return folder / name

    return compile_as


@pytest.fixture(scope="session")
def probe_object(nvcc):
    return nvcc("probe.o", "-c", "-arch=compute_70", "-Xcompiler=-fPIC", HERE / "programs/probe.cu")


@pytest.fixture(scope="session")
def probe(nvcc, probe_object):
    return nvcc("probe", "-arch=compute_70", "-cudart=shared", probe_object)
