"""What the model had to assume in a run, for the record of its provenance."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from warpmill.timing import opcodes
from warpmill.timing.engine import Run
from warpmill.timing.ops import Action, Op
from warpmill.timing.staging import Launch
from warpmill.timing.tables import NONE

# They count assumptions, and so are reported here and not as statistics.
ASSUMPTION_COUNTERS = ("forced_releases", "polls_skipped")


def list_assumptions(launch: Launch, run: Run, capability: int) -> list[dict[str, Any]]:
    """Counts are of the warp instructions that were simulated, or of events."""
    counts: Counter[tuple[str, str, str]] = Counter()
    instructions = zip(launch.code, run.program.ops, run.program.classes, run.executed, strict=True)
    for instruction, op, kind, executed in instructions:
        for assumption in _about(instruction.opcode, kind, op, capability):
            counts[assumption] += executed
    if launch.kernel.binary_version != capability:
        compiled_for = f"sm_{launch.kernel.binary_version} code"
        runs = f"runs as traced on the pipes of sm_{capability}"
        counts["generation", compiled_for, runs] = sum(run.executed)
    never_opened = "forced_release", "a barrier that its trace never opens", "opens when all wait"
    counts[never_opened] = run.counters["forced_releases"]
    counts["spin", "a loop that polls an mbarrier", "runs once"] = run.counters["polls_skipped"]
    return [
        {"kind": kind, "what": what, "assumed": assumed, "count": count}
        for (kind, what, assumed), count in sorted(counts.items())
        if count
    ]


def _about(
    opcode: str, kind: opcodes.OpClass, op: Op, capability: int
) -> Iterator[tuple[str, str, str]]:
    base, known = opcode.partition(".")[0], opcodes.known_class(opcode)
    if known is None:
        yield "unknown_opcode", base, kind.name
    elif kind is opcodes.TEXTURE or kind is not known:
        yield "no_address", base, kind.name
    if capability not in opcodes.GENERATIONS.get(base, [capability]):
        yield "generation", base, f"{kind.name}, though sm_{capability} has no such instruction"
    if (
        kind.action in (Action.BULK_LOAD, Action.BULK_STORE)
        and op.global_vector == op.tensor_copy == NONE
    ):
        yield "no_address", base, "a tile of its own, sized by how shared memory is used"
    elif kind.action == Action.MBARRIER_WAIT and op.number == op.number_vector == NONE:
        yield "no_parity", base, "waits for a buffer's first load alone"
    elif op.never_waits:
        yield "cluster", base, "does not wait for work that a cluster's first block hands out"
