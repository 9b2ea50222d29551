"""The caches of compilers and autotuners, which all runs of one workload share.

A run that finds them filled launches what the last one chose, and spends no time on choosing.
"""

import os
from dataclasses import replace
from pathlib import Path

from warpmill._core.processes import Command

_FOLDERS = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "JAX_COMPILATION_CACHE_DIR": "jax",
}
_SETTINGS = {
    "TRITON_CACHE_AUTOTUNING": "1",
    # PyTorch 2.11 forgets that the kernels of such a bundle were tuned, and tunes them in each run.
    "TORCHINDUCTOR_BUNDLE_TRITON_INTO_FX_GRAPH_CACHE": "0",
    # By default JAX keeps only what took long to compile.
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
}


def with_caches(command: Command, folder: Path) -> Command:
    """A variable that the user has set keeps its value."""
    ours = {name: str(folder.absolute() / place) for name, place in _FOLDERS.items()} | _SETTINGS
    unset = {name: value for name, value in ours.items() if name not in os.environ}
    return replace(command, environment={**unset, **command.environment})


def cached_files(command: Command) -> set[Path]:
    environment = {**os.environ, **command.environment}
    places = (
        Path(command.folder or "", place) for place in map(environment.get, _FOLDERS) if place
    )
    return {path for place in places for path in place.rglob("*") if path.is_file()}
