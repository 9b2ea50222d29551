rule convert_traces:
    """Make .wmt files of what Accel-Sim's tracer wrote, for the built-in model and recordings."""
    input:
        theirs=CAPTURE.convertible_traces,
        launches=paths.LAUNCHES,
    output:
        traces=paths.TRACES,
    log:
        "results/{workload}/logs/convert_traces.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_cpu(minutes=120, mem_mb=2000),
    params:
        named_files,
    shell:
        job("postprocess.convert_traces")
