"""What runs again, and what does not. Shell scripts on the host stand for the programs."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from simulators.gpgpusim.benches import LOGS
from warpmill.sources import PROJECT

GPU = "SM7_QV100-GPGPUSIM"
STAGES = f"results/app/{GPU}/stages"

# The weights are the list of the epochs behind them. The diary, outside the run, has what ran.
TRAIN = """\
echo "train $1 $2" >> "$DIARY"
echo "starting epoch $1"
if [ -e "$DIARY.hold$1" ]; then echo $$ > "$DIARY.pid"; exec sleep 100; fi
cat ${3:-/dev/null} > weights.txt
seq "$1" "$2" >> weights.txt
"""
TEST = """\
echo test >> "$DIARY"
cat simulator.log
echo "accuracy $(wc -l < weights.txt)"
"""
APP = """\
environment: {DIARY: '%s'}
stages:
  train:
    mode: host
    command: sh train.sh {first} {last}
    inputs: [train.sh]
    outputs: [weights.txt]
    epochs:
      last: 10
      per_run: 4
      resume: sh train.sh {first} {last} previous/weights.txt
  test:
    command: sh test.sh
    inputs: [test.sh, simulator.log, weights.txt]
    metrics: {accuracy: 'accuracy (\\d+)'}
variants:
  short: {stages: {train: {epochs: {last: 6}}}}
  ready: {stages: {train: {supplied: {weights.txt: ready/mine.txt}}}}
