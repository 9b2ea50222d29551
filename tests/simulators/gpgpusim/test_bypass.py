"""Binaries that gcc links against empty libraries. test_real_build.py has those of nvcc."""

import json
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from warpmill._core.errors import WarpmillError
from warpmill.models.config import Tools
from warpmill.simulators.gpgpusim.bypass import Setting, examine, examine_command
from warpmill.simulators.gpgpusim.install import set_up
from warpmill.simulators.gpgpusim.linkage import read_linkage

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not on PATH")

RUNTIME = "void __cudaRegisterFatBinary(void) {}"
PTX, SASS = 1, 2


def gcc(name, source, *flags):
    Path(name).parent.mkdir(exist_ok=True)
    command = ["gcc", "-x", "c", "-", "-x", "none", "-o", name, "-Wl,--no-as-needed", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return Path(name)


def library(name, source="", *flags):
    return gcc(f"lib/{name}", source, "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags)


def kernels(*images):
    """C source with a fat binary of (kind, architecture) images, and its registration."""
    body = b"".join(struct.pack("<H2xIQ12xI32x8x", kind, 64, 8, arch) for kind, arch in images)
    content = ",".join(map(str, struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body))
    return f"""
        __attribute__((section(".nv_fatbin"), aligned(8)))
        const unsigned char code[] = {{{content}}};
        void __cudaRegisterFatBinary(void);
        int main() {{ __cudaRegisterFatBinary(); }}
    """


@pytest.fixture
def kinds(made_up):
    install = set_up(Tools(**made_up.tools))
    shutil.copy(library("libcudart.so.11.0", RUNTIME), install.library.parent)

    def of(file, **variables):
        setting = Setting(Path(), {**install.environment, **variables}, install)
        return [finding.kind for finding in examine(file, setting)]

    return of


SHARED = "lib/libcudart.so.11.0"
OLD, NEW = "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        ([], []),
        ([OLD, "-Wl,-rpath,$ORIGIN/lib"], ["rpath"]),
        ([OLD, "-Wl,-rpath,/nonexistent:lib"], ["rpath"]),
        ([OLD, "-Wl,-rpath,/nonexistent"], []),
        ([NEW, "-Wl,-rpath,$ORIGIN/lib"], []),
    ],
)
def test_only_an_rpath_that_holds_a_runtime_is_a_bypass(kinds, flags, found):
    assert kinds(gcc("program", kernels((PTX, 70)), SHARED, *flags)) == found


def test_a_static_runtime_is_found_in_a_stripped_binary(kinds):
    assert kinds(gcc("program", kernels((PTX, 70)) + RUNTIME, "-s")) == ["static_runtime"]


def test_machine_code_alone_runs_only_with_replacement_ptx(kinds):
    program = gcc("program", kernels((SASS, 80), (SASS, 75)), SHARED)
    assert read_linkage(program).sass == (75, 80)
    assert kinds(program) == ["no_ptx"]
    assert kinds(program, PYTORCH_BIN="other.fatbin") == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("libcudnn.so.8", "shared_library"),
        ("libcublasLt.so.11", "shared_library"),
        ("libtorch_cuda.so", "framework"),
        ("libcudart.so.12", "cuda_version"),
    ],
)
def test_a_library_counts_however_it_is_loaded(kinds, name, kind):
    between = library("libmine.so", "", library(name), NEW, "-Wl,-rpath,$ORIGIN")
    for needed in (f"lib/{name}", between):
        program = gcc("program", kernels((PTX, 70)), SHARED, needed, NEW, "-Wl,-rpath,$ORIGIN/lib")
        assert kinds(program) == [kind]


def test_the_driver_alone_is_a_bypass(kinds):
    assert kinds(gcc("program", "int main() {}", library("libcuda.so.1"))) == ["driver_api"]


@pytest.mark.parametrize(
    ("command", "is_found"),
    [
        ("python train.py", True),
        ("python3 -u -m nets.main", True),
        ("env A=1 python train.py", True),
        ("python plain.py " + "x" * 5000, False),
        ("python broken.py", False),
    ],
)
def test_pytorch_is_found_through_a_scripts_own_modules(made_up, command, is_found):
    for name, text in {
        "train.py": "\ufeffimport os\r\nfrom nets import main",
        "nets/main.py": "from .layers import Net",
        "nets/layers.py": "import train\ndef build():\n    import torch.nn as nn",
        "plain.py": "# import torch\nimport jax, torchless",
        "jax.py": "",
        "broken.py": "import (",
    }.items():
        made_up.write(name, text)
    findings = examine_command(command.split(), Setting(made_up.folder, {}, None))
    assert ["PyTorch" in each.cause and "trace mode" in each.cure for each in findings] == [
        True
    ] * is_found


def test_a_bypass_stops_the_run_before_it_starts(made_up):
    made_up.app(command="env ./program")
    gcc("apps/app/program", kernels((PTX, 70)) + RUNTIME)
    assert made_up.failure().endswith(
        "stage run: program: the CUDA runtime is linked statically, so GPGPU-Sim cannot take its "
        "place; link with nvcc -cudart shared"
    )


def test_damage_gives_one_line_or_a_verdict(kinds):
    whole = gcc("program", kernels((PTX, 70), (SASS, 70)), SHARED).read_bytes()
    rng, refused = random.Random(1), 0
    headers = [*range(4, 64), *range(len(whole) - 2048, len(whole))]
    code = range(at := whole.index(b"\x50\xed\x55\xba"), at + 160)
    for turn in range(150):
        damaged = bytearray(whole if turn % 3 else whole[: rng.randrange(5, len(whole))])
        for place in rng.sample(code if turn % 2 else headers, 40):
            damaged[place % len(damaged) or 4] = rng.choice([0, 255, rng.randrange(256)])
        Path("damaged").write_bytes(b"\x7fELF" + damaged[4:])
        try:
            kinds(Path("damaged"))
        except WarpmillError as error:
            refused += str(error).startswith("damaged: a damaged ELF file")
    assert refused > 20


def test_doctor(kinds, cli):
    good = cli("doctor", gcc("good", kernels((PTX, 70)), SHARED))
    assert (good.returncode, good.stdout) == (
        0,
        "good: its kernels can reach GPGPU-Sim (PTX: compute_70)\n",
    )
    bad = cli("doctor", gcc("bad", kernels((SASS, 80)) + RUNTIME), "--json")
    assert bad.returncode == 1
    found = [finding["kind"] for finding in json.loads(bad.stdout)["findings"]]
    assert found == ["static_runtime", "no_ptx"]
    for name, said in (("absent", "no such file"), ("config", "not an exec"), ("sh", "no sign")):
        done = cli("doctor", name)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert said in done.stderr
