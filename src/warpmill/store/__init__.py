"""The content-addressed store of traces and results, which no rule declares.

    traces/<digest>.wmt           identical traces are stored once
    traces/<digest>.history       what was touched before a launch, under zstd
    traces/<digest>.<ending>      a launch as another simulator's tracer wrote it
    results/<key>.json            one launch on one GPU in one simulator
    captures/<key>/<name>.json    which trace a launch of one profile, or an imported file, has
    captures/<key>/spool/         raw records that wait for post-processing
    accelsim/, macsim/            copies of their builds, and the folders of their runs
    gpgpusim/                     the runs of stages
    hashes/                       remembered hashes of large input files
    damaged/                      traces that failed their check
    locks/results                 a byte of it is locked while a result is being made
    locks/use, studies/           see `garbage.py`

Every file is written under another name and then renamed, so writers need no locks. Every entry is
checked as it is read, and one that fails counts as absent.
"""

import fcntl
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NotRequired, TypedDict, TypeVar, cast

from warpmill._core.errors import WarpmillError
from warpmill._core.files import draft_of, move_folder, replacing, write_json
from warpmill._core.hashes import hash_file, hash_value
from warpmill._core.log import logger
from warpmill.models.results import LaunchResult

if TYPE_CHECKING:
    from warpmill.traces.history import History


# The capture that holds imported files, by the hash of their content.
IMPORTS = "imported"

HISTORY = ".history"

_OWN = ".wmt"
_CHECKSUM = "checksum"

_Entry = TypeVar("_Entry")

# Within a study.
STORE = "results/_store"


class TraceRecord(TypedDict):
    """What jobs know of a trace without opening it."""

    digest: str
    warp_instructions: int
    repairs: dict[str, int]
    history: NotRequired[str]  # its digest
    # Only for a file of another simulator's tracer: see `TraceFile`.
    ending: NotRequired[str]
    facts: NotRequired[dict[str, Any]]


class LostTraceError(WarpmillError):
    """A trace was deleted from the store, or was damaged."""


