import subprocess
import sys

from warpmill.cli import warpmill

# Runs the command, and then names what it imported beyond Python's own start.
PROGRAM = """
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))
from warpmill.cli import main
main()
"""


def test_help_describes_every_command_and_imports_none_of_them():
    done = subprocess.run([sys.executable, "-c", PROGRAM, "--help"], capture_output=True, text=True)
    modules = done.stderr.split()
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {
        "click",
        "warpmill",
    }
    assert not [name for name in modules if name.startswith("warpmill.cli.")]
    for name in warpmill.list_commands(None):
        summary = warpmill.get_command(None, name).get_short_help_str(200)
        assert f" {name} {summary}" in " ".join(done.stdout.split())
