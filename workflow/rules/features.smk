rule collect_counters:
    """Measure every launch with ncu, for the pka and sieve methods."""
    input:
        program=CAPTURE.program_request,
        build=CAPTURE.build,
        profile=paths.PROFILE,
    output:
        counters=paths.COUNTERS,
        seconds="results/{workload}/runs/counters.json",
    log:
        "results/{workload}/logs/counters.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_gpu(STUDY.config.time_limits.trace),
    params:
        named_files,
    shell:
        job("features.collect_counters")


rule count_basic_blocks:
    """Count every launch's basic blocks with the tracer, for the photon method."""
    input:
        program=CAPTURE.program_request,
        build=CAPTURE.build,
        library=paths.TRACER,
        launches=paths.LAUNCHES,
    output:
        vectors=paths.BASIC_BLOCKS,
        seconds="results/{workload}/runs/basic_blocks.json",
    log:
        "results/{workload}/logs/basic_blocks.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_gpu(STUDY.config.time_limits.trace),
    params:
        named_files,
    shell:
        job("features.count_basic_blocks")


rule time_workload:
    """Time the program with no profiler, and list that beside its time under each."""
    input:
        program=CAPTURE.program_request,
        build=CAPTURE.build,
        profile="results/{workload}/runs/profile.json",
        counters="results/{workload}/runs/counters.json",
        basic_blocks="results/{workload}/runs/basic_blocks.json",
    output:
        times=paths.WALL_TIMES,
    log:
        "results/{workload}/logs/wall_times.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_gpu(STUDY.config.time_limits.profile),
    params:
        named_files,
    shell:
        job("features.time_workload")
