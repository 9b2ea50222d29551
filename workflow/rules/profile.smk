rule profile_workload:
    """Run the program under nsys, with its child processes and CUDA graph nodes."""
    input:
        program=CAPTURE.program_request,
        build=CAPTURE.build,
    output:
        report=paths.REPORT,
        libraries=paths.LIBRARIES,
        seconds="results/{workload}/runs/profile.json",
    log:
        "results/{workload}/logs/profile.log",
    wildcard_constraints:
        workload=PROGRAM,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_gpu(STUDY.config.time_limits.profile),
    params:
        named_files,
    shell:
        job("profile.profile_workload")
