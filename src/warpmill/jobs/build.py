"""Building an app, and giving each run of it a fresh copy of the build."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from warpmill._core import processes
from warpmill._core.devices import VISIBLE, exclusive_device
from warpmill._core.files import read_json, write_json
from warpmill._core.processes import Command
from warpmill.models.config import Site
from warpmill.models.requests import BuildRequest, Program
from warpmill.profiling.compiler_caches import with_caches

CACHES = "caches"  # beside the folders of a workload's runs


def build_app(request: BuildRequest, build: Path, log: Path, site: Site) -> None:
    """Work in a copy, since a build that wrote to the app's folder would change its hash."""
    files = _emptied(build.parent / "files")
    for name in request.sources:
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(request.folder / name, files / name)
    _link_data(files, request.data)
    if request.build:
        command = request.build.command(files, request.environment)
        processes.run(command, f"the build ({command})", log, site.time_limits.build)
    content = request.content()
    write_json(build, {key: content.get(key) for key in ("parts", "data", "directory")})


@contextmanager
def program_on_gpu(
    program: Program, build: Path, folder: Path, devices: Sequence[str]
) -> Iterator[Command]:
    """The command, set to run in `folder` on one of `devices` that no other job has.

    Each run starts from the build alone, so that what one leaves behind, such as a checkpoint,
    cannot change the launches of the next. Only the caches of compilers and autotuners are shared.
    """
    shutil.copytree(build.parent / "files", _emptied(folder), symlinks=True, dirs_exist_ok=True)
    built = read_json(build)
    _link_data(folder, built["data"])
    place = Path(built.get("directory") or folder)  # an app may run in place
    with exclusive_device(devices, program.environment.get(VISIBLE)) as device:
        try:
            command = program.invocation.command(place.absolute(), program.environment | device)
            caches = folder.with_name(CACHES)
            # Empty ones would make this run tune, where the profiled one did not.
            yield with_caches(command, caches) if caches.is_dir() else command
        finally:
            folder.touch()  # by which `warpmill run` tells the program's writes from later edits


def _emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def _link_data(folder: Path, data: Mapping[str, Path | str]) -> None:
    for name, target in data.items():
        link = folder / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(Path(target).absolute())
