rule build_app:
    """Copy an app's sources, link its data and run its build command."""
    input:
        request=CAPTURE.build_request,
    output:
        build=paths.BUILD,
    log:
        "results/_builds/{app}/build.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("build.build_app")
