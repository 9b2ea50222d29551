import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpmill._core.errors import WarpmillError
from warpmill._core.invocations import Invocation, expand_words, parse_arguments, parse_command


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("./a  'b c' d\\ e \"f'g\" ''", Invocation(("./a", "b c", "d e", "f'g", ""))),
        ("a <in >'o ut' 2", Invocation(("a", "2"), "in", "o ut")),
        ("a 2 > out", Invocation(("a", "2"), None, "out")),
        ("a '|' \\; \"<\" $HOME *.é #", Invocation(("a", "|", ";", "<", "$HOME", "*.é", "#"))),
        ("a \\\n  b\n", Invocation(("a", "b"))),
        (["a", ">", "b c"], Invocation(("a", ">", "b c"))),
    ],
)
def test_commands_are_split_as_a_shell_would(text, expected):
    assert parse_command(text, "here") == expected


@pytest.mark.parametrize(
    "text",
    ["a | b", "a && b", "a; b", "a >> b", "a 2> b", "a 2>&1", "a &", "a $(b)", "a `b`", "a\nb"],
)
def test_other_operators_are_refused(text):
    with pytest.raises(WarpmillError, match=r"^here: .* in a script$"):
        parse_command(text, "here")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a 'b", "a ' at character 3 is not closed"),
        ("a >", "needs a file name"),
        ("N=1 a", "under 'environment:'"),
        ("< in", "names no program"),
    ],
)
def test_other_mistakes_are_named(text, cause):
    with pytest.raises(WarpmillError, match=cause):
        parse_command(text, "here")


@given(st.lists(st.text()))
def test_any_quoted_arguments_come_back_unchanged(arguments):
    assert parse_arguments(shlex.join(arguments), "here").arguments == tuple(arguments)


VALUES = {"A": "one  two ", "B": 'it\'s "$A" | >x', "N": "2", "E": ""}


@pytest.mark.parametrize(
    "text",
    [
        "$A ${A}x x$A $E $B",
        '"$A" "<${B}>" "$E" "it\'s $N"',
        '\'$A\' \\$A "\\$A" "\\\\$N" 5$ $N$N',
        "~ ~/data a~ '~' --to=~/x",
    ],
)
def test_variables_are_put_in_as_bash_would(text):
    environment = {**VALUES, "HOME": str(Path.home())}
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {text}"], env=environment)
    ours = parse_arguments(expand_words(text, VALUES.__getitem__, "here"), "here")
    assert ours == Invocation(tuple(printed.decode().split("\0")[:-1]))


def test_a_number_from_a_variable_is_no_stream():
    text = expand_words("$N>out", VALUES.__getitem__, "here")
    assert parse_arguments(text, "here") == Invocation(("2",), None, "out")
