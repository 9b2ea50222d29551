"""Opening a trace in whichever format its content shows."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from warpmill._core.errors import WarpmillError
from warpmill.traces.accelsim.source import open_file, open_text
from warpmill.traces.reader import Trace
from warpmill.traces.wmt.frames import MAGIC

_IN_MEMORY_BYTES = 32 << 20
_MOST_REMARKS = 100


def open_trace(path: Path | str, scratch: Path | None = None) -> Trace:
    """Open a .wmt, or Accel-Sim's text by way of a temporary .wmt."""
    path = Path(path)
    with ExitStack() as on_failure:
        if _is_wmt(path):
            stream = on_failure.enter_context(open_file(path))
        else:
            stream = on_failure.enter_context(temporary_stream(scratch))
            import_trace(path, stream, scratch)
            stream.seek(0)
        trace = Trace(stream, str(path))
        on_failure.pop_all()
    return trace


def import_trace(source: Path, target: BinaryIO, scratch: Path | None = None) -> str:
    """Write the trace in `source`, Accel-Sim's text or a .wmt, as a .wmt; return its digest.

    Large raw text is sorted through a file in `scratch`, by default the system's temporary folder.
    """
    if _is_wmt(source):
        with open_trace(source) as trace:
            trace.copy_to(target)
            return trace.digest
    from warpmill.traces.accelsim.importer import import_text

    return import_text(source, target, scratch)


def is_trace(path: Path) -> bool:
    """Whether the file starts as a trace does. It may still be refused."""
    if not path.is_file():
        return False
    if _is_wmt(path):
        return True
    try:
        with open_text(path) as source:
            while (line := source.peek_line() or "").startswith("#"):
                if source.lines_read > _MOST_REMARKS:
                    break
                source.skip_line()
            return line.startswith("-kernel")
    except WarpmillError:
        return False


def temporary_stream(scratch: Path | None = None) -> BinaryIO:
    """A nameless file, held in memory while it is small."""
    folder = str(scratch) if scratch else None
    return cast(BinaryIO, SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=folder))


def _is_wmt(path: Path) -> bool:
    """A file that is cut or mangled after the signature's letters still counts."""
    with open_file(path) as stream:
        return stream.read(4) == MAGIC[:4]
