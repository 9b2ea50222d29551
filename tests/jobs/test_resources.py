"""What jobs ask for. tests/slurm checks the same against a real scheduler."""

import os
import re
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from simulators.accelsim.installs import make_install
from studies import ScratchStudy
from warpmill import read_profile, sample
from warpmill._core.files import write_json
from warpmill.jobs.rules.resources import JobResources
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.config import Cluster, Config
from warpmill.sources import PROJECT

# It ends only once both devices are in use, and fails if its own is in use already.
NSYS = """\
#!/bin/sh
for word; do case $word in --output=*) report=${word#--output=};; esac; done
[ "$report" ] || exit 0
mkdir "$0.$CUDA_VISIBLE_DEVICES" && touch "$0.seen-$CUDA_VISIBLE_DEVICES" || exit 1
until [ -e "$0.seen-GPU-a" ] && [ -e "$0.seen-GPU-b" ]; do sleep 0.1; done
sleep 0.5
echo "$CUDA_VISIBLE_DEVICES" > "$report"
rmdir "$0.$CUDA_VISIBLE_DEVICES"
"""


@pytest.fixture
def study(tmp_path):
    study = ScratchStudy(tmp_path / "a study", ["apps/heat", "apps/torch_mm"])
    study.write("config/config.yaml", "sampling: {method: random}\nsimulation: {shards: 1}\n")
    return study


def test_listed_devices_are_all_used_and_never_shared(study):
    study.write("apps/mine/app.yaml", "command: 'true'\nvariants: {b: '1', c: '2'}\n")
    study.write("nsys", NSYS)
    (study.folder / "nsys").chmod(0o755)
    run = study.build(
        "profile",
        "--cores=4",
        workloads=["mine@*"],
        devices=["GPU-a", "GPU-b"],
        tools={"nvbit": "nvbit", "nsys": "./nsys"},
        time_limits={"profile": 120},
    )
    used = [report.read_text() for report in study.folder.glob("results/*/profile.nsys-rep")]
    assert len(used) == 3
    assert set(used) == {"GPU-a\n", "GPU-b\n"}
    # Snakemake itself held the third back, so no core was spent on waiting.
    assert "waiting for" not in run.output


def test_every_rule_says_where_it_runs():
    for file in (PROJECT / "workflow/rules").glob("*.smk"):
        for rule in re.split(r"(?m)^(?=\s*(?:use )?rule\b)", file.read_text()):
            if re.search(r"(?m)^\s+shell:$", rule):
                places = re.findall(r"localrule: True|\*\*RESOURCES\.", rule)
                assert len(places) == 1, f"{file.name}: {rule.split(':')[0].strip()}"


@pytest.fixture
def asked(study, monkeypatch):
    """The resources of a shard of heat on a cluster, given its traces' instructions."""
    monkeypatch.chdir(study.folder)
    files = SimpleNamespace(plan=study.folder / "plan.json", traces=study.folder / "traces.json")
    launches = read_profile(study.folder / "apps/heat/recording/default/launches.csv.xz")
    write_json(files.plan, sample(launches, method="all").to_json())
    snakemake = SimpleNamespace(
        register_resource=lambda *_: None,
        global_resources={},
        local_exec=False,
    )

    def ask(first, reserve=(), gpu="SM7_QV100", attempt=1, number="1", cores=1, **config):
        sizes = dict([*enumerate(first), *enumerate(reserve, 100)])
        records = {i: {"digest": str(n), "warp_instructions": n} for i, n in sizes.items()}
        write_json(files.traces, {"launches": records})
        os.utime(files.traces, ns=(sum(sizes.values()),) * 2)
        workflow = Workflow(config)
        resources = JobResources(workflow, snakemake).simulation()
        wildcards = SimpleNamespace(workload="heat", gpu=gpu, round=number)
        return tuple(resources[x](wildcards, files, attempt, cores) for x in ("runtime", "mem_mb"))

    return ask


