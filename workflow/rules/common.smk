import gc

# Or a sixth of the time for a large graph of jobs goes to searching it for garbage.
gc.set_threshold(100_000)
gc.freeze()

from warpmill.jobs.rules import begin_run, job, named_files
from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.resources import JobResources
from warpmill.jobs.rules.simulation import SimulationInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.study import paths

# Reads and checks config/config.yaml; `config` holds only what the command line set, or all
# that another workflow gives this one as its module.
STUDY = Workflow(config, workflow)
CAPTURE = CaptureInputs(STUDY)
SIMULATION = SimulationInputs(STUDY)
RESOURCES = JobResources(STUDY, workflow)
begin_run(STUDY.config.site, workflow.is_main_process)

ENVIRONMENT = "../../environment.yml"
PROGRAM = STUDY.workload_pattern(imported=False)
IMPORTED = STUDY.workload_pattern(imported=True)
TRACED = STUDY.gpu_pattern(executed=False)
EXECUTED = STUDY.gpu_pattern(executed=True)


# Loose on purpose: a misspelt name then reaches a rule, and gets its near matches.
wildcard_constraints:
    workload=r"[^/_][^/]*",
    app=r"[^/]+",
    gpu=r"[^/]+",
    simulator=r"[a-z]+",
    tracer="accelsim|macsim",
    round=r"\d+",
    shard=r"\d+",


def correlation_files(stem, subject):
    def shown(ending, caption, content):
        return report(
            stem + ending,
            caption=f"../report/{caption}.rst",
            category="Hardware",
            subcategory=subject,
            labels={"GPU": "{gpu}", "Content": content},
        )

    return {
        "summary": shown(".csv", "correlation", "Errors"),
        "png": shown(".png", "scatter", "Scatter plots"),
        "pdf": f"{stem}.pdf",
        "launches": f"{stem}_launches.csv",
    }
