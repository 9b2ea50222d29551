"""The refusals, with scripts in the toolkit's place. tests/gpu has the real check."""

from contextlib import nullcontext

import pytest

from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill.tracing.external.capture import Capture
from warpmill.tracing.external.macsim import MacSimTracer
from warpmill.tracing.preflight import check_external_tracer, check_tracer
from warpmill.tracing.traced_run import Tracer


def make_toolkit(folder, program):
    (folder / "bin").mkdir()
    scripts = {
        "program": program,
        "nvcc": f"echo release 13.0; [ $1 = --version ] || cp '{folder}/bin/program' tiny",
        "nvdisasm": "echo release 11.8, V11.8.86",
        "cuobjdump": "",
    }
    for name, text in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / "bin" / name).chmod(0o755)
    (folder / "tracer.so").touch()


def refusal(folder, program):
    make_toolkit(folder, program)
    tracer = Tracer(folder / "tracer.so", 100, 60, cuda=str(folder))
    with pytest.raises(WarpmillError) as raised:
        check_tracer(tracer, Command(["absent"]), folder / "log")
    return str(raised.value)


def test_a_machine_that_runs_no_kernel_is_not_blamed_on_nvbit(tmp_path):
    message = refusal(tmp_path, "echo no CUDA-capable device is detected; exit 1")
    assert "no CUDA-capable device is detected), even untraced" in message
    assert "nvbit" not in message


def test_tools_that_do_not_fit_are_named_with_their_versions(tmp_path):
    message = refusal(tmp_path, 'echo Some GPU; [ -z "$CUDA_INJECTION64_PATH" ] || kill -ABRT $$')
    assert "runs on Some GPU, but cannot be traced: the program was killed by signal 6" in message
    assert "nvdisasm (11.8) is as new as nvcc (13.0)" in message


def try_macsims_tracer(folder, program):
    make_toolkit(folder, program)
    tracer, real = MacSimTracer(folder / "tracer.so"), nullcontext(Command(["absent"]))
    places = (folder / name for name in ("spool", "output", "log"))
    check_external_tracer(Capture(tracer, lambda: real, *places, 60, str(folder)))


@pytest.mark.parametrize(
    ("when_traced", "fault"),
    [("kill -ABRT $$", "the program was killed by signal 6"), ("true", "saw no kernel launch")],
)
def test_another_simulators_tracer_is_tried_first_too(tmp_path, when_traced, fault):
    with pytest.raises(WarpmillError, match=f"Some GPU, but .*{fault}.*Build .*tracer.so with an"):
        try_macsims_tracer(tmp_path, f'echo Some GPU; [ -z "$TRACE_PATH" ] || {when_traced}')


def test_a_toolkit_that_does_not_fit_the_driver_stops_no_tracer_built_elsewhere(tmp_path, capfd):
    try_macsims_tracer(tmp_path, "echo driver version is insufficient; exit 1")
    assert "is not tried first" in "".join(capfd.readouterr())
