"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


class WarpmillError(ValueError):
    """Bad input or a failed tool. Its text is one line: the file, the place and the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Word the complaint about a name that is not among `known`, with the near matches."""
    by_folded = {str(choice).casefold(): str(choice) for choice in known}
    near = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, n=3)]
    if near:
        return f"unknown {kind} {name!r}; did you mean {' or '.join(near)}?"
    if not by_folded:
        return f"unknown {kind} {name!r}; none is defined"
    choices = sorted(by_folded.values())
    more = ", ..." if len(choices) > _MOST_LISTED else ""
    return f"unknown {kind} {name!r}; choose from {', '.join(choices[:_MOST_LISTED])}{more}"
