# Not a local rule: Numba compiles for the processor that it runs on.
rule prepare_simulator:
    """Compile the model, or copy an outside simulator's build, once for all jobs."""
    input:
        request=STUDY.simulator_request,
    output:
        ready=paths.SIMULATOR,
    log:
        "results/_tools/{simulator}.log",
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_cpu(minutes=10, mem_mb=2000),
    shell:
        STAGE
        + (
            "simulate.prepare_simulator --request={input.request:q}"
            " --ready={output.ready:q} --log={log:q}"
        )


rule simulate_shard:
    """Simulate a share of the launches that a round adds, skipping what the store has."""
    input:
        # Its request, the prepared simulator, the traces and the previous round.
        unpack(STUDY.shard_inputs),
        plan=paths.PLAN,
        profile=paths.PROFILE,
    output:
        record=paths.SHARD,
    log:
        "results/{workload}/{gpu}/logs/simulate-{round}-{shard}.log",
    group:
        RESOURCES.batch("simulate")
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.simulation(),
    shell:
        STAGE
        + (
            "simulate.simulate_shard --request={input.request:q} --plan={input.plan:q}"
            " --traces={input.traces:q} --profile={input.profile:q} --record={output.record:q}"
            " --number={wildcards.round:q} --shard={wildcards.shard:q} --log={log:q}"
        )
