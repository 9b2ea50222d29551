import os
import signal
import subprocess
import sys
from multiprocessing import get_context

import pytest

from warpmill._core.errors import WarpmillError
from warpmill._core.workers import on_cores
from warpmill.store import Store


def test_a_long_item_does_not_hold_up_the_others():
    last_is_done = get_context("fork").Event()

    def work(item):
        if item == 4:
            last_is_done.set()
        return item == 0 and last_is_done.wait(60)

    assert dict(on_cores(work, range(5), 2)) == {0: True, 1: False, 2: False, 3: False, 4: False}


def test_a_workers_error_and_its_death_are_one_line():
    def refuse(item):
        raise WarpmillError("no good")

    with pytest.raises(WarpmillError, match=r"^no good$"):
        list(on_cores(refuse, range(4), 2))
    with pytest.raises(WarpmillError, match="a worker was killed"):
        list(on_cores(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(4), 2))


def test_workers_end_with_a_job_that_is_killed():
    job = """
import os, time
from warpmill._core.workers import on_cores
job = os.getpid()
list(on_cores(lambda item: os.kill(job, 9) if item == 2 else time.sleep(600), range(3), 3))
"""
    # The pipe ends only when no worker holds it any more.
    done = subprocess.run([sys.executable, "-c", job], stdout=subprocess.PIPE, timeout=60)
    assert done.returncode == -signal.SIGKILL


def test_one_process_at_a_time_has_the_claim_to_a_result(tmp_path):
    store, taken, free = Store(tmp_path), "a" * 64, "b" * 64

    def attempt(key):
        with store.claim(key, wait=False) as is_granted:
            return is_granted

    with store.claim(taken, wait=True):
        assert dict(on_cores(attempt, [taken, free], 2)) == {taken: False, free: True}
    assert dict(on_cores(attempt, [taken], 2)) == {taken: True}
