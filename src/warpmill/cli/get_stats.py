import sys
from pathlib import Path

import click

from warpmill._core.errors import WarpmillError
from warpmill.reporting.get_stats import write_tables
from warpmill.reporting.get_stats.results import Grouping, read_workload
from warpmill.reporting.get_stats.statistics import read_statistics, usual_statistics
from warpmill.study.paths import CONFIG, STATS, WORKLOAD
from warpmill.study.study import Study, split_list
from warpmill.study.suites.definitions import NO_ARGUMENTS


# The flags are spelled as get_stats.py spells them, so that a lab's scripts keep their lines.
@click.command()
@click.option("-B", "--benchmark_list", multiple=True, help="Suites and workloads, with commas.")
@click.option("-C", "--configs_list", multiple=True, help="GPUs, with commas.")
@click.option(
    "-r",
    "--run_dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The study's folder.",
)
@click.option(
    "-s", "--stats_yml", type=click.Path(path_type=Path), help="The statistics, as patterns."
)
@click.option("-k", "--per_kernel", is_flag=True, help="Figures for each kernel name.")
@click.option("-K", "--kernel_instance", is_flag=True, help="Figures for each launch.")
@click.option("-R", "--configs_as_rows", is_flag=True, help="GPUs as rows, for the plot scripts.")
@click.option("-I", "--ignore_failures", is_flag=True, help="Take results with missing launches.")
@click.option("-A", "--do_averages", is_flag=True, help="Add each row's mean.")
def command(
    benchmark_list: tuple[str, ...],
    configs_list: tuple[str, ...],
    run_dir: Path,
    stats_yml: Path | None,
    per_kernel: bool,
    kernel_instance: bool,
    configs_as_rows: bool,
    ignore_failures: bool,
    do_averages: bool,
) -> None:
    """Print results in the layout of Accel-Sim's get_stats.py.

    Without -B or -C it takes the workloads or GPUs that the config lists. It simulates nothing.
    """
    study = Study(run_dir)
    workloads = study.spelled_out(benchmark_list or study.config.workloads)
    gpus = split_list(configs_list or study.config.gpus)
    if not (workloads and gpus):
        raise WarpmillError(f"{run_dir / CONFIG}: list workloads and gpus, or give -B and -C")
    statistics = read_statistics(stats_yml) if stats_yml else usual_statistics()
    grouping: Grouping = "launch" if kernel_instance else "kernel" if per_kernel else "run"
    labels = _by_label(study, workloads)
    files = [run_dir / STATS.format(workload=name, gpu=gpu) for name in workloads for gpu in gpus]
    if not any(map(Path.is_file, files)):
        raise WarpmillError(f"{files[0]} is not there; run snakemake first")
    results = {
        label: read_workload(run_dir, name, gpus, grouping, ignore_failures)
        for label, name in labels.items()
    }
    write_tables(sys.stdout, results, gpus, statistics, configs_as_rows, do_averages)


def _by_label(study: Study, workloads: list[str]) -> dict[str, str]:
    by_label: dict[str, str] = {}
    for name in workloads:
        run = study.suite_run(name)
        app, _, variant = name.partition("@")
        if not run and not (study.folder / WORKLOAD.format(workload=name)).is_dir():
            study.app(app)  # a misspelt name gets its near matches
        label = run.label if run else f"{app}/{variant or NO_ARGUMENTS}"
        # The scripts take the first `--` for the start of the kernel's name.
        label = label.replace("--", "__")
        if by_label.setdefault(label, name) != name:
            raise WarpmillError(
                f"{by_label[label]} and {name} would both be {label} in this layout; "
                "export them one at a time with -B"
            )
    return by_label
