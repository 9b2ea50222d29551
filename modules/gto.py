"""Greedy then oldest: what `warp_scheduler: gto` does, as a start for your own."""

from warpmill.modules import NONE, Warp, WarpScheduler


class Gto(WarpScheduler[Warp]):
    def pick(self, warps: list[Warp], cycle: int) -> int:
        oldest = NONE
        for index, warp in enumerate(warps):
            if warp.ready and warp.issued_last:
                return index
            if warp.ready and (oldest == NONE or warp.number < warps[oldest].number):
                oldest = index
        return oldest
