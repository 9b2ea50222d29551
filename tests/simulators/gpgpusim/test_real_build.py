"""Programs that nvcc compiled, on a real GPGPU-Sim."""

import json
import re
import shutil
import subprocess

import pytest

from simulators.gpgpusim.benches import HERE
from warpmill.simulators.gpgpusim.linkage import read_linkage
from warpmill.sources import PROJECT

pytestmark = pytest.mark.gpgpusim

FAST = "TINY-FUNCTIONAL"
ANSWER = {"answer": r"answer = (\d+)"}


def use(bench, binary, arguments, **keys):
    bench.app(**{"command": f"./{binary.name} {arguments}", **keys})
    shutil.copy(binary, bench.folder / "apps/app")


def test_a_run_gives_the_simulators_own_figures_and_leaves_no_litter(real, probe):
    use(real, probe, "answer answer", metrics=ANSWER)
    results = real.run("TINY")
    log = (results / "stages/run/output.log").read_text()

    def last(name):
        return int(re.findall(rf"^{name} = (\d+)", log, re.MULTILINE)[-1])

    stats, kernels = real.stats(results / "stats.csv"), real.rows(results / "kernels.csv")
    assert stats["cycles"] == last("gpu_tot_sim_cycle") > stats["launch_cycles"] == 200
    assert stats["thread_instructions"] == last("gpu_tot_sim_insn") > 0
    assert stats["l2_write_sectors"] == last("L2_total_cache_accesses") > 0
    assert stats["answer"] == 12345
    assert [(row["name"], row["grid"], row["block"], row["status"]) for row in kernels] == [
        ("answer", "2 1 1", "32 1 1", "ok")
    ] * 2
    assert [path.name for path in (results / "stages/run/files").iterdir()] == ["gpgpusim.config"]


def test_a_precision_forks_variables_reach_the_program_and_are_in_the_key(real, probe):
    names = ["VF_SIGNIFICAND", "VF_EXPONENT_MIN", "VF_EXPONENT_MAX", "SIM_CONFIG_PATH"]
    use(real, probe, f"answer {' '.join(names)}")
    real.write("config/gpus/vf.config", "one")
    for bits in ("07", "10"):
        real.write(
            f"config/gpus/VF{bits}.yaml",
            f"kind: overlay\nenvironment: {{VF_SIGNIFICAND: {bits}, VF_EXPONENT_MIN: -14, "
            "VF_EXPONENT_MAX: 15, SIM_CONFIG_PATH: vf.config}",
        )
        log = (real.run(f"{FAST}-VF{bits}") / "stages/run/output.log").read_text()
        values = [bits, "-14", "15", str(real.folder / "config/gpus/vf.config")]
        assert re.findall(r"^(\w+) is \[(.*)\]", log, re.MULTILINE) == [
            *zip(names, values, strict=True)
        ]
    assert real.stored_runs() == 2


def test_replacement_ptx_is_what_runs(real, probe, nvcc):
    use(real, probe, "answer", metrics=ANSWER)
    ptx = nvcc("probe.ptx", "-ptx", "-arch=compute_70", HERE / "programs/probe.cu").read_text()
    real.overlay("OTHER", ptx="other.ptx")
    for value in ("777", "888"):
        real.write("config/gpus/other.ptx", "\ufeff" + ptx.replace("12345", value))
        assert real.figures(f"{FAST}-OTHER")["answer"] == int(value)
    real.write("config/gpus/other.ptx", ptx.replace("answer", "question"))
    assert "the PTX lacks answer" in real.failure(f"{FAST}-OTHER")
    real.write("config/gpus/other.ptx", ptx.replace("st.global.u32", "frobnicate"))
    assert re.search("unsupported: .*yntax error", real.failure(f"{FAST}-OTHER"))


def test_kernels_that_overlap_and_processes_that_follow_each_other_add_up(real, probe):
    use(real, probe, "", command="sh -c './probe streams; ./probe answer'")
    timed, functional = (real.rows(real.run(gpu) / "kernels.csv") for gpu in ("TINY", FAST))
    counts = [int(row["functional_instructions"]) for row in functional]
    assert [count / counts[0] for count in counts] == [1, 2, 3, 2]
    assert sum(int(row["thread_instructions"]) for row in timed) == sum(counts)


def test_a_deadlock_is_reported_as_one(real, probe):
    use(real, probe, "answer stuck")
    assert "launch 1, stuck: deadlock: " in real.failure("TINY")
    assert real.stored_runs() == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("HOME", "no kernel was simulated: the program launched none"),
        ("answer fail", "crashed: it failed with status 3 (last output: probe: no such luck)"),
        ("answer graph", "undefined symbol: cudaGraphCreate"),
    ],
)
def test_a_failure_comes_with_a_command_that_repeats_it(real, probe, arguments, said):
    use(real, probe, arguments)
    failure = real.failure(FAST)
    assert said in failure
    command = re.search(r"`(cd .*)`", failure)[1]
    again = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=120)
    assert "GPGPU-Sim Simulator Version" in again.stdout
    assert (again.returncode == 0) == (arguments == "HOME")


def test_a_limit_ends_the_figures(real, probe):
    use(real, probe, "answer answer answer", metrics=ANSWER)
    real.overlay("SHORT", options="-gpgpu_max_insn 400")
    results = real.run("TINY-SHORT")
    assert [row["status"] for row in real.rows(results / "kernels.csv")][:2] == ["ok", "limit"]
    stats = real.stats(results / "stats.csv")
    assert stats["answer"] is stats["missing_time_share"] is None
    assert 400 <= stats["thread_instructions"] < 640


