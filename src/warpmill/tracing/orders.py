"""What the tracer is told to do: the plan that nvbit/census.h reads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from math import prod

from warpmill.profiling.predecessors import predecessors
from warpmill.profiling.signatures import Signature
from warpmill.traces.kernel import Cut, joined
from warpmill.tracing.matching import Profile


def write_orders(profile: Profile, cuts: Mapping[int, Cut | None], remembers: bool) -> str:
    """Trace the launches of `cuts`, and perhaps remember those that come before them.

    A process cannot know its ordinal until all have run, so each does what any is wanted for, and
    `Profile.pair` picks afterwards.
    """
    lines = set()
    for launch, cut in cuts.items():
        _, signature, occurrence = profile.identify(launch)
        runs = cut.runs(prod(signature.grid)) if cut else ()
        lines.add(_line(signature, "trace", occurrence, len(runs), *chain(*runs)))
    earlier = predecessors(profile.table, list(cuts)).tolist() if remembers else []
    return "".join(sorted(lines)) + "".join(_remembering(profile, earlier))


def _remembering(profile: Profile, launches: list[int]) -> Iterator[str]:
    occurrences = defaultdict(list)
    for _, signature, occurrence in map(profile.identify, launches):
        occurrences[signature].append((occurrence, 1))
    for signature, each in occurrences.items():
        for first, count in joined(tuple(each)):
            yield _line(signature, "remember", first, first + count)


def _line(signature: Signature, *fields: object) -> str:
    name, grid, block = signature
    return "\t".join(map(str, (*fields, *grid, *block, name))) + "\n"
