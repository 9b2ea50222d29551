# With no tracer configured, a workload's recording stands in for the GPU stages.


rule restore_profile:
    """Take the launch table from the recording."""
    input:
        request=CAPTURE.recording_request,
    output:
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
    log:
        "results/{workload}/logs/restore_profile.log",
    wildcard_constraints:
        workload=PROGRAM,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("restore.restore_profile")


rule restore_features:
    """Take counters, basic-block vectors or wall times from the recording."""
    input:
        request=CAPTURE.recording_request,
    output:
        features="results/{workload}/{file}",
    log:
        "results/{workload}/logs/restore_{file}.log",
    wildcard_constraints:
        workload=PROGRAM,
        file=r"counters\.csv|basic_blocks\.json|wall_times\.json",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("restore.restore_features")


rule restore_traces:
    """Unpack the planned launches' traces into the store."""
    input:
        request=CAPTURE.recording_request,
        launches=paths.LAUNCHES,
        plan=paths.PLAN,
    output:
        traces=paths.TRACES,
    log:
        "results/{workload}/logs/restore_traces.log",
    wildcard_constraints:
        workload=PROGRAM,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("restore.restore_traces")
