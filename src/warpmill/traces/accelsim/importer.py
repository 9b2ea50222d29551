"""From Accel-Sim's text, raw or grouped, to a .wmt."""

from pathlib import Path
from typing import BinaryIO

from warpmill.traces.accelsim.addresses import check_addresses
from warpmill.traces.accelsim.body import Body
from warpmill.traces.accelsim.header import LINE_INFO_KEY, read_header
from warpmill.traces.accelsim.source import open_text
from warpmill.traces.accelsim.warps import UnfinishedWarp, check_endings, join_pairs
from warpmill.traces.geometry import WarpOrder, name_warp
from warpmill.traces.grouping import group_by_warp
from warpmill.traces.writer import IncompleteTrace, TraceWriter


def import_text(path: Path, target: BinaryIO, scratch: Path | None) -> str:
    with open_text(path) as source:
        kernel = read_header(source)
        body = Body(source, kernel)
        batches = check_addresses(body.batches(), body.code, path)
        if body.raw:
            batches = check_endings(group_by_warp(batches, scratch), body.code)
        # Accel-Sim's post-processor overlooks LDGSTS pairs when lines start with a line number.
        if body.raw or kernel.extras.get(LINE_INFO_KEY) == "1":
            batches = join_pairs(batches, body.code)
        writer, order = TraceWriter(target, kernel), WarpOrder(kernel)
        try:
            for batch in batches:
                writer.add(batch._replace(warp=order.ids(batch.warp)))
            return writer.finish(body.code)
        except UnfinishedWarp as error:
            fault = f"{name_warp(kernel, int(order.ids(error.warp)))} has not reached its EXIT"
        except IncompleteTrace as error:
            fault = str(error)
        raise source.error(source.lines_read, f"the file ends, but {fault}; it is cut short")
