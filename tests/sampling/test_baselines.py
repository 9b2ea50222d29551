import numpy as np
import pytest

from sampling.tables import table_of
from warpmill import sample
from warpmill._core.errors import WarpmillError
from warpmill.sampling import BASIC_BLOCKS, features_needed

(INSTRUCTIONS,) = features_needed("sieve")


def pka(table, work, **options):
    return sample(table, "pka", features=dict.fromkeys(features_needed("pka"), work), **options)


def sieve(table, counts):
    return sample(table, "sieve", features={INSTRUCTIONS: counts})


def photon(table, vectors):
    return sample(table, "photon", features={BASIC_BLOCKS: vectors})


def test_pka_takes_the_earliest_launch_of_the_fewest_clusters_that_meet_the_error():
    work = [10, 500, 11, 2000, 500, 10, 2001, 10]
    table = table_of(np.multiply(work, 100), list("abcdefgh"))
    plan = pka(table, work)
    assert plan.weights == {0: 4, 1: 2, 3: 2}
    assert plan.estimate({0: 1, 1: 10, 3: 100}) == (224, None, None)
    assert len(pka(table, work, max_clusters=2).launches) == 2


def test_pka_cannot_tell_launches_with_equal_counters_apart():
    assert pka(table_of([100, 900, 500]), [7, 7, 7]).weights == {0: 3}


def test_sieve_takes_the_first_launch_of_a_steady_kernel():
    table = table_of([1000] * 5, list("abbab"), blocks=[1, 1, 2, 1, 2])
    assert sieve(table, [5, 9, 9, 5, 9]).weights == {0: 2, 1: 3}


def test_sieve_prefers_the_commonest_thread_count():
    table = table_of([1000] * 4, blocks=[1, 2, 2, 3])
    assert sieve(table, [100, 120, 110, 130]).weights == {1: 4}


def test_sieve_cuts_between_peaks_and_leaves_each_whole():
    counts = np.random.default_rng(0).normal(np.tile([1e4, 5e5, 1e6], 100), 500)
    assert sieve(table_of([1000] * 300), counts).weights == {0: 100, 1: 100, 2: 100}


def test_sieve_leaves_no_widely_varying_cluster_under_one_peak():
    counts = np.sort(np.random.default_rng(0).exponential(1e5, 500))
    plan = sieve(table_of([1000] * 500), counts)
    pieces = np.split(counts, plan.launches[1:])
    assert [len(piece) for piece in pieces] == list(plan.weights.values())
    assert max(piece.std() / piece.mean() for piece in pieces) < 0.5


def test_photon_matches_padded_vectors_within_five_percent():
    vectors = [[100, 0], [104], [106], [0, 100], [100, 0, 3], [], [0]]
    plan = photon(table_of([1000] * 7, list("abcdefg")), vectors)
    assert plan.weights == {0: 3, 2: 1, 3: 1, 5: 2}


def test_photon_settles_several_matches_by_warp_count():
    table = table_of([1000] * 5, blocks=[10, 19, 20, 19, 11])
    assert photon(table, [[100], [104], [108], [104], [104]]).weights == {0: 3, 2: 2}


@pytest.mark.parametrize(
    ("method", "features", "message"),
    [
        ("pka", None, "pka needs the feature l1tex"),
        ("sieve", {INSTRUCTIONS: [1]}, "an entry for each of 2 launches"),
        ("sieve", {INSTRUCTIONS: [1, np.nan]}, "of launch 1 is nan"),
        ("sieve", {INSTRUCTIONS: [1, "n/a"]}, "must be a list of numbers"),
        ("photon", {BASIC_BLOCKS: [[1], 2]}, "of launch 1 must be a list of numbers"),
        ("photon", {BASIC_BLOCKS: [[1], [np.inf]]}, "of launch 1 holds a count that is not finite"),
    ],
)
def test_bad_features_are_named(method, features, message):
    with pytest.raises(WarpmillError, match=message):
        sample(table_of([1000, 2000]), method, features=features)
