"""Programs of several processes that use NCCL, saved as nsys would export them."""

import json
from pathlib import Path

from profiling.runs import Run
from warpmill.profiling.reading import read_launches
from warpmill.profiling.replay import write_beside

# Longer than any test's launches, and no test's answer: a profiled collective holds its waits.
PROFILED_NS = 7_000_001
GROUP = 2**64 - 5


class Ranks(Run):
    """Each rank's calls are made in turn, and start at the same time as the others'."""

    def __init__(self, count):
        super().__init__([])
        self.count = count
        self.connection.execute("ALTER TABLE NVTX_EVENTS ADD jsonText")

    def each(self):
        start = self.now
        for rank in range(self.count):
            self.rank, self.now = rank, start
            self.free.clear()
            self.join(GROUP, self.count, rank)
            yield rank

    def thread(self, pid, tid=None):
        return super().thread(pid + self.rank, tid)

    def join(self, group, ranks, rank):
        self._nccl("ncclCommInitRankConfig", group, {"No. of ranks": ranks, "Rank": rank})

    def ask(self, function, size, peer=None, group=GROUP):
        payload = {"Message size [bytes]": size} | ({} if peer is None else {"Peer rank": peer})
        self._nccl(f"nccl{function}", group, payload)

    def _nccl(self, name, group, payload):
        text = json.dumps({"NCCL communicator ID": group, **payload})
        row = self.now, self.now + 1, 59, None, self.thread(70), self.string(name), text
        self.insert("NVTX_EVENTS", *row)
        self.now += 2

    def compute(self, ns=50_000, stream=7, name="k"):
        self.durations = iter([ns])
        self.run(stream, name)

    def communicate(self, function="", size=0, peer=None, group=GROUP, stream=7, name="Generic"):
        """Without a function, the kernel serves what was asked before."""
        if function:
            self.ask(function, size, peer, group)
        self.compute(PROFILED_NS, stream, f"ncclDevKernel_{name}")

    def table(self):
        """Its dependences are left beside launches.csv."""
        profile = read_launches(self.save(Path("profile.sqlite")), with_dependences=True)
        write_beside(Path("launches.csv"), profile.dependences)
        return profile.table
