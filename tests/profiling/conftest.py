import pytest

from profiling.exports import NSYS_STAND_IN, script
from warpmill._core.errors import WarpmillError
from warpmill.profiling.nsys import find_nsys


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a profile."""

    def save(content, name="profile.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def real_nsys():
    try:
        return find_nsys(None)
    except WarpmillError:
        pytest.skip("nsys is not installed")


@pytest.fixture
def stand_in_nsys(tmp_path):
    return script(tmp_path / "bin" / "nsys", NSYS_STAND_IN)
