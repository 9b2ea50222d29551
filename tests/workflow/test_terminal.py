"""The logger plugin, in real runs of Snakemake."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from warpmill.study.create import create_study

SNAKEMAKE = [sys.executable, "-m", "snakemake"]
STATS = "results/torch_mm/SM7_QV100/stats.csv"
JOB = """
import os, sys, time
from pathlib import Path
from warpmill._core.errors import WarpmillError
from warpmill._core.exits import plain_errors
from warpmill._core.log import progress

with plain_errors(Path(f"{sys.argv[1]}.log")), progress("counting [red]", 4) as done:
    if sys.argv[1] == "fail":
        raise WarpmillError("the disk is square")
    done()
    while sys.argv[1] == "wait" and not Path("seen").exists():
        time.sleep(0.05)
    print("from the job", flush=True)
"""
RULES = """
rule job:
    output: touch("{how}.done")
    log: "{how}.log"
    params: python=sys.executable
    # A job on a cluster's node has no way to the terminal.
    shell: "{params.python:q} job.py {wildcards.how} " + config.get("redirect", "")
"""


def snakemake(folder, *arguments):
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    return subprocess.run([*SNAKEMAKE, *arguments], cwd=folder, timeout=900, **merged).stdout


@pytest.fixture
def toy(tmp_path):
    create_study(tmp_path, "")
    (tmp_path / "Snakefile").write_text(f"import sys\n{RULES}")
    (tmp_path / "job.py").write_text(JOB)
    return tmp_path


def test_the_example_prints_at_most_30_lines_that_end_with_its_result(tmp_path):
    create_study(tmp_path)
    output = snakemake(tmp_path, "--cores", "8", STATS)
    assert len(output.splitlines()) <= 30, output
    assert re.search(r"^torch_mm on SM7_QV100 .*\n  time +[\d.]+ us", output, re.MULTILINE)
    assert output.count("note: the traces have code for another generation") == 1
    assert output.endswith("results/torch_mm/SM7_QV100/report.html\n")
    assert "Nothing to be done" in snakemake(tmp_path, STATS)


@pytest.mark.parametrize("redirect", ["2>&2", "2>/dev/null"])
def test_a_failure_is_its_cause_and_its_log(toy, redirect):
    output = snakemake(toy, "fail.done", "--config", f"redirect={redirect}")
    _profile, cause, log, complete = output.splitlines()
    assert (cause, log) == ("warpmill: the disk is square", "warpmill: job failed; see fail.log")
    assert "Error in rule job" in (toy / complete.partition(": ")[2]).read_text()


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["a.done", "--dry-run"], "rule job:"),
        (["a.done", "--logger-warpmill-full"], "localrule job:"),
        (["a.done", "--summary"], "update pending"),
        (["--lint"], "Lints for rule job"),
        (["nothing"], "No rule to produce nothing"),
        (["a.done", "--config", "redirect=; kill -9 $$"], "SIGKILL"),
        (["a.done", "--config", r"redirect=; printf 'half \377 a line' >&2"], "half \ufffd a line"),
    ],
)
def test_nothing_that_the_user_needs_is_held_back(toy, arguments, shown):
    assert shown in snakemake(toy, *arguments)


def test_a_terminal_gets_bars_that_are_gone_at_the_end(toy):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    drawn = b""
    with subprocess.Popen([*SNAKEMAKE, "wait.done"], cwd=toy, env=environment, **streams) as run:
        os.close(theirs)
        with suppress(OSError):  # which is how Linux ends a terminal
            while more := os.read(ours, 1 << 16):
                drawn += more
                if b"counting [red]: 1 of 4 launches" in drawn or b"so far; " in drawn:
                    (toy / "seen").touch()
    os.close(ours)
    assert run.returncode == 0
    assert re.search(r"━.* counting \[red\]: 1 of 4 launches", drawn.decode())
    assert b"\x1b[2Kfrom the job\r\n" in drawn  # on a line that was cleared for it
    assert drawn.endswith(b"\x1b[2K")
