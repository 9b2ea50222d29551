"""The config's `hardware` section."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill.study.yaml_files import validate

_PLACE = "config: hardware"
_CHOICES = ("profiler", "launches", "caches")
_NAME = re.compile(r"[A-Za-z]\w*(\.\w+)*", re.ASCII)
# The profilers that can honour a key.
_ONLY_FOR = {
    "metrics": ("ncu", "nvprof"),
    "events": ("nvprof",),
    "caches": ("ncu",),
    "spare_launches": ("ncu",),
}


@dataclass(frozen=True)
class Settings:
    profiler: str = "ncu"
    metrics: Sequence[str] = ("correlation",)
    events: Sequence[str] = ()
    repeats: int = 1
    launches: str = "sampled"
    limit: int | None = None
    spare_launches: int = 0
    caches: str = "cold"
    device: str | None = None
    time_limit: float = 3600
    live: bool = False

    @property
    def cache_state(self) -> str:
        """Only ncu flushes caches."""
        return self.caches if self.profiler == "ncu" else "warm"


def load_settings(section: Mapping[str, Any]) -> Settings:
    folded = {k: v.casefold() for k, v in section.items() if k in _CHOICES and isinstance(v, str)}
    values = validate({**section, **folded}, "hardware", _PLACE)
    for key in values.keys() & {"metrics", "events"}:
        # As ncu's own --metrics takes them, too.
        values[key] = [n for entry in values[key] for n in re.split(r"[,\s]+", entry) if n]
        if bad := next((name for name in values[key] if not _NAME.fullmatch(name)), None):
            raise WarpmillError(f"{_PLACE}: {key}: {bad!r} is not a name such as dram__bytes.sum")
    if "device" in values:
        values["device"] = str(values["device"])
    settings = Settings(**values)
    for key, profilers in _ONLY_FOR.items():
        goes_without_saying = values.get(key) in (None, [], ["cycles"], settings.cache_state)
        if settings.profiler not in profilers and not goes_without_saying:
            raise WarpmillError(
                f"{_PLACE}: {settings.profiler} cannot honour {key}; that needs profiler: "
                + " or ".join(profilers)
            )
    return settings
