"""Their kept runs. Scripts that replay real logs stand for the simulators."""

from pathlib import Path

import pytest

from faults.scenes import flip_a_bit
from simulators.accelsim import installs
from simulators.gpgpusim import benches
from warpmill.store import Store
from warpmill.study.upkeep.garbage import unreferenced


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_damaged_run_of_accelsim_is_made_again(tmp_path):
    site = installs.Site(installs.make_install(tmp_path / "made up"))
    (site.install / "behaviour").write_text(f"cat '{installs.LOGS}/normal.log'")

    def results():
        return site.sequence([installs.copy_kernel(stream=stream) for stream in (1, 2, 1)])

    first = results()
    flip_a_bit(Path(first[0].log))
    assert results() == first


@pytest.mark.slow
def test_so_is_one_of_gpgpusim_and_a_sound_one_is_neither_repeated_nor_garbage(tmp_path):
    bench = benches.Bench(tmp_path, benches.make_install(tmp_path / "made-up"))
    script = f"cat '{benches.LOGS}/timing.log'; echo 1.5 > weights; echo >> '{tmp_path}/diary'"
    bench.app(stages={"train": {"command": ["sh", "-c", script], "outputs": ["weights"]}})
    figures = bench.figures()
    (run,) = tmp_path.glob("results/_store/gpgpusim/*/run")
    for runs, name in enumerate(["files/weights", "output.log.gz", "run.json"], 2):
        (run / name).write_bytes((run / name).read_bytes()[:-2])
        assert bench.figures() == bench.figures() == figures
        assert len((tmp_path / "diary").read_text()) == runs
    assert unreferenced(Store(), [Path("results")]) == {}
