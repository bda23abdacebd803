"""Dividing rows into labelled examples, the pool and the test set."""

from hypothesis import given
from hypothesis import strategies as st

from pet.config.params import Split
from pet.data.splits import split
from pet.example import Example

ROWS = st.lists(st.integers(0, 40), max_size=30)


@given(ROWS, st.none() | ROWS, st.none() | ROWS, st.floats(0, 1), st.integers(0, 9))
def test_no_text_is_in_two_sets(labeled, unlabeled, test, share, seed):
    def rows(role, numbers):
        return numbers and [
            Example(f"{role}:{i}", {"text": f"Text {n}" if i % 2 else f"text  {n}"}, "ab"[n % 2])
            for i, n in enumerate(numbers)
        ]

    count = int(share * len(set(labeled) - set(test or [])))
    sizes = Split(labeled=count, unlabeled="all", test="all", monitor=0)
    sets = split(rows("l", labeled), rows("u", unlabeled), rows("t", test), ["a", "b"], sizes, seed)
    training = [row.identity for row in sets.labeled + sets.unlabeled]
    assert len(sets.labeled) == count
    assert len(set(training)) == len(training)
    assert not set(training) & {row.identity for row in sets.test}
    assert all(row.label is None for row in sets.unlabeled)


@given(st.integers(0, 99))
def test_the_first_labelled_rows_stand_for_all_where_they_serve_as_the_pool(seed):
    rows = [Example(str(n), {"text": f"Text {n}"}, "ab"[n % 10 == 0]) for n in range(1000)]
    sizes = Split(labeled="all", unlabeled="all", test=0, monitor=0)
    first = split(rows, None, None, ["a", "b"], sizes, seed).labeled[:200]
    assert 5 < sum(row.label == "b" for row in first) < 40
