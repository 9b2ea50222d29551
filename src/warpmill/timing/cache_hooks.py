"""The modules of a cache, L1 or L2: its replacement, its prefetcher and its observer."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from warpmill import modules
from warpmill._core.jit import array_at, inlined, int64, not_inlined
from warpmill.modules import MOST_PREFETCHES, Access
from warpmill.timing import cache, hooks
from warpmill.timing.cache import Cache, Line
from warpmill.timing.coalescer import Request
from warpmill.timing.counters import Weight
from warpmill.timing.hardware import ALL_SECTORS, Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.tables import NONE, WORD, Ints, Table, address_of, dtype_of, row, table

# Lines above any that a trace can name.
UNTRACED_LINES = 1 << 60
_SHOWN_LINE = dtype_of(modules.Line)


class Kind(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2
    PREFETCH = 3


class Prefetch:
    """The last one into a way, until its first use."""

    tag: int
    sectors: int  # 0 if there is none
    ready_at: int
    weight: float  # of the block that caused it, which its outcome has too


class Prefetches:
    """Those that have ended, weighted."""

    useful: float
    late: float
    unused: float
    # What the prefetcher has just asked for.
    lines: Annotated[Ints, MOST_PREFETCHES]
    sectors: Annotated[Ints, MOST_PREFETCHES]


class CacheHooks(NamedTuple):
    are_used: bool
    sets: int  # of each instance
    replacement: Socket
    prefetcher: Socket
    observer: Socket
    access: Access
    request: Request
    weight: Weight
    spare: Line  # takes the data of a load that bypasses the cache
    prefetches: Prefetches
    unused: Table[Prefetch]  # for each line


def build(setup: Setup, level: str, request: Request, caches: Cache, instances: int) -> CacheHooks:
    lines = len(caches.lines) // instances
    replacement = setup.plug_in(f"{level}_replacement", instances, lines)
    prefetcher = setup.plug_in(f"{level}_prefetcher", instances)
    observer, access = setup.plug_in(f"{level}_observer", instances), row(Access)
    replacement.access = prefetcher.access = observer.access = address_of(access)
    return CacheHooks(
        bool(replacement.is_used or prefetcher.is_used or observer.is_used),
        lines // caches.ways,
        replacement,
        prefetcher,
        observer,
        access,
        request,
        setup.counters.weight,
        row(Line),
        row(Prefetches),
        table(Prefetch, instances * lines if prefetcher.is_used else 0),
    )


@not_inlined
def describe(own: CacheHooks, tag: int, sectors: int, kind: Kind, now: int) -> None:
    """The access that the hooks will be told of."""
    access, request = own.access, own.request
    access.line_address, access.sectors, access.cycle = tag, sectors, now
    access.pc, access.sm, access.block = request.pc, request.sm, request.block
    access.warp, access.is_prefetch = request.warp, kind == Kind.PREFETCH
    access.is_write, access.is_atomic = kind == Kind.WRITE, kind == Kind.ATOMIC


@not_inlined
def find_way(
    own: CacheHooks,
    caches: Cache,
    instance: int,
    first: int,
    tag: int,
    sectors: int,
    kind: Kind,
    now: int,
) -> int:
    """As `cache.way_for`, or NONE for a load that bypasses the cache."""
    way, access, socket = cache.way_for(caches, first, tag), own.access, own.replacement
    line = caches.lines[way]
    is_present = line.tag == tag and line.valid != 0
    describe(own, tag, sectors, kind, now)
    access.set, access.sets = first // caches.ways % own.sets, own.sets
    access.hit = is_present and not cache.absent(line, sectors)
    access.was_prefetched = False
    if own.prefetcher.is_used and is_present and kind != Kind.WRITE and kind != Kind.PREFETCH:
        access.was_prefetched = _use_prefetch(own, own.unused[way], tag, sectors, now)
    if socket.is_used:
        hooks.select(socket, instance, first, caches.ways)
        way = _replace(socket, caches, first, way, tag, is_present, kind == Kind.READ)
    if own.prefetcher.is_used and not is_present and way != NONE:
        _drop_prefetch(own, own.unused[way])
    return way


@not_inlined
def way_for_untraced(own: CacheHooks, caches: Cache, first: int, way: int, tag: int) -> int:
    """Where the module puts a stand-in for an untraced block's miss, which it does not count."""
    access, socket = own.access, own.replacement
    kept = access.line_address, access.set, access.hit, socket.counters
    access.line_address, access.set = tag, first // caches.ways
    access.hit, socket.counters = False, 0
    hooks.select(socket, int64(0), first, caches.ways)
    is_read = not (access.is_write or access.is_atomic or access.is_prefetch)
    way = _replace(socket, caches, first, way, tag, caches.lines[way].tag == tag, is_read)
    access.line_address, access.set, access.hit, socket.counters = kept
    return way


