"""The `warpmill` command. Each subcommand is the `command` of the module with its name."""

import os
from importlib import import_module
from pkgutil import iter_modules

import click

from warpmill import __version__
from warpmill._core.exits import plain_errors


class _Commands(click.Group):
    """Imports only the subcommand that runs: Numba and pandas each take most of a second."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def warpmill() -> None:
    """From a CUDA or PyTorch program to simulated GPU performance with error bars."""


def main() -> None:
    # Nothing here multiplies large matrices, and starting a thread pool slows every job.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with plain_errors():
        warpmill(prog_name="warpmill")
