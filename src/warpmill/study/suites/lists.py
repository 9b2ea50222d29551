"""The suites in apps/suites.yaml, each of which is a list of workloads."""

from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from warpmill.models.base import Model, Several, Text
from warpmill.study.paths import SUITE_LISTS
from warpmill.study.yaml_files import read_yaml


class _Lists(Model):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[Several[Text], Field(min_length=1)]]


def read_lists(study: Path) -> dict[str, tuple[str, ...]]:
    path = study / SUITE_LISTS
    return dict(_Lists.read(read_yaml(path, as_typed=True), path)) if path.exists() else {}
