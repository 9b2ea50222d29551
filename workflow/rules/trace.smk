rule build_tracer:
    """Compile the NVBit tool against the release that tools.nvbit names."""
    input:
        request=CAPTURE.tracer_request,
    output:
        library=paths.TRACER,
        versions=paths.TRACER_VERSIONS,
    log:
        "results/_tools/tracer.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("trace.build_tracer")


rule trace_launches:
    """Trace the planned launches that the store lacks, each matched to its profile row."""
    input:
        request=CAPTURE.trace_request,
        program=CAPTURE.program_request,
        build=CAPTURE.build,
        library=paths.TRACER,
        versions=paths.TRACER_VERSIONS,
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
        plan=paths.PLAN,
    output:
        record=paths.CAPTURE,
    log:
        "results/{workload}/logs/trace.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_gpu(STUDY.config.time_limits.trace),
    params:
        named_files,
    shell:
        job("trace.trace_launches")
