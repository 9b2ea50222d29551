"""Real Snakemake runs in scratch studies."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

from warpmill.sources import PROJECT


@dataclass
class Run:
    status: int
    output: str
    jobs: Counter  # by rule
    simulated: list  # (workload, GPU, launch) for each simulation that really ran

    @property
    def complaint(self):
        """The last thing that warpmill itself said."""
        return re.findall(r"^warpmill: (.*)", self.output, re.MULTILINE)[-1]


class ScratchStudy:
    def __init__(self, folder, apps=(), project=PROJECT):
        self.folder = folder
        self.project = project
        for app in apps:
            shutil.copytree(PROJECT / app, folder / "apps" / app.split("/")[-1])

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def snakemake(self, *arguments, **config):
        for log in self.folder.glob("results/*/*/logs/simulate-*.log"):
            log.unlink()
        settings = [f"{key}={json.dumps(value)}" for key, value in config.items()]
        command = ["snakemake", "--snakefile", self.project / "Snakefile", "--cores", "2"]
        command.append("--logger-warpmill-full")  # which names the jobs
        done = self._python(*command, *arguments, *(["--config", *settings] if settings else []))
        jobs = Counter(re.findall(r"^(?:local)?rule (\w+):$", done.stdout, re.MULTILINE))
        simulated = [
            (log.parts[-4], log.parts[-3], int(launch))
            for log in self.folder.glob("results/*/*/logs/simulate-*.log")
            for launch in re.findall(r"simulated launch (\d+)", log.read_text())
        ]
        return Run(done.returncode, done.stdout, jobs, simulated)

    def build(self, *arguments, **config):
        run = self.snakemake(*arguments, **config)
        assert run.status == 0, run.output[-3000:]
        return run

    def warpmill(self, *arguments):
        return self._python("warpmill", *arguments)

    def rows(self, name):
        with (self.folder / name).open(newline="") as stream:
            return list(csv.DictReader(stream))

    def stats(self, name):
        """{metric: value}, with None for an empty cell."""
        return {
            row["metric"]: float(row["value"]) if row["value"] else None for row in self.rows(name)
        }

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def _python(self, *arguments):
        search = filter(None, [str(self.project / "src"), os.environ.get("PYTHONPATH")])
        return subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(search)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
