# Measuring the hardware, and comparing simulations with it.
from warpmill.jobs.rules.hardware import CORRELATION, OVERALL_CORRELATION, HardwareInputs

HARDWARE = HardwareInputs(STUDY, workflow)
HARDWARE_TABLE = report(
    paths.HARDWARE,
    caption="../report/hardware.rst",
    category="Hardware",
    subcategory="{workload}",
    labels={"GPU": "Measured", "Content": "Counters"},
)


if HARDWARE.is_measured and not STUDY.is_live:

    include: "build.smk"


if HARDWARE.is_measured:

    rule measure_hardware:
        """Run the program under ncu, nsys or nvprof, and tabulate the sampled launches."""
        input:
            request=HARDWARE.measure_request,
            program=STUDY.program_request,
            build=STUDY.build,
            launches=paths.LAUNCHES,
            plan=HARDWARE.plan,
        output:
            hardware=HARDWARE_TABLE,
        log:
            "results/{workload}/logs/hardware.log",
        conda:
            ENVIRONMENT
        resources:
            **RESOURCES.on_gpu(HARDWARE.settings.time_limit * HARDWARE.settings.repeats),
        shell:
            STAGE
            + (
                "hardware.measure_hardware --request={input.request:q}"
                " --program={input.program:q} --build={input.build:q}"
                " --launches={input.launches:q} --plan={input.plan:q}"
                " --hardware={output.hardware:q} --log={log:q}"
            )

else:

    rule restore_hardware:
        """Take the hardware's statistics from the recording."""
        input:
            request=HARDWARE.recording_request,
        output:
            hardware=HARDWARE_TABLE,
        log:
            "results/{workload}/logs/restore_hardware.log",
        localrule: True
        conda:
            ENVIRONMENT
        shell:
            STAGE
            + (
                "restore.restore_hardware --request={input.request:q}"
                " --hardware={output.hardware:q} --log={log:q}"
            )


rule correlate_hardware:
    """Compare each simulated launch with the same launch as measured."""
    input:
        request=HARDWARE.correlate_request,
        tables=HARDWARE.compared,
    output:
        summary=report(
            f"{CORRELATION}.csv",
            caption="../report/correlation.rst",
            category="Hardware",
            subcategory="{workload}",
            labels={"GPU": "{gpu}", "Content": "Errors"},
        ),
        png=report(
            f"{CORRELATION}.png",
            caption="../report/scatter.rst",
            category="Hardware",
            subcategory="{workload}",
            labels={"GPU": "{gpu}", "Content": "Scatter plots"},
        ),
        pdf=f"{CORRELATION}.pdf",
        launches=f"{CORRELATION}_launches.csv",
    log:
        "results/{workload}/{gpu}/logs/correlate.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/correlate_hardware.py"


rule correlate_workloads:
    """The same, over the launches of all the listed workloads."""
    input:
        request=HARDWARE.correlate_request,
        tables=HARDWARE.compared,
    output:
        summary=report(
            f"{OVERALL_CORRELATION}.csv",
            caption="../report/correlation.rst",
            category="Hardware",
            subcategory="All workloads",
            labels={"GPU": "{gpu}", "Content": "Errors"},
        ),
        png=report(
            f"{OVERALL_CORRELATION}.png",
            caption="../report/scatter.rst",
            category="Hardware",
            subcategory="All workloads",
            labels={"GPU": "{gpu}", "Content": "Scatter plots"},
        ),
        pdf=f"{OVERALL_CORRELATION}.pdf",
        launches=f"{OVERALL_CORRELATION}_launches.csv",
    log:
        "results/_correlation/{gpu}/logs/correlate.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/correlate_hardware.py"


rule hardware:
    input:
        HARDWARE.tables,


rule correlate:
    input:
        HARDWARE.correlations,
