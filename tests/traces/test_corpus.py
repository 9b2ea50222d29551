"""Other people's traces, against counts that were taken from their text by other means."""

import csv
import io
import lzma
from functools import cache

import pytest

from warpmill._core.errors import WarpmillError
from warpmill.traces import Trace, export_text, import_trace, list_trace_folder, open_trace
from warpmill.traces.kernel import Counts


@cache
def as_wmt(path):
    stream = io.BytesIO()
    import_trace(path, stream)
    return stream.getvalue()


def imported(path):
    return Trace(io.BytesIO(as_wmt(path)), str(path))


def listed_in(table):
    with table.open() as stream:
        return {
            table.parent / row["file"]: Counts(*(int(row[name]) for name in Counts._fields))
            for row in csv.DictReader(stream)
        }


def test_counts_equal_those_listed(corpus):
    expected = listed_in(corpus / "h100-kernels/kernels.csv")
    for table in corpus.glob("public-traces/*/expected.csv"):
        expected |= listed_in(table)
    assert len(expected) > 290
    assert {path: imported(path).counts for path in expected} == expected


def test_a_raw_file_gives_the_trace_of_its_grouped_twin(corpus):
    twins = {
        raw: raw.parent.with_name(raw.parent.name.removesuffix("-raw"))
        / raw.name.replace(".trace.", ".traceg.")
        for raw in corpus.glob("*/*/*.trace.xz")
    }
    twins = {raw: grouped for raw, grouped in twins.items() if grouped.exists()}
    assert len(twins) == 37
    assert [raw for raw in twins if imported(raw).digest != imported(twins[raw]).digest] == []


def test_grouped_text_comes_back_byte_for_byte(corpus):
    paths = [*corpus.glob("public-traces/*/kernel-1[-.]*traceg.xz")]
    paths += corpus.glob("public-traces/*/kernel-1.traceg.xz")
    for name in ("torch_mm", "half_gemm", "spmv"):
        paths += list_trace_folder(corpus / "h100-kernels" / name)
    assert len(paths) > 35
    for path in paths:
        text = io.BytesIO()
        export_text(imported(path), text)
        same = text.getvalue() == lzma.decompress(path.read_bytes())
        assert same, path


def test_wmt_is_smaller_than_xz(corpus):
    paths = listed_in(corpus / "h100-kernels/kernels.csv")
    assert sum(len(as_wmt(path)) for path in paths) < sum(path.stat().st_size for path in paths)


def test_a_header_of_garbage_is_refused(corpus):
    with pytest.raises(WarpmillError, match="line 5: impossible header: shmem = 1152080336"):
        open_trace(corpus / "h100-kernels/bad-header/kernel-16.traceg.xz")
