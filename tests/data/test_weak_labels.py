"""Reading the cells of a column of weak labels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import Recorder

from pet import PetError
from pet.config.task import Task
from pet.data.weak_labels import with_weak_labels
from pet.example import Example

TASK = Task.parse({"data": {"weak_labels": "llm", "missing": "NA"}}, "test")


def read(cells, labels=("Billing", "Login", "Other"), observer=None):
    rows = [Example("", {}, weak={"llm": cell}) for cell in cells]
    found = with_weak_labels(rows, TASK, list(labels), observer or Recorder())
    return [row.weak.get("llm") for row in found]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Login", [0, 1, 0]),
        (" login ", [0, 1, 0]),
        ("Billing|Other", [1, 0, 1]),
        (["Other"], [0, 0, 1]),
        ({"billing": 0.8}, [0.8, 0.1, 0.1]),
        ('{"Login": 0.5, "Other": 0.5}', [0, 0.5, 0.5]),
        ([0.2, 0.3, 0.5], [0.2, 0.3, 0.5]),
        ("[0.2, 0.3, 0.5]", [0.2, 0.3, 0.5]),
    ],
)
def test_a_cell_holds_labels_or_probabilities(cell, expected):
    assert read([cell]) == [pytest.approx(expected)]


def test_one_number_is_the_probability_of_a_yes():
    assert read([0.9, "no"], ["yes", "no"]) == [pytest.approx([0.9, 0.1]), [0, 1]]


def test_gaps_are_silent_and_stray_answers_are_counted():
    observer = Recorder()
    cells = ["", None, "NA", "I cannot tell", {"Login": 7}, "Other"]
    assert read(cells, observer=observer) == [None] * 5 + [[0, 0, 1]]
    assert observer.said("2 cell(s) of 'llm' name no label")


@pytest.mark.parametrize(("cell", "cause"), [("", "is missing or empty"), ("Spam", "holds 'Spam'")])
def test_a_column_without_any_label_is_refused(cell, cause):
    with pytest.raises(PetError, match=f"'llm' of data.weak_labels {cause}"):
        read([cell])


CELLS = st.recursive(
    st.none() | st.floats() | st.text(max_size=5) | st.sampled_from(["Login", "[", "{}", "[[1]]"]),
    lambda x: st.lists(x, max_size=3) | st.dictionaries(st.sampled_from(["Login", "x"]), x),
    max_leaves=4,
)


@given(CELLS)
def test_any_cell_is_probabilities_or_a_gap(cell):
    found, _ = read([cell, "Other"])
    assert found is None or (len(found) == 3 and all(0 <= value <= 1 for value in found))
