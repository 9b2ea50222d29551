rule postprocess_traces:
    """Group the raw records by warp, into .wmt files in the store."""
    input:
        record=paths.CAPTURE,
        launches=paths.LAUNCHES,
    output:
        traces=paths.TRACES,
    log:
        "results/{workload}/logs/postprocess.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **RESOURCES.on_cpu(minutes=60, mem_mb=8000),
    params:
        named_files,
    shell:
        job("postprocess.postprocess_traces", threads="{threads}")
