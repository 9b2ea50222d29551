# The evaluation of sampling methods in the STEM+ROOT paper. See docs/sampling.md.
from warpmill.jobs.rules import figures as figure_paths

FIGURES = figure_paths.FigureInputs(STUDY)


rule score_methods:
    """Plan with every method and seed, and score the plans on the profile."""
    input:
        request=FIGURES.score_request,
        launches=paths.LAUNCHES,
        counters=paths.COUNTERS,
        vectors=paths.BASIC_BLOCKS,
    output:
        plans=figure_paths.PLANS,
        trials=figure_paths.TRIALS,
        kernels=figure_paths.KERNELS,
        clusters=figure_paths.CLUSTERS,
    log:
        "results/figures/workloads/{workload}/logs/score_methods.log",
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_cpu(minutes=30, mem_mb=2000),
    params:
        named_files,
    shell:
        job("figures.score_methods")


use rule sample_launches as plan_in_full with:
    input:
        request=FIGURES.full_plan_request,
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
        features=[],
    output:
        plan=figure_paths.FULL_PLAN,
    log:
        "results/{workload}/logs/sample-full.log",


if not STUDY.is_live:

    use rule restore_traces as restore_in_full with:
        input:
            request=CAPTURE.recording_request,
            launches=paths.LAUNCHES,
            plan=figure_paths.FULL_PLAN,
        output:
            traces=figure_paths.FULL_TRACES,
        log:
            "results/{workload}/logs/restore_traces-full.log",

elif STUDY.has_own_tracer:

    use rule trace_launches as trace_in_full with:
        input:
            request=CAPTURE.trace_request,
            program=CAPTURE.program_request,
            build=CAPTURE.build,
            library=paths.TRACER,
            versions=paths.TRACER_VERSIONS,
            launches=paths.LAUNCHES,
            profile=paths.PROFILE,
            plan=figure_paths.FULL_PLAN,
            # The two captures share a spool, so they take turns. `warpmill pack` needs it too.
            sampled=paths.TRACES,
        output:
            record=figure_paths.FULL_CAPTURE,
        log:
            "results/{workload}/logs/trace-full.log",

    use rule postprocess_traces as postprocess_in_full with:
        input:
            record=figure_paths.FULL_CAPTURE,
            launches=paths.LAUNCHES,
        output:
            traces=figure_paths.FULL_TRACES,
        log:
            "results/{workload}/logs/postprocess-full.log",


use rule simulate_shard as simulate_in_full with:
    input:
        request=SIMULATION.simulate_request,
        simulator=SIMULATION.prepared_simulator,
        plan=figure_paths.FULL_PLAN,
        traces=figure_paths.FULL_TRACES,
        profile=[],
    output:
        record=paths.FULL_SHARD,
    log:
        "results/{workload}/{gpu}/logs/simulate-full-{round}-{shard}.log",


rule score_estimates:
    """Score the same plans on the full simulation in each configuration."""
    input:
        FIGURES.full_runs,
        request=FIGURES.runs_request,
        launches=paths.LAUNCHES,
        plans=figure_paths.PLANS,
        plan=figure_paths.FULL_PLAN,
        traces=figure_paths.FULL_TRACES,
    output:
        cycles=figure_paths.CYCLES,
        estimates=figure_paths.ESTIMATES,
    log:
        "results/figures/workloads/{workload}/logs/score_estimates.log",
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_cpu(minutes=10, mem_mb=2000),
    params:
        named_files,
    shell:
        job("figures.score_estimates")


for figure_part, exhibits in figure_paths.PARTS.items():

    rule:
        name:
            f"draw_{figure_part}"
        input:
            unpack(FIGURES.drawing_inputs(figure_part)),
        output:
            exhibits=[
                report(
                    figure_paths.EXHIBIT.format(name=name, ending=ending),
                    caption=f"../report/figures/{name}.rst",
                    category="Sampling methods",
                    labels={"Exhibit": figure_paths.title_of(name), "Format": ending.upper()},
                )
                for name in exhibits
                for ending in figure_paths.ENDINGS
            ],
        log:
            f"results/figures/logs/draw_{figure_part}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            named_files,
        shell:
            job("plots.draw_figures")


rule figures:
    input:
        FIGURES.exhibits,
