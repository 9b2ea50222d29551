"""The `warpmill` command. Each subcommand is the `command` of the module with its name."""

import ast
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules

import click

from warpmill import __version__
from warpmill._core.exits import plain_errors, start_lean


class _Commands(click.Group):
    """Imports only the subcommand that runs: Numba and pandas each take most of a second."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(_module(cmd_name)).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in self.list_commands(ctx)])


def _module(command: str) -> str:
    return f"{__name__}.{command.replace('-', '_')}"


def _summary(command: str) -> str:
    """The first paragraph of a subcommand's help, read without importing it."""
    spec = find_spec(_module(command))
    assert spec and spec.origin
    nodes = ast.parse(Path(spec.origin).read_bytes()).body
    (function,) = (n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == "command")
    return " ".join((ast.get_docstring(function) or "").partition("\n\n")[0].split())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def warpmill() -> None:
    """From a CUDA or PyTorch program to simulated GPU performance with error bars."""


def main() -> None:
    start_lean()
    with plain_errors():
        warpmill(prog_name="warpmill")
