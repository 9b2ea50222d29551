"""A letter is a kernel. A capital is the same kernel on a larger grid, which takes longer."""

from itertools import groupby

import numpy as np
import pytest

from warpmill import read_profile
from warpmill.profiling.steps import find_steps
from warpmill.profiling.table import Labels, LaunchTable
from warpmill.sources import PROJECT

LAYER = "nqanm"
TOKEN = f"e{LAYER * 8}hs"
PROMPT = f"e{'nQAnM' * 8}hs"
TRAINING = f"e{'fg' * 12}l{'xyz' * 12}oo"


def table_of(letters, processes=0):
    names, codes = np.unique(list(letters.lower()), return_inverse=True)
    sizes = np.array([100 if letter.isupper() else 1 for letter in letters])
    grids, zeros = np.tile(sizes[:, None], 3), np.zeros(len(letters), np.int64)
    labels = Labels(tuple(names), codes.astype(np.int32))
    return LaunchTable(
        np.arange(len(letters)), labels, grids, grids, sizes, zeros + processes, zeros, zeros
    )


def parts(table):
    steps = find_steps(table)
    return [(name, len([*rows])) for name, rows in groupby(map(steps.__getitem__, table.ids))]


def numbered(text, first, last):
    return [(f"step {number}", text) for number in range(first, last + 1)]


@pytest.mark.parametrize(
    "expected",
    [
        [("set-up", "ij" * 9), *numbered(TOKEN, 1, 6), ("end", "p")],
        [("set-up", "ij"), ("prefill", PROMPT.replace("Q", "G")), *numbered(TOKEN, 1, 5)],
        [("set-up", "iii"), ("prefill", PROMPT), *numbered(TOKEN, 1, 5)],
        [
            part
            for done in (0, 9, 18, 27)
            for part in [("prefill", f"e{'nGAnM' * 8}hs"), *numbered(TOKEN, done + 1, done + 9)]
        ],
        [("set-up", "i"), ("step 1", TRAINING[:-2] + "0000oo"), *numbered(TRAINING, 2, 5)],
        # The library takes another kernel as the cache of keys grows.
        [*numbered(TOKEN, 1, 4), *numbered(TOKEN.replace("a", "ab"), 5, 9)],
        [("set-up", "i"), *numbered("k", 1, 7), ("end", "r")],
        [("", "abcdefghij")],
        [("", "a")],
    ],
)
def test_the_parts_of_a_run_are_found(expected):
    table = table_of("".join(text for _, text in expected))
    assert parts(table) == [(name, len(text)) for name, text in expected]


def test_each_process_counts_its_own_steps():
    table = table_of("".join(2 * letter for letter in "abc" * 4), np.arange(24) % 2)
    assert parts(table) == numbered(6, 1, 4)


def test_any_sequence_is_cut_into_parts_that_keep_their_order():
    random = np.random.default_rng(5)
    for _ in range(150):
        words = ["".join(random.choice(list("abcdAB"), random.integers(1, 5))) for _ in range(4)]
        found = parts(table_of("".join(word * random.integers(1, 6) for word in words * 2)))
        steps = [name for name, _ in found if name.startswith("step")]
        assert steps == [f"step {number + 1}" for number in range(len(steps))]
        assert steps or [name for name, _ in found] == [""]


@pytest.mark.parametrize(
    ("app", "steps", "prefills"),
    [("cnn_train", 32, 0), ("transformer_decode", 36, 1), ("multigrid", 4, 0), ("torch_mm", 0, 0)],
)
def test_the_shipped_programs_have_the_steps_of_their_sources(app, steps, prefills):
    found = parts(read_profile(PROJECT / "apps" / app / "recording/default/launches.csv.xz"))
    kinds = [name.partition(" ")[0] for name, _ in found]
    assert (kinds.count("step"), kinds.count("prefill")) == (steps, prefills)
