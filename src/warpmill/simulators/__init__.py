"""Simulators behind one small interface. Importing it loads neither Numba nor NumPy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from warpmill.errors import WarpmillError, unknown
from warpmill.simulators.interface import LaunchResult, Simulator

if TYPE_CHECKING:
    from warpmill.study.config import Config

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
        from warpmill.simulators.accelsim.simulator import AccelSim
        from warpmill.study.config import Config

        return AccelSim(config or Config(), identity)
    if name == "macsim":
        from warpmill.simulators.macsim.simulator import MacSim
        from warpmill.study.config import Config

        return MacSim(config or Config(), identity)
    if name == "gpgpusim":
        raise WarpmillError("GPGPU-Sim runs programs and not traces; ask for the app's stats.csv")
    raise WarpmillError(unknown("simulator", name, SIMULATORS))
