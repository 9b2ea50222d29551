import json

import pytest

from timing.handmade import USE, load, make_trace
from warpmill._core.csv_files import read_rows


@pytest.fixture
def save(tmp_path):
    def write(name, **options):
        with (tmp_path / name).open("wb") as target:
            make_trace([load(0), USE], **options).copy_to(target)
        return name

    return write


def test_each_trace_is_reported_in_order_and_a_failure_spares_the_rest(cli, save, tmp_path):
    paths = save("two.wmt", warps=2), "absent.wmt", save("big.wmt", shared_bytes=1 << 17), "two.wmt"
    done = cli("simulate", *paths, "--gpu", "QV100", "--json", cwd=tmp_path)
    reports = json.loads(done.stdout)
    assert [report["warp_instructions"] for report in reports] == [4, None, None, 4]
    assert reports[0] == reports[3]
    assert done.returncode == 1
    absent, big = done.stderr.splitlines()
    assert absent == "warpmill: absent.wmt: No such file or directory"
    assert big.startswith("warpmill: big.wmt: on QV100, a block needs 131072 bytes")


def test_a_name_cannot_steer_the_terminal(cli, save, tmp_path):
    done = cli("simulate", save("a\x07.wmt"), "b\x07.wmt", "--gpu", "QV100", cwd=tmp_path)
    assert done.stdout.startswith(r"a\x07.wmt on QV100")
    assert done.stderr.startswith(r"warpmill: b\x07.wmt: No such file")


def test_the_table_uses_the_studys_own_overlay(cli, save, tmp_path):
    (tmp_path / "config" / "gpus").mkdir(parents=True)
    (tmp_path / "config/gpus/SLOW.yaml").write_text(
        "kind: overlay\nparameters: {launch_cycles: 7777}"
    )
    done = cli("simulate", save("one.wmt"), "--gpu", "QV100-SLOW-TWO_LEVEL", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert ["launch_cycles", "7,777", "cycles"] in map(str.split, done.stdout.splitlines())
    assert ["group_switches", "0"] in map(str.split, done.stdout.splitlines())


def test_caches_start_cold_unless_an_overlay_says_warm(cli, save, tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / "config" / "config.yaml").write_text("cache_start: warm")

    def run(gpu):
        return cli("simulate", save("one.wmt"), "--gpu", gpu, "--json", cwd=tmp_path)

    read = [json.loads(run(gpu).stdout)[0]["dram_read_bytes"] for gpu in ("QV100", "QV100-WARM")]
    assert read == [128, 0]
    refused = run("QV100-SEQUENCE")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "runs each trace alone" in refused.stderr


def test_with_a_history_each_trace_follows_those_named_before_it(cli, save, tmp_path):
    done = cli("simulate", *[save("one.wmt")] * 2, "--gpu", "QV100-HISTORY", "--json", cwd=tmp_path)
    assert [report["dram_read_bytes"] for report in json.loads(done.stdout)] == [128, 0]


def test_inside_gives_each_instruction_with_its_source_line(cli, tmp_path):
    use = USE._replace(instruction=USE.instruction._replace(line=7, guard="!P0"))
    with (tmp_path / "=1.wmt").open("wb") as target:
        make_trace([load(0), use]).copy_to(target)
    done = cli("simulate", "=1.wmt", "absent", "--gpu", "QV100", "--inside", "new", cwd=tmp_path)
    assert "of stalls (memory) at 0x0010, line 7: @!P0 MOV R20, R2" in done.stdout
    rows = [row for _, row in read_rows(tmp_path / "new/instructions.csv")]
    assert [[row[name] for name in ("trace", "pc", "line", "l2_read_misses")] for row in rows] == [
        ["'=1.wmt", "0x0000", "", "4"],
        ["'=1.wmt", "0x0010", "7", "0"],
    ]
    assert sum(int(row["issued"]) for _, row in read_rows(tmp_path / "new/over_time.csv")) == 2
