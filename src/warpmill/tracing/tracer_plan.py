"""What the tracer is told to do: the plan that nvbit/census.h reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from math import prod

import numpy as np

from warpmill.profiling.signatures import Signature
from warpmill.profiling.table import WINNING_TRIAL
from warpmill.traces.kernel import Cut, joined
from warpmill.tracing.matching import Profile, any_shape


def tracer_plan(
    profile: Profile, cuts: Mapping[int, Cut | None], remembered: Iterable[int], block_limit: int
) -> str:
    """Trace the launches of `cuts`, and log the memory that the `remembered` ones touch.

    A process cannot know its ordinal until all have run, so each does what any is wanted for, and
    `Profile.pair` picks afterwards.
    """
    lines = {_line(any_shape(name), "vary", 0, block_limit) for name in profile.varying}
    for launch, cut in cuts.items():
        _, signature, occurrence = profile.identify(launch)
        runs = cut.runs(prod(signature.grid)) if cut else ()
        lines.add(_line(signature, "trace", occurrence, len(runs), *chain(*runs)))
    lines.update(_ranges(profile, "remember", remembered))
    lines.update(_ranges(profile, "win", np.flatnonzero(profile.table.tuning == WINNING_TRIAL)))
    return "".join(sorted(lines))


def _ranges(profile: Profile, verb: str, launches: Iterable[int]) -> Iterator[str]:
    occurrences = defaultdict(list)
    for _, signature, occurrence in map(profile.identify, launches):
        occurrences[signature].append((occurrence, 1))
    for signature, each in occurrences.items():
        for first, count in joined(tuple(each)):
            yield _line(signature, verb, first, first + count)


def _line(signature: Signature, *fields: object) -> str:
    name, grid, block = signature
    return "\t".join(map(str, (*fields, *grid, *block, name))) + "\n"
