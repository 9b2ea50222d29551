"""Putting a new recording where an older one is, and other files may be."""

import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from warpmill.errors import WarpmillError
from warpmill.recordings.manifest import MANIFEST


@contextmanager
def replacing_recording(folder: Path, old: Collection[str], force: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the `old` recording's. Others stay."""
    place = folder.resolve()  # a link stays one
    draft, aside = (place.with_name(f".{secrets.token_hex(6)}.{end}") for end in ("new", "old"))
    draft.mkdir(parents=True)
    try:
        yield draft
        place.mkdir(exist_ok=True)
        new = {path.name for path in draft.iterdir()}
        others = {path.name for path in place.iterdir()} - {*old, MANIFEST}
        if (in_the_way := others & new) and not force:
            raise WarpmillError(
                f"{folder / min(in_the_way)} is no part of a recording; move it, or add --force"
            )
        place.rename(aside)
        draft.rename(place)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for name in others - new:
        (aside / name).rename(place / name)
    shutil.rmtree(aside)
