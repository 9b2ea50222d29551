"""A file as people save it gives the same table as a clean one; a damaged one is refused."""

import codecs
import csv
import gzip
import lzma
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profiling.exports import EXEC_HEADINGS, GEMM, as_csv, columns, exec_row, exec_trace
from warpmill._core.errors import WarpmillError
from warpmill.profiling import assembly, csv_tables, describe_profile, read_profile

ROWS = [
    exec_row(1_000_000_123, 1920, GEMM, pid=4001),
    exec_row(1_000_020_000, 117_344, "<unnamed>::relu(float *)", pid=4000, grid=12345),
    exec_row(1_000_031_500, 2000, GEMM, pid=4001),
]
CLEAN = exec_trace(ROWS)
TABLE = {
    "ids": [0, 1, 2],
    "name": [GEMM, "<unnamed>::relu(float *)", GEMM],
    "grid": [[2, 3, 1], [12345, 3, 1], [2, 3, 1]],
    "block": [[128, 1, 1]] * 3,
    "duration_ns": [1920, 117_344, 2000],
    "process": [1, 0, 1],
    "device": [0] * 3,
    "stream": [-1] * 3,
    "api_function": ["cudaLaunchKernel"] * 3,
}
PREAMBLE = """
NOTICE: Existing SQLite export found: a,b.sqlite
loss, "name", 0.5, it's "open
Processing [a,b.sqlite] with [reports/cuda_kern_exec_trace.py]...
"""
SUMMARY = "Processing [a] with [b]\nTime (%),Total Time (ns),Instances,Name\n100.0,5,1,k\n\n"


def respelled(number, **dialect):
    rows = [[number(cell) if isinstance(cell, int) else cell for cell in row] for row in ROWS]
    return exec_trace(rows, **dialect)


