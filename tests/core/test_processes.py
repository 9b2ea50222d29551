import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from warpmill._core.processes import Command, CommandFailedError, run

# Starts a child that ignores SIGTERM, notes its process id, and waits. With an argument the child
# leaves the process group, as the workers of nsys and torchrun do.
PARENT = """
import subprocess, sys, time
deaf = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(60)"
child = subprocess.Popen(
    [sys.executable, "-c", deaf], stdout=subprocess.PIPE, start_new_session=len(sys.argv) > 1
)
child.stdout.readline()
open("pid", "w").write(str(child.pid))
time.sleep(60)
"""


def python(code, *arguments, **options):
    return Command([sys.executable, "-c", code, *arguments], **options)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid_file):
    try:
        return ") Z " in Path(f"/proc/{pid_file.read_text()}/stat").read_text()
    except OSError:
        return True


def test_arguments_and_streams_reach_the_program_unchanged(tmp_path):
    (tmp_path / "in").write_text("données")
    code = "import os, sys; print(sys.argv[1:], input(), os.environ['X'])"
    streams = {"stdin": tmp_path / "in", "stdout": tmp_path / "out"}
    run(
        python(code, "a b", "$HOME; *", environment={"X": "1"}, **streams),
        "it",
        tmp_path / "log",
        60,
    )
    assert (tmp_path / "out").read_text() == "['a b', '$HOME; *'] données 1\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (python("import sys; sys.exit('no luck')"), "failed with status 1 (last output: no luck)"),
        (python("import os; os.kill(os.getpid(), 9)"), "was killed by signal 9 (Killed)"),
        (Command(["absent"]), "could not start: absent: No such file or directory"),
        (Command(["echo", "a\0"]), "could not start: echo: a NUL character is in its command"),
    ],
)
def test_a_failure_names_its_cause_and_the_log(tmp_path, command, cause):
    with pytest.raises(CommandFailedError) as failure:
        run(command, "the build", tmp_path / "log", 60)
    assert str(failure.value) == f"the build {cause}; see {tmp_path / 'log'}"


def test_the_time_limit_ends_all_that_the_program_started(tmp_path):
    with pytest.raises(CommandFailedError, match="time limit of 3 s"):
        run(python(PARENT, "apart", folder=tmp_path), "it", tmp_path / "log", 3)
    assert (tmp_path / "pid").exists()
    assert eventually(lambda: is_gone(tmp_path / "pid"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("apart", [[], ["apart"]])
def test_a_killed_job_takes_its_program_with_it(tmp_path, number, apart):
    job = (
        "import pathlib, sys; from warpmill._core.processes import *; "
        "run(Command([sys.executable, '-c', *sys.argv[1:]]), 'it', pathlib.Path('log'), 60)"
    )
    command = [sys.executable, "-c", job, PARENT, *apart]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        assert eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        os.killpg(process.pid, number)
    assert eventually(lambda: is_gone(tmp_path / "pid"))


def test_children_can_be_waited_for(tmp_path):
    command = Command(["sh", "-c", "(sleep 0.3; echo late) &"])
    assert run(command, "it", tmp_path / "log", 60, with_children=True) == "late\n"
