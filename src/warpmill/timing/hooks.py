"""The model's side of a module: its memory, and the calls of its hooks.

A hook is called by its address, so one compiled model serves every module. A unit tests the
address before each call, and where it is 0 does what it does without a module.
"""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from warpmill._core.jit import array_at, call_at, inlined, int64, not_inlined
from warpmill.timing.counters import CounterSet
from warpmill.timing.tables import NONE, WORD, address_of, row

# For so many cycles a scheduler may hold back everything on the GPU.
MOST_HELD_CYCLES = 100_000


class Socket:
    """Where a module is plugged in; all zeros if none is."""

    # The hooks.
    on_hit: int
    bypass: int
    victim: int
    on_fill: int
    on_access: int
    pick: int
    on_issue: int
    slice: int
    channel: int
    bank: int
    row: int

    is_used: bool
    address: int  # of this record
    # Each instance, such as one SM's, has a `self` that starts with its counters.
    selves: int
    self_words: int
    counters: int
    totals: int  # the address of the counters in the `CounterSet`
    # The module's state for each line, warp or SM, and what such a row starts as.
    rows: int
    row_words: int
    rows_per_instance: int
    blank_row: int
    held_since: int  # or NONE

    # The call in hand.
    hook: int  # 0 once it has given a valid answer
    own: int  # the address of `self`
    first_row: int
    count: int  # of the rows, or of the possible answers
    index: int
    number: int  # a cycle or a line's address
    access: int  # an address
    answer: int


@dataclass
class Module:
    """A compiled module."""

    hooks: dict[str, int]
    blank_self: NDArray[Any]  # one record, as is the next
    blank_row: NDArray[Any]
    counters: list[str]
    is_lasting: bool  # whether its state stays from one launch to the next, as L2's lines do
    charges: dict[str, float]  # pJ for a count
    socket: Socket = field(default_factory=lambda: row(Socket))
    memory: tuple[NDArray[Any], NDArray[Any]] | None = None

    def plug_in(self, counters: CounterSet, instances: int, rows_each: int) -> None:
        if not (self.memory and self.is_lasting):
            rows = self.blank_row.repeat(instances * rows_each)
            self.memory = self.blank_self.repeat(instances), rows
        socket = self.socket
        for name, address in self.hooks.items():
            setattr(socket, name, address)
        socket.is_used, socket.address, socket.held_since = True, address_of(socket), NONE
        socket.selves, socket.rows = map(address_of, self.memory)
        socket.self_words = self.blank_self.itemsize // 8
        socket.row_words, socket.rows_per_instance = self.blank_row.itemsize // 8, rows_each
        socket.blank_row = address_of(self.blank_row)
        socket.counters = len(self.counters)
        socket.totals = address_of(counters.add_array(self.counters))


class BadAnswer(Exception):
    """The socket has the hook and the answer."""


class Starvation(Exception):
    """A scheduler has held everything back for too long."""


@inlined
def row_address(socket: Socket, number: int) -> int:
    return socket.rows + 8 * socket.row_words * number


@inlined
def select(socket: Socket, instance: int, first_row: int, count: int) -> None:
    """Choose the `self` and the rows for the calls that follow."""
    socket.own = socket.selves + 8 * socket.self_words * instance
    socket.first_row, socket.count = row_address(socket, first_row), count


@not_inlined
def reset_row(socket: Socket, number: int) -> None:
    words = array_at(row_address(socket, number), socket.row_words, WORD)
    blank = array_at(socket.blank_row, socket.row_words, WORD)
    for word in range(socket.row_words):
        words[word] = blank[word]


@not_inlined
def call(socket: Socket, hook: int) -> int:
    """What the hook adds to its counters is added to the GPU's, at the weight of the moment."""
    totals = array_at(socket.totals, socket.counters, WORD)
    own = array_at(socket.own, socket.counters, WORD)
    for counter in range(socket.counters):
        totals[counter] -= own[counter]
    socket.hook = hook
    socket.answer = call_at(hook, socket.address)
    # An interpreted hook cannot raise through compiled code, and so clears this.
    if not socket.hook:
        raise BadAnswer
    socket.hook = 0
    for counter in range(socket.counters):
        totals[counter] += own[counter]
    return socket.answer


@inlined
def require(socket: Socket, hook: int, is_valid: bool) -> None:
    if not is_valid:
        socket.hook = hook
        raise BadAnswer


@not_inlined
def choose(socket: Socket, hook: int, lowest: int) -> int:
    """Call a hook whose answer lies from `lowest` to below the count that was selected."""
    answer = call(socket, hook)
    require(socket, hook, lowest <= answer < socket.count)
    return answer


@not_inlined
def map_line(socket: Socket, hook: int, line: int, count: int) -> int:
    select(socket, int64(0), int64(0), count)
    socket.number = line
    return choose(socket, hook, int64(0))


@not_inlined
def pick(socket: Socket, now: int) -> int:
    """A scheduler's choice among the selected rows, or NONE."""
    socket.number = now
    answer = choose(socket, socket.pick, int64(NONE))
    if answer != NONE:
        socket.held_since = NONE
    elif socket.held_since == NONE:
        socket.held_since = now
    elif now - socket.held_since > MOST_HELD_CYCLES:
        socket.hook = socket.pick
        raise Starvation
    return answer
