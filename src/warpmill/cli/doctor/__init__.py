"""`warpmill doctor`: what stands between a program and its simulation."""

import json
import os
import shutil
import tempfile
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import click

from warpmill._core.errors import WarpmillError
from warpmill.simulators.gpgpusim.bypass import Setting, examine, is_python, uses_cuda
from warpmill.simulators.gpgpusim.install import set_up
from warpmill.simulators.gpgpusim.linkage import is_elf, read_linkage
from warpmill.study.config import load_config
from warpmill.study.create import current_study, nvbit_setting
from warpmill.study.paths import CONFIG


@click.command("doctor")
@click.argument("binary", type=click.Path(path_type=Path), required=False)
@click.option("--quick", is_flag=True, help="Find the tools and compare versions; run no kernel.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(binary: Path | None, quick: bool, as_json: bool) -> None:
    """Check the driver, the CUDA tools, NVBit and the simulators, and say what to change.

    A tiny kernel is compiled, run, profiled and traced. The status is 1 if a part fails that the
    config of the study in this folder asks for.

    With BINARY, an executable or a Python script, say instead whether its kernels would reach
    GPGPU-Sim. It is not run. In a study that sets tools.gpgpusim, it is checked against that build
    too. The status is 1 for any finding.
    """
    if binary is None:
        raise SystemExit(0 if _check_machine(not quick, as_json) else 1)
    report = _examine_program(binary)
    click.echo(json.dumps(report, indent=1) if as_json else _as_text(report))
    if report["findings"]:
        raise SystemExit(1)


def _check_machine(trials: bool, as_json: bool) -> bool:
    # Imported late: it brings pandas and NumPy, which the other form does without.
    from warpmill.cli.doctor.checks import Finding, examine_machine

    study = current_study()
    config = load_config(study, nvbit_setting(load_config(study)))
    descriptor, name = tempfile.mkstemp(prefix="warpmill-doctor-", suffix=".log")
    os.close(descriptor)
    used = str(study / CONFIG) if (study / CONFIG).exists() else "the defaults, outside a study"
    findings = []
    for finding in chain(
        [Finding("config", "ok", used)], examine_machine(config, Path(name), trials)
    ):
        findings.append(finding)
        if not as_json:
            click.echo(_printable("{1:<8} {0:<17} {2}".format(*finding)))
    if not any(name in finding.detail for finding in findings):
        Path(name).unlink()
    failed = [finding.part for finding in findings if finding.status == "failed"]
    if as_json:
        checks = [finding._asdict() for finding in findings]
        click.echo(json.dumps({"ok": not failed, "checks": checks}, indent=1))
    elif failed:
        click.echo(f"To change: {', '.join(failed)}.")
    elif config.has_tracer:
        click.echo("Nothing to change.")
    else:
        click.echo(
            "Recordings and existing traces can be used. Live capture needs NVBit and a GPU."
        )
    return not failed


def _examine_program(binary: Path) -> dict[str, Any]:
    if not binary.exists():
        binary = Path(shutil.which(binary) or binary)
    if not (is_elf(binary) or is_python(binary)):
        cause = "not an executable in ELF or a Python script" if binary.exists() else "no such file"
        raise WarpmillError(f"{binary}: {cause}; name the program that launches the kernels")
    tools = load_config(Path()).tools
    install = set_up(tools) if tools.gpgpusim else None
    findings = examine(binary, Setting(Path(), install.environment if install else {}, install))
    linkage = read_linkage(binary) if is_elf(binary) else None
    if not (findings or (linkage and uses_cuda(linkage))):
        raise WarpmillError(
            f"{binary}: no sign of CUDA; name the program that launches the kernels"
        )
    if linkage and not (findings or linkage.has_device_code):
        raise WarpmillError(f"{binary}: it uses the CUDA runtime, but has no kernels")
    return {
        "program": str(binary),
        "ptx": linkage.ptx if linkage else [],
        "sass": linkage.sass if linkage else [],
        "gpgpusim": install and str(install.library),
        "findings": [{**asdict(each), "file": str(each.file)} for each in findings],
    }


def _as_text(report: dict[str, Any]) -> str:
    lines = ["{file}: {cause}; {cure}".format(**each) for each in report["findings"]]
    if not lines:
        ptx = ", ".join(f"compute_{each}" for each in report["ptx"])
        lines = [f"{report['program']}: its kernels can reach GPGPU-Sim (PTX: {ptx or 'none'})"]
        if not report["gpgpusim"]:
            lines.append("Its CUDA version was not checked, since tools.gpgpusim is not set.")
    return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    """A name from a file must not be able to steer the terminal."""
    return line if line.isprintable() else ascii(line)
