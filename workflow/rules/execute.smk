# Execution-driven runs: for a GPU whose simulator is GPGPU-Sim, the program itself runs.
from warpmill.jobs.rules.execution import ExecutionInputs

EXECUTION = ExecutionInputs(STUDY)


wildcard_constraints:
    stage=r"[^/]+",


rule run_stage:
    """Run a stage's command, or the ranges of its epochs that the store lacks."""
    input:
        EXECUTION.earlier_files,
        request=EXECUTION.stage_request,
    output:
        files=directory(paths.STAGE_FILES),
        record=paths.STAGE_RECORD,
    log:
        job="results/{workload}/{gpu}/logs/run-{stage}.log",
        output=paths.STAGE_OUTPUT,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.execution(),
    params:
        named_files,
    shell:
        job("execute.run_stage")


rule report_stage:
    """Write one stage's tables."""
    input:
        request=EXECUTION.tables_request,
        record=paths.STAGE_RECORD,
    output:
        stats=paths.STAGE_STATS,
        kernels=paths.STAGE_KERNELS,
    log:
        "results/{workload}/{gpu}/logs/report-{stage}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("execute.report_stage")


rule report_execution:
    """Add up the stages."""
    input:
        EXECUTION.stage_results,
        request=EXECUTION.report_request,
        records=EXECUTION.records,
    output:
        stats=paths.STATS,
        kernels=paths.KERNELS,
        provenance=paths.PROVENANCE,
        page=report(
            paths.PAGE,
            caption="../report/execution.rst",
            category="Results",
            subcategory="{workload}",
            labels={"GPU": "{gpu}", "Content": "Report"},
        ),
    log:
        "results/{workload}/{gpu}/logs/report_execution.log",
    wildcard_constraints:
        gpu=EXECUTED,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("execute.report_execution")
