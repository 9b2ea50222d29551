"""Each reader refuses what is past its limit. Those of profiles and traces have further tests."""

import gzip
import os
import struct
from pathlib import Path

import pytest

from warpmill._core import files
from warpmill._core.errors import WarpmillError
from warpmill.profiling import read_profile
from warpmill.reporting.get_stats.statistics import read_statistics
from warpmill.sampling import Plan
from warpmill.study.recordings import read_manifest
from warpmill.study.study import Study
from warpmill.tracing.basic_blocks import read_vectors

YAML_READERS = {
    "config/config.yaml": lambda: Study(Path()),
    "apps/a/app.yaml": lambda: Study(Path()).app("a"),
    "config/gpus/G.yaml": lambda: Study(Path()).gpu("G"),
    "config/gpus/define-mine.yml": lambda: Study(Path()).gpu("G"),
    "apps/define-mine.yml": lambda: Study(Path()).spelled_out(["suite:*"]),
    "statistics.yml": lambda: read_statistics(Path("statistics.yml")),
}
OTHER_READERS = [
    ("config/gpus/G/gpgpusim.config", "4 MiB", lambda _: Study(Path()).gpu("G")),
    ("config/gpus/G/params.in", "4 MiB", lambda _: Study(Path()).gpu("G")),
    ("manifest.json", "16 MiB", lambda path: read_manifest(path.parent)),
    ("plan.json", "1 GiB", Plan.read),
    ("basic_blocks.json", "1 GiB", read_vectors),
]


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(name):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
        return Path(name)

    return make


@pytest.mark.parametrize(
    ("name", "limit", "read"),
    [*((name, "4 MiB", lambda p: YAML_READERS[str(p)]()) for name in YAML_READERS), *OTHER_READERS],
)
def test_a_huge_file_is_refused_unread(place, name, limit, read):
    os.truncate(place(name), 1 << 40)  # sparse, and more than any memory could hold
    with pytest.raises(WarpmillError, match=f"^{name}: larger than the limit of {limit}$"):
        read(Path(name))


def test_so_is_a_device_without_end(place):
    Path("config").mkdir()
    Path("config/config.yaml").symlink_to("/dev/zero")
    with pytest.raises(WarpmillError, match="limit of 4 MiB"):
        Study(Path())


def doubling(line):
    return "a0: &a0 {x: 1}\n" + "".join(line.format(n=n + 1, m=n) for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (doubling("a{n}: &a{n} [*a{m}, *a{m}]\n"), "limit of 1,000,000 values"),
        (doubling("a{n}: &a{n} {{<<: [*a{m}, *a{m}]}}\n"), "limit of 1,000,000 values"),
        ("workloads: &a [*a]", "limit of 100 levels"),
        ("workloads: " + "[" * 101 + "]" * 101, "limit of 100 levels"),
        ("workloads: " + "[\n" * 100_000, "limit of 100 levels"),
    ],
    ids=["aliases", "merges", "circle", "deep", "endless"],
)
def test_a_small_yaml_file_cannot_stand_for_a_huge_one(place, text, cause):
    place("config/config.yaml").write_text(text)
    with pytest.raises(WarpmillError, match=f"^config/config.yaml: .*{cause}$"):
        Study(Path())


def test_endlessly_nested_json_is_refused(place):
    place("plan.json").write_text("[" * 100_000)
    with pytest.raises(WarpmillError, match="not valid JSON"):
        Plan.read(Path("plan.json"))


def test_a_compressed_database_is_refused_by_its_header(place):
    header = struct.pack(">16sH10xI", b"SQLite format 3", 4096, 1 << 25)
    place("run.sqlite.gz").write_bytes(gzip.compress(header + bytes(100)))
    with pytest.raises(WarpmillError, match="unpacked, it is larger than the limit of 64 GiB"):
        read_profile("run.sqlite.gz")


@pytest.mark.parametrize("more", [-1, 0, 1, 3 * files.MAX_LOG_LINE])
def test_an_endless_line_of_a_log_is_cut_and_the_rest_is_read(tmp_path, more):
    log = tmp_path / "log"
    log.write_text("first\n" + "x" * (files.MAX_LOG_LINE + more) + "\nlast")
    kept = "x" * (files.MAX_LOG_LINE + min(more, 0))
    assert list(files.log_lines(log)) == ["first\n", kept + "\n", "last"]
