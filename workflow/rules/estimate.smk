report: "../report/workflow.rst"


rule estimate_stats:
    """Scale the sample up to the whole run, with its sampling interval."""
    input:
        SIMULATION.last_round,
        workload=SIMULATION.estimate_request,
        request=SIMULATION.simulate_request,
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
        plan=paths.PLAN,
        traces=SIMULATION.traces,
    output:
        stats=report(
            paths.STATS,
            caption="../report/stats.rst",
            category="Results",
            subcategory="{workload}",
            labels={"GPU": "{gpu}", "Content": "Estimates"},
        ),
        page=report(
            paths.PAGE,
            caption="../report/page.rst",
            category="Results",
            subcategory="{workload}",
            labels={"GPU": "{gpu}", "Content": "Report"},
        ),
        kernels=paths.KERNELS,
        breakdown=paths.BREAKDOWN,
        provenance=paths.PROVENANCE,
        timeline=paths.TIMELINE,
    log:
        "results/{workload}/{gpu}/logs/estimate.log",
    wildcard_constraints:
        gpu=TRACED,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("estimate.estimate_stats")


rule export_chakra:
    """Write a Chakra trace of each rank, with the simulated durations, for ASTRA-sim."""
    input:
        SIMULATION.last_round,
        workload=SIMULATION.estimate_request,
        request=SIMULATION.simulate_request,
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
        plan=paths.PLAN,
        traces=SIMULATION.traces,
    output:
        folder=directory(paths.CHAKRA),
    log:
        "results/{workload}/{gpu}/logs/chakra.log",
    wildcard_constraints:
        gpu=TRACED,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("estimate.export_chakra")
