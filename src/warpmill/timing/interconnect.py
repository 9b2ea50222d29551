"""Between an SM and L2: a link each way, and a coalescer that a group of SMs shares."""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import host_prefetch, inlined, not_inlined
from warpmill.timing import cache, l2, tlb
from warpmill.timing.cache import Line
from warpmill.timing.hardware import SECTOR_BYTES, Hardware, Setup
from warpmill.timing.l2 import L2
from warpmill.timing.servers import Time, hash_to, serve
from warpmill.timing.tables import Floats, Table, table
from warpmill.timing.tlb import Tlbs

_COALESCER_LINES = 4096


class Counters:
    interconnect_requests: int
    interconnect_sectors: int


class Route:
    """Of one SM."""

    coalescer: int
    partition: int


class Interconnect(NamedTuple):
    gpu: Hardware
    time: Time
    counters: Counters
    routes: Table[Route]
    read_sector_cycles: float
    store_sector_cycles: float
    # When each SM's link falls free.
    to_l2: Floats
    from_l2: Floats
    open_reads: Table[Line]  # of each coalescer
    tlbs: Tlbs
    l2: L2


def build(setup: Setup, sms: int, behind: L2) -> Interconnect:
    gpu, routes = setup.parameters, table(Route, sms)
    coalescers, link_bytes = max(gpu.l2_coalescers, 1), gpu.interconnect_bytes_per_cycle
    # SMs come in pairs, which are dealt to the groups and the partitions in turn.
    pairs = np.arange(sms) // 2
    np.asarray(routes)["coalescer"] = pairs % coalescers
    np.asarray(routes)["partition"] = pairs % gpu.l2_partitions
    return Interconnect(
        setup.gpu,
        setup.time,
        setup.counters.add(Counters),
        routes,
        read_sector_cycles=SECTOR_BYTES / link_bytes,
        store_sector_cycles=SECTOR_BYTES / min(link_bytes, gpu.store_bytes_per_cycle),
        to_l2=np.zeros(sms),
        from_l2=np.zeros(sms),
        open_reads=table(Line, coalescers * _COALESCER_LINES),
        tlbs=tlb.build(setup, sms),
        l2=behind,
    )


@inlined
def _open_read_of(links: Interconnect, sm: int, tag: int) -> int:
    return links.routes[sm].coalescer * _COALESCER_LINES + hash_to(tag, _COALESCER_LINES)


@not_inlined
def host_prefetch_line(links: Interconnect, sm: int, tag: int) -> None:
    """What an access to it will look at."""
    host_prefetch(links.open_reads, _open_read_of(links, sm, tag))
    l2.host_prefetch_sets(links.l2, links.routes[sm].partition, tag)


@not_inlined
def read(links: Interconnect, sm: int, tag: int, sectors: int, now: int) -> int:
    """When the sectors are back at the SM."""
    gpu, route = links.gpu, links.routes[sm]
    links.counters.interconnect_requests += 1
    links.counters.interconnect_sectors += cache.count_sectors(sectors)
    cycles = cache.count_sectors(sectors) * links.read_sector_cycles
    cycles = max(cycles, gpu.interconnect_request_cycles)
    now = tlb.translate(links.tlbs, sm, tag, now)
    at = serve(links.from_l2, sm, links.time.turn, now, cycles)
    open_read = links.open_reads[_open_read_of(links, sm, tag)]
    is_open = open_read.tag == tag and at < open_read.ready_at + gpu.l2_coalescer_cycles
    if not (is_open and gpu.l2_coalescers):
        open_read.tag = tag
        open_read.valid = open_read.ready_at = 0
    missing = cache.absent(open_read, sectors)
    if missing:
        cache.fill(open_read, missing, at, l2.read(links.l2, route.partition, tag, missing, at))
    return cache.available_at(open_read, sectors, at) + links.l2.timing.latency


@not_inlined
def write(links: Interconnect, sm: int, tag: int, sectors: int, turns: int, now: int) -> int:
    """When L2 has taken a store, or the SM has the result of an atomic, which has `turns`."""
    links.counters.interconnect_requests += 1
    links.counters.interconnect_sectors += cache.count_sectors(sectors)
    # The address takes as long as a sector.
    cycles = (1 + cache.count_sectors(sectors)) * links.store_sector_cycles
    now = tlb.translate(links.tlbs, sm, tag, now)
    at, partition = serve(links.to_l2, sm, links.time.turn, now, cycles), links.routes[sm].partition
    if turns:
        return l2.atomic(links.l2, partition, tag, sectors, turns, at) + links.l2.timing.latency
    return l2.write(links.l2, partition, tag, sectors, at)
