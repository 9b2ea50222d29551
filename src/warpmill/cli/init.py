"""`warpmill init`: a study folder, ready for Snakemake."""

import shlex
from pathlib import Path

import click

from warpmill.study.create import create_study

_EXAMPLE = "results/torch_mm/SM7_QV100/stats.csv"


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
def command(folder: Path) -> None:
    """Make DIR a study, with a config, profiles and the example apps.

    Files that are already there are kept as they are, so running it again only adds what is
    missing. The rules stay in the installed package, and follow its upgrades.
    """
    written, kept = create_study(folder)
    for path in kept:
        click.echo(f"kept your {path}")
    click.echo(f"{folder} is a study (new files: {len(written)}). Next:")
    click.echo(f"  cd {shlex.quote(str(folder))} && snakemake --cores 8 {_EXAMPLE}")
