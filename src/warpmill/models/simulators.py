"""What is known of each simulator without loading it."""

from typing import NamedTuple


class SimulatorKind(NamedTuple):
    title: str
    cache_starts: tuple[str, ...]  # those that it can honour; the first is its default in a study
    # Its class, as module:name below `warpmill.simulators`. One that runs programs has none.
    implementation: str = ""
    # An outside simulator is the user's own build: a process that runs under limits.
    is_outside: bool = True
    # Near the slow end of what it was measured at.
    warp_instructions_per_second: float = 1000
    seconds_per_launch: float = 10
    tracer: str = ""  # the tracer that comes with it
    needs_its_tracer: bool = False  # or else it takes warpmill's traces too
    tracer_serves_others: bool = False  # what it writes can be made warpmill's traces
    # What became of `Gpu.ignored`.
    ignored_note: str = "the built-in model ignores {count} options of {gpu}"

    @property
    def runs_programs(self) -> bool:
        return not self.implementation

    def seconds_to_allow(self, warp_instructions: int) -> float:
        return warp_instructions / self.warp_instructions_per_second + self.seconds_per_launch


SIMULATORS = {
    "builtin": SimulatorKind(
        "the built-in model",
        ("history", "warm", "cold", "sequence"),
        "builtin:Builtin",
        is_outside=False,
        warp_instructions_per_second=500_000,
        seconds_per_launch=0.1,
    ),
    "accelsim": SimulatorKind(
        "Accel-Sim",
        ("cold", "sequence"),
        "accelsim.simulator:AccelSim",
        tracer="accelsim",
        tracer_serves_others=True,
    ),
    "macsim": SimulatorKind(
        "MacSim",
        ("cold",),
        "macsim.simulator:MacSim",
        warp_instructions_per_second=300,
        tracer="macsim",
        needs_its_tracer=True,
        ignored_note="{count} parameters of {gpu} are left to MacSim's own params.in",
    ),
    "gpgpusim": SimulatorKind("GPGPU-Sim", ("sequence",)),
}