SPELLINGS = {
    "clean": CLEAN,
    "preamble": PREAMBLE + CLEAN,
    "output after": CLEAN + "\n==PROF== done\nsum = 1, ok\n42\n",
    "no last line end": CLEAN.rstrip(),
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": (PREAMBLE + CLEAN).replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": exec_trace(ROWS, delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "all quoted": exec_trace(ROWS, quoting=csv.QUOTE_ALL),
    "semicolons": "sep=;\n" + exec_trace(ROWS, delimiter=";"),
    "floats": respelled(lambda n: f"{n}.0"),
    "three decimals": respelled(lambda n: f"{n}.000"),
    "thousands commas": respelled(lambda n: f"{n:,}"),
    "thousands points": respelled(lambda n: f"{n:,}".replace(",", "."), delimiter=";"),
    "thousands spaces": respelled(lambda n: f"{n:,}".replace(",", "\u202f") + ",00"),
    "thousands apostrophes": respelled(lambda n: f"{n:,}".replace(",", "'")),
    "rounded starts": exec_trace([["1.00000E+09", *row[1:]] for row in ROWS]),
    "sorted otherwise": exec_trace(ROWS[::-1]),
    "columns reversed": as_csv([row[::-1] for row in [EXEC_HEADINGS, *ROWS]]),
    "an index column": as_csv([["", *EXEC_HEADINGS], *([n, *row] for n, row in enumerate(ROWS))]),
    "padded, with a total": as_csv(
        [["Run 3"] + [""] * 15, [*EXEC_HEADINGS, "", ""], *([*row, "", ""] for row in ROWS)]
    )
    + ",,,,,,\nTotal,,,,,121264,,,,,,,,,,\n",
    "old headings": CLEAN.replace(" (ns)", "(nsec)"),
    "header repeated": exec_trace(ROWS[:1]) + exec_trace(ROWS[1:]),
    "summary first": SUMMARY + "Processing [a] with [c]\n" + CLEAN,
    "summary last": PREAMBLE + CLEAN + SUMMARY,
}


@pytest.mark.parametrize("block", [97, 2**20])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_one_table(saved, monkeypatch, spelling, block):
    monkeypatch.setattr(csv_tables, "_BLOCK", block)
    assert columns(read_profile(saved(SPELLINGS[spelling]))) == TABLE


@settings(max_examples=150)
@given(
    durations=st.lists(st.integers(1, 10**11), min_size=1, max_size=4),
    unit=st.sampled_from([("ns", 0), ("us", 3), ("µs", 3), ("ms", 6), ("s", 9)]),
    marks=st.sampled_from([".", ",", ".,", ",.", ", ", ".'"]),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_unit_in_any_locale(tmp_path_factory, durations, unit, marks, delimiter):
    name, places = unit

    def spell(ns):
        text = f"{Decimal(ns).scaleb(-places):,.{places}f}"
        return text.translate({ord("."): marks[0], ord(","): marks[1:]})

    rows = [exec_row(1_234_567_891 + n, duration) for n, duration in enumerate(durations)]
    rows = [[spell(c) if at in (0, 4, 5) else c for at, c in enumerate(row)] for row in rows]
    path = tmp_path_factory.getbasetemp() / "locale.csv"
    path.write_bytes(exec_trace(rows, delimiter=delimiter).replace("(ns)", f"({name})").encode())
    assert read_profile(path).duration_ns.tolist() == durations


def test_a_mark_that_could_mean_either_is_not_guessed(saved):
    text = "Kernel Dur (us);GridXYZ;BlockXYZ;Kernel Name\n1.920;1 1 1;1 1 1;k\n"
    with pytest.raises(WarpmillError, match=r"line 2: Kernel Dur \(us\) is '1.920', and nothing"):
        read_profile(saved(text))
    assert read_profile(saved(text.replace(";", ","))).total_ns == 1920
    assert read_profile(saved(text + "2.5;1 1 1;1 1 1;k\n")).total_ns == 4420


DAMAGE = {
    "empty": ("", "no table of kernel launches; export one with"),
    "skipped": ("SKIPPED: a.sqlite does not contain CUDA kernel data.\n", "line 1 says: SKIPPED"),
    "no rows": (exec_trace([]), "no kernel launches"),
    "lost column": (CLEAN.replace("GridXYZ", "Shape"), "line 1 has no GridXYZ column"),
    "column twice": (CLEAN.replace("Total Dur", "Kernel Dur"), "line 1: two columns are headed"),
    "no unit": (CLEAN.replace("Kernel Dur (ns)", "Kernel Dur"), "Kernel Dur has no unit"),
    "odd unit": (CLEAN.replace("Kernel Dur (ns)", "Kernel Dur (ticks)"), "the unit 'ticks'"),
    "text": (PREAMBLE + CLEAN.replace("117344", "#REF!"), "line 7: Kernel Dur .ns. is '#REF!'"),
    "no time": (CLEAN.replace("117344", ""), "line 3: Kernel Dur .ns. is empty"),
    "coarse unit": (
        CLEAN.replace("(ns)", "(sec)").replace("117344", "0.0000"),
        "line 3: .*rounded to nothing",
    ),
    "negative": (CLEAN.replace("117344", "-5"), "line 3: .*not a time"),
    "huge": (CLEAN.replace("117344", "9" * 30), "line 3: .*not a time"),
    "infinite": (CLEAN.replace("117344", "1e999"), "line 3: .*not a number"),
    "grid": (CLEAN.replace("12345    3", "0    3"), "line 3: GridXYZ .*not three positive"),
    "cut in a name": (CLEAN[:-9], "line 4: a quoted cell never ends"),
    "cut in the times": (CLEAN[: CLEAN.index("117344")], "line 3: no kernel name"),
    "quote lost": (CLEAN.replace('int)"', "int)", 1), "line 2: "),
    "quotes stripped": (CLEAN.replace('"', ""), "line 2: more cells than the header"),
    "two runs": (PREAMBLE + CLEAN + PREAMBLE + CLEAN, "holds two nsys cuda_kern_exec_trace"),
    "nul": (CLEAN.replace("relu", "re\0lu"), "line 3: binary data"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "damaged or cut short"),
    "cut xz": (lzma.compress(CLEAN.encode())[:-20], "damaged or cut short"),
    "workbook": (b"PK\3\4" + bytes(40), "save the table as CSV"),
    "ncu report": (b"NVR\0" + bytes(40), "ncu --import"),
    "binary": (bytes(range(256)), "not UTF-8 or UTF-16 text"),
    "endless line": ("x" * (csv_tables.LONGEST_LINE + 1), "line 1: .*longer than 1 MB"),
}


@pytest.mark.parametrize("block", [97, 2**20])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_in_one_line(saved, monkeypatch, damage, block):
    monkeypatch.setattr(csv_tables, "_BLOCK", block)
    content, cause = DAMAGE[damage]
    path = saved(content)
    with pytest.raises(WarpmillError, match=cause) as raised:
        read_profile(path)
    assert str(raised.value).startswith(str(path))
    assert "\n" not in str(raised.value)


@settings(max_examples=300)
@given(st.integers(0, len(CLEAN)), st.integers(0, 30), st.text('",;\n 0.-e(x', max_size=4))
@pytest.mark.slow
def test_no_edit_crashes_the_reader(tmp_path_factory, at, cut, insert):
    path = tmp_path_factory.getbasetemp() / "edited.csv"
    path.write_text(CLEAN[:at] + insert + CLEAN[at + cut :])
    try:
        assert 1 <= describe_profile(path)["launches"] <= 3
    except WarpmillError as error:
        assert str(error).startswith(str(path))


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(WarpmillError, match=r"absent\.csv: No such file"):
        read_profile(tmp_path / "absent.csv")
    with pytest.raises(WarpmillError, match="Is a directory"):
        read_profile(str(tmp_path))


def test_limits(saved, monkeypatch):
    monkeypatch.setattr(assembly, "MOST_LAUNCHES", 2)
    with pytest.raises(WarpmillError, match="more than 2 launches"):
        read_profile(saved(CLEAN))
    monkeypatch.setattr(csv_tables, "LONGEST_PREAMBLE", 1000)
    with pytest.raises(WarpmillError, match="line 201: no table of kernels"):
        read_profile(saved("loss\n" * 300 + CLEAN))


def test_only_reading_needs_pandas():
    modules = "warpmill.profiling, warpmill.profiling.table, warpmill.profiling.nsys"
    code = f"import sys, {modules}; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
