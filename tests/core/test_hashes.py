import ast

import pytest

from warpmill._core import hashes
from warpmill._core.hashes import source_files, source_hash
from warpmill.simulators.builtin import _SOURCES
from warpmill.sources import PACKAGE


def names(*parts):
    return {path.relative_to(PACKAGE).as_posix() for path in source_files(*parts)}


@pytest.mark.parametrize("name", ["moved", "timing/moved.py", "moved.txt"])
def test_a_name_that_is_not_there_is_refused(name):
    with pytest.raises(FileNotFoundError, match=name):
        source_hash("timing", name)


def test_the_models_identity_has_what_it_imports_and_nothing_that_only_uses_it():
    model = names(*_SOURCES)
    assert {"traces/stream.py", "traces/reader.py", "traces/wmt/decode.py", "_core/jit.py"} <= model
    assert not {name.partition("/")[0] for name in model} & {"study", "sampling", "reporting"}
    assert {"timing/l2.py", "models/gpu.py"} <= model and "models/config.py" not in model


@pytest.mark.parametrize("compiled", ["timing", "traces"])
def test_settings_commands_and_reports_do_not_decide_what_is_compiled(compiled):
    hardware = {"models/parameters.py", "models/energy.py", "models/base.py", "modules/__init__.py"}
    files = names(compiled) - hardware
    assert {name.partition("/")[0] for name in files} <= {"timing", "traces", "_core", "sources"}


def test_the_imports_that_are_found_are_those_that_python_finds():
    for path in PACKAGE.rglob("*.py"):
        parsed = {
            (node.module, alias.name) if isinstance(node, ast.ImportFrom) else (alias.name, "")
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        assert parsed <= set(hashes._imports(path)), path
