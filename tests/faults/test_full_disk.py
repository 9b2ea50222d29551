"""A disk that really fills: a small tmpfs, in a mount namespace that ends with the test."""

import subprocess
import sys

import pytest

from faults.scenes import DISTINCT, STATS
from faults.watching import exhaustive
from warpmill.sources import PROJECT

SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", PROJECT / "Snakefile", "--cores", "2", STATS]


@pytest.fixture
def small_disk():
    """Mounts one at a folder, and gives the function that runs commands where it is seen."""
    holders = []

    def mount(folder, pages):
        folder.mkdir(parents=True, exist_ok=True)
        script = 'mount -t tmpfs -o "nr_blocks=$2" tmpfs "$1" && echo mounted && exec cat'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        try:
            holder = subprocess.Popen(
                ["unshare", "-rm", "sh", "-c", script, "sh", folder, str(pages)], **pipes
            )
        except FileNotFoundError:
            pytest.skip("needs unshare")
        holders.append(holder)
        if not holder.stdout.readline():
            pytest.skip("this machine does not let a process mount a tmpfs of its own")

        def inside(*command, cwd=folder):
            enter = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            return subprocess.run([*enter, "env", "-C", cwd, *command], timeout=900, **options)

        return inside

    yield mount
    for holder in holders:
        holder.communicate()


def runs_out_of_room(study, inside, folder):
    """Run until the disk is full, and then with room. Gives what the first run said."""
    full = inside(*SNAKEMAKE, cwd=study.folder)
    assert full.returncode != 0 and "No space left on device" in full.stdout, full.stdout
    stored = inside("find", folder, "-path", "*_store/results/*.json").stdout.splitlines()
    assert inside("mount", "--options-mode=ignore", "-o", "remount,size=8m", folder).returncode == 0
    again = inside(*SNAKEMAKE, cwd=study.folder)
    if "cannot be locked" in again.stdout:
        inside(*SNAKEMAKE, "--unlock", cwd=study.folder)
        again = inside(*SNAKEMAKE, cwd=study.folder)
    assert again.returncode == 0, again.stdout[-3000:]
    log = inside("cat", "results/heat/QV100/logs/simulate-1-0.log", cwd=study.folder).stdout
    assert len(stored) == DISTINCT or log.count("simulated launch") == DISTINCT - len(stored)
    return full.stdout


@exhaustive
def test_the_store_fills_between_two_results(study, small_disk, expected):
    folder = study.folder / "results/_store"
    # Working out the histories takes room for a while, so the disk shrinks only after that.
    inside = small_disk(folder, 2048)
    restore = [word if word != STATS else "results/heat/traces.json" for word in SNAKEMAKE]
    assert inside(*restore, cwd=study.folder).returncode == 0
    # The traces take six pages, their histories eight, and a result one.
    shrunk = inside("mount", "--options-mode=ignore", "-o", "remount,size=64k", folder)
    assert shrunk.returncode == 0
    said = runs_out_of_room(study, inside, folder)
    assert "warpmill: results/_store/results/" in said and "Traceback" not in said
    assert (study.folder / STATS).read_text() == expected


@exhaustive
@pytest.mark.parametrize("pages", [4, 8, 13, 18, 23, 28, 33, 38, 43])
def test_the_whole_study_fills_at_any_stage(study, small_disk, expected, tmp_path, pages):
    inside = small_disk(tmp_path / "disk", pages)
    inside("ln", "-s", study.folder / "apps", study.folder / "config", ".")
    study.folder = tmp_path / "disk"
    runs_out_of_room(study, inside, study.folder)
    assert inside("cat", STATS).stdout == expected


def test_a_program_that_ignores_a_full_disk_does_not_pass_for_sound(small_disk, tmp_path):
    job = (
        "from warpmill._core.exits import *; from warpmill._core.processes import *\n"
        "with plain_errors(): run(Command(['sh', '-c', 'yes; true']), 'it', Path('log'), 60)"
    )
    done = small_disk(tmp_path / "disk", 64)(sys.executable, "-c", job)
    assert (done.returncode, done.stdout) == (1, "warpmill: .: No space left on device\n")


def test_a_result_that_does_not_fit_leaves_nothing_and_is_named(small_disk, tmp_path):
    job = (
        "from warpmill._core.exits import *; from warpmill.store import *\n"
        "with plain_errors(Path('log')):\n"
        "    for key in ('a1', 'b2', 'c3'): Store().add_result(key, LaunchResult('ok'))"
    )
    inside = small_disk(tmp_path / "disk", 2)
    said = inside(sys.executable, "-c", job).stdout
    assert said == "warpmill: results/_store/results/c3/c3.json: No space left on device\n"
    left = inside("find", "results", "-type", "f", "-printf", "%f ").stdout
    assert sorted(left.split()) == ["a1.json", "b2.json"]
