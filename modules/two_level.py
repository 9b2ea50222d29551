"""Two-level round robin (Narasiman et al., MICRO 2011).

The warps of one group take turns until none of them can issue, and then the next group's do. So
the groups reach their long loads at different times.
"""

from warpmill.modules import NONE, Warp, WarpScheduler, counter


class TwoLevel(WarpScheduler[Warp]):
    group_size: int = 4
    last: int  # the warp that issued last, whose group has priority
    group_switches: int = counter()

    def pick(self, warps: list[Warp], cycle: int) -> int:
        size = self.group_size
        groups = (len(warps) + size - 1) // size
        for turn in range(groups):
            first = (self.last // size + turn) % groups * size
            start = self.last + 1 if turn == 0 else 0
            for step in range(size):
                index = first + (start + step) % size
                if index < len(warps) and warps[index].ready:
                    return index
        return NONE

    def on_issue(self, warps: list[Warp], index: int, cycle: int) -> None:
        if index // self.group_size != self.last // self.group_size:
            self.group_switches += 1
        self.last = index
