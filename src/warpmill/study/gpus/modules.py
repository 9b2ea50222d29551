"""The modules that a GPU's layers name, found in the study or among the shipped ones."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.gpu_file import NO_MODULE
from warpmill.models.modules import Module, read_module, with_parameters
from warpmill.sources import PROJECT
from warpmill.study import paths
from warpmill.study.gpus.files import Layer, chosen_modules


def load_modules(layers: Sequence[Layer], folders: Sequence[Path]) -> dict[str, Module]:
    """`folders` are those of the GPUs' files, each a study's config/gpus."""
    studies = [PROJECT, *(folder.parent.parent for folder in reversed(folders))]
    files = {path.stem: path for study in studies for path in (study / paths.MODULES).glob("*.py")}
    modules = {}
    for place, (name, settings) in chosen_modules(layers).items():
        if name not in files:
            cause = unknown("module", name, [*files, NO_MODULE])
            raise WarpmillError(f"{settings[0][0]}: modules.{place}: {cause}")
        modules[place] = read_module(files[name], place)
        for source, changes in settings:
            modules[place] = with_parameters(modules[place], changes, f"{source}: modules.{place}")
    uses = Counter(name for module in modules.values() for name in module.counters)
    if twice := next((name for name, count in uses.items() if count > 1), None):
        both = " and ".join(module.path for module in modules.values() if twice in module.counters)
        raise WarpmillError(f"{both} both have a counter {twice}; rename one")
    return modules
