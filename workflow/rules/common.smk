import gc

from warpmill.jobs.rules import begin_run
from warpmill.jobs.rules.resources import JobResources
from warpmill.jobs.rules.workflow import STAGE, Workflow
from warpmill.study import paths

# Reads and checks config/config.yaml; `config` holds only what the command line set, or all
# that another workflow gives this one as its module.
STUDY = Workflow(config, workflow)
RESOURCES = JobResources(STUDY, workflow)
begin_run(workflow.is_main_process)

# Or a sixth of the time for a large graph of jobs goes to searching it for garbage.
gc.set_threshold(100_000)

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
