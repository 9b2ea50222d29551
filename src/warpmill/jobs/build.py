"""Building an app, and giving each run of it a fresh copy of the build."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from warpmill._core import processes
from warpmill._core.devices import VISIBLE, exclusive_device
from warpmill._core.files import read_json, write_json
from warpmill._core.invocations import Invocation
from warpmill._core.processes import Command
from warpmill.jobs import site_config
from warpmill.study.apps.workloads import Program


def build_app(request: Path, build: Path, log: Path) -> None:
    """Work in a copy, since a build that wrote to the app's folder would change its hash."""
    app = read_json(request)
    files = _emptied(build.parent / "files")
    for name in app["sources"]:
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(app["folder"], name), files / name)
    _link_data(files, app["data"])
    if app["build"]:
        command = Invocation(**app["build"]).command(files, app["environment"])
        processes.run(command, f"the build ({command})", log, site_config().time_limits.build)
    write_json(build, {key: app.get(key) for key in ("parts", "data", "directory")})


@contextmanager
def program_on_gpu(
    request: Path, build: Path, folder: Path, devices: Sequence[str] = ()
) -> Iterator[Command]:
    """The program's command, set to run in `folder` on a GPU that no other job has.

    `devices` are those to choose from, in place of the config's.
    Each run starts from the build alone, so that what one leaves behind, such as a checkpoint,
    cannot change the launches of the next.
    """
    program = Program.from_json(read_json(request))
    shutil.copytree(build.parent / "files", _emptied(folder), symlinks=True, dirs_exist_ok=True)
    built = read_json(build)
    _link_data(folder, built["data"])
    place = Path(built.get("directory") or folder)  # an app may run in place
    listed = devices or site_config().devices
    with exclusive_device(listed, program.environment.get(VISIBLE)) as device:
        try:
            yield program.invocation.command(place.absolute(), {**program.environment, **device})
        finally:
            folder.touch()  # by which `warpmill run` tells the program's writes from later edits


def _emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def _link_data(folder: Path, data: dict[str, str]) -> None:
    for name, target in data.items():
        link = folder / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(Path(target).absolute())
