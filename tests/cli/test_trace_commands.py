import json
import lzma

import pytest

from traces.launches import EXIT, Step, grouped_text, kernel_of, random_launch, raw_text, write
from warpmill.traces.kernel import Cut

KERNEL = kernel_of()
LAUNCH = {warp: [Step(EXIT, 0xFF), Step(EXIT, 0x0F)] for warp in range(4)}
COUNTS = {"thread_blocks": 2, "warps": 4, "warp_instructions": 8, "thread_instructions": 48}


def test_raw_text_goes_by_way_of_wmt_to_its_grouped_twin(cli, tmp_path):
    raw, wmt, grouped = (tmp_path / name for name in ("a b.csv", "new/k.wmt", "k.traceg.xz"))
    raw.write_text(raw_text(KERNEL, LAUNCH))
    assert cli("convert", raw, wmt).returncode == cli("convert", wmt, grouped).returncode == 0
    assert lzma.decompress(grouped.read_bytes()).decode() == grouped_text(KERNEL, LAUNCH)
    assert json.loads(cli("inspect", "--json", raw).stdout).items() >= COUNTS.items()
    assert "thread instructions  48\n" in cli("inspect", wmt).stdout


def test_version_6_is_written_on_request(cli, tmp_path):
    old, new = tmp_path / "old.traceg", tmp_path / "new.traceg"
    old.write_text(grouped_text(KERNEL, LAUNCH))
    assert cli("convert", "--trace-version", 6, old, new).returncode == 0
    assert " EXIT 0 0 0 0 NoVal \n" in new.read_text()


def test_a_repair_is_reported_and_recorded_even_in_place(cli, tmp_path):
    path = tmp_path / "k.traceg"
    path.write_text(grouped_text(KERNEL, LAUNCH))
    assert "EXIT masks repaired: 4" in cli("convert", "--repair", "--force", path, path).stderr
    found = json.loads(cli("inspect", "--json", path).stdout)
    assert (found["repairs"], found["thread_instructions"]) == ({"exit_masks": 4}, 32)


def test_exporting_a_cut_launch_warns(cli, tmp_path):
    kernel = kernel_of((8, 1, 1), cut=Cut(1, 4))
    (tmp_path / "k.wmt").write_bytes(write(kernel, random_launch(1, kernel)))
    done = cli("convert", tmp_path / "k.wmt", tmp_path / "k.traceg")
    assert done.returncode == 0
    assert "only 2 of the launch's 8 thread blocks" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("inspect bad.wmt", "bad.wmt, byte 8: corrupt .wmt"),
        ("inspect empty.wmt", "empty.wmt, line 1: neither"),
        ("convert --force bad.wmt old.wmt", "bad.wmt, byte 8: corrupt .wmt"),
        ("convert good.wmt old.wmt", "old.wmt: exists already; choose another name, or give"),
        ("convert absent new.wmt", "absent: No such file"),
        ("convert bad.wmt old.txt", "old.txt: the name has to end in .wmt or .traceg"),
    ],
)
def test_a_refusal_is_one_line_and_loses_nothing(cli, tmp_path, arguments, complaint):
    damaged = bytearray(write(KERNEL, LAUNCH))
    damaged[20] ^= 1
    files = {"bad.wmt": damaged, "empty.wmt": b"", "old.wmt": b"precious"}
    files["good.wmt"] = write(KERNEL, LAUNCH)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = cli(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith(f"warpmill: {complaint}")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_inspect_describes_a_profile_export(cli, tmp_path):
    (tmp_path / "profile.csv").write_text(
        "API Start (ns),Kernel Start (ns),Kernel Dur (ns),PID,TID,DevId,GridXYZ,BlockXYZ,"
        "Kernel Name\n"
        "1,10,300,5,5,0,1 1 1,32 1 1,scale\n2,400,200,5,5,0,1 1 1,32 1 1,scale\n"
    )
    found = json.loads(cli("inspect", "--json", tmp_path / "profile.csv").stdout)
    assert (found["launches"], found["total_ns"]) == (2, 500)
