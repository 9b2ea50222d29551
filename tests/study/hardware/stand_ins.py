"""Stand-ins for ncu and nvprof. They test warpmill's side: options, matching and failures."""

import json

from profiling.exports import script

# Each metric of a launch is 1000 times its place in the scene's list, plus the number of the call.
_COMMON = """
import collections, csv, json, os, pathlib, re, sys, time
home = pathlib.Path(sys.argv[0]).parent
scene, words = json.loads((home / "scene.json").read_text()), sys.argv[1:]
option = lambda name, default="": words[words.index(name) + 1] if name in words else default
offered = lambda names: [n for n in names.split(",") if n.partition(".")[0] not in scene["lacks"]]
if "--query-metrics-mode" in words:
    for stem in offered(option("--metrics")):
        for suffix in "avg max sum avg.pct_of_peak_sustained_active".split():
            print(f"{stem}.{suffix}   Counter   a description")
    sys.exit()
with (home / "calls").open("a") as calls:
    print(json.dumps([os.environ.get("CUDA_VISIBLE_DEVICES"), *words]), file=calls)
call = len((home / "calls").read_text().splitlines())
time.sleep(scene["seconds"])
out = open(option("--log-file").replace("%p", "7"), "w")
if scene["says"]:
    print(scene["says"], file=out)
    sys.exit(scene["status"])
write = csv.writer(out, quoting=csv.QUOTE_ALL).writerow
"""
_NCU = """
metrics = option("--metrics").split(",")
names, numbers = option("--kernel-id", "::regex::").split(":")[3:]
write(["ID", "Process ID", "Kernel Name", "Grid Size", "Block Size", *metrics,
       "device__attribute_display_name"])
write(["", "", "", "", "", *["cycle"] * len(metrics), ""])
seen = collections.Counter()
for place, (process, name, grid, block) in enumerate(scene["launches"]):
    seen[name] += 1
    if re.search(names, name) and re.search(numbers, str(seen[name])):
        values = ["n/a" if "absent" in each else f"{1000 * place + call:,}" for each in metrics]
        write([place, 7 + process, name, tuple(grid), tuple(block), *values, "NVIDIA H100"])
"""
_NVPROF = """
print("==7== Profiling result:", file=out)
metrics = offered(option("--events")) + offered(option("--metrics"))
if "--events" in words:
    write(["Device", "Context", "Stream", "Kernel", "Correlation_ID", *metrics])
    write(["", "", "", "", "", *[""] * len(metrics)])
else:
    write(["Start", "Duration", *(f"{s} {a}" for s in ("Grid", "Block") for a in "XYZ"),
           "Device", "Name"])
    write(["ns", "ns", *[""] * 8])
for place, (_, name, grid, block) in enumerate(scene["launches"]):
    value = 1000 * place + call
    if "--events" in words:
        write(["Tesla V100 (0)", 1, 7, name, place, *[value] * len(metrics)])
    else:
        write([place, value, *grid, *block, "Tesla V100 (0)", name])
"""


def launches_of(table):
    names = [table.mangled_name[row] for row in range(len(table))]
    return list(
        zip(table.process.tolist(), names, table.grid.tolist(), table.block.tolist(), strict=True)
    )


class StandIn:
    def __init__(self, folder, name, launches):
        self.path = script(folder / name, _COMMON + {"ncu": _NCU, "nvprof": _NVPROF}[name])
        self.launches = launches
        self.set()

    def set(self, **changes):
        scene = {"launches": self.launches, "lacks": [], "says": "", "status": 1, "seconds": 0}
        (self.path.parent / "scene.json").write_text(json.dumps(scene | changes))

    @property
    def calls(self):
        """The visible device, then the arguments."""
        path = self.path.parent / "calls"
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
