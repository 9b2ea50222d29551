import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpmill._core import files
from warpmill._core.csv_files import cell_text, read_rows, text_cell, write_rows
from warpmill._core.errors import WarpmillError


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), *(("\ufeff", each) for each in ("utf-8", "utf-16-le", "utf-16-be"))],
)
def test_text_is_the_same_however_it_was_saved(tmp_path, pack, end, mark, encoding):
    (tmp_path / "file").write_bytes(pack(f"{mark}3 µs{end}x{end}".encode(encoding)))
    with files.open_text(tmp_path / "file") as text:
        assert text.read() == "3 µs\nx\n"


def test_a_bad_byte_is_refused_in_data_and_replaced_in_a_log(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"a,b\n" * 5000 + b"3 \xb5s,1\n")
    for read in (files.read_text, lambda path: [*read_rows(path)]):
        with pytest.raises(WarpmillError, match=r"^\S+file: not UTF-8.*3 \\xb5s.*\Z"):
            read(path)
    assert [*files.log_lines(path)][-1] == "3 \ufffds,1\n"


def test_a_growing_file_gives_each_line_once_it_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", 8)
    growing = files.GrowingFile(tmp_path / "log")
    assert [*growing.new_lines()] == []
    growing.path.write_bytes(b"one\ntwo\nthree\nfo")
    assert [*growing.new_lines()] == [b"one\ntwo\n", b"three\n"]
    growing.path.write_bytes(b"one\ntwo\nthree\nfour and more\nend")
    assert [*growing.new_lines()] == [b"four and", b" more\n"]
    assert [*growing.new_lines(to_the_end=True)] == [b"end"]


@given(st.text(st.sampled_from("=+-@'\",;\\\t\r\n 07aµ\xa0")))
def test_text_comes_back_from_a_table_and_is_no_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_rows(path, [["id", "name"], ["1", text_cell(text)]])
    ((_, row),) = read_rows(path)
    assert cell_text(row["name"]) == text
    assert not row["name"].startswith(tuple("=+-@"))
