from pathlib import Path

import click

from warpmill.study.recordings.packing import add_measurements, pack
from warpmill.study.study import Study


@click.command()
@click.argument("workloads", nargs=-1, required=True)
@click.option(
    "--block-limit", type=click.IntRange(min=1), help="tracing.block_limit, if --config set it."
)
@click.option(
    "--add",
    is_flag=True,
    help="Keep the recording's traces, and add the counters, times and marks that results/ has.",
)
@click.option("--force", is_flag=True, help="Replace a recording even if it holds more.")
def command(workloads: tuple[str, ...], block_limit: int | None, add: bool, force: bool) -> None:
    """Pack captured WORKLOADS into recordings.

    Run it in the study's folder. Each goes to apps/<app>/recording/<variant>/ with every launch
    that has been traced; trace with the sampling method `all` for a complete recording.
    """
    study = Study(Path(), {"tracing": {"block_limit": block_limit}})
    for workload in map(study.workload, workloads):
        if add:
            added = add_measurements(study.folder, workload)
            click.echo(f"{workload.recording}: added {', '.join(added)}")
            continue
        manifest = pack(study.folder, workload, workload.recording, force)
        size = sum((workload.recording / name).stat().st_size for name in manifest.files)
        kind = "complete" if manifest.complete else "partial"
        click.echo(f"{workload.recording}: {kind} recording of {workload.name}, {size:,} bytes")
