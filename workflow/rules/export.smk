rule export_profile:
    """Write the profile's kernel launches as CSV, in the order of their launch calls."""
    input:
        program=CAPTURE.program_request,
        report=paths.REPORT,
        libraries=paths.LIBRARIES,
    output:
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
    log:
        "results/{workload}/logs/export.log",
    wildcard_constraints:
        workload=PROGRAM,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("profile.export_profile")
