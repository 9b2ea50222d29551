"""Noticing damage, so that it is made again: edited outputs, and what the store has lost."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, replacing
from warpmill._core.hashes import hash_file
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.models.requests import ImportRequest, RecordingRequest
from warpmill.store import LostTraceError, Store, TraceRecord, ending_of
from warpmill.study import paths

# Of a list of traces that is no longer true. It still keeps its other traces from `warpmill gc`.
WITHDRAWN = ".withdrawn"
_STATS = Path(paths.STATS).name


@contextmanager
def with_checksums(files: Iterable[Path]) -> Iterator[None]:
    """Around a job, given its files. The absent ones are its outputs: Snakemake deletes those."""
    files = [path for path in files if path.suffix != ".log"]
    outputs = [path for path in files if not path.exists()]
    for path in outputs:
        _checksum_file(path).unlink(missing_ok=True)
    check_unedited(files)
    yield
    for path in filter(Path.is_file, outputs):
        with replacing(_checksum_file(path)) as draft:
            draft.write_text(hash_file(path))


def check_unedited(files: Iterable[Path]) -> None:
    """Snakemake takes an edited output for a newer input, and would build figures from it.

    A file that no job made, such as one that the user put in its place, has no checksum.
    """
    for path in files:
        stored = _checksum_file(path)
        if stored.exists() and path.is_file() and stored.read_bytes() != hash_file(path).encode():
            raise WarpmillError(
                f"{path} was changed after warpmill made it; delete it, and it is made again"
            )


def _checksum_file(path: Path) -> Path:
    return path.parent / ".seals" / path.name


def withdraw_broken_lists(store: Store) -> None:
    """Before the graph is built: take away each traces*.json that names a lost trace.

    Snakemake then makes it again, but only for a target that has something left to simulate.
    """
    for listing in store.results_folder.glob("[!_]*/traces*.json"):
        with suppress(OSError, WarpmillError):
            records: dict[str, TraceRecord] = read_json(listing)["launches"]
            distinct = {(each["digest"], each.get("history")): each for each in records.values()}
            if lost := len({key[0] for key, each in distinct.items() if not store.is_whole(each)}):
                logger.info(
                    f"{listing}: {plural(lost, 'trace is', 'traces are')} gone from the store, "
                    "and will be made again"
                )
                # Tracing is what notices launches that have no trace.
                listing.with_name(listing.name.replace("traces", "capture")).unlink(missing_ok=True)
                listing.replace(listing.with_suffix(WITHDRAWN))
            else:
                listing.with_suffix(WITHDRAWN).unlink(missing_ok=True)


def withdraw_broken_shards(store: Store) -> None:
    """Before the graph is built: take away the records of simulations whose results are lost.

    Snakemake then repeats those jobs for a target that has something left to work out from them.
    """
    stored = store.result_keys()
    for pattern in (paths.SHARD, paths.FULL_SHARD, paths.SWEEP_SHARD):
        records = store.results_folder.parent.glob(re.sub(r"{\w+}", "*", pattern))
        for folder, group in groupby(sorted(records), lambda record: record.parent):
            with suppress(OSError, WarpmillError):
                shards = list(group)
                keys = {key for shard in shards for key in read_json(shard).values()}
                # Reading them all is slow, and so is done only where an estimate is to follow.
                is_due = pattern == paths.SHARD and not folder.with_name(_STATS).exists()
                doubted = keys if is_due else keys - stored
                if lost := [key for key in doubted if not store.result(key)]:
                    gone = plural(len(lost), "result is", "results are")
                    logger.info(f"{folder}: {gone} gone from the store")
                    for shard in shards:
                        shard.unlink()


def sound_trace(store: Store, listing: Path, records: dict[int, TraceRecord], launch: int) -> Path:
    """The launch's trace. If it is lost, it is taken again from where `listing` got it."""
    record = records[launch]
    digest, ending = record["digest"], ending_of(record)
    if store.has_trace(digest, ending):
        return store.record_path(record)
    for source in _fetch_again(store, listing.parent, launch):
        if store.has_trace(digest, ending):
            logger.info(f"took the trace of launch {launch} from {source} again")
            return store.record_path(record)
    # So that one run of the program serves for all that are damaged.
    lost = sum(not store.has_trace(each["digest"], ending_of(each)) for each in records.values())
    raise LostTraceError(
        f"{listing}: the store has lost the traces of {plural(lost)}; run again to retrace them"
    )


def _fetch_again(store: Store, results: Path, launch: int) -> Iterator[Path]:
    """Try each place that the workload was ever served from. The digest tells the right one."""
    from warpmill.study.imported_traces import imported
    from warpmill.study.recordings.unpacking import Recording
    from warpmill.traces import list_trace_folder

    for request in results.glob("requests/recording/*.json"):
        with suppress(WarpmillError):
            folder = RecordingRequest.load(request).folder
            Recording(folder).unpack_traces([launch], store)
            yield folder
    for request in results.glob("requests/import/*.json"):
        with suppress(WarpmillError, IndexError):
            file = list_trace_folder(ImportRequest.load(request).traces)[launch]
            imported(file)
            yield file