"""


@pytest.fixture
def staged(made_up):
    made_up.write("apps/app/app.yaml", APP % (made_up.folder / "diary"))
    made_up.write("apps/app/train.sh", TRAIN)
    made_up.write("apps/app/test.sh", TEST)
    shutil.copy(LOGS / "timing.log", made_up.folder / "apps/app/simulator.log")
    return made_up


def ran(bench):
    """Since the last call."""
    diary = bench.folder / "diary"
    lines = diary.read_text().splitlines() if diary.exists() else []
    diary.unlink(missing_ok=True)
    return lines


def epochs(bench):
    return list(map(int, (bench.folder / STAGES / "train/files/weights.txt").read_text().split()))


def test_more_epochs_continue_from_the_last_weights(staged):
    assert staged.figures()["accuracy"] == 10
    assert ran(staged) == ["train 1 4", "train 5 8", "train 9 10", "test"]
    staged.edit("apps/app/app.yaml", "last: 10", "last: 20")
    staged.run()
    assert ran(staged) == ["train 11 12", "train 13 16", "train 17 20", "test"]
    assert epochs(staged) == list(range(1, 21))
    log = (staged.folder / STAGES / "train/output.log").read_text()
    assert re.findall(r"starting epoch (\d+)", log) == ["1", "5", "9", "11", "13", "17"]


def test_fewer_epochs_and_other_ranges_use_what_is_there(staged):
    staged.run()
    ran(staged)
    assert staged.figures(workload="app@short")["accuracy"] == 6
    assert ran(staged) == ["train 5 6", "test"]
    staged.edit("apps/app/app.yaml", "per_run: 4", "per_run: 1")
    assert staged.figures()["accuracy"] == 10
    assert ran(staged) == []


@pytest.mark.slow
def test_a_change_reruns_only_the_stages_that_it_reaches(staged):
    staged.run()
    ran(staged)
    staged.write("apps/app/notes.txt", "no stage lists this")
    staged.run()
    assert ran(staged) == []
    staged.write("apps/app/test.sh", TEST + "# edited")
    staged.run()
    assert ran(staged) == ["test"]
    staged.write("apps/app/train.sh", TRAIN + "# the same weights")
    staged.run()
    assert ran(staged) == ["train 1 4", "train 5 8", "train 9 10"]


@pytest.mark.slow
def test_all_that_a_gpu_sets_is_in_the_key(staged):
    staged.write("config/gpus/vf.config", "one")
    staged.overlay("VF", environment={"VF_SIGNIFICAND": 7, "SIM_CONFIG_PATH": "vf.config"})
    staged.run()
    staged.overlay("SAME")
    staged.run(f"{GPU}-SAME")
    assert ran(staged).count("test") == 1
    install = staged.folder.parent / "made-up"
    for change in (
        lambda: None,
        lambda: staged.edit("config/gpus/VF.yaml", "7", "8"),
        lambda: staged.write("config/gpus/vf.config", "two"),
        lambda: (install / "configs/tested-cfgs/SM7_QV100/mesh.icnt").write_text("other"),
        lambda: next(install.glob("lib/*/*/*/libcudart.so")).write_text("rebuilt"),
    ):
        change()
        staged.run(f"{GPU}-VF")
        assert ran(staged) == ["test"]


def test_ready_weights_switch_training_off(staged):
    assert "ready/mine.txt does not exist" in str(exits(staged, "app@ready"))
    staged.write("apps/app/ready/mine.txt", "1\n2\n3\n")
    assert staged.figures(workload="app@ready")["accuracy"] == 3
    assert ran(staged) == ["test"]
    staged.write("apps/app/ready/mine.txt", "1\n")
    assert staged.figures(workload="app@ready")["accuracy"] == 1


def exits(bench, workload="app"):
    """What is said while the graph is built."""
    done = bench.snakemake("--dry-run", f"results/{workload}/{GPU}/stats.csv")
    assert done.status == 1
    assert "Traceback" not in done.output
    return done.complaint


def test_a_stage_starts_with_its_inputs_and_leaves_what_it_wrote(made_up):
    listing = "find -L . -type f | sort > ../listing; mv ../listing ."
    made_up.app(
        data=["sets"],
        stages={
            "build": {
                "command": "sh -c 'mkdir bin; ls > bin/seen; cp bin/seen bin/tool'",
                "outputs": ["bin"],
            },
            "run": {
                "command": ["./run.sh", listing],
                "inputs": ["bin/seen", "src/*.c", "sets/test.csv", "run.log"],
            },
        },
    )
    for name in ("src/a.c", "src/a.h", "sets/test.csv", "sets/train.csv", "bin/stale"):
        made_up.write(f"apps/app/{name}", name)
    litter = "touch _app_cuda_version_Ab12Cd _cuobjdump_list_ptx_Ab12Cd gpgpu_inst_stats.txt"
    made_up.write(
        "apps/app/run.sh", f'#!/bin/sh\neval "$1"; cat run.log; {litter}; echo >> src/a.c'
    )
    (made_up.folder / "apps/app/run.sh").chmod(0o755)
    shutil.copy(LOGS / "timing.log", made_up.folder / "apps/app/run.log")
    made_up.run()

    files = made_up.folder / STAGES / "run/files"
    seen = (made_up.folder / STAGES / "build/files/bin/seen").read_text()
    assert seen.split() == ["bin", "run.log", "run.sh", "sets", "src"]
    assert (files / "listing").read_text().replace("./", "").split() == [
        *("bin/seen", "gpgpusim.config", "mesh.icnt", "run.log", "run.sh", "sets/test.csv"),
        "src/a.c",
    ]
    left = sorted(str(path.relative_to(files)) for path in files.rglob("*"))
    assert left == ["gpgpusim.config", "listing", "mesh.icnt", "src", "src/a.c"]
    assert (made_up.folder / "apps/app/src/a.c").read_text() == "src/a.c"


def test_a_plain_app_is_built_once_for_all_its_variants(made_up):
    made_up.app(build="cp source.log built.log", command="cat built.log", variants={"twice": "-u"})
    shutil.copy(LOGS / "timing.log", made_up.folder / "apps/app/source.log")
    assert made_up.figures()["cycles"] == made_up.figures(workload="app@twice")["cycles"] == 15619
    assert made_up.stored_runs() == 3


def test_a_suites_run_finds_its_data_and_follows_it(made_up):
    runs = [{"cat": [{"args": "data/printed.log"}]}]
    suite = {"suite": {"exec_dir": "/bin", "data_dirs": "sets", "execs": runs}}
    made_up.write("apps/define-mine.yml", json.dumps(suite))
    for name, launches in (("timing", 5), ("functional", 4)):
        made_up.write("sets/cat/data/printed.log", (LOGS / f"{name}.log").read_text())
        assert made_up.figures(workload="suite.cat@data_printed_log")["launches"] == launches


def test_no_total_mixes_timed_and_functional_stages(made_up, monkeypatch):
    monkeypatch.setenv("PTX_SIM_MODE_FUNC", "1")
    command = "sh -c 'cat $PTX_SIM_MODE_FUNC.log'"
    made_up.app(stages={"a": {"command": command, "mode": "functional"}, "b": {"command": command}})
    for number, name in enumerate(("timing", "functional")):
        shutil.copy(LOGS / f"{name}.log", made_up.folder / f"apps/app/{number}.log")
    results = made_up.run()
    stats, kernels = made_up.stats(results / "stats.csv"), made_up.rows(results / "kernels.csv")
    assert (stats["cycles"], stats["launches"]) == (None, 9)
    assert [(row["stage"], bool(row["cycles"])) for row in kernels[3:5]] == [
        ("a", False),
        ("b", True),
    ]
    assert "only some stages were timed" in made_up.json(results / "provenance.json")["caveats"][0]


def test_the_report_of_a_run_holds_no_secret_and_no_home(made_up):
    command = "sh -c 'cat timing.log' --api-key s3cret /home/alice/set"
    made_up.app(command=command, environment={"HF_TOKEN": "s3cret", "CACHE": "/home/alice/cache"})
    shutil.copy(LOGS / "timing.log", made_up.folder / "apps/app")
    results = made_up.run()
    for name in ("provenance.json", "report.html"):
        text = (results / name).read_text()
        assert "~/set" in text and "~/cache" in text
        assert "s3cret" not in text and "alice" not in text


def test_a_missing_output_is_named_and_a_misspelt_one_costs_no_run(staged):
    staged.edit("apps/app/app.yaml", "  ready:", "# ready:")
    staged.edit("apps/app/app.yaml", "outputs: [weights.txt]", "outputs: [weights.txt, wieghts]")
    assert "stage train: epochs 1 to 4 left no wieghts in" in staged.failure()
    staged.edit("apps/app/app.yaml", ", wieghts]", "]")
    staged.run()
    assert ran(staged).count("train 1 4") == 1


def test_an_unknown_input_is_refused_before_any_job(staged):
    staged.edit("apps/app/app.yaml", "[test.sh,", "[tset.sh,")
    assert "stages.test.inputs: 'tset.sh' is not among" in exits(staged)


def test_a_killed_run_can_be_followed_and_resumes(staged):
    """Through Snakemake, as is the change to the test that follows."""
    target = f"results/app/{GPU}/stats.csv"
    staged.write("diary.hold5", "")
    command = [sys.executable, "-m", "snakemake", "-s", PROJECT / "Snakefile", "-c1", target]
    log, marker = staged.folder / STAGES / "train/output.log", staged.folder / "diary.pid"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as snakemake:
        while not (marker.exists() and marker.read_text() and "epoch 5" in log.read_text()):
            assert snakemake.poll() is None
            time.sleep(0.1)
        os.kill(int(marker.read_text()), signal.SIGKILL)
    assert snakemake.returncode == 1
    assert ran(staged) == ["train 1 4", "train 5 8"]

    (staged.folder / "diary.hold5").unlink()
    run = staged.build(target)
    assert ran(staged) == ["train 5 8", "train 9 10", "test"]
    assert epochs(staged) == list(range(1, 11))
    assert f"app on {GPU}: accuracy 10; 15,619 cycles; 5 launches" in run.output
    assert "Traceback" not in run.output
    assert staged.stats(f"{STAGES}/test/stats.csv") == staged.stats(target)
    assert len(staged.rows(f"{STAGES}/test/kernels.csv")) == 5

    staged.write("apps/app/test.sh", TEST + "# edited")
    assert staged.build(target).jobs == {"run_stage": 1, "report_stage": 1, "report_execution": 1}
    assert ran(staged) == ["test"]
