"""`warpmill sample`: plan which launches of a profile to simulate."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.plurals import plural
from warpmill.models.sampling import Sampling
from warpmill.sampling import METHODS, Plan, check_settings, features_needed, sample

_FILE = click.Path(dir_okay=False, path_type=Path)


def _setting(name: str, kind: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Its default is only shown, since a method refuses the options of the others."""
    field = Sampling.model_fields[name]
    default = "" if field.default is None else f"  [default: {field.default}]"
    meaning = f"One of {', '.join(METHODS)}." if name == "method" else field.description
    return click.option(f"--{name.replace('_', '-')}", type=kind, help=f"{meaning}{default}")


@click.command()
@click.argument("profile", type=click.Path(path_type=Path))
@_setting("method", str)
@_setting("error", float)
@_setting("confidence", float)
@_setting("seed", int)
@_setting("reserve", float)
@_setting("budget_ns", float)
@_setting("budget_bytes", float)
@_setting("fraction", float)
@_setting("threshold", int)
@_setting("min_n", int)
@click.option("-o", "--output", type=_FILE, help="Save the plan, for Plan.from_json.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
def command(profile: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Choose the launches of PROFILE to simulate."""
    from warpmill.profiling.reading import read_launches

    settings = check_settings(**options)
    if features_needed(method := settings.method):
        raise WarpmillError(f"{profile}: {method} needs more than a profile; use it in a workflow")
    if output and output.exists() and output.samefile(profile):
        raise WarpmillError(f"{output}: the plan would overwrite the profile; choose another name")
    if output and output.is_file() and output.stat().st_size and not _is_plan(output):
        raise WarpmillError(f"{output}: exists, and is no plan; choose another name, or delete it")
    export = read_launches(profile)
    plan = sample(export.table.without_collectives(), **settings.stated())
    if output:
        write_json(output, plan.to_json())
    summary = {**_summary(plan), "not_covered": export.gaps}
    click.echo(json.dumps(summary) if as_json else _description(plan))


def _is_plan(path: Path) -> bool:
    try:
        Plan.from_json(read_json(path))
    except WarpmillError:
        return False
    return True


def _summary(plan: Plan) -> dict[str, Any]:
    return {
        "method": plan.method,
        "seed": plan.seed,
        "total_launches": plan.total_launches,
        "launches": plan.launches,
        "weights": list(plan.weights.values()),
        "speedup": plan.speedup,
        "traced": plan.traced,
        "traced_speedup": plan.traced_speedup,
    }


def _description(plan: Plan) -> str:
    lines = [
        f"method    {plan.method}, seed {plan.seed}",
        f"profile   {plural(plan.total_launches)}, {plan.total_ns / 1e6:,.3f} ms",
        f"simulate  {plural(plan.prefix)}, speedup {plan.speedup:,.1f}x",
    ]
    if (traced := len(plan.traced)) > plan.prefix:
        lines.append(f"trace     {traced:,} with the reserve, speedup {plan.traced_speedup:,.1f}x")
    return "\n".join(lines)
