import json
from contextlib import nullcontext, suppress
from pathlib import Path

import click

from warpmill._core.errors import WarpmillError
from warpmill.store import Store
from warpmill.store.garbage import alone, remove, results_folders
from warpmill.study.upkeep.garbage import unreferenced


@click.command()
@click.option("--delete", is_flag=True, help="Delete it, after showing it.")
@click.option(
    "--earlier",
    is_flag=True,
    help="Include each workload's earlier profiles and their traces, which only a GPU can remake.",
)
@click.option("--list", "each", is_flag=True, help="Show every path.")
@click.option("--json", "as_json", is_flag=True, help="Print {kind: {path: bytes}} alone.")
def command(delete: bool, earlier: bool, each: bool, as_json: bool) -> None:
    """Show what in the store no result refers to.

    Run it in the study's folder. To let go of a workload or a GPU, delete its folder under results/
    first. While a workflow runs, nothing is deleted.
    """
    store = Store()
    if not store.folder.is_dir():
        raise WarpmillError(f"there is no {store.folder} here; run this in a study's folder")
    with alone(store) if delete else nullcontext():
        found = {
            kind: _sizes(paths)
            for kind, paths in unreferenced(store, results_folders(store), earlier).items()
        }
        if as_json:
            click.echo(json.dumps(found, indent=1))
        else:
            _show(found, each)
        paths = [Path(path) for sizes in found.values() for path in sizes]
        for path in paths if delete else ():
            remove(store, path)
    if not as_json:
        advice = f"`warpmill gc{' --earlier' * earlier} --delete` deletes these."
        done = "Deleted." if delete else advice
        click.echo(done if paths else "Nothing is unreferenced.")


def _sizes(paths: list[Path]) -> dict[str, int]:
    sizes = {}
    for path in paths:
        with suppress(FileNotFoundError):  # the draft of a running job
            sizes[str(path)] = _size_of(path)
    return sizes


def _show(found: dict[str, dict[str, int]], each: bool) -> None:
    for kind, sizes in found.items():
        click.echo(f"{kind:<17}{len(sizes):>9,}{sum(sizes.values()) / 1e6:>14,.3f} MB")
        for path in sizes if each else ():
            click.echo(f"  {path}")


def _size_of(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(map(_size_of, path.iterdir()))
