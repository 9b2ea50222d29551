"""A stride prefetcher (Baer and Chen, Supercomputing 1991), with a table by instruction and warp.

Warps run the same load at once on different data, so each is followed apart (Lee et al., MICRO
2010).
"""

from warpmill.modules import Access, Prefetcher, array


class Stream:
    pc: int
    warp: int = -1
    last: int  # the line that it read last
    stride: int


class StridePrefetch(Prefetcher):
    degree: int = 2  # how many strides it runs ahead
    entries: int = 16384
    streams: list[Stream] = array("entries")

    def on_access(self, access: Access) -> None:
        line = access.line_address
        stream = self.streams[(access.pc // 16 * 4099 + access.warp) % self.entries]
        if stream.pc != access.pc or stream.warp != access.warp:
            stream.pc, stream.warp, stream.stride = access.pc, access.warp, 0
        elif line - stream.last == stream.stride != 0:
            for ahead in range(1, self.degree + 1):
                self.prefetch(line + ahead * stream.stride, access.sectors)
        elif line != stream.last:
            stream.stride = line - stream.last
        stream.last = line