@pytest.fixture
def linked(install, nvcc, probe_object):
    """The same kernels, linked in each way that people do."""
    libraries = install.toolkit / "lib64"
    shared = ["-arch=compute_70", "-cudart=shared"]
    source = HERE / "programs/probe.cu"

    def in_a_library():
        library = nvcc("libprobe.so", *shared, "-shared", probe_object)
        return [*shared, "--no-device-link", library]

    def with_cublas():
        if not (libraries / "libcublas.so").exists():
            pytest.skip("the CUDA toolkit has no cuBLAS")
        return [*shared, HERE / "programs/blas.cu", "-lcublas", f"-Xlinker=-rpath,{libraries}"]

    path = [*shared, probe_object, f"-Xlinker=-rpath,{libraries}"]
    ways = {
        "static_runtime": lambda: ["-arch=compute_70", probe_object],
        "rpath": lambda: [*path, "-Xlinker=--disable-new-dtags"],
        "runpath": lambda: [*path, "-Xlinker=--enable-new-dtags"],
        "no_ptx": lambda: ["-gencode=arch=compute_70,code=sm_70", "-cudart=shared", source],
        "kernels_in_library": in_a_library,
        "shared_library": with_cublas,
    }
    return lambda way: nvcc(way, *ways[way]())


@pytest.mark.parametrize(
    ("way", "cure"),
    [
        ("static_runtime", "-cudart shared"),
        ("rpath", "--enable-new-dtags"),
        ("no_ptx", "-gencode arch=compute_70,code=compute_70"),
        ("kernels_in_library", "link its object files"),
        ("shared_library", "-lcublas_static"),
    ],
)
def test_each_bypass_is_refused_before_the_run(real, linked, cli, way, cure):
    done = cli("doctor", linked(way), "--json")
    assert done.returncode == 1
    assert [finding["kind"] for finding in json.loads(done.stdout)["findings"]] == [way]
    use(real, linked(way), "answer")
    assert cure in real.failure(FAST)
    assert not (real.folder / f"results/app/{FAST}/stages/run/output.log").read_text()


@pytest.mark.parametrize("way", ["static_runtime", "rpath", "no_ptx", "shared_library"])
def test_a_bypass_behind_a_script_is_named_after_the_run(real, linked, way):
    """This also shows that each of them does bypass the simulator."""
    use(real, linked(way), "", command=f"sh -c './{way} answer'")
    failure = real.failure(FAST)
    assert re.search(
        rf"\b{way}: (the CUDA runtime is linked|an RPATH|it has no PTX|it loads)", failure
    )
    log = (real.folder / f"results/app/{FAST}/stages/run/output.log").read_text()
    assert "answer = 12345" not in log
    assert log.count("Done functional simulation") == (way == "shared_library")


def test_a_runpath_does_no_harm(real, linked, cli):
    assert cli("doctor", linked("runpath")).returncode == 0
    use(real, linked("runpath"), "answer", metrics=ANSWER)
    assert real.figures(FAST)["answer"] == 12345


def test_allow_partial_simulates_the_programs_own_kernels_and_says_so(real, linked):
    use(real, linked("shared_library"), "")
    real.configure(allow_partial=True)
    results = real.run(FAST)
    assert real.stats(results / "stats.csv")["missing_time_share"] is None
    assert "shared cuBLAS bypass" in real.json(results / "provenance.json")["caveats"][0]
    real.configure()
    assert "shared cuBLAS bypass" in real.failure(FAST)


def test_images_are_listed_as_cuobjdump_lists_them(install, nvcc):
    codes = ["70,code=sm_70", "75,code=compute_75", "80,code=[sm_86,compute_80]"]
    flags = [f"-gencode=arch=compute_{code}" for code in codes]
    binary = nvcc("several", *flags, "-Xfatbin=-compress-all", HERE / "programs/probe.cu")
    command = [install.toolkit / "bin/cuobjdump", "-lptx", "-lelf", binary]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    linkage = read_linkage(binary)
    for found, ending in ((linkage.ptx, "ptx"), (linkage.sass, "cubin")):
        assert set(found) == set(map(int, re.findall(rf"sm_(\d+)\.{ending}", listing)))
    assert linkage.ptx == (75, 80)


def test_the_mlp_learns_the_same_in_two_ranges_as_in_one(real):
    shutil.copytree(PROJECT / "apps/mlp", real.folder / "apps/mlp")
    target = f"results/mlp/{FAST}"
    real.edit("apps/mlp/app.yaml", "per_run: 5", "per_run: 20")
    real.build(f"{target}/stats.csv")
    assert real.stats(f"{target}/stats.csv")["accuracy"] > 0.75

    real.edit("apps/mlp/app.yaml", "last: 10", "last: 20")
    longer = real.build(f"{target}/stats.csv")
    assert re.findall(r"running epochs (.*)", longer.output) == ["11 to 20"]
    assert real.stats(f"{target}/stats.csv")["launches"] == 20 * 6 + 1
    in_two = (real.folder / target / "stages/train/files/weights.bin").read_bytes()

    real.edit("apps/mlp/app.yaml", "./mlp test weights.bin", "./mlp test ./weights.bin")
    assert real.build(f"{target}/stats.csv").jobs["run_stage"] == 1

    shutil.rmtree(real.folder / "results/_store")
    whole = real.run(FAST, "mlp")
    runs = real.json(whole / "provenance.json")["stages"][1]["runs"]
    assert [run["epochs"] for run in runs] == [[1, 20]]
    assert (whole / "stages/train/files/weights.bin").read_bytes() == in_two
