"""Snakemake in the background, to be interrupted. Only its own descendants are ever signalled."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

exhaustive = pytest.mark.skipif(
    not os.environ.get("WARPMILL_EXHAUSTIVE"), reason="takes minutes: set WARPMILL_EXHAUSTIVE"
)


class Watched:
    """`hold` is as hook/sitecustomize.py takes it."""

    def __init__(self, study, *arguments, hold=("", "", 0)):
        self._folder = tempfile.TemporaryDirectory()
        self._notes = Path(self._folder.name)
        search = [Path(__file__).parent / "hook", study.project / "src"]
        search += filter(None, [os.environ.get("PYTHONPATH")])
        environment = {
            "PYTHONPATH": os.pathsep.join(map(str, search)),
            "HOLD": " ".join(map(str, hold)),
            "NOTES": str(self._notes),
        }
        snakemake = [sys.executable, "-m", "snakemake", "--snakefile", study.project / "Snakefile"]
        with (self._notes / "output").open("w") as output:
            self.snakemake = psutil.Popen(
                [*snakemake, "--cores", "2", *arguments],
                cwd=study.folder,
                env=os.environ | environment,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self._seen = [self.snakemake]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self._seen, *self._descendants()]:
            with suppress(psutil.Error):
                process.kill()
        self.snakemake.wait()
        self._folder.cleanup()

    @property
    def output(self):
        return (self._notes / "output").read_text()

    @property
    def simulated(self):
        """Each result that was put in the store."""
        return self._lines("simulated")

    def held_job(self):
        return psutil.Process(int(self._until(lambda: self._lines("held"))[0]))

    def frozen_program(self, stage, name):
        """Stop the program `name` in the job `stage`, so that it cannot end. Returns the job."""

        def freeze():
            for process in self._descendants():
                with suppress(psutil.Error):
                    if process.name() == name:
                        for job in process.parents():
                            if job.cmdline()[2:3] == [stage]:
                                process.suspend()
                                return job
            return None

        return self._until(freeze)

    def kill(self, victim):
        """kill -9, after which nothing of the run may be left."""
        self._seen += self._descendants()
        victim.kill()
        assert self.wait() != 0
        deadline = time.monotonic() + 30
        while (left := list(filter(_is_alive, self._seen))) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not left

    def wait(self):
        return self.snakemake.wait(900)

    def _descendants(self):
        with suppress(psutil.Error):
            return self.snakemake.children(recursive=True)
        return []

    def _lines(self, name):
        path = self._notes / name
        return path.read_text().splitlines() if path.exists() else []

    def _until(self, condition):
        deadline = time.monotonic() + 900
        while not (found := condition()):
            assert _is_alive(self.snakemake) and time.monotonic() < deadline, self.output[-3000:]
            time.sleep(0.02)
        return found


def _is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
