"""Address translation for what leaves an SM: its own TLB, one that all share, and page walks.

TLBs outlast a launch, so an entry that this one has not yet used is taken to hold what is wanted.
"""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64, not_inlined
from warpmill.timing import cache
from warpmill.timing.cache import Cache, Line, Stamp
from warpmill.timing.hardware import LINE_BYTES, Hardware, Setup
from warpmill.timing.servers import Time, serve
from warpmill.timing.tables import Floats, Ints, row, table

_SHARED_WAYS = 8
_HINTS = 32
# Higher lines are made up by the model, as those of local memory are, and lie in no real page.
_REAL_LINES = 1 << 50
_LOOKUPS, _WALKS = 0, 1


class Counters:
    l1_tlb_misses: int
    l2_tlb_misses: int


class Tlbs(NamedTuple):
    gpu: Hardware
    time: Time
    counters: Counters
    page_bits: int  # of a line's address
    hints: Ints  # where each SM last found a page with such low bits, which saves a search
    own: Cache
    shared: Cache
    servers: Floats  # when the shared TLB and the walkers fall free


def build(setup: Setup, sms: int) -> Tlbs:
    gpu, stamp = setup.parameters, row(Stamp)
    ways = min(gpu.l2_tlb_entries, _SHARED_WAYS)
    sets = gpu.l2_tlb_entries // ways
    return Tlbs(
        setup.gpu,
        setup.time,
        setup.counters.add(Counters),
        (gpu.tlb_page_kb * 1024 // LINE_BYTES).bit_length() - 1,
        np.arange(sms).repeat(_HINTS) * gpu.l1_tlb_entries,
        Cache(table(Line, sms * gpu.l1_tlb_entries), 1, gpu.l1_tlb_entries, stamp),
        Cache(table(Line, sets * ways), sets, ways, stamp),
        np.zeros(2),
    )


@inlined
def translate(tlbs: Tlbs, sm: int, line: int, now: int) -> int:
    """When the request can go on."""
    if not tlbs.own.ways or line >= _REAL_LINES:
        return now
    page = line >> tlbs.page_bits
    hint = tlbs.hints[sm * _HINTS + (page & _HINTS - 1)]
    if tlbs.own.lines[hint].tag == page:
        cache.touch(tlbs.own, hint)
        return now
    return _look_up(tlbs, sm, page, now)


@not_inlined
def _look_up(tlbs: Tlbs, sm: int, page: int, now: int) -> int:
    gpu, quantum, own, shared = tlbs.gpu, tlbs.time.quantum, tlbs.own, tlbs.shared
    tlbs.hints[sm * _HINTS + (page & _HINTS - 1)] = way = cache.way_for(own, sm * own.ways, page)
    if _held(own, way, page):
        return now
    tlbs.counters.l1_tlb_misses += 1
    now = serve(tlbs.servers, int64(_LOOKUPS), quantum, now, 1 / gpu.l2_tlb_lookups_per_cycle)
    if not _held(shared, cache.way_for(shared, page % shared.sets * shared.ways, page), page):
        tlbs.counters.l2_tlb_misses += 1
        now = serve(tlbs.servers, int64(_WALKS), quantum, now, 1 / gpu.page_walks_per_cycle)
        now += gpu.page_walk_latency
    return now + gpu.l2_tlb_latency


@inlined
def _held(tlb: Cache, way: int, page: int) -> bool:
    """Whether that entry held the page, as it does from now on."""
    is_hit = tlb.lines[way].tag == page or not tlb.lines[way].used
    cache.touch(tlb, way).tag = page
    return is_hit
