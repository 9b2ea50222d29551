"""Real jobs on the one-node cluster of `make test-slurm`."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from studies import ScratchStudy
from warpmill.sources import PROJECT

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("WARPMILL_TEST_SLURM" not in os.environ, reason="run `make test-slurm`"),
]

CONFIG = """\
cluster: {account: lab, cpu_partition: compute, gpu_partition: accelerated, max_minutes: 600}
simulation: {shards: 2}
devices: [7]
"""
STATS = "results/heat/SM7_QV100/stats.csv"
# It writes down its device for a report, and fails the first time.
NSYS = """\
#!/bin/sh
for word; do case $word in --output=*) report=${word#--output=};; esac; done
[ -z "$report" ] || { ! mkdir "$0.tried" && echo "$CUDA_VISIBLE_DEVICES" > "$report"; }
"""
PROMPTLY = ["--seconds-between-status-checks=1", "--latency-wait=2"]
SLURM = [
    f"--profile={PROJECT / 'profiles/slurm'}",
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=1",
    *PROMPTLY,
]
PBS = ["--profile=profiles/pbs", *PROMPTLY]


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def jobs_of(study):
    """What Slurm knows of them, oldest first."""
    lines = slurm("scontrol", "--oneliner", "show", "job").splitlines()
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if str(study.folder) in line]


def minutes(job):
    hours, rest, _ = map(int, job["TimeLimit"].split(":"))
    return 60 * hours + rest


def megabytes(job):
    amount = job["MinMemoryNode"]
    return float(amount[:-1]) * {"M": 1, "G": 1024}[amount[-1]]


@contextmanager
def first_gpu_taken():
    job = slurm("sbatch", "--parsable", "--gpus=1", "--mem=1", "-o/dev/null", "--wrap=sleep 900")
    try:
        while slurm("squeue", "-ho%T", f"-j{job}") != "RUNNING":
            time.sleep(0.2)
        yield
    finally:
        slurm("scancel", job)


def make_study(folder):
    study = ScratchStudy(folder, ["apps/heat"])
    study.write("config/config.yaml", CONFIG)
    page = (PROJECT / "docs/cluster.md").read_text()
    study.write("profiles/pbs/config.yaml", re.search(r"```yaml\n(executor:[^`]+)```", page)[1])
    return study


@pytest.fixture(scope="module")
def local_stats(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("local"))
    study.build(STATS)
    assert not jobs_of(study)
    return (study.folder / STATS).read_text()


def test_the_daemons_listen_on_loopback_alone():
    addresses = [line.split()[3] for line in slurm("ss", "-Hltn").splitlines()]
    assert sorted(addresses) == ["127.0.0.1:6817", "127.0.0.1:6818"]


def test_simulations_go_to_cpu_nodes_as_one_job_that_gets_more_on_a_retry(tmp_path, local_stats):
    study = make_study(tmp_path / "a study")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(study.build, *SLURM, STATS)
        while not (running.done() or len(jobs_of(study)) == 2):
            time.sleep(0.2)
        slurm("scancel", jobs_of(study)[-1]["JobId"])
        run = running.result()

    assert (study.folder / STATS).read_text() == local_stats
    prepare, first, second = jobs = jobs_of(study)
    assert [job["JobState"] for job in jobs] == ["COMPLETED", "CANCELLED", "COMPLETED"]
    assert "prepare_simulator" in prepare["Comment"]
    assert "simulate_shard" in second["Comment"]
    assert {(job["Account"], job["Partition"]) for job in jobs} == {("lab", "compute")}
    assert not any("gpu" in job["TRES"] + job.get("TresPerJob", "") for job in jobs)
    assert first["NumCPUs"] == "2"
    # Ten minutes to start and a few seconds of work; two cores, for 450,571 instructions at most.
    assert (minutes(first), megabytes(first)) == (11, 500 + 2 * 404)
    assert (minutes(second), megabytes(second)) == (22, 2 * (500 + 2 * 404))
    assert "localrule estimate_stats" in run.output

    assert "Nothing to be done" in study.build(*SLURM, STATS).output
    assert "Nothing to be done" in study.build(STATS).output


def test_a_sweep_takes_two_jobs_for_each_gpu(tmp_path):
    study = make_study(tmp_path)
    sweep = {"workloads": ["heat"], "baseline": "SM90_H100", "parameters": {"sms": [16]}}
    study.build(*SLURM, "sweeps", sweeps={"sms": sweep})
    assert len(study.rows("results/sweeps/sms/summary.csv")) >= 2
    kinds = [
        re.search("prepare|simulate_shard|extend", job["Comment"])[0] for job in jobs_of(study)
    ]
    assert sorted(kinds) == [*["extend"] * 2, "prepare", *["simulate_shard"] * 2]


@pytest.mark.parametrize("profile", [SLURM, PBS], ids=["slurm", "pbs"])
def test_a_gpu_job_runs_on_the_device_that_it_was_assigned(tmp_path, profile):
    study = make_study(tmp_path)
    study.write("apps/mine/app.yaml", "command: 'true'\nenvironment: {CUDA_VISIBLE_DEVICES: 5}\n")
    study.write("nsys", NSYS)
    (study.folder / "nsys").chmod(0o755)
    report = "results/mine/profile.nsys-rep"
    with first_gpu_taken():
        study.build(*profile, report, tools={"nvbit": "nvbit", "nsys": "./nsys"})

    assert (study.folder / report).read_text() == "1\n"
    assert [
        (job["Account"], job["Partition"], job["NumCPUs"], minutes(job), megabytes(job))
        for job in jobs_of(study)
    ] == [("lab", "accelerated", "4", 70, 32000), ("lab", "accelerated", "4", 70, 64000)]


def test_the_documented_pbs_profile_gives_the_same_result(tmp_path, local_stats):
    study = make_study(tmp_path)
    study.build(*PBS, STATS)
    assert (study.folder / STATS).read_text() == local_stats
    assert [(job["Partition"], job["NumCPUs"], minutes(job)) for job in jobs_of(study)] == [
        ("compute", "1", 20),
        ("compute", "2", 11),
    ]
