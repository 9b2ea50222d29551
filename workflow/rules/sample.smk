rule sample_launches:
    """Choose the launches of the first round, and the reserve for later ones."""
    input:
        request=CAPTURE.sample_request,
        launches=paths.LAUNCHES,
        profile=paths.PROFILE,
        features=CAPTURE.features,
    output:
        plan=paths.PLAN,
    log:
        "results/{workload}/logs/sample.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("sample.sample_launches")
