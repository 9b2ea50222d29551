import subprocess
import sys
import threading

import pytest

from warpmill._core import devices
from warpmill._core.devices import VISIBLE, device_choices, exclusive_device


@pytest.fixture(autouse=True)
def own_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "LOCKS", tmp_path)
    for name in (VISIBLE, "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def must_wait(monkeypatch):
    """Whether a job with these arguments would have to wait now."""

    def give_up(_):
        raise TimeoutError

    def ask(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(devices.time, "sleep", give_up)
            try:
                with exclusive_device(*arguments):
                    return False
            except TimeoutError:
                return True

    return ask


def test_each_job_takes_a_free_device_and_the_next_waits_for_one(monkeypatch):
    is_waiting, given = threading.Event(), []
    monkeypatch.setattr(devices.logger, "info", lambda _: is_waiting.set())

    def third_job():
        with exclusive_device(["2", "0"]) as environment:
            given.append(environment)

    third = threading.Thread(target=third_job, daemon=True)
    with exclusive_device(["2", "0"]) as first:
        with exclusive_device(["2", "0"]) as second:
            third.start()
            assert is_waiting.wait(60)
            assert not given
        third.join(60)
    assert [first, second, *given] == [{VISIBLE: "2"}, {VISIBLE: "0"}, {VISIBLE: "0"}]


def test_every_way_to_name_a_device_leads_to_its_lock(monkeypatch, must_wait):
    with exclusive_device([]) as environment:
        assert environment == {}
        assert must_wait(["0"])
        assert must_wait(["1"], "1, 0")
        assert not must_wait(["0"], "1")
    monkeypatch.setenv(VISIBLE, "3,1")
    with exclusive_device([]) as environment:
        assert environment == {VISIBLE: "3,1"}
        assert must_wait(["1", "3"])
        assert not must_wait(["0"])


@pytest.mark.parametrize("job_id", ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"])
def test_a_schedulers_devices_win(monkeypatch, must_wait, job_id):
    monkeypatch.setenv(job_id, "17")
    assert device_choices(["7"]) == ["7"]
    monkeypatch.setenv(VISIBLE, "0,1")
    assert device_choices([]) == ["0,1"]
    assert device_choices(["7"]) == ["0", "1"]
    with exclusive_device([], own="5") as environment:
        assert environment == {VISIBLE: "0,1"}
        assert must_wait(["7"])
        # Another job's device 0 is another device.
        monkeypatch.setenv(job_id, "18")
        assert not must_wait([])


def test_a_killed_job_frees_its_device(tmp_path, must_wait):
    holder = (
        "import pathlib, sys; from warpmill._core import devices\n"
        "devices.LOCKS = pathlib.Path(sys.argv[1])\n"
        "with devices.exclusive_device(['0']): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path], **pipes) as job:
        job.stdout.readline()
        assert must_wait(["0"])
        job.kill()
    assert not must_wait(["0"])