class Store:
    def __init__(self, study: Path = Path()) -> None:
        self.folder = study / STORE
        self.results_folder = self.folder.parent  # the study's
        self.hashes_folder = self.folder / "hashes"
        self.damaged_folder = self.folder / "damaged"
        self._sound: dict[Path, int] = {}  # the traces checked so far, and their change times

    def trace_path(self, digest: str, ending: str = _OWN) -> Path:
        return self.folder / "traces" / digest[:2] / f"{digest}{ending}"

    def add_trace(self, write: Callable[[BinaryIO], str]) -> TraceRecord:
        """Store the trace that `write` puts in the stream; it returns the digest."""
        with draft_of(self.folder / "traces" / f"new{_OWN}") as draft:
            with draft.open("wb") as stream:
                digest = write(stream)
            self.trace_path(digest).parent.mkdir(exist_ok=True)
            draft.replace(self.trace_path(digest))
        return self.describe(digest)

    def add_file(
        self, file: Path, ending: str, warp_instructions: int, facts: dict[str, Any]
    ) -> TraceRecord:
        """Take in a file of another simulator's tracer, from elsewhere in the store."""
        digest = hash_file(file)
        self.trace_path(digest).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self.trace_path(digest, ending))
        record = TraceRecord(digest=digest, warp_instructions=warp_instructions, repairs={})
        return {**record, "ending": ending, "facts": facts}

    def add_history(self, history: "History") -> str:
        import zstandard

        stored = zstandard.compress(history.to_bytes())
        digest = hashlib.sha256(stored).hexdigest()
        with replacing(self.trace_path(digest, HISTORY)) as draft:
            draft.write_bytes(stored)
        return digest

    def history(self, digest: str | None) -> "History":
        import zstandard

        from warpmill.traces.history import NOTHING_KNOWN, History

        if digest is None:
            return NOTHING_KNOWN
        stored = self.existing_trace(digest, HISTORY).read_bytes()
        return History.from_bytes(zstandard.decompress(stored))

    def is_whole(self, record: TraceRecord) -> bool:
        """Whether all the files that it names are there."""
        has_history = (
            "history" not in record or self.trace_path(record["history"], HISTORY).exists()
        )
        return has_history and self.record_path(record).is_file()

    def describe(self, digest: str) -> TraceRecord:
        from warpmill.traces import open_trace

        with open_trace(self.trace_path(digest)) as trace:
            return TraceRecord(
                digest=digest,
                warp_instructions=trace.counts.warp_instructions,
                repairs=dict(trace.kernel.repairs),
            )

    def has_trace(self, digest: str, ending: str = _OWN) -> bool:
        """Read it all, and set it aside if it is damaged."""
        path = self.trace_path(digest, ending)
        try:
            before = path.stat()
            if self._sound.get(path) == before.st_ctime_ns or _holds(path, digest, ending):
                self._sound[path] = before.st_ctime_ns
                return True
            # Another job may have put a sound one there meanwhile.
            if path.stat().st_ino != before.st_ino:
                return self.has_trace(digest, ending)
            self.damaged_folder.mkdir(exist_ok=True)
            path.replace(self.damaged_folder / path.name)
            logger.info(f"{path} is damaged, and was moved to {self.damaged_folder}")
        except FileNotFoundError:
            pass
        return False

    def existing_trace(self, digest: str, ending: str = _OWN) -> Path:
        path = self.trace_path(digest, ending)
        if not self.has_trace(digest, ending):
            raise LostTraceError(f"{path} is gone from the store; run snakemake to make it again")
        return path

    def record_path(self, record: TraceRecord) -> Path:
        return self.trace_path(record["digest"], ending_of(record))

    def result(self, key: str) -> LaunchResult | None:
        return _read_entry(self.result_path(key), LaunchResult.from_json)

    def add_result(self, key: str, result: LaunchResult) -> None:
        _write_entry(self.result_path(key), result.to_json())

    @contextmanager
    def claim(self, key: str, wait: bool) -> Iterator[bool]:
        """The right to make a result, which is false while another process has it.

        Claims only save work, so where nothing can be locked, all are granted.
        """
        path, is_granted = self.folder / "locks" / "results", True
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            try:
                manner = fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)
                fcntl.lockf(held.enter_context(path.open("ab")), manner, 1, int(key[:7], 16))
            except OSError as error:
                is_granted = not isinstance(error, BlockingIOError)
            yield is_granted

    def captured(self, capture: str, name: int | str) -> TraceRecord | None:
        record = _read_entry(self._capture_folder(capture) / f"{name}.json", _trace_record)
        return record if record and self.is_whole(record) else None

    def add_captured(self, capture: str, name: int | str, record: TraceRecord) -> None:
        _write_entry(self._capture_folder(capture) / f"{name}.json", record)

    def spool_folder(self, capture: str) -> Path:
        return self._capture_folder(capture) / "spool"

    def simulator_folder(self, name: str) -> Path:
        return self.folder / name

    def build_folder(self, simulator: str, build_hash: str) -> Path:
        """The place of a build's copy, named by its files. A damaged one is set aside."""
        folder = self.simulator_folder(simulator) / "builds" / build_hash
        with suppress(FileNotFoundError):
            hashes = {path.name: hash_file(path) for path in folder.iterdir()}
            if not hash_value(hashes).startswith(build_hash):
                logger.info(f"{folder} is damaged, and will be copied again")
                move_folder(folder, self.damaged_folder / build_hash)
        return folder

    def result_keys(self) -> set[str]:
        return {path.stem for path in self.folder.glob("results/*/*.json")}

    def result_path(self, key: str) -> Path:
        return self.folder / "results" / key[:2] / f"{key}.json"

    def _capture_folder(self, capture: str) -> Path:
        return self.folder / "captures" / capture


def ending_of(record: TraceRecord) -> str:
    return record.get("ending", _OWN)


def _holds(path: Path, digest: str, ending: str) -> bool:
    """A file that cannot be read raises: it may be sound, and have cost hours of a GPU."""
    if ending != _OWN:
        return hash_file(path) == digest
    from warpmill.traces import Trace

    with path.open("rb") as stream, suppress(WarpmillError):
        trace = Trace(stream, str(path))
        trace.verify()
        return trace.digest == digest
    return False


def _write_entry(path: Path, entry: Mapping[str, Any]) -> None:
    # As it will be read back, when its keys are all text.
    write_json(path, {**entry, _CHECKSUM: hash_value(json.loads(json.dumps(entry)))})


def _read_entry(path: Path, parse: Callable[[Any], _Entry]) -> _Entry | None:
    try:
        entry = json.loads(path.read_bytes())
        if entry.pop(_CHECKSUM) == hash_value(entry):
            return parse(entry)
    except FileNotFoundError:
        return None
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    logger.info(f"{path} is damaged, and will be made again")
    path.unlink(missing_ok=True)
    return None


def _trace_record(entry: Any) -> TraceRecord:
    if not TraceRecord.__required_keys__ <= entry.keys() <= TraceRecord.__annotations__.keys():
        raise ValueError("not the record of a trace")
    return cast(TraceRecord, entry)
