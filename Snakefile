from snakemake.utils import min_version

min_version("9.10")


include: "workflow/rules/common.smk"
include: "workflow/rules/targets.smk"


# Where a workload's launches and traces come from.
if STUDY.is_live:

    include: "workflow/rules/build.smk"
    include: "workflow/rules/profile.smk"
    include: "workflow/rules/export.smk"
    include: "workflow/rules/features.smk"
    include: "workflow/rules/external_tracers.smk"

    if STUDY.has_own_tracer:

        include: "workflow/rules/trace.smk"
        include: "workflow/rules/postprocess.smk"

    else:

        include: "workflow/rules/convert.smk"

else:

    include: "workflow/rules/restore.smk"


include: "workflow/rules/import.smk"
# What is done with them.
include: "workflow/rules/sample.smk"
include: "workflow/rules/simulate.smk"
include: "workflow/rules/estimate.smk"
include: "workflow/rules/sweep.smk"
include: "workflow/rules/hardware.smk"
include: "workflow/rules/figures.smk"
# In place of all that, GPGPU-Sim runs the program itself.
include: "workflow/rules/execute.smk"


rule all:
    default_target: workflow.modifier.base_snakefile is None  # a module leaves that to its host
    input:
        STUDY.listed(paths.STATS),
