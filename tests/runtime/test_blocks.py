"""Tables that are computed, cached and held a block at a time."""

import tracemalloc

import numpy as np
import pytest

from pet.runtime.blocks import RowFile, cached_blocks
from pet.runtime.executor import LOCAL
from pet.runtime.observer import Observer


@pytest.mark.parametrize("seed", range(20))
def test_a_row_file_is_the_table_whatever_the_order_of_its_blocks(toy, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("pet.runtime.blocks._BYTES_IN_MEMORY", int(rng.choice([16, 10**6])))
    table, size = rng.random(rng.integers(1, 40, 2), np.float32), int(rng.integers(1, 9))
    blocks = list(enumerate(np.split(table, range(size, len(table), size))))
    rows = np.flatnonzero(rng.random(len(table)) < 0.8)
    held = RowFile((blocks[index] for index in rng.permutation(len(blocks))), size, rows)
    np.testing.assert_array_equal(np.asarray(held), table[rows])
    np.testing.assert_array_equal(held[2:7], table[rows][2:7])
    assert [row.tolist() for row in held] == table[rows].tolist()


def test_a_row_file_does_not_hold_its_rows_in_memory(toy):
    blocks = ((index, np.full((512, 500), index, np.float32)) for index in range(60))
    tracemalloc.start()
    held = RowFile(blocks, 512, range(60 * 512))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert held[-1][0] == 59
    assert peak < 30e6  # The table takes 61 MB.


def test_only_new_blocks_are_tokenized(toy):
    seen = []

    def tokenize(block):
        seen.append(block)
        return block

    def read(setup, blocks):
        def work(block, advance):
            return np.array([[len(text)] for text in block], np.float32)

        found = cached_blocks(setup, blocks, tokenize, work, LOCAL, Observer(), "")
        return {index: values.ravel().tolist() for index, values in found}

    assert read("one", [["a", "bb"]]) == {0: [1, 2]}
    assert read("one", [["ccc"], ["a", "bb"]]) == {0: [3], 1: [1, 2]}
    read("another", [["ccc"]])
    assert seen == [["a", "bb"], ["ccc"], ["ccc"]]
