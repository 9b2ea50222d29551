# The tracers of other simulators, whose files go to those simulators as they are.


rule trace_foreign:
    """Trace the planned launches with Accel-Sim's or MacSim's own tracer."""
    input:
        request=CAPTURE.external_request,
        program=CAPTURE.program_request,
        build=CAPTURE.build,
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
        plan=paths.PLAN,
    output:
        record=paths.EXTERNAL_CAPTURE,
    log:
        "results/{workload}/logs/trace-{tracer}.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_gpu(STUDY.config.time_limits.trace),
    params:
        named_files,
    shell:
        job("trace.trace_foreign")


rule postprocess_foreign:
    """Check that tracer's files and put them in the store, Accel-Sim's grouped by its own tool."""
    input:
        record=paths.EXTERNAL_CAPTURE,
    output:
        traces=paths.EXTERNAL_TRACES,
    log:
        "results/{workload}/logs/postprocess-{tracer}.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **RESOURCES.on_cpu(minutes=120, mem_mb=16000),
    params:
        named_files,
    shell:
        job("postprocess.postprocess_foreign", threads="{threads}")
