import pytest

from simulators.accelsim.installs import Site, make_install


@pytest.fixture(autouse=True)
def in_a_study(in_a_study):
    """For every test here."""


@pytest.fixture
def real(accelsim):
    return Site(accelsim)


@pytest.fixture
def made_up(tmp_path):
    return Site(make_install(tmp_path / "made up"))
