"""Reading the card through NVML, which comes with its driver. Nothing here changes a setting."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from warpmill._core.errors import WarpmillError

# The energy counter moves about every 100 ms, and what matters is when.
_POLL_SECONDS = 0.002
_INSUFFICIENT_SIZE = 7


class Reading(NamedTuple):
    seconds: float  # by time.monotonic()
    joules: float


class Card:
    """The one that a CUDA program would use."""

    def __init__(self) -> None:
        try:
            cuda, self._nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
        except OSError as error:
            raise WarpmillError(f"this needs a GPU and NVIDIA's driver: {error}") from error
        bus, self._handle = ctypes.create_string_buffer(32), ctypes.c_void_p()
        if status := cuda.cuInit(0) or cuda.cuDeviceGetPCIBusId(bus, len(bus), 0):
            raise WarpmillError(f"CUDA finds no GPU (error {status})")
        self._nvml.nvmlErrorString.restype = ctypes.c_char_p
        self._call("nvmlInit_v2")
        self._call("nvmlDeviceGetHandleByPciBusId_v2", bus, ctypes.byref(self._handle))

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._nvml, function)(*arguments):
            raise WarpmillError(f"{function}: {self._nvml.nvmlErrorString(status).decode()}")

    def _numbers(self, what: str, count: int = 1) -> list[int]:
        results = [ctypes.c_uint64() for _ in range(count)]
        self._call(f"nvmlDeviceGet{what}", self._handle, *map(ctypes.byref, results))
        return [result.value for result in results]

    def name(self) -> str:
        text = ctypes.create_string_buffer(96)
        self._call("nvmlDeviceGetName", self._handle, text, len(text))
        return text.value.decode()

    def compute_capability(self) -> int:
        major, minor = self._numbers("CudaComputeCapability", count=2)
        return 10 * major + minor

    def power_limit_w(self) -> float:
        return self._numbers("EnforcedPowerLimit")[0] / 1000

    def processes(self) -> int:
        """How many compute on it."""
        count = ctypes.c_uint()
        listed = self._nvml.nvmlDeviceGetComputeRunningProcesses_v3
        is_too_many = listed(self._handle, ctypes.byref(count), None) == _INSUFFICIENT_SIZE
        return count.value if is_too_many else 0

    def busy_percent(self) -> int:
        """For how much of the last second or less a kernel ran."""
        return self._numbers("UtilizationRates")[0] & 0xFFFF_FFFF

    def joules(self) -> float:
        return self._numbers("TotalEnergyConsumption")[0] / 1000

    @contextmanager
    def metered(self) -> Iterator[list[Reading]]:
        """A list that gains a reading whenever the energy counter moves."""
        readings: list[Reading] = []
        done = threading.Event()

        def poll(last: float) -> None:
            while not done.wait(_POLL_SECONDS):
                joules, seconds = self.joules(), time.monotonic()
                if joules != last:
                    readings.append(Reading(seconds, joules))
                last = joules

        thread = threading.Thread(target=poll, args=(self.joules(),))
        thread.start()
        try:
            yield readings
        finally:
            done.set()
            thread.join()


def mean_watts(readings: list[Reading], start: float, end: float) -> float:
    """The slope of a line through the readings between these times."""
    within = [(each.seconds, each.joules) for each in readings if start <= each.seconds <= end]
    if len(within) < 3:
        raise WarpmillError(f"the card's energy counter hardly moved in {end - start:.1f} s")
    seconds, joules = (np.array(within) - within[0]).T
    return float(np.polyfit(seconds, joules, 1)[0])
