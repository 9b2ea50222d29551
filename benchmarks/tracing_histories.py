"""What capturing the history of each sampled launch adds to the time and disk of tracing.

    python benchmarks/tracing_histories.py STUDY/results/WORKLOAD -- python script.py

The workload must have been traced in that study, on this machine. Its plan is traced twice more.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tracing import peak_disk_use
from warpmill import read_profile
from warpmill._core.processes import Command
from warpmill.sampling import Plan
from warpmill.study import paths
from warpmill.tracing.capture import capture
from warpmill.tracing.injection import in_place
from warpmill.tracing.spool import Spool, expected_peak_bytes
from warpmill.tracing.traced_run import Tracer

BLOCK_LIMIT, SECONDS = 20_000, 3600


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("command", nargs=-1, required=True)
def main(results, command):
    table, plan = read_profile(results / "launches.csv"), results / "plan.json"
    ids, seconds = Plan.read(plan).traced, []
    library = results.absolute().parents[1] / paths.TRACER
    expected, program = expected_peak_bytes(table, ids, BLOCK_LIMIT), in_place(Command(command))
    for remembers in (False, True):
        tracer = Tracer(library, BLOCK_LIMIT, SECONDS, check_disk=False, remembers=remembers)
        with TemporaryDirectory(dir=results) as folder, peak_disk_use(Path(folder)) as peak:
            spool, started_at = Spool(Path(folder)), time.monotonic()
            outcome = capture(tracer, program, table, ids, spool, results / "bench.log")
            seconds.append(time.monotonic() - started_at)
        if outcome.missing:
            raise click.ClickException(f"not traced: {outcome.missing}")
        click.echo(
            f"{results.name}: {len(ids)} launches {'with' if remembers else 'without'} histories: "
            f"{seconds[-1]:.1f} s, {seconds[-1] / seconds[0] - 1:+.0%}; peak on disk "
            f"{peak.result() / 1e6:.0f} MB, estimated {expected / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
