"""A stand-in for post-traces-processing. Like it, it ends before its child has written the file."""

import lzma
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

place = Path(sys.argv[1])
listing = next(place.glob("kernelslist_ctx*")) if place.is_dir() else place
raw = Path(listing.read_text().strip())
if ("ctx" in raw.name) != place.is_dir() or os.fork():
    sys.exit(0)

time.sleep(0.15)
opener = lzma.open if raw.suffix == ".xz" else open
header, blocks = "", defaultdict(lambda: defaultdict(list))
with opener(raw, "rt") as lines:
    for line in lines:
        if line[0].isdigit():
            x, y, z, warp, body = line.split(" ", 4)
            blocks[f"{x},{y},{z}"][warp].append(body)
        else:
            header += line
if os.environ.get("LOSE_A_BLOCK"):
    blocks.popitem()
with opener(raw.name.replace(".trace", ".traceg"), "wt") as grouped:
    grouped.write(header)
    for block, warps in blocks.items():
        grouped.write(f"\n#BEGIN_TB\n\nthread block = {block}\n")
        for warp, bodies in warps.items():
            grouped.write(f"\nwarp = {warp}\ninsts = {len(bodies)}\n{''.join(bodies)}")
        grouped.write("\n#END_TB\n")
