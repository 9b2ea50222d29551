"""`warpmill inspect`: what a trace or a profile export holds."""

import json
from pathlib import Path
from typing import Any

import click

from warpmill import traces
from warpmill._core.errors import WarpmillError
from warpmill.traces.accelsim.folder import ENDINGS


@click.command("inspect")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(file: Path, as_json: bool) -> None:
    """Check and describe a trace or a profile export.

    A trace is a .wmt or Accel-Sim's text, raw or grouped, plain or xz.
    """
    description = _describe(file)
    click.echo(json.dumps(description, indent=1) if as_json else _as_text(description))


def _describe(file: Path) -> dict[str, Any]:
    if not traces.is_trace(file):
        # Imported here because it brings pandas.
        from warpmill.profiling import describe_profile

        try:
            return describe_profile(file)
        except WarpmillError:
            # It is neither; its name says which complaint will help.
            if not file.name.lower().endswith(ENDINGS):
                raise
    with traces.open_trace(file) as trace:
        trace.verify()
        kernel = trace.kernel
        return {
            "kind": "trace",
            "name": kernel.name,
            "grid": kernel.grid,
            "block": kernel.block,
            "cluster": kernel.cluster,
            "cooperative": kernel.cooperative,
            "registers": kernel.registers,
            "shared_bytes": kernel.shared_bytes,
            "binary_version": kernel.binary_version,
            "cut": {k: v for k, v in kernel.cut._asdict().items() if k != "work"}
            if kernel.cut
            else None,
            **trace.counts._asdict(),
            "static_instructions": len(trace.code),
            "repairs": dict(kernel.repairs),
            "digest": trace.digest,
        }


def _as_text(description: dict[str, Any]) -> str:
    width = max(map(len, description)) + 2
    lines = []
    for key, value in description.items():
        is_table = value and key in ("top_kernels", "not_covered")
        for number, row in enumerate(value if is_table else [value]):
            label = "" if number else key.replace("_", " ")
            lines.append(f"{label:<{width}}{_spell(row)}")
    return "\n".join(lines)


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_spell(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_spell, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}" if value >= 10_000 else str(value)
    # A name from a file must not be able to steer the terminal.
    text = "none" if value is None else str(value)
    return text if text.isprintable() else ascii(text)
