"""What a collective costs on the links between the GPUs of one node, once all ranks are there.

As in NCCL's own model, data go round a ring in steps, by the quicker of two protocols.
"""

from collections.abc import Iterable

from warpmill.models.parameters import Parameters

# Each protocol's time to start in ns, and the share of the link that carries its data: one for
# short messages and one for long. Fitted to the H100's results in benchmarks/collectives.py.
_PROTOCOLS = ((5700, 0.3), (17_000, 0.68))


def collective_ns(calls: Iterable[tuple[str, int, int]], gpu: Parameters) -> float:
    """One kernel's time, given the kind, size and ranks of each call that it serves."""
    steps, sent, received = 0, 0.0, 0.0
    for kind, size, ranks in calls:
        its_steps, share = _ring(kind, ranks)
        steps = max(steps, its_steps)
        sent += size * share * (kind != "recv")
        received += size * share * (kind != "send")
    wire_ns = max(sent, received) / gpu.link_gb_per_s
    return steps * gpu.link_latency_ns + min(ns + wire_ns / share for ns, share in _PROTOCOLS)


def _ring(kind: str, ranks: int) -> tuple[int, float]:
    """The steps, and the share of the size that crosses the busiest link."""
    others = ranks - 1
    match kind:
        case "all_reduce":
            return 2 * others, 2 * others / ranks
        case "all_gather" | "reduce_scatter":
            return others, others / ranks
        case "all_to_all" | "gather" | "scatter":
            return 1, others / ranks
        case "broadcast" | "reduce":
            return others, 1
        case _:
            return 1, 1
