"""Why a profile has no kernels, by its export, the program's environment and the program's log."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import log_lines
from warpmill._core.processes import Command
from warpmill.profiling.assembly import NoLaunchesError, plain_function
from warpmill.profiling.sqlite_tables import CALLS, GRAPHS, LAUNCH_CALLS, Tables

# From driver_types.h. The driver's own calls have the same numbers.
_CUDA_ERRORS = {
    2: "out of memory",
    35: "the driver is older than the program's CUDA",
    46: "the device is busy or unavailable",
    100: "no device is visible",
    209: "the program has no code for this GPU; build it for this one",
    222: "the driver is too old for the program's PTX",
}
_NOT_READY = 600  # a query's ordinary answer
_WARNING, _ERROR = 2, 3
# nsys says these of every process without CUDA or NVTX, such as a shell.
_ROUTINE = re.compile("NVTX|No CUDA events collected|might have not been started")
_HIDING = {
    "CUDA_VISIBLE_DEVICES": re.compile(r"\s*(-\d.*)?|none|NoDevFiles"),
    "JAX_PLATFORMS": re.compile("cpu"),
    "JAX_PLATFORM_NAME": re.compile("cpu"),
    "NUMBA_ENABLE_CUDASIM": re.compile("1"),
}
_HIDDEN = "keeps the program from the GPU"
_TELLING = re.compile(
    rf"{_HIDDEN}|\bno (cuda|gpu|nvidia)|fall(ing|s)? ?back to (the )?cpu|\+cpu\b"
    r"|\b(on|using|device\W*) ?(the )?cpu\b|driver.*(too old|insufficient)"
    r"|(cuda|gpu).*(not available|unavailable|not found|error|fail)",
    re.IGNORECASE,
)
_MOST_QUOTED = 3


def by_export(tables: Tables) -> WarpmillError:
    if tables.count(GRAPHS):
        return WarpmillError(
            f"{tables.path}: every kernel ran in a CUDA graph that was traced as a whole;"
            " profile with --cuda-graph-trace=node"
        )
    tables.query("SELECT id FROM StringIds LIMIT 1")  # fails in another program's database
    remarks = (
        f"; nsys says: {text[:300]!r}"
        for severity, text in sorted(tables.rows("DIAGNOSTIC_EVENT", "severity", "text"))[::-1]
        if severity in (_WARNING, _ERROR) and not _ROUTINE.search(text)
    )
    return NoLaunchesError(f"{tables.path}: {_cause(tables)}{next(remarks, '')}")


def _cause(tables: Tables) -> str:
    nsys, driver = tables.nsys_version(), tables.driver_version()
    if lost := tables.calls_without_work():
        versions = f" (this is nsys {nsys}, with driver {driver})" if nsys and driver else ""
        return (
            f"no kernel launches: the program made {lost:,} launch calls, and nsys recorded no "
            f"kernel for them; use an nsys that is as new as the driver{versions}"
        )
    forked = "workers must be spawned, since nsys can miss those that fork without exec"
    if not (calls := tables.count(CALLS)):
        if driver == "0":
            return "no kernel launches: nsys found no NVIDIA driver on that machine"
        return f"no kernel launches, and no CUDA call: the program kept to the CPU, or its {forked}"
    failure = f"""
        SELECT value, {tables.status()} FROM {CALLS} JOIN StringIds ON id = nameId
        WHERE {tables.status()} NOT IN (0, {_NOT_READY})
        ORDER BY nameId IN ({LAUNCH_CALLS}) DESC, start"""
    if failed := tables.query(failure).fetchone():
        function, status = failed
        meaning = f" ({_CUDA_ERRORS[status]})" if status in _CUDA_ERRORS else ""
        return f"no kernel launches: {plain_function(function)} gave CUDA error {status}{meaning}"
    if tables.query(f"SELECT 1 FROM {CALLS} WHERE nameId IN ({LAUNCH_CALLS})").fetchone():
        return "no kernel launches: the program captured a CUDA graph, and never launched it"
    return f"no kernel launches among the program's {calls:,} CUDA calls; if it has any, {forked}"


def note_environment(command: Command, log: Path) -> None:
    """The job that finds the profile empty may run elsewhere, and has only the log."""
    environment = {**os.environ, **command.environment}
    with log.open("a", encoding="utf-8") as stream:
        stream.writelines(
            f"warpmill: {name}={environment[name]!r} {_HIDDEN}\n"
            for name, hiding in _HIDING.items()
            if name in environment and hiding.fullmatch(environment[name])
        )


@contextmanager
def by_log(log: Path) -> Iterator[None]:
    """Add what the program's log says of the GPU to the complaint about an empty profile."""
    try:
        yield
    except NoLaunchesError as error:
        if not log.is_file():
            raise
        telling = {
            line.removeprefix("warpmill: ").strip()[:200]: None
            for line in log_lines(log)
            if not line.startswith("$ ") and _TELLING.search(line[:1000])
        }
        quoted = " and ".join(f'"{line}"' for line in list(telling)[:_MOST_QUOTED])
        evidence = f"{log} says {quoted}" if quoted else f"the program's output is in {log}"
        raise WarpmillError(f"{error}; {evidence}") from error
