"""Commands in YAML files: split as a shell would split them, and never run by one."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.privacy import revealed
from warpmill._core.processes import Command

_TOKEN = re.compile(
    r"""(?P<space>[ \t]+|\\\r?\n)
      | (?P<operator>\d*[<>|&;()`\r\n]+|\$\()
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\[^\r\n]|(?!\$\()[^\s'"\\<>|&;()`]|[^\S \t\r\n])+)
      | (?P<unfinished>.)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
# Whatever else starts with a dollar sign is matched too, to be refused.
_DOLLAR = r"\$(?:\w+|\{[^}]*\}|[$?!#@*])"
_EXPANDED = re.compile(
    rf"""'[^']*' | \\. | (?P<quoted>"(?:\\.|[^"\\])*") | (?P<home>(?<!\S)~(?![^/\s]))
      | (?P<variable>{_DOLLAR})""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_STREAMS = {"<": "stdin", ">": "stdout"}


@dataclass(frozen=True)
class Invocation:
    """Arguments and redirections, with paths relative to the folder that it runs in."""

    arguments: tuple[str, ...] = ()
    stdin: str | None = None
    stdout: str | None = None

    def followed_by(self, more: "Invocation") -> "Invocation":
        arguments = self.arguments + more.arguments
        return Invocation(arguments, more.stdin or self.stdin, more.stdout or self.stdout)

    def command(self, folder: Path, environment: Mapping[str, str]) -> Command:
        stdin, stdout = (folder / name if name else None for name in (self.stdin, self.stdout))
        variables = {name: revealed(value) for name, value in environment.items()}
        return Command(tuple(map(revealed, self.arguments)), folder, variables, stdin, stdout)


def parse_arguments(text: str | Sequence[str], place: str) -> Invocation:
    """A list is taken as it is. `place` names the file and key in errors."""
    if not isinstance(text, str):
        return Invocation(tuple(text))
    invocation = Invocation()
    tokens = _tokens(text.strip(), place)
    for is_operator, token in tokens:
        if not is_operator:
            invocation = replace(invocation, arguments=(*invocation.arguments, token))
        elif token not in _STREAMS:
            what = "a second line" if token.isspace() else f"the shell operator {token!r}"
            raise WarpmillError(
                f"{place}: {what} is not supported; quote it, or put the commands in a script"
            )
        else:
            is_operator, name = next(tokens, (True, ""))
            if is_operator:
                raise WarpmillError(f"{place}: {token!r} needs a file name after it")
            invocation = invocation.followed_by(Invocation((), **{_STREAMS[token]: name}))
    return invocation


def parse_command(text: str | Sequence[str], place: str) -> Invocation:
    invocation = parse_arguments(text, place)
    if not invocation.arguments:
        raise WarpmillError(f"{place}: names no program")
    if _ASSIGNMENT.match(invocation.arguments[0]):
        raise WarpmillError(f"{place}: set {invocation.arguments[0]!r} under 'environment:'")
    return invocation


def expand_path(text: str, value_of: Callable[[str], str]) -> Path:
    expanded = _VARIABLE.sub(lambda name: value_of(name[1] or name[2]), text)
    # Unlike Path.expanduser, this leaves a user that does not exist for the caller to report.
    return Path(os.path.expanduser(expanded))  # noqa: PTH111


def expand_words(text: str, value_of: Callable[[str], str], place: str) -> str:
    """Put in `$NAME`, `${NAME}` and `~` where a shell would. A value is text, never syntax."""

    def value(reference: str) -> str:
        if not (name := _VARIABLE.fullmatch(reference)):
            raise WarpmillError(f"{place}: {reference} is not supported; only $NAME and ${{NAME}}")
        return value_of(name[1] or name[2])

    def within_quotes(match: re.Match[str]) -> str:
        if match[0].startswith("$"):
            return f'"{shlex.quote(value(match[0]))}"'
        return "$" if match[0] == "\\$" else match[0]

    def expanded(match: re.Match[str]) -> str:
        if match["quoted"]:
            return re.sub(rf"\\.|{_DOLLAR}", within_quotes, match[0], flags=re.ASCII)
        if match["home"]:
            return shlex.quote(str(Path.home()))
        if match["variable"]:
            words = re.split(r"[ \t\n]+", value(match[0]))
            # Always quoted, so that a digit before `>` is not taken for a stream's number.
            return " ".join(word and f"''{shlex.quote(word)}" for word in words)
        return match[0]

    return _EXPANDED.sub(expanded, text)


def _tokens(text: str, place: str) -> Iterator[tuple[bool, str]]:
    for match in _TOKEN.finditer(text):
        if match["unfinished"]:
            raise WarpmillError(f"{place}: a {match[0]} at character {match.end()} is not closed")
        if match["operator"]:
            yield True, match[0]
        elif match["word"]:
            yield False, shlex.split(match[0])[0]
