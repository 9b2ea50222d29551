# Measuring the hardware, and comparing simulations with it.
from warpmill.jobs.rules.hardware import CORRELATION, OVERALL_CORRELATION, HardwareInputs

HARDWARE = HardwareInputs(STUDY)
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
            program=CAPTURE.program_request,
            build=CAPTURE.build,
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
        params:
            named_files,
        shell:
            job("hardware.measure_hardware")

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
        params:
            named_files,
        shell:
            job("restore.restore_hardware")


rule correlate_hardware:
    """Compare each simulated launch with the same launch as measured."""
    input:
        request=HARDWARE.correlate_request,
        tables=HARDWARE.compared,
    output:
        **correlation_files(CORRELATION, "{workload}"),
    log:
        "results/{workload}/{gpu}/logs/correlate.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        named_files,
    shell:
        job("plots.correlate_hardware")


# The same, over the launches of all the listed workloads.
use rule correlate_hardware as correlate_workloads with:
    output:
        **correlation_files(OVERALL_CORRELATION, "All workloads"),
    log:
        "results/_correlation/{gpu}/logs/correlate.log",


rule hardware:
    input:
        HARDWARE.tables,


rule correlate:
    input:
        HARDWARE.correlations,
