"""Keeping secrets and home folders out of what people commit, mail or share.

A placeholder, `${WARPMILL_HOME}` or `${WARPMILL_SECRET_<NAME>}`, stands for each of them in a
command, and gets its value from the environment as the program starts.
"""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError

_HOME = "${WARPMILL_HOME}"
_PLACEHOLDER = re.compile(r"\$\{(WARPMILL_SECRET_\w+)\}")
_SURELY = re.compile(
    r".*(secret|passw(or)?d|passphrase|credentials?|authorization"
    r"|(api|access|secret|private|license|auth|hf|hub)_?(key|token))"
)
# Models have tokens and keys too, and programs have passes.
_PERHAPS = re.compile(r".*token|(.*_)?(key|key_id|auth|pass|pat)")
_HARMLESS = re.compile(
    r"(use|no)_.*|(.*_)?(max|min|num|n|per|eos|bos|pad|unk|sep|cls|mask|stop|start|end|special"
    r"|first|last|next|sort|cache|text|input|output|label|image|forward|backward)_?(token|key|pass)"
)
_NUMBER_OR_TRUTH = re.compile(r"[-+]?[\d.]{1,9}|true|false", re.IGNORECASE)
# Within a longer word: a URL's query, a header, JSON, or the text of `sh -c`.
_SETTING = re.compile(
    r"""(?<![\w.-])(?=(?P<name>-[\w.-]+(?=\ +[^-\s])|[\w.-]+(?=["']?[=:]))
        ["']?[=:]?\ *["']?(?:Bearer\ |Basic\ )?(?P<value>[^\s"'&,;]+))""",
    re.VERBOSE,
)
# What is a secret wherever it stands: a URL's login, and the tokens of well-known services.
_KNOWN = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|(?<![\w-])(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|(?:sk|glpat|nvapi|xox[abp])-[\w-]{20,}|AKIA[A-Z0-9]{16}|eyJ[\w-]+\.[\w-]+\.[\w-]+)"
)
_PATH = re.compile(
    r"""(?<![\w.~}-])(?P<top>~|/[\w.-]+)(?:/[^/\s:;,'"()]+)*(?P<last>/[^/\s:;,'"()]+)"""
)
_ANY_HOME = r"/(?:home|Users)/[\w.@-]+"


def is_secret(name: str, value: str) -> bool:
    """By the name of its variable or option. A mistake here does not change what runs."""
    name = re.sub(r"[\W_]+", "_", name).strip("_0123456789").casefold()
    if not value or "${WARPMILL_SECRET_" in value or _HARMLESS.fullmatch(name):
        return False
    is_plain = _NUMBER_OR_TRUTH.fullmatch(value)
    return bool(_SURELY.fullmatch(name) or (_PERHAPS.fullmatch(name) and not is_plain))


class Placeholders:
    """Puts them in, and keeps the variables that give the text back."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}

    def for_secrets(self, words: Iterable[str]) -> list[str]:
        hidden, option = [], ""
        for word in words:
            name, _, value = word.partition("=")
            if is_secret(option, word) and not word.startswith("--"):
                hidden.append(self.named(option, word))
            elif re.fullmatch(r"[\w.+-]+", name) and is_secret(name, value):
                hidden.append(f"{name}={self.named(name, value)}")
            else:
                hidden.append(self._within(word))
            option = word if re.fullmatch(r"-[\w.-]+", word) else ""
        return hidden

    def for_homes(self, text: str) -> str:
        """Another user's home cannot be worked out again, so it is kept like a secret."""
        return _homes().sub(lambda it: _HOME if it["own"] else self.named("home", it[0]), text)

    def _within(self, word: str) -> str:
        for setting in reversed([*_SETTING.finditer(word)]):
            start, end = setting.span("value")
            if word[start:end] == setting["value"] and is_secret(*setting.group("name", "value")):
                word = word[:start] + self.named(*setting.group("name", "value")) + word[end:]
        return _KNOWN.sub(lambda it: it[0] if "${" in it[0] else self.named("token", it[0]), word)

    def named(self, name: str, value: str) -> str:
        variable = "WARPMILL_SECRET_" + re.sub(r"\W+", "_", name).strip("_").upper()
        while self.variables.setdefault(variable, value) != value:
            variable += "_"
        return f"${{{variable}}}"


def without_secrets(words: Iterable[str]) -> list[str]:
    """The same for any value of a secret option, and with the option left out."""
    kept: list[str] = []
    for word in Placeholders().for_secrets(words):
        if not re.fullmatch(rf"([\w.+-]+=)?{_PLACEHOLDER.pattern}", word):
            kept.append(word)
        elif word.startswith("$") and kept and is_secret(kept[-1], "value"):
            kept.pop()
    return kept


def without_secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    words = without_secrets(f"{name}={value}" for name, value in environment.items())
    return dict(word.partition("=")[::2] for word in words)


def shown(words: Iterable[str]) -> list[str]:
    """For others to read, and not to run."""
    hidden = Placeholders().for_secrets(words)
    return [_homes().sub("~", word.replace(_HOME, "~")) for word in hidden]


def for_sharing(value: Any) -> Any:
    """Anything that JSON can hold, with each text as `shown` gives it."""
    if isinstance(value, Mapping):
        return {
            for_sharing(name): Placeholders().named(name, each)
            if isinstance(name, str) and isinstance(each, str) and is_secret(name, each)
            else for_sharing(each)
            for name, each in value.items()
        }
    if isinstance(value, list | tuple):
        are_words = all(isinstance(each, str) for each in value)
        return shown(value) if are_words else [*map(for_sharing, value)]
    return shown([value])[0] if isinstance(value, str) else value


def without_folders(text: str) -> str:
    """As `shown` gives it, and with only the last name of each of this machine's paths."""

    def short(path: re.Match[str]) -> str:
        # ONNX and TensorRT name layers like paths, as in /encoder/layer1/Conv.
        is_path = path["top"] == "~" or os.path.isdir(path["top"])  # noqa: PTH112
        return f"...{path['last']}" if is_path else path[0]

    return _PATH.sub(short, shown([text])[0])


def from_home(path: Path) -> str:
    """With `~` for the user's own home, as `expanduser` reads it."""
    home = _homes().match(str(path))
    return "~" + str(path)[home.end() :] if home and home["own"] else str(path)


def with_home(text: str) -> str:
    return text.replace(_HOME, str(Path.home())) if _HOME in text else text


def revealed(text: str) -> str:
    def value(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in os.environ:
            raise WarpmillError(f"the app needs a secret: set ${placeholder[1]}")
        return os.environ[placeholder[1]]

    return _PLACEHOLDER.sub(value, with_home(text))


def _homes() -> re.Pattern[str]:
    # Path.home raises for a user with none.
    return _homes_beside(os.path.expanduser("~"))  # noqa: PTH111


@cache
def _homes_beside(home: str) -> re.Pattern[str]:
    """At the start of a path, which may follow an option such as -I."""
    spellings = sorted({str(Path(home)), str(Path(home).resolve())} - {"/", "~"}, reverse=True)
    own = "|".join(map(re.escape, spellings)) or "(?!)"
    return re.compile(rf"(?:(?<![\w.~}}-])|(?<=-[A-Z]))(?:(?P<own>{own})|{_ANY_HOME})(?![\w.@-])")
