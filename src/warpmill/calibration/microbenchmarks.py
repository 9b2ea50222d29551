"""Building and running the programs of apps/calibrate on an idle card."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import GrowingFile
from warpmill._core.log import logger
from warpmill._core.processes import Command
from warpmill.calibration.fit import Loop, Measured
from warpmill.calibration.nvml import Card, mean_watts
from warpmill.sources import PROJECT

_SOURCES = PROJECT / "apps" / "calibrate"
_TIMING, _ENERGY = "calibrate", "energy"
_TIMING_RUNS = 5
_RESTING_SECONDS = 2
_TIME_LIMIT = 600


def measure(card: Card, nvcc: Path, log: Path) -> Measured:
    if card.processes() or card.busy_percent():
        raise WarpmillError(f"another program is using the {card.name()}; calibrate it when idle")
    card.joules()  # A card without the counter fails here, and not minutes later.
    with TemporaryDirectory(prefix="warpmill-") as scratch:
        folder = Path(scratch)
        logger.info(f"compiling the microbenchmarks for the {card.name()}")
        _build(folder, nvcc, card.compute_capability(), log)
        # Before any program has woken it.
        with card.metered() as readings:
            time.sleep(_RESTING_SECONDS)
        resting_w = mean_watts(readings, 0, time.monotonic())
        return Measured(
            card=card.name(),
            compute_capability=card.compute_capability(),
            power_limit_w=card.power_limit_w(),
            resting_w=resting_w,
            timing=_time(card, folder / _TIMING, log),
            loops=_meter(card, folder / _ENERGY, log),
        )


def _build(folder: Path, nvcc: Path, capability: int, log: Path) -> None:
    # nvcc hands its arguments to a shell, so it is shown no path that the user chose.
    (folder / "sources").symlink_to(_SOURCES)
    # Only this target has Hopper's wgmma.
    target = "90a" if capability == 90 else capability
    options = ["-O3", "-std=c++17", f"-gencode=arch=compute_{target},code=sm_{target}"]

    def build(program: str) -> None:
        command = Command([nvcc, *options, "-o", program, f"sources/{program}.cu"], folder)
        processes.run(command, "compiling the microbenchmarks", log, _TIME_LIMIT)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, (_TIMING, _ENERGY)))


def _time(card: Card, program: Path, log: Path) -> dict[str, list[float]]:
    values = defaultdict(list)
    for run in range(1, _TIMING_RUNS + 1):
        logger.info(f"timing: run {run} of {_TIMING_RUNS}")
        for name, value in yaml.safe_load(_run(card, program, log))["parameters"].items():
            values[name].append(float(value))
    return dict(values)


def _meter(card: Card, program: Path, log: Path) -> list[Loop]:
    logger.info("energy: about 70 s")
    with card.metered() as readings:
        printed = map(json.loads, _run(card, program, log, shows_loops=True).splitlines())
    return [
        Loop(
            name=each["name"],
            watts=mean_watts(readings, each["start"], each["end"]),
            mhz=each["mhz"],
            rates=each["rates"],
        )
        for each in printed
    ]


def _run(card: Card, program: Path, log: Path, shows_loops: bool = False) -> str:
    output = GrowingFile(program.with_suffix(".txt"))
    output.path.unlink(missing_ok=True)

    def watch() -> bool:
        if card.processes() > 1:
            raise WarpmillError(f"another program began to use the {card.name()}; try again")
        for line in b"".join(output.new_lines()).splitlines() if shows_loops else ():
            logger.info(f"energy: {json.loads(line)['name']}")
        return False

    command = Command([program], stdout=output.path)
    processes.run(command, "a microbenchmark", log, _TIME_LIMIT, watch)
    return output.path.read_text()
