import re
import time

from warpmill._core import log as logs
from warpmill._core.exits import plain_errors


def test_a_long_step_tells_its_progress_to_the_terminal_and_the_log(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logs, "_FIRST_SECONDS", 0.01)
    log = tmp_path / "log"
    with plain_errors(log), logs.progress("simulating", 3, work=1e6) as done:
        done(1)
        deadline = time.monotonic() + 30
        while "1 of 3" not in log.read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
    # By work and not by count: a millionth of it has taken at least 10 ms.
    line = r"^warpmill: simulating: 1 of 3 launches, \d+ s so far, about [\d.]+ h left$"
    assert re.search(line, log.read_text(), re.MULTILINE)
    assert capsys.readouterr().err == log.read_text()


def test_a_short_step_says_nothing(capsys):
    with logs.progress("compiling"):
        pass
    assert capsys.readouterr().err == ""