@not_inlined
def _replace(
    socket: Socket, caches: Cache, first: int, way: int, tag: int, is_hit: bool, is_read: bool
) -> int:
    """`way` holds the line, or is the least recently used."""
    if is_read and not is_hit and socket.bypass and hooks.call(socket, socket.bypass):
        return NONE
    hook = socket.on_hit if is_hit else socket.on_fill
    if not is_hit or hook:
        for other in range(first, first + caches.ways):
            line, shown = caches.lines[other], _shown(socket, other)
            shown.line_address, shown.dirty = line.tag, line.dirty != 0
            shown.age = cache.unused_for(line, caches.stamp.latest)
    if not is_hit:
        # A way that holds nothing goes first, as does a stand-in for the untraced blocks' lines.
        if socket.victim and caches.lines[way].valid and caches.lines[way].tag < UNTRACED_LINES:
            way = first + hooks.choose(socket, socket.victim, int64(0))
        hooks.reset_row(socket, way)
        _shown(socket, way).line_address = tag
    if hook:
        socket.index = way - first
        hooks.call(socket, hook)
    return way


@inlined
def _shown(socket: Socket, way: int) -> modules.Line:
    shown: modules.Line = array_at(hooks.row_address(socket, way), 1, _SHOWN_LINE)[0]
    return shown


@inlined
def line_in(own: CacheHooks, caches: Cache, way: int) -> Line:
    return own.spare if way == NONE else caches.lines[way]


@inlined
def touch(own: CacheHooks, caches: Cache, way: int) -> Line:
    """Give the line that `find_way` found, which becomes the most recently used."""
    if way == NONE:
        own.spare.tag = NONE
        return own.spare
    return cache.touch(caches, way)


@not_inlined
def tell(own: CacheHooks, instance: int, tag: int, sectors: int, kind: Kind, now: int) -> int:
    """Of an access that has been looked up. Gives how many of `prefetches.lines` are wanted."""
    observer, prefetcher = own.observer, own.prefetcher
    describe(own, tag, sectors, kind, now)
    if observer.on_access:
        hooks.select(observer, instance, int64(0), int64(0))
        hooks.call(observer, observer.on_access)
    if kind != Kind.READ or not prefetcher.on_access:
        return 0
    hooks.select(prefetcher, instance, int64(0), int64(0))
    # The fields of `modules.Prefetcher` follow the counters.
    queue = array_at(prefetcher.own + 8 * prefetcher.counters, 1 + 2 * MOST_PREFETCHES, WORD)
    queue[0], wanted = 0, own.prefetches
    hooks.call(prefetcher, prefetcher.on_access)
    count = min(queue[0], MOST_PREFETCHES)
    for place in range(count):
        line = queue[1 + 2 * place]
        wanted.lines[place] = line
        wanted.sectors[place] = queue[2 + 2 * place] & ALL_SECTORS * (0 <= line < UNTRACED_LINES)
    return count


@inlined
def lacks(caches: Cache, first: int, tag: int, sectors: int) -> int:
    """Which of the sectors a set does not have. Looking is no use of the line."""
    line = caches.lines[cache.way_for(caches, first, tag)]
    return cache.absent(line, sectors) if line.tag == tag else sectors


@not_inlined
def note_prefetch(own: CacheHooks, way: int, tag: int, sectors: int, ready_at: int) -> None:
    """One that adds sectors to an unused prefetch of its line counts as part of that."""
    unused = own.unused[way]
    if unused.tag != tag:
        _drop_prefetch(own, unused)
    if not unused.sectors:
        unused.tag, unused.weight = tag, own.weight.blocks
    unused.sectors |= sectors
    unused.ready_at = ready_at


@inlined
def _use_prefetch(own: CacheHooks, unused: Prefetch, tag: int, sectors: int, now: int) -> bool:
    if unused.tag != tag or not unused.sectors & sectors:
        return False
    if unused.ready_at > now:
        own.prefetches.late += unused.weight
    else:
        own.prefetches.useful += unused.weight
    unused.sectors = 0
    return True


@inlined
def _drop_prefetch(own: CacheHooks, unused: Prefetch) -> None:
    if unused.sectors:
        own.prefetches.unused += unused.weight
        unused.sectors = 0


def count_prefetches(own: CacheHooks, caches: Cache, prefix: str) -> dict[str, int]:
    """At the end of a launch."""
    if not own.prefetcher.is_used:
        return {}
    unused, ended = np.asarray(own.unused), own.prefetches
    weights = unused["weight"] * (unused["sectors"] != 0)
    stay = unused["tag"] == np.asarray(caches.lines)["tag"]
    outcomes = ended.useful, ended.late, ended.unused + weights[~stay].sum(), weights[stay].sum()
    counts = [round(float(each)) for each in outcomes]
    names = (prefix + name for name in modules.PREFETCH_COUNTERS)
    return dict(zip(names, [sum(counts), *counts], strict=True))
