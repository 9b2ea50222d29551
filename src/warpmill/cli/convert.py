"""`warpmill convert`: between Accel-Sim's text and .wmt."""

import lzma
import os
import re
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
_NEEDS_VERSION_6 = re.compile(r".GMMA|SYNCS|UBLK|UTMA")


@click.command("convert")
@click.argument("source", metavar="IN", type=click.Path(path_type=Path))
@click.argument("target", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--repair", is_flag=True, help="Take the lanes that go on out of each EXIT's mask.")
@click.option(
    "--trace-version",
    "version",
    type=click.IntRange(5, 6),
    help="Write this version of the text: 6 for Accel-Sim 2.0, or 5 for earlier releases.",
)
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def command(source: Path, target: Path, repair: bool, version: int | None, force: bool) -> None:
    """Convert a trace to .wmt or to Accel-Sim's grouped text.

    IN is a .wmt, a .tracez, or Accel-Sim's text, raw or grouped, plain or xz. The ending of OUT
    chooses the format: .wmt, .traceg or .traceg.xz.
    """
    if not target.name.lower().endswith(_ENDINGS):
        raise WarpmillError(f"{target}: the name has to end in {' or '.join(_ENDINGS)}")
    if version and target.suffix.lower() == ".wmt":
        raise WarpmillError(f"{target}: --trace-version is for Accel-Sim's text, and not for .wmt")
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
            _write(trace, stream, target, version)


def _repaired(trace: Trace, stream: BinaryIO) -> Trace:
    traces.repair_exits(trace, stream)
    stream.seek(0)
    repaired = Trace(stream, trace.name)
    changed = sum(repaired.kernel.repairs.values()) - sum(trace.kernel.repairs.values())
    click.echo(f"{trace.name}: EXIT masks repaired: {changed}", err=True)
    return repaired


def _write(trace: Trace, stream: BinaryIO, target: Path, version: int | None) -> None:
    ending, kernel = target.suffix.lower(), trace.kernel
    if ending == ".wmt":
        trace.copy_to(stream)
        return
    if ending == ".xz":
        with lzma.open(stream, "wb", preset=_XZ_PRESET) as packed:
            traces.export_text(trace, cast(BinaryIO, packed), version=version)
    else:
        traces.export_text(trace, stream, version=version)
    from_sass = (each.opcode for each in trace.code if each.destinations is None)
    if not version and any(map(_NEEDS_VERSION_6.match, from_sass)):
        advice = "Accel-Sim runs Hopper's asynchronous instructions only with --trace-version 6"
        click.echo(f"{target}: {advice}", err=True)
    if kernel.traced_blocks < kernel.grid_blocks:
        click.echo(
            f"{target}: only {kernel.traced_blocks} of the launch's {kernel.grid_blocks} thread "
            "blocks were traced; Accel-Sim's results will cover those alone",
            err=True,
        )
