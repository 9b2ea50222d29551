from warpmill.jobs.rules.sweeps import SweepInputs

SWEEPS = SweepInputs(STUDY)


wildcard_constraints:
    sweep=r"[^/]+",


rule share_sample:
    """Give every GPU of a sweep all the launches that were traced for a workload."""
    input:
        request=SWEEPS.runs_request,
        estimates=SWEEPS.own_estimates,
    output:
        shared=paths.SWEEP_PLAN,
    log:
        "results/sweeps/{sweep}/{workload}/logs/share.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STAGE
        + "simulate.share_sample --request={input.request:q} --shared={output.shared:q} --log={log:q}"


rule extend_sample:
    """Simulate a share of the launches by which that sample exceeds a GPU's own."""
    input:
        request=STUDY.simulate_request,
        simulator=STUDY.prepared_simulator,
        plan=paths.PLAN,
        traces=STUDY.traces,
        shared=paths.SWEEP_PLAN,
    output:
        record=paths.SWEEP_SHARD,
    log:
        "results/sweeps/{sweep}/{workload}/logs/extend-{gpu}-{shard}.log",
    group:
        RESOURCES.batch("extend")
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.simulation(),
    shell:
        STAGE
        + (
            "simulate.extend_sample --request={input.request:q} --plan={input.plan:q}"
            " --traces={input.traces:q} --shared={input.shared:q} --record={output.record:q}"
            " --shard={wildcards.shard:q} --log={log:q}"
        )


rule summarise_sweep:
    """Tabulate and plot each GPU's speedup over the baseline, with its paired interval."""
    input:
        request=SWEEPS.summary_request,
        samples=SWEEPS.shared_samples,
    output:
        summary=report(
            paths.SWEEP_SUMMARY,
            caption="../report/summary.rst",
            category="Sweeps",
            labels={"Sweep": "{sweep}", "Content": "Summary"},
        ),
        png=report(
            paths.SWEEP_PNG,
            caption="../report/speedup.rst",
            category="Sweeps",
            labels={"Sweep": "{sweep}", "Content": "Speedup"},
        ),
        pdf=paths.SWEEP_PDF,
    log:
        "results/sweeps/{sweep}/logs/summarise.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/summarise_sweep.py"


rule sweeps:
    input:
        SWEEPS.summaries,
