"""Write the schemas in workflow/schemas/ and the manual's tables of keys, from the models.

A page asks for a table with two lines, between which the table is written:

    <!-- keys: warpmill.models.config.Cluster -->
    <!-- end of keys -->

A section's keys are listed as `section.key`. Names after the model's choose some of its keys,
and `-name` leaves one out.
"""

import json
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic.json_schema import GenerateJsonSchema

PROJECT = Path(__file__).resolve().parents[1]
# Each becomes workflow/schemas/<name>.schema.yaml.
SCHEMAS = {
    "config": "warpmill.models.config.Config",
    "app": "warpmill.models.app.AppFile",
    "gpu": "warpmill.models.gpu_file.GpuFile",
}

_TABLE = re.compile(r"(<!-- keys: (.+?) -->\n).*?(<!-- end of keys -->)", re.DOTALL)

Schema = dict[str, Any]


class _Plain(GenerateJsonSchema):
    """With keys in the order of their fields, and no titles that only repeat them."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def generate_inner(self, schema: Any) -> Schema:
        # pydantic leaves its own names on the limits of a number that may be absent.
        names, keys = self.ValidationsMapping.numeric, super().generate_inner(schema)
        return {names.get(key, key): each for key, each in keys.items() if each is not None}

    def nullable_schema(self, schema: Any) -> Schema:
        """Any key may be left without a value, so that is said of none."""
        return self.generate_inner(schema["schema"])


def schema_of(model: str) -> Schema:
    schema: Schema = pkgutil.resolve_name(model).model_json_schema(schema_generator=_Plain)
    return {"$schema": _Plain.schema_dialect, **json.loads(json.dumps(schema))}


def table(model: str, *names: str) -> str:
    schema = schema_of(model)
    keys = schema["properties"]
    left_out = {name[1:] for name in names if name.startswith("-")}
    chosen = [name for name in names if not name.startswith("-")] or list(keys)
    rows = [
        f"| `{name}` | {default} | {meaning} |\n"
        for key in sorted(set(chosen) - left_out, key=chosen.index)
        for name, default, meaning in _rows(key, keys[key], schema.get("$defs", {}))
    ]
    return "| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def _rows(name: str, key: Schema, sections: Schema) -> Iterator[tuple[str, str, str]]:
    if meaning := key.get("description"):
        meaning += f" Unit: {unit}." if (unit := key.get("unit")) else ""
        choices = ", ".join(f"`{choice}`" for choice in key.get("enum", ()))
        meaning += f" One of {choices}." if choices else ""
        yield name, _default(key.get("default")), meaning.replace("|", r"\|")
    if isinstance(each := key.get("additionalProperties"), dict):
        name, key = f"{name}.<name>", each
    if reference := key.get("$ref"):
        for inner, field in sections[reference.rpartition("/")[2]].get("properties", {}).items():
            yield from _rows(f"{name}.{inner}", field, sections)


def _default(value: object) -> str:
    if value in (None, [], "") or isinstance(value, dict):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = yaml.safe_dump([value], default_flow_style=True, width=1000).strip()[1:-1]
    return f"`{text}`"


def generated_files() -> dict[Path, str]:
    files = {}
    for name, model in SCHEMAS.items():
        text = yaml.safe_dump(schema_of(model), sort_keys=False, default_flow_style=None, width=100)
        origin = f"# Made from {model} by `make reference`.\n"
        files[PROJECT / "workflow" / "schemas" / f"{name}.schema.yaml"] = origin + text
    for page in PROJECT.glob("docs/**/*.md"):
        text = page.read_text(encoding="utf-8")
        files[page] = _TABLE.sub(lambda at: at[1] + table(*at[2].split()) + at[3], text)
    return files


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, encoding="utf-8")
