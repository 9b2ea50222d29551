# For apps that name a folder of Accel-Sim traces in place of a command.


rule list_traces:
    """Make the launch table, from the app's profile or else from the traces' headers."""
    input:
        request=CAPTURE.import_request,
    output:
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
    log:
        "results/{workload}/logs/list_traces.log",
    wildcard_constraints:
        workload=IMPORTED,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("imports.list_traces")


rule import_traces:
    """Convert the planned launches' traces into the store."""
    input:
        request=CAPTURE.import_request,
        launches=paths.LAUNCHES,
        plan=paths.PLAN,
    output:
        traces=paths.TRACES,
    log:
        "results/{workload}/logs/import_traces.log",
    wildcard_constraints:
        workload=IMPORTED,
    conda:
        ENVIRONMENT
    resources:
        **RESOURCES.on_cpu(minutes=120, mem_mb=2000),
    params:
        named_files,
    shell:
        job("imports.import_traces")
