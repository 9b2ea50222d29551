"""What a module's file imports: the kinds of module, their hooks, and what the hooks see.

A module overrides some hooks of one kind, and the model does as it always does for the others.
docs/modules.md is the guide.
"""

from typing import Any, Generic, NamedTuple, TypeVar

NONE = -1
ALL_SECTORS = 0b1111
MOST_PREFETCHES = 64
# The model keeps these for a prefetcher. The first is the sum of the others.
PREFETCH_COUNTERS = tuple(
    f"prefetches_{outcome}" for outcome in ("issued", "useful", "late", "unused", "resident")
)


class Array(NamedTuple):
    length: int | str
    start: float


class Counter(NamedTuple):
    pj: float | str


def array(length: int | str, start: float = 0) -> Any:
    """Declare a list. Its length may be the name of one of the module's or the GPU's parameters."""
    return Array(length, start)


def counter(pj: float | str = 0) -> Any:
    """Declare an integer that is added up over the GPU, and reported under its name.

    Each count costs `pj` picojoules. That may be the name of one of the module's parameters.
    """
    return Counter(pj)


class Access:
    """A request for one line of a cache."""

    line_address: int  # the address divided by 128
    sectors: int  # a bit for each 32 bytes of the line
    pc: int
    sm: int
    block: int  # numbered through the launch, as is the warp
    warp: int
    cycle: int  # since the launch began; SMs take turns, so it can step back a little
    set: int
    sets: int  # of the cache
    hit: bool  # every sector was there, or on its way
    was_prefetched: bool  # it is the first use of a prefetch
    is_write: bool
    is_atomic: bool
    is_prefetch: bool
    is_replayed: bool  # from the history before the launch, which has no PC, SM, warp or time


class Line:
    """A way of a set. A subclass adds fields, which start anew at each fill."""

    line_address: int
    age: int  # larger for a line that has gone unused for longer
    dirty: bool


class Warp:
    """A scheduler's place for a warp. A subclass adds fields, which start anew with each warp."""

    number: int  # through the launch, so lower for an older warp
    block: int
    pc: int  # of its next instruction
    live: bool  # the place holds a warp
    ready: bool  # it could issue in this cycle
    issued_last: bool
    next_is_memory: bool
    waits_for_memory: bool
    waits_at_barrier: bool


class Sm:
    """A subclass adds fields."""

    blocks: int  # that it is running
    has_room: bool


LineT = TypeVar("LineT", bound=Line)
WarpT = TypeVar("WarpT", bound=Warp)
SmT = TypeVar("SmT", bound=Sm)


class Replacement(Generic[LineT]):
    """One for each SM's L1, or for all of L2. `lines` are those of the set that is accessed."""

    def on_hit(self, lines: list[LineT], way: int, access: Access) -> None:
        """The line is there, though it may lack sectors."""

    def bypass(self, access: Access) -> bool:
        """Whether a load whose line is absent should leave the cache as it is."""
        raise NotImplementedError

    def victim(self, lines: list[LineT], access: Access) -> int:
        """The way to evict from a full set."""
        raise NotImplementedError

    def on_fill(self, lines: list[LineT], way: int, access: Access) -> None:
        """The way has taken a new line."""


class Prefetcher:
    """One for each SM's L1, or for all of L2."""

    _asked: int = 0
    _requests: list[int] = array(2 * MOST_PREFETCHES)

    def on_access(self, access: Access) -> None:
        """A load has been looked up."""

    def prefetch(self, line_address: int, sectors: int = ALL_SECTORS) -> None:
        """For `on_access` to call. Sectors that the cache has are not fetched again."""
        if self._asked >= MOST_PREFETCHES:
            raise ValueError("one access can start at most 64 prefetches")
        self._requests[2 * self._asked] = line_address
        self._requests[2 * self._asked + 1] = sectors
        self._asked += 1


class Observer:
    """One for each SM's L1, or for all of L2. It only counts."""

    def on_access(self, access: Access) -> None:
        """A load, store or atomic has been looked up."""


class WarpScheduler(Generic[WarpT]):
    """One for each sub-core."""

    def pick(self, warps: list[WarpT], cycle: int) -> int:
        """The index of a ready warp, or NONE to hold all back for this cycle.

        Some warp is ready. The model may ask again in the same cycle, so count in `on_issue`.
        """
        raise NotImplementedError

    def on_issue(self, warps: list[WarpT], index: int, cycle: int) -> None:
        """That warp issues an instruction."""

    def on_access(self, warps: list[WarpT], index: int, access: Access) -> None:
        """A load of that warp has been looked up in L1."""


class BlockScheduler(Generic[SmT]):
    """One for the GPU. Blocks start in the order of their numbers."""

    def pick(self, sms: list[SmT], block: int, cycle: int) -> int:
        """The index of an SM that has room, as some SM does; or NONE to be asked again later."""
        raise NotImplementedError


class AddressMapping:
    """One for the GPU. A line must always get the same answer."""

    def slice(self, line_address: int, count: int) -> int:
        """Which of the `count` slices of a partition of L2 serves the line."""
        raise NotImplementedError

    def channel(self, line_address: int, count: int) -> int:
        """Which of DRAM's channels holds it. They are divided in order among L2's partitions."""
        raise NotImplementedError

    def bank(self, line_address: int, count: int) -> int:
        """Which of that channel's banks holds it."""
        raise NotImplementedError

    def row(self, line_address: int, count: int) -> int:
        """Which row of that bank holds it. There are more than any address needs."""
        raise NotImplementedError