def test_the_model_asks_by_the_size_of_all_traces_and_for_more_on_a_retry(asked):
    # The model is given a minute for every 30 million instructions.
    assert asked([1000]) == (11, 900)
    assert asked([29_000_000] * 5) == (11, 1190)
    long = [599_000_000, 299_000_000]
    assert asked(long) == (40, 1500)
    assert asked(long, attempt=3) == (160, 6000)
    assert asked(long, [59_000_000]) == (42, 1500)
    many = [299_000_000 + i for i in range(8)]
    assert asked(many)[0] == 90
    assert asked(many, cores=4) == (40, 4500)
    assert asked([10**12], cluster={"max_minutes": 400})[0] == 400


@pytest.mark.parametrize(
    ("is_local", "others", "cores"),
    [
        (True, [], 6),
        (True, [100, 100, None], 4),
        (True, [100] * 40, 1),
        (True, [10] * 40, 3),
        (False, [100] * 40, 6),
    ],
)
def test_a_result_takes_its_share_of_the_cores(study, monkeypatch, is_local, others, cores):
    """Its traces have 100 instructions. None stands for traces that are not there yet."""
    monkeypatch.chdir(study.folder)
    launches = read_profile(study.folder / "apps/heat/recording/default/launches.csv.xz")
    write_json(study.folder / "plan.json", sample(launches).to_json())
    for size in (10, 100):
        records = {0: {"digest": "0", "warp_instructions": size}}
        write_json(study.folder / f"{size}.json", {"launches": records})
    jobs = [
        SimpleNamespace(
            wildcards_dict={"workload": "heat", "gpu": f"GPU{i}", "shard": "0"},
            input=SimpleNamespace(plan="plan.json", traces=f"{size}.json"),
        )
        for i, size in enumerate([100, *others])
    ]
    snakemake = SimpleNamespace(
        register_resource=lambda *_: None,
        global_resources={},
        local_exec=is_local,
        resource_settings=SimpleNamespace(cores=16),
        dag=SimpleNamespace(needrun_jobs=lambda: jobs * 2),
    )
    asked = JobResources(Workflow({"simulation": {"shards": 6}}), snakemake).simulation_cores
    assert asked(SimpleNamespace(gpu="SM7_QV100"), jobs[0].input) == cores
    assert asked(SimpleNamespace(gpu="SM7_QV100-SEQUENCE"), jobs[0].input) == 1


def test_an_outside_simulator_gets_its_whole_limit_and_its_own_pace(asked, tmp_path):
    tools = {"accelsim": str(make_install(tmp_path / "accel-sim"))}
    assert asked([3_590_000], gpu="SM7_QV100-ACCELSIM", tools=tools) == (70, 4596)
    later = asked([3_590_000], [590_000], gpu="SM7_QV100-ACCELSIM", number="2", tools=tools)
    assert later == (20, 4596)
    assert asked([10**12], gpu="SM7_QV100-ACCELSIM", tools=tools) == (2880, 4596)


@pytest.mark.parametrize(
    ("model", "executor", "is_refused"),
    [("a100-80gb", "slurm", True), ("a100_8.0", "slurm", False), ("a100-80gb", "local", False)],
)
def test_a_gpu_model_that_slurms_executor_rejects_is_refused_at_the_start(
    model, executor, is_refused, capsys
):
    handlers = []
    snakemake = SimpleNamespace(
        register_resource=lambda *_: None,
        global_resources={},
        onstart=handlers.append,
        executor_plugin=SimpleNamespace(name=executor),
    )
    JobResources(
        SimpleNamespace(config=Config(cluster=Cluster(gpu_model=model)), study=None), snakemake
    )
    with pytest.raises(SystemExit) if is_refused else nullcontext():
        for handler in handlers:
            handler("log")
    assert ("cluster.gpu_model: 'a100-80gb'" in capsys.readouterr().err) == is_refused
