# Not a local rule: Numba compiles for the processor that it runs on.
rule prepare_simulator:
    """Compile the model, or copy an outside simulator's build, once for all jobs."""
    input:
        request=SIMULATION.simulator_request,
    output:
        ready=paths.SIMULATOR,
    log:
        "results/_tools/{simulator}.log",
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_cpu(minutes=10, mem_mb=2000),
    params:
        named_files,
    shell:
        job("simulate.prepare_simulator")


rule simulate_shard:
    """Simulate the sample, or an outside simulator's share of a round. Skips what the store has."""
    input:
        # Its request, the prepared simulator, the traces and the previous round.
        unpack(SIMULATION.shard_inputs),
        plan=paths.PLAN,
        profile=paths.PROFILE,
    output:
        record=paths.SHARD,
    log:
        "results/{workload}/{gpu}/logs/simulate-{round}-{shard}.log",
    conda:
        ENVIRONMENT
    threads: RESOURCES.simulation_cores
    resources:
        **RESOURCES.simulation(),
    params:
        named_files,
    shell:
        job(
            "simulate.simulate_shard",
            number="{wildcards.round}",
            shard="{wildcards.shard}",
            cores="{threads}",
        )
