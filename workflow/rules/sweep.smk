from warpmill.jobs.rules.sweeps import SweepInputs

SWEEPS = SweepInputs(STUDY)


wildcard_constraints:
    sweep=r"[^/]+",


rule share_sample:
    """Give every GPU of a sweep all the launches that were traced for a workload."""
    input:
        SWEEPS.own_estimates,
        request=SWEEPS.runs_request,
    output:
        shared=paths.SWEEP_PLAN,
    log:
        "results/sweeps/{sweep}/{workload}/logs/share.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("simulate.share_sample")


rule extend_sample:
    """Simulate a share of the launches by which that sample exceeds a GPU's own."""
    input:
        SWEEPS.own_estimate,
        request=SIMULATION.simulate_request,
        simulator=SIMULATION.prepared_simulator,
        plan=paths.PLAN,
        traces=SIMULATION.traces,
    output:
        record=paths.SWEEP_SHARD,
    log:
        "results/sweeps/{sweep}/{workload}/logs/extend-{gpu}-{shard}.log",
    conda:
        ENVIRONMENT
    threads: RESOURCES.simulation_cores
    resources:
        **RESOURCES.simulation(),
    params:
        named_files,
    shell:
        job("simulate.extend_sample", shard="{wildcards.shard}", cores="{threads}")


rule summarise_sweep:
    """Tabulate and plot each GPU's speedup over the baseline, with its paired interval."""
    input:
        SWEEPS.shards,
        request=SWEEPS.summary_request,
        plans=SWEEPS.shared_plans,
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
    params:
        named_files,
    shell:
        job("plots.summarise_sweep")


rule plot_metric:
    """Tabulate and plot the metric that the files are named after, across a sweep."""
    input:
        SWEEPS.shards,
        request=SWEEPS.summary_request,
        plans=SWEEPS.shared_plans,
    output:
        table=f"{paths.SWEEP_METRIC}.csv",
        pdf=f"{paths.SWEEP_METRIC}.pdf",
        png=f"{paths.SWEEP_METRIC}.png",
    log:
        "results/sweeps/{sweep}/logs/plot-{metric}.log",
    wildcard_constraints:
        metric=r"(?!summary\.|speedup\.)[^/]+",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("plots.plot_metric")


rule sweeps:
    input:
        SWEEPS.summaries,
