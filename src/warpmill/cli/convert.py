"""`warpmill convert`: between Accel-Sim's text and .wmt."""

import lzma
import os
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

import click

from warpmill import traces
from warpmill._core.errors import WarpmillError
from warpmill._core.files import replacing
from warpmill.traces.formats import temporary_stream
from warpmill.traces.reader import Trace

_ENDINGS = (".wmt", ".traceg", ".traceg.xz")
# xz's default preset is many times slower.
_XZ_PRESET = 1


@click.command("convert")
@click.argument("source", metavar="IN", type=click.Path(path_type=Path))
@click.argument("target", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--repair", is_flag=True, help="Take the lanes that go on out of each EXIT's mask.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def command(source: Path, target: Path, repair: bool, force: bool) -> None:
    """Convert a trace to .wmt or to Accel-Sim's grouped text.

    IN is a .wmt or Accel-Sim's text, raw or grouped, plain or xz. The ending of OUT chooses the
    format: .wmt, .traceg or .traceg.xz.
    """
    if not target.name.lower().endswith(_ENDINGS):
        raise WarpmillError(f"{target}: the name has to end in {' or '.join(_ENDINGS)}")
    if target.is_dir():
        raise WarpmillError(f"{target}: is a folder")
    # A pattern that matches two traces makes the second one OUT.
    if os.path.lexists(target) and not force:
        raise WarpmillError(f"{target}: exists already; choose another name, or give --force")
    # The system's temporary folder is often small, or held in memory.
    scratch = next(folder for folder in target.absolute().parents if folder.is_dir())
    with ExitStack() as stack:
        trace = stack.enter_context(traces.open_trace(source, scratch))
        if repair:
            trace = _repaired(trace, stack.enter_context(temporary_stream(scratch)))
        with replacing(target) as draft, draft.open("wb") as stream:
            _write(trace, stream, target)


def _repaired(trace: Trace, stream: BinaryIO) -> Trace:
    traces.repair_exits(trace, stream)
    stream.seek(0)
    repaired = Trace(stream, trace.name)
    changed = sum(repaired.kernel.repairs.values()) - sum(trace.kernel.repairs.values())
    click.echo(f"{trace.name}: EXIT masks repaired: {changed}", err=True)
    return repaired


def _write(trace: Trace, stream: BinaryIO, target: Path) -> None:
    ending, kernel = target.suffix.lower(), trace.kernel
    if ending == ".wmt":
        trace.copy_to(stream)
        return
    if ending == ".xz":
        with lzma.open(stream, "wb", preset=_XZ_PRESET) as packed:
            traces.export_text(trace, cast(BinaryIO, packed))
    else:
        traces.export_text(trace, stream)
    if kernel.traced_blocks < kernel.grid_blocks:
        click.echo(
            f"{target}: only {kernel.traced_blocks} of the launch's {kernel.grid_blocks} thread "
            "blocks were traced; Accel-Sim's results will cover those alone",
            err=True,
        )
