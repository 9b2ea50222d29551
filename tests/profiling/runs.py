"""Programs run by CUDA's rules with fixed delays, and saved as nsys 2025.3 would export them."""

from collections import defaultdict
from itertools import count

from profiling.exports import Database

CALL_NS, AFTER_CALL_NS, AFTER_WORK_NS = 3000, 5000, 1000
NULL_STREAM, BLOCKING_STREAM, BRANCH = 7, 9, 143
QUEUE = 300
NO_ID = 2**32 - 1


class Run(Database):
    """Its methods are the program's calls. `durations` gives each launch's in turn."""

    def __init__(self, durations):
        super().__init__()
        answer = "deviceId, streamId, correlationId, globalPid"
        self.connection.executescript(f"""
            CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({answer}, start, end, copyKind, dstKind);
            CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION ({answer}, syncType, eventId);
            CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT ({answer}, eventId);
            CREATE TABLE TARGET_INFO_CUDA_STREAM (processId, streamId, flag);
            INSERT INTO TARGET_INFO_CUDA_STREAM VALUES (70, 7, 3), (70, 8, 2), (70, 9, 1);""")
        self.durations, self.correlations = iter(durations), count(1)
        self.now, self.free, self.events = 10**6, defaultdict(int), defaultdict(int)
        self.kernels = []

    def _call(self, function, until=0):
        correlation, start = next(self.correlations), self.now
        self.now = max(start + CALL_NS, until)
        row = start, self.now, self.thread(70), correlation, self.string(function), 0
        self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", *row)
        return correlation

    def _wait(self, function, end):
        return self._call(function, max(self.now + AFTER_CALL_NS, end + AFTER_WORK_NS))

    def _answer(self, table, stream, correlation, *more):
        self.insert(
            f"CUPTI_ACTIVITY_KIND_{table}", 0, stream, correlation, self.thread(70, 0), *more
        )

    def _ready(self, stream):
        tied = {NULL_STREAM: BLOCKING_STREAM, BLOCKING_STREAM: NULL_STREAM}.get(stream, stream)
        return max(self.free[stream], self.free[tied])

    def _occupy(self, stream, duration):
        start = max(self.now + AFTER_CALL_NS, self._ready(stream) + AFTER_WORK_NS)
        self.free[stream] = start + duration
        return start, start + duration

    def think(self, ns):
        self.now += ns

    def run(self, stream=NULL_STREAM, name="k"):
        start, end = self._occupy(stream, int(next(self.durations)))
        room = self.kernels[-QUEUE][1] + AFTER_WORK_NS if len(self.kernels) >= QUEUE else 0
        self.kernels.append((start, end))
        self.kernel(start, self._call("cudaLaunchKernel", room), name, end - start, stream=stream)

    def run_graph(self):
        """Its second and third nodes run side by side, and the others in the launching stream."""
        start, call = self._occupy(NULL_STREAM, 0)[0], self._call("cudaGraphLaunch_v10000")
        for streams in ([NULL_STREAM], [NULL_STREAM, BRANCH], [NULL_STREAM]):
            for stream in streams:
                ns, node = int(next(self.durations)), len(self.kernels) + 1
                self.kernel(start, call, "k", ns, stream=stream, node=node)
                self.kernels.append((start, start + ns))
            self.free[NULL_STREAM] = max(end for _, end in self.kernels[-len(streams) :])
            start = self.free[NULL_STREAM] + AFTER_WORK_NS

    def upload(self, stream=NULL_STREAM):
        times = self._occupy(stream, 40_000)
        self._answer("MEMCPY", stream, self._call("cudaMemcpyAsync_v3020"), *times, 1, 2)

    def download(self, stream=NULL_STREAM):
        times = self._occupy(stream, 30_000)
        self._answer("MEMCPY", stream, self._wait("cudaMemcpyAsync_v3020", times[1]), *times, 2, 0)

    def record(self, stream, event):
        self.events[event] = self._ready(stream)
        self._answer("CUDA_EVENT", stream, self._call("cudaEventRecord_v3020"), event)

    def queue_event(self, stream, event):
        self.free[stream] = max(self.free[stream], self.events[event])
        self._answer("SYNCHRONIZATION", stream, self._call("cudaStreamWaitEvent_v3020"), 2, event)

    def await_event(self, event):
        call = self._wait("cudaEventSynchronize_v3020", self.events[event])
        self._answer("SYNCHRONIZATION", NO_ID, call, 1, event)

    def query_event(self, event):
        self._answer("SYNCHRONIZATION", NO_ID, self._call("cudaEventQuery_v3020"), 1, event)

    def await_stream(self, stream=NULL_STREAM):
        call = self._wait("cudaStreamSynchronize_v3020", self._ready(stream))
        self._answer("SYNCHRONIZATION", stream, call, 2, NO_ID)

    def await_device(self):
        self._wait("cudaDeviceSynchronize_v3020", max(self.free.values(), default=0))

    def free_memory(self):
        self._wait("cudaFree_v3020", max(self.free.values(), default=0))
