import pytest

from sampling.tables import table_of
from stored_results import stored, took
from warpmill._core.errors import WarpmillError
from warpmill.models.results import LaunchResult

UNFIT = LaunchResult("unsupported", "too much shared memory")


@pytest.mark.parametrize(("first", "helps"), [(took(1), True), (UNFIT, False)])
def test_allow_partial_is_advised_only_where_it_helps(first, helps):
    with pytest.raises(WarpmillError, match="gave no result") as refusal:
        stored(table_of([10, 10]), [first, UNFIT].__getitem__, allow_partial=False)
    assert ("Set allow_partial" in str(refusal.value)) == helps
