"""How a run of an Accel-Sim suite starts, and which files decide what it does."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes, hash_value
from warpmill._core.invocations import Invocation, expand_path, expand_words, parse_arguments
from warpmill._core.tools import find_cuda_program
from warpmill.models.config import Tools
from warpmill.models.requests import Program
from warpmill.simulators.accelsim.install import find_install
from warpmill.study.apps import files_below
from warpmill.study.apps.workloads import stated
from warpmill.study.suites.definitions import SuiteRun

_CUDA_VERSION = "CUDA_VERSION"
_DATA, _DATA_DIRS = "data", "data_dirs"
_NVCC_SECONDS = 60


class SuitePrograms:
    def __init__(self, study: Path, tools: Tools, hashes: FileHashes) -> None:
        self._study = study
        self._accelsim = tools.accelsim
        self._hashes = hashes
        self._cuda_version = cache(lambda: _cuda_version(tools.cuda))
        self._folder_hash = cache(self._hash_below)

    def executable(self, run: SuiteRun) -> Path:
        path = self._path(run, "exec_dir", run.exec_dir or "") / run.executable
        if not path.is_file():
            raise WarpmillError(f"{run.place}: {path} does not exist; build it, or mend exec_dir")
        return path

    def links(self, run: SuiteRun) -> dict[str, Path]:
        """What Accel-Sim's scripts link into the folder where the program runs."""
        if not run.data_dirs:
            return {}
        top = self._path(run, _DATA_DIRS, run.data_dirs)
        names = (run.executable, Path(run.label).parent.name)
        own = next(filter(Path.is_dir, (top / name / _DATA for name in names)), None)
        return {**({_DATA: own} if own else {}), **({_DATA_DIRS: top} if top.is_dir() else {})}

    def build_parts(self, run: SuiteRun) -> dict[str, str]:
        """`data_dirs` is left out: it holds every other program's data too."""
        executable, data = self.executable(run), self.links(run).get(_DATA)
        return {
            "build": hash_value(None),
            "sources": self._code_hash(executable),
            "data": self._folder_hash(data) if data else hash_value({}),
        }

    def program(self, run: SuiteRun) -> Program:
        place = f"{run.place}: args"
        text = expand_words(run.arguments, self._variable(run, "args"), place)
        arguments = parse_arguments(text, place)
        executable = self.executable(run)
        start = Invocation((*_interpreter(executable, run.place), str(executable)))
        inputs = {name: self._input_hash(path) for name, path in self._inputs(run, arguments)}
        # Wrapper scripts find their binaries by it, as the definitions do.
        is_versioned = _CUDA_VERSION in f"{run.exec_dir} {run.data_dirs} {run.arguments}"
        environment = {_CUDA_VERSION: self._cuda_version() or ""} if is_versioned else {}
        parts = {
            "command": hash_value([run.executable, stated(arguments)]),
            "inputs": hash_value(inputs),
            **self.build_parts(run),
        }
        return Program(
            invocation=start.followed_by(arguments), environment=environment, parts=parts
        )

    def _inputs(self, run: SuiteRun, arguments: Invocation) -> Iterator[tuple[str, Path]]:
        """The data and scripts that the arguments name, beyond the executable's own `data`."""
        links = self.links(run)
        words = [*arguments.arguments, *filter(None, [arguments.stdin])]
        for name in sorted({part for word in words for part in re.split("[,=]", word)}):
            path = Path(name)
            link = path.parts[0] if "/" in name and path.parts else None
            if link in (_DATA, _DATA_DIRS) and link not in links:
                wanted = self._path(run, _DATA_DIRS, run.data_dirs)
                raise WarpmillError(
                    f"{run.place}: args: {name} needs the folder "
                    f"{wanted / run.executable / _DATA if link == _DATA else wanted}"
                )
            if link == _DATA_DIRS:
                path = links[_DATA_DIRS].joinpath(*path.parts[1:])
            is_data = _DATA_DIRS in links and links[_DATA_DIRS] in path.parents
            is_script = path.is_absolute() and path.suffix in (".py", ".sh")
            # Any other file might be one that the program writes.
            if (is_data or is_script or name == arguments.stdin) and _is_there(path):
                yield name, path

    def _input_hash(self, path: Path) -> str:
        return self._folder_hash(path) if path.is_dir() else self._code_hash(path)

    def _code_hash(self, path: Path) -> str:
        """A Python script counts with the modules and packages beside it."""
        files = {path}
        if path.suffix == ".py":
            files.update(path.parent.glob("*.py"))
            for marker in path.parent.glob("*/__init__.py"):
                files.update(marker.parent.rglob("*.py"))
        return self._hash_files(path.parent, filter(Path.is_file, files))

    def _hash_below(self, root: Path) -> str:
        return self._hash_files(root, files_below(root))

    def _hash_files(self, root: Path, files: Iterator[Path]) -> str:
        return hash_value({p.relative_to(root).as_posix(): self._hashes.of(p) for p in files})

    def _path(self, run: SuiteRun, key: str, text: str) -> Path:
        return (self._study / expand_path(text, self._variable(run, key))).absolute()

    def _variable(self, run: SuiteRun, key: str) -> Callable[[str], str]:
        def value_of(name: str) -> str:
            if name == "ACCELSIM_ROOT" and self._accelsim:
                return str(find_install(self._accelsim).root)
            if name != _CUDA_VERSION:
                return variable(name, f"{run.place}: {key}")
            if version := self._cuda_version():
                return version
            raise WarpmillError(
                f"{run.place}: {key}: ${name} is not set, and there is no nvcc to take it from"
            )

        return value_of


def variable(name: str, place: str) -> str:
    if name not in os.environ:
        raise WarpmillError(f"{place}: ${name} is not set")
    return os.environ[name]


def _is_there(path: Path) -> bool:
    # Unlike Path.exists, this says no to a name that is too long.
    return path.is_absolute() and os.path.exists(path)  # noqa: PTH110


def _interpreter(executable: Path, place: str) -> tuple[str, ...]:
    """What must stand before the executable. A script needs no permission to execute."""
    with executable.open("rb") as stream:
        first_line = stream.readline(4096).removeprefix(b"\xef\xbb\xbf")
    if first_line.startswith(b"#!") and (words := os.fsdecode(first_line[2:]).split()):
        is_plain_env = Path(words[0]).name == "env" and len(words) == 2
        return tuple(words[1:] if is_plain_env else words)
    if executable.suffix == ".py":
        return ("python3",)
    if not first_line.startswith(b"\x7fELF"):
        return ("bash",)
    if not os.access(executable, os.X_OK):
        raise WarpmillError(f"{place}: {executable} is not executable; chmod +x it")
    return ()


def _cuda_version(cuda: str | None) -> str | None:
    """Major and minor, as in the names of Accel-Sim's folders. NVIDIA's images set all three."""
    if given := os.environ.get(_CUDA_VERSION):
        return re.sub(r"^(\d+\.\d+)\.\d+$", r"\1", given)
    try:
        nvcc = find_cuda_program("nvcc", cuda)
        with TemporaryDirectory() as scratch:
            command = processes.Command([nvcc, "--version"])
            output = processes.run(command, "nvcc", Path(scratch, "log"), _NVCC_SECONDS)
    except WarpmillError:
        return None
    release = re.search(r"release (\d+\.\d+)", output)
    return release[1] if release else None
