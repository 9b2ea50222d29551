"""The parent of each outside program. It ends the program if the job dies, even by `kill -9`.

    python -I -S supervisor.py ORDERS REPORTS

The arguments are two pipes. The command comes down the first, whose end is the signal to kill
all that the program has started. The second gets the program's process id or why it has none, and
later its status. The supervisor leaves when it has no descendant. It imports nothing of warpmill's.
"""

import ctypes
import marshal
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, NoReturn

_PR_SET_CHILD_SUBREAPER = 36


def keep(orders: IO[bytes], reports: int) -> None:
    def report(*words: int | str | None) -> None:
        with suppress(BrokenPipeError):
            os.write(reports, marshal.dumps(words))

    # Daemons, such as nsys starts, then become children of this process and not of init.
    with suppress(AttributeError):  # Linux alone has it
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A scheduler sends this to every process of a job, and the job still needs its supervisor.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        arguments, folder, environment = marshal.load(orders)
        program = subprocess.Popen(arguments, cwd=folder, env=environment, start_new_session=True)
    except EOFError:
        return
    except OSError as error:
        report(error.errno, error.strerror, os.fsdecode(error.filename or ""))
        return
    report(program.pid)
    threading.Thread(target=_kill_at_the_end, args=(orders, program.pid), daemon=True).start()
    with suppress(ChildProcessError):
        while True:
            child, status = os.wait()
            if child == program.pid:
                report(os.waitstatus_to_exitcode(status))


def _kill_at_the_end(orders: IO[bytes], group: int) -> NoReturn:
    orders.read()
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    # Each child that dies hands down its own.
    while True:
        with suppress(OSError):
            for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
                with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                    if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(name), signal.SIGKILL)
        time.sleep(0.01)


if __name__ == "__main__":
    keep(os.fdopen(int(sys.argv[1]), "rb", buffering=0), int(sys.argv[2]))
    os._exit(0)
