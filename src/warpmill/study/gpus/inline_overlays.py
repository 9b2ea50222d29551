"""Overlays that need no file, because the name says it all: `sms_66`, `dram_gb_per_s_x0p5`."""

import re
from decimal import Decimal
from math import isfinite

from warpmill.models.gpu_file import GpuFile
from warpmill.models.parameters import Parameters

_NUMBER = re.compile(r"(x?)([0-9]{1,20}(?:p[0-9]{1,20})?)")


def spell_value(value: float | str) -> str:
    """One spelling for 2, 2.0 and 2e0, and one for `true` and `True`."""
    if isinstance(value, str) or not isfinite(value):
        return str(value).casefold()
    return format(Decimal(str(value)).normalize(), "f")


def overlay_name(parameter: str, value: str, is_factor: bool) -> str:
    """A GPU's name has no place for a decimal point, so `p` stands for it."""
    return f"{parameter}_{'x' if is_factor else ''}{value.replace('.', 'p')}"


def read_overlay(name: str) -> GpuFile | None:
    """What an overlay's file would hold; None if the name does not begin with a parameter."""
    parameter, _, text = name.rpartition("_")
    if parameter not in Parameters.model_fields:
        return None
    number = _NUMBER.fullmatch(text)
    section = "scale" if number and number[1] else "parameters"
    changes = {parameter: number[2].replace("p", ".") if number else text}
    return GpuFile.read({"kind": "overlay", section: changes}, f"overlay {name}")
