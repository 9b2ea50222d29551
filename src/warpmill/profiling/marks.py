"""Tying each launch to the PyTorch operator, module and phase that made it.

Marks are NVTX ranges: those of PyTorch's `emit_nvtx`, and the modules' from the Python hook.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.python_hook.warpmill_marks import MODULE
from warpmill.profiling.regions import ID_BITS, RANGE, open_ranges
from warpmill.profiling.sqlite_tables import Tables
from warpmill.profiling.table import MARKS, Integers, Labels

# SQL, of a row of `Tables.ranges`.
IS_MARK = f"(instr(label, ', op_id = ') OR label GLOB '{MODULE}*')"

_EVALUATION = "autograd::engine::evaluate_function: "
_OPERATOR = re.compile(r"(.*?)(?:, seq = \d+)?, op_id = \d+(?:, sizes = ([][\d, ]*))?", re.DOTALL)
_SHAPE = re.compile(r"\[\d[\d, ]*\]")
# The texts of ranges that are made up here. The module's path follows the second.
_FORWARD, _BACKWARD = "warpmill forward", "warpmill backward: "

# In place of an operator's sequence number, which it shares with its node in the backward pass.
_UNNUMBERED, _IS_MODULE, _IS_EVALUATION = -1, -2, -3
_MARK = np.dtype([*RANGE.descr, ("number", "i8")])


def read_marks(export: Tables, times: Integers, threads: Integers) -> dict[str, Labels]:
    """The launch table's columns of marks, given each launch's call. Empty if there are none."""
    marks = np.fromiter(_useful_marks(export, times), _MARK)
    if not len(marks):
        return {}
    ranges = np.concatenate([marks[marks["number"] != _IS_EVALUATION], *_passes(marks)])
    stacks = open_ranges(times, threads, ranges, across_threads=False)
    labels = zip(*map(_labels, stacks.strings), strict=True)
    return {name: Labels(each, stacks.codes) for name, each in zip(MARKS, labels, strict=True)}


def _useful_marks(export: Tables, times: Integers) -> Iterator[tuple[Any, ...]]:
    """Most operators launch nothing, and there may be twenty for each that does."""
    export.query("CREATE TEMP TABLE launch_calls (time INTEGER PRIMARY KEY)")
    export.query_each("INSERT INTO launch_calls VALUES (?)", np.unique(times)[:, None].tolist())
    holds = 'EXISTS (SELECT 1 FROM launch_calls WHERE time BETWEEN start AND "end")'
    is_named = f"(label GLOB '{MODULE}*' OR {holds})"
    number = f"""CASE
        WHEN label GLOB '{MODULE}*' THEN {_IS_MODULE}
        WHEN label GLOB '{_EVALUATION}*' THEN {_IS_EVALUATION}
        WHEN instr(label, ', seq = ') THEN CAST(substr(label, instr(label, ', seq = ') + 8) AS INT)
        ELSE {_UNNUMBERED} END"""
    useful = f"({number} != {_UNNUMBERED} OR {holds}) AND {IS_MARK}"
    for start, end, thread, pushed, text, its_number in export.ranges(
        useful, f"iif({is_named}, label, '')", number
    ):
        yield start, end, thread, pushed, text and _without_numbers(text), its_number


def _without_numbers(text: str) -> str:
    """So that the calls of one operator share a text. A tab comes before the sizes."""
    found = _OPERATOR.match(text)
    return sys.intern(f"{found[1]}\t{found[2] or ''}" if found else text)


def _passes(marks: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Ranges around the forward operators, and around their nodes in the backward pass."""
    numbered = marks[(marks["number"] >= 0) | (marks["number"] == _IS_EVALUATION)]
    numbered = numbered[np.lexsort((-numbered["end"], numbered["start"]))]
    origins = _origins(numbered)
    backward, forward = numbered[list(origins)], numbered[list(origins.values())]
    modules = marks[marks["number"] == _IS_MODULE]
    stacks = open_ranges(forward["start"], forward["thread"], modules, across_threads=False)
    texts = [_BACKWARD + stack.rpartition(MODULE)[2] for stack in stacks.strings]
    backward["text"] = np.array(texts, object)[stacks.codes]
    forward["text"] = _FORWARD
    return forward[forward["number"] >= 0], backward


def _origins(numbered: NDArray[Any]) -> dict[int, int]:
    """For each evaluation of a node, the forward operator that made the node, or else itself.

    That operator is the last with the node's number. The node that adds to a parameter's gradient
    has no number, and runs straight after the one that gave the gradient.
    """
    origins: dict[int, int] = {}
    makers: dict[tuple[int, int], int] = {}
    evaluations: dict[int, tuple[int, int]] = {}  # by thread, until the node itself begins
    latest: dict[int, int] = {}
    columns = (numbered[name].tolist() for name in ("start", "end", "thread", "number"))
    for row, (start, end, thread, number) in enumerate(zip(*columns, strict=True)):
        evaluation, until = evaluations.pop(thread, (0, start))
        if number == _IS_EVALUATION:
            evaluations[thread] = row, end
            origins[row] = latest.get(thread, row)
        elif start < until:
            maker = makers.get((thread >> ID_BITS, number), evaluation)
            origins[evaluation] = latest[thread] = maker
        else:
            makers[thread >> ID_BITS, number] = row
    return origins


def _labels(stack: str) -> tuple[str, str, str, str]:
    """In the order of MARKS. An inner range overrules an outer one."""
    operator = sizes = module = phase = ""
    for text in stack.split("\n"):
        if text.startswith(_BACKWARD):
            module, phase = text.removeprefix(_BACKWARD), "backward"
        elif text.startswith((MODULE, _FORWARD)):
            module = module if text == _FORWARD else text.removeprefix(MODULE)
            # Checkpointing repeats forward work as a part of the backward pass.
            phase = phase if phase == "backward" else "forward"
        elif text:
            operator, _, sizes = text.rpartition("\t")
            phase = "optimizer" if operator.startswith("Optimizer.") else phase
    return operator, _shapes(sizes), module, phase


@cache
def _shapes(sizes: str) -> str:
    """Without the empty ones, which stand for scalars and options."""
    shapes = _SHAPE.findall(sizes)
    return f"[{', '.join(shapes)}]" if shapes else ""
