# Execution-driven runs: for a GPU whose simulator is GPGPU-Sim, the program itself runs.
from warpmill.jobs.rules import execution

EXECUTION = execution.Execution(STUDY)


wildcard_constraints:
    stage=r"[^/]+",


rule run_stage:
    """Run a stage's command, or the ranges of its epochs that the store lacks."""
    input:
        request=EXECUTION.stage_request,
        earlier=EXECUTION.earlier_files,
    output:
        files=directory(execution.FILES),
        record=execution.RECORD,
    log:
        job="results/{workload}/{gpu}/logs/run-{stage}.log",
        output=execution.OUTPUT,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.execution(),
    shell:
        STAGE
        + (
            "execute.run_stage --request={input.request:q} --files={output.files:q}"
            " --record={output.record:q} --output={log.output:q}"
            " --log={log.job:q}"
        )


rule report_stage:
    """Write one stage's tables."""
    input:
        request=EXECUTION.tables_request,
        record=execution.RECORD,
    output:
        stats=execution.STATS,
        kernels=execution.KERNELS,
    log:
        "results/{workload}/{gpu}/logs/report-{stage}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STAGE
        + (
            "execute.report_stage --request={input.request:q} --record={input.record:q}"
            " --stats={output.stats:q} --kernels={output.kernels:q} --log={log:q}"
        )


rule report_execution:
    """Add up the stages."""
    input:
        request=EXECUTION.report_request,
        records=EXECUTION.records,
        stages=EXECUTION.stage_results,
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
    shell:
        STAGE
        + (
            "execute.report_execution --request={input.request:q} --stats={output.stats:q}"
            " --kernels={output.kernels:q} --provenance={output.provenance:q}"
            " --page={output.page:q} --log={log:q}"
        )
