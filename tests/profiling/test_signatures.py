from hypothesis import given
from hypothesis import strategies as st

from warpmill.profiling.signatures import ABSENT, find_again


@given(st.text("abc", max_size=12), st.text("bcd", max_size=12))
def test_a_launch_is_found_by_its_key_and_occurrence(wanted, seen):
    places = {key: iter([at for at, each in enumerate(seen) if each == key]) for key in wanted}
    assert find_again(wanted, seen).tolist() == [next(places[key], ABSENT) for key in wanted]
