"""Static re-reference interval prediction (Jaleel et al., ISCA 2010), with priority for hits.

A line has to be used again to outlast a scan.
"""

from warpmill.modules import Access, Line, Replacement


class Predicted(Line):
    distance: int  # how far off its next use is expected to be


class Srrip(Replacement[Predicted]):
    bits: int = 2  # of a distance

    def farthest(self) -> int:
        return (1 << self.bits) - 1

    def on_hit(self, lines: list[Predicted], way: int, access: Access) -> None:
        lines[way].distance = 0

    def on_fill(self, lines: list[Predicted], way: int, access: Access) -> None:
        lines[way].distance = self.farthest() - 1

    def victim(self, lines: list[Predicted], access: Access) -> int:
        """The first of the farthest lines. All age until that one is as far off as can be."""
        chosen = 0
        for way in range(len(lines)):
            if lines[way].distance > lines[chosen].distance:
                chosen = way
        ageing = self.farthest() - lines[chosen].distance
        for line in lines:
            line.distance += ageing
        return chosen
