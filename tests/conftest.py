import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# An index out of range in compiled code must fail a test, not corrupt it.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip slow tests; see CONTRIBUTING.md")


def pytest_configure(config):
    if config.option.quick:
        settings.register_profile("quick", settings.get_profile("seeded"), max_examples=20)
        settings.load_profile("quick")
        sys.addaudithook(_skip_at_a_new_python)


def pytest_collection_modifyitems(items):
    """The longest tests start first, or one core would end with them alone."""
    items.sort(key=lambda item: item.path.name != "test_whole_programs.py")


def pytest_runtest_setup(item):
    if item.config.option.quick and item.get_closest_marker("slow"):
        pytest.skip("slow")


def _skip_at_a_new_python(event, arguments):
    """Snakemake and warpmill each take about a second to start, and so end a quick test."""
    if event == "subprocess.Popen" and {"snakemake", "warpmill"} & {*map(str, arguments[1])}:
        pytest.skip("starts Snakemake or warpmill")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real traces and profiles, which is not part of the project."""
    folder = os.environ.get("WARPMILL_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("WARPMILL_CORPUS does not name the folder of real traces and profiles")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the `warpmill` command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "warpmill", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run


def _checkout(variable, name):
    if not (place := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name a built checkout of {name}")
    return Path(place).resolve()


@pytest.fixture(scope="session")
def macsim():
    return _checkout("WARPMILL_MACSIM", "MacSim")


@pytest.fixture(scope="session")
def accelsim():
    return _checkout("WARPMILL_ACCELSIM", "Accel-Sim")


@pytest.fixture
def in_a_study(tmp_path, monkeypatch):
    """Its name has what a shell or a search path would trip over."""
    folder = tmp_path / "a study: $new"
    folder.mkdir()
    monkeypatch.chdir(folder)
