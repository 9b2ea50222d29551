"""Simulators behind one small interface. Importing it loads neither Numba nor NumPy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.results import LaunchResult
from warpmill.simulators.interface import Simulator

if TYPE_CHECKING:
    from warpmill.models.config import Config


__all__ = ["CACHE_STARTS", "SIMULATORS", "LaunchResult", "Simulator", "get_simulator"]

# The starts that each simulator can honour. The first is its default in a study.
CACHE_STARTS = {
    "builtin": ("history", "warm", "cold", "sequence"),
    "accelsim": ("cold", "sequence"),
    "macsim": ("cold",),
    "gpgpusim": ("sequence",),
}
SIMULATORS = tuple(CACHE_STARTS)


def get_simulator(
    name: str, config: "Config | None" = None, identity: Mapping[str, str] | None = None
) -> Simulator:
    """An outside simulator needs `config`. Given an `identity`, it is that build and no later."""
    if name == "builtin":
        from warpmill.simulators.builtin import SIMULATOR

        return SIMULATOR
    if name == "accelsim":
        from warpmill.models.config import Config
        from warpmill.simulators.accelsim.simulator import AccelSim

        return AccelSim(config or Config(), identity)
    if name == "macsim":
        from warpmill.models.config import Config
        from warpmill.simulators.macsim.simulator import MacSim

        return MacSim(config or Config(), identity)
    if name == "gpgpusim":
        raise WarpmillError("GPGPU-Sim runs programs and not traces; ask for the app's stats.csv")
    raise WarpmillError(unknown("simulator", name, SIMULATORS))


class _Pace(NamedTuple):
    instructions_per_second: float  # of warps
    seconds_per_launch: float


# Near the slow end of what each simulator was measured at.
_PACES = {"builtin": _Pace(500_000, 0.1), "accelsim": _Pace(1000, 10), "macsim": _Pace(300, 10)}


def seconds_to_allow(simulator: str, warp_instructions: int) -> float:
    pace = _PACES[simulator]
    return warp_instructions / pace.instructions_per_second + pace.seconds_per_launch
