"""Least recently used: what the model does without a module, as a start for your own."""

from warpmill.modules import Access, Line, Replacement


class Lru(Replacement[Line]):
    def victim(self, lines: list[Line], access: Access) -> int:
        oldest = 0
        for way in range(len(lines)):
            if lines[way].age > lines[oldest].age:
                oldest = way
        return oldest
